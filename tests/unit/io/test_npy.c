#include "support.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BYTES(text) text, sizeof(text) - 1

/* The file last built. */
static unsigned char image[4 << 20];
static size_t image_size;

static const char *build(int version, const char *descr, bool fortran, const char *shape,
                         const void *data, size_t size)
{
    size_t prefix = version == 1 ? 10 : 12;
    memset(image, 0, prefix);
    stpcpy((char *)image, "\x93NUMPY");
    image[6] = (unsigned char)version;
    image[8] = (unsigned char)snprintf((char *)image + prefix, 256,
                                       "{'descr': %s, 'fortran_order': %s, 'shape': %s, }\n", descr,
                                       fortran ? "True" : "False", shape);
    image_size = prefix + image[8] + size;
    assert_true(image_size <= sizeof image);
    memcpy(image + prefix + image[8], data, size);
    return put_bytes("f", image, image_size);
}

static void every_number_type_in_every_version(void **state)
{
    (void)state;
    static const struct {
        const char *descr, *data;
        size_t size;
        const char *outcome;
    } cases[] = {
        {"'|b1'", BYTES("\0\2"), "f64 2: 0 1"},
        {"'|i1'", BYTES("\xff\2"), "f64 2: -1 2"},
        {"'|u1'", BYTES("\xff\2"), "f64 2: 255 2"},
        {"'<i2'", BYTES("\xfe\xff\0\1"), "f64 2: -2 256"},
        {"'>u2'", BYTES("\xff\xfe\0\1"), "f64 2: 65534 1"},
        {"'>i4'", BYTES("\xff\xff\xff\xfd\0\1\0\0"), "f64 2: -3 65536"},
        {"'<u4'", BYTES("\xff\xff\xff\xff\1\0\0\0"), "f64 2: 4294967295 1"},
        {"'<i8'", BYTES("\0\0\0\0\xff\xff\xff\xff\7\0\0\0\0\0\0\0"), "f64 2: -4294967296 7"},
        {"'>u8'", BYTES("\x80\0\0\0\0\0\0\0\0\0\0\0\0\0\0\7"), "f64 2: 9.22337203685478e+18 7"},
        {"'<f2'", BYTES("\0\xbe\0\x7c"), "f32 2: -1.5 inf"},
        {"'>f2'", BYTES("\2\0\x7e\0"), "f32 2: 3.0517578125e-05 nan"},
        {"'>f4'", BYTES("\x3f\xc0\0\0\xc0\0\0\0"), "f32 2: 1.5 -2"},
        {"'>f8'", BYTES("\x3f\xf8\0\0\0\0\0\0\xc0\0\0\0\0\0\0\0"), "f64 2: 1.5 -2"},
        {"'>c8'", BYTES("\x3f\xc0\0\0\xc0\0\0\0\0\0\0\0\x3f\x80\0\0"), "c64 2: 1.5-2j 0+1j"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        for (int version = 1; version <= 3; version++)
            assert_file_outcome(
                build(version, cases[i].descr, false, "(2,)", cases[i].data, cases[i].size),
                cases[i].outcome);

    static const long double extended[] = {1.5L, -2.0L};
    assert_file_outcome(build(1, "'=f16'", false, "(2L,)", extended, 32), "f64 2: 1.5 -2");
    assert_file_outcome(build(1, "\"c32\"", false, "(1,)", extended, 32), "c128 1: 1.5-2j");
}

static void what_is_no_array_of_numbers_is_named(void **state)
{
    (void)state;
    static const struct {
        const char *descr, *shape;
        size_t size;
        const char *outcome;
    } cases[] = {
        {"'|O'", "(2,)", 2, "holds Python objects"},
        {"'<U3'", "(2,)", 2, "holds strings"},
        {"'<M8[s]'", "(2,)", 2, "holds dates"},
        {"'<f3'", "(2,)", 2, "an unknown type ('<f3')"},
        {"[('a', '<f8')]", "(2,)", 2, "a structured array"},
        {"'|u1'", "()", 1, "has 0 axes"},
        {"'|u1'", "(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1)", 1, "has 17 axes"},
        {"'|u1'", "(2, 0)", 0, "f64 2x0:"},
        {"'|u1'", "(0, 3, 3)", 0, "f64 0x3x3:"},
        {"'|u1'", "(-2,)", 2, "header is damaged"},
        {"'|u1'", "(1000000000, 1000000000)", 2, "too large"},
        {"'|u1'", "(4294967296, 4294967296, 1)", 0, "too large"},
        {"'<i2'", "(2, 2)", 7, "cut short: its header promises 8 bytes of data and there are 7"},
        {"'|u1'", "(2,)", 3, "more follows the 2 bytes"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        build(1, cases[i].descr, false, cases[i].shape, "1234567", cases[i].size);
        assert_file_outcome("f", cases[i].outcome);
        assert_file_outcome(put_pipe(image, image_size), cases[i].outcome);
    }
    assert_file_outcome(build(4, "'|u1'", false, "(1,)", "1", 1), "version 4");
    assert_file_outcome(put_bytes("f", BYTES("\x93NUMPY\2\0\xff\xff\xff\x7f")), "past the limit");
}

static void a_cut_anywhere_is_seen_at_the_open(void **state)
{
    (void)state;
    struct io_error error;
    build(2, "'<i2'", false, "(2,)", "1234", 4);
    for (size_t size = 1; size < image_size; size++) {
        assert_null(io_reader_open(put_bytes("f", image, size), NULL, &error));
        assert_error(&error, IO_FAULT_INPUT, "cut short");
    }
}

/* Element i in C order has the value i. */
static void build_counting(const int64_t size[3], bool fortran)
{
    static int32_t data[sizeof image / sizeof(int32_t)];
    int64_t total = size[0] * size[1] * size[2];
    for (int64_t i = 0; i < total; i++) {
        int64_t slice = i / size[2] / size[1];
        int64_t row = i / size[2] % size[1];
        data[fortran ? (i % size[2] * size[1] + row) * size[0] + slice : i] = (int32_t)i;
    }
    char shape[80];
    snprintf(shape, sizeof shape, "(%" PRId64 ", %" PRId64 ", %" PRId64 ")", size[0], size[1],
             size[2]);
    build(1, "'=i4'", fortran, shape, data, (size_t)total * sizeof *data);
}

struct range {
    struct io_reader *reader;
    int64_t first, count;
    bool right;
};

static void *read_counting(void *argument)
{
    struct range *range = argument;
    const struct io_shape *shape = io_reader_shape(range->reader);
    int64_t slice = shape->size[1] * shape->size[2];
    double *values = malloc((size_t)(range->count * slice) * sizeof *values);
    struct io_error error;
    range->right =
        io_reader_read(range->reader, range->first, range->count, GPUSOLVE_F64, values, &error);
    for (int64_t i = 0; range->right && i < range->count * slice; i++)
        range->right = values[i] == (double)(range->first * slice + i);
    free(values);
    return NULL;
}

static void ranges_are_right_in_both_orders_and_from_gzip(void **state)
{
    (void)state;
    static const int64_t shapes[][3] = {{5000, 7, 9}, {2100, 33, 2}, {3, 150, 170}, {700, 600, 1}};
    struct io_error error;
    for (size_t i = 0; i < 4 * COUNT(shapes); i++) {
        const int64_t *size = shapes[i / 4];
        bool gzip = i & 2;
        build_counting(size, i & 1);
        unlink("z");
        struct io_reader *reader =
            io_reader_open(gzip ? put_gzip("z", image, image_size) : "f", NULL, &error);
        assert_non_null(reader);
        assert_int_equal(io_reader_is_random_access(reader), !gzip);
        for (int64_t first = 0; first < size[0];) {
            struct range range = {reader, first, 1 + random_below(size[0] - first), false};
            read_counting(&range);
            assert_true(range.right);
            first += range.count + random_below(2);
        }
        io_reader_close(reader);
    }
}

static void threads_read_at_once(void **state)
{
    (void)state;
    struct io_error error;
    for (int fortran = 0; fortran < 2; fortran++) {
        build_counting((int64_t[]){8000, 8, 8}, fortran);
        struct io_reader *reader = io_reader_open("f", NULL, &error);
        struct range ranges[8];
        pthread_t threads[COUNT(ranges)];
        for (size_t i = 0; i < COUNT(ranges); i++) {
            ranges[i] = (struct range){reader, 7000 - 1000 * (int64_t)i, 1000, false};
            assert_int_equal(pthread_create(&threads[i], NULL, read_counting, &ranges[i]), 0);
        }
        for (size_t i = 0; i < COUNT(ranges); i++) {
            pthread_join(threads[i], NULL);
            assert_true(ranges[i].right);
        }
        io_reader_close(reader);
    }
}

static void the_last_element_past_2_to_the_32_is_read(void **state)
{
    (void)state;
    const int64_t count = (INT64_C(1) << 30) + 1;
    const float last = 7;
    struct io_error error;
    for (int fortran = 0; fortran < 2; fortran++) {
        int fd = open(build(1, "'=f4'", fortran, "(1073741825, 2, 2)", "", 0), O_WRONLY);
        assert_int_equal(pwrite(fd, &last, 4, (off_t)image_size + 16 * count - 4), 4);
        close(fd);
        struct io_reader *reader = io_reader_open("f", NULL, &error);
        assert_non_null(reader);
        float values[4];
        assert_true(io_reader_read(reader, count - 1, 1, GPUSOLVE_F32, values, &error));
        assert_memory_equal(values, ((float[]){0, 0, 0, 7}), sizeof values);

        assert_int_equal(truncate("f", 1000), 0);
        assert_false(io_reader_read(reader, count - 1, 1, GPUSOLVE_F32, values, &error));
        assert_error(&error, IO_FAULT_INPUT, "changed while it was read");
        io_reader_close(reader);
    }
}

/* A 40 x 30 matrix whose element (i, j) is 30 i + j. */
static struct io_reader *open_counting_matrix(bool fortran)
{
    int32_t data[40 * 30];
    struct io_error error;
    for (int32_t i = 0; i < 40 * 30; i++)
        data[fortran ? i % 30 * 40 + i / 30 : i] = i;
    return io_reader_open(build(1, "'=i4'", fortran, "(40, 30)", data, sizeof data), NULL, &error);
}

static void a_window_is_right_in_both_orders_and_leaves_its_gaps(void **state)
{
    (void)state;
    struct io_error error;
    for (int trial = 0; trial < 100; trial++) {
        struct io_reader *reader = open_counting_matrix(trial & 1);
        int64_t top = random_below(40), left = random_below(30);
        struct io_window window = {top, 1 + random_below(40 - top), left,
                                   1 + random_below(30 - left), 32};
        double values[40][32] = {0};
        assert_true(io_reader_read_window(reader, &window, GPUSOLVE_F64, values, &error));
        for (int64_t i = 0; i < 40; i++)
            for (int64_t j = 0; j < 32; j++)
                assert_int_equal((int64_t)values[i][j], i < window.rows && j < window.columns
                                                            ? 30 * (top + i) + left + j
                                                            : 0);
        io_reader_close(reader);
    }
}

static void a_window_outside_the_file_is_refused(void **state)
{
    (void)state;
    static const struct io_window outside[] = {
        {39, 2, 0, 1, 1}, {0, 1, 29, 2, 2}, {-1, 1, 0, 1, 1}, {0, 0, 0, 1, 1}, {0, 2, 0, 2, 1}};
    struct io_error error;
    double values[4];
    struct io_reader *reader = open_counting_matrix(false);
    for (size_t i = 0; i < COUNT(outside); i++) {
        assert_false(io_reader_read_window(reader, &outside[i], GPUSOLVE_F64, values, &error));
        assert_error(&error, IO_FAULT_INPUT, "no such window");
    }
    assert_int_equal(truncate("f", 1000), 0);
    assert_false(io_reader_read_window(reader, &(struct io_window){39, 1, 0, 1, 1}, GPUSOLVE_F64,
                                       values, &error));
    assert_error(&error, IO_FAULT_INPUT, "changed while it was read");
    io_reader_close(reader);

    reader = io_reader_open(put_gzip("z", image, image_size), NULL, &error);
    assert_false(io_reader_has_windows(reader));
    io_reader_close(reader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IO_TEST(every_number_type_in_every_version),
        IO_TEST(what_is_no_array_of_numbers_is_named),
        IO_TEST(a_cut_anywhere_is_seen_at_the_open),
        IO_TEST(ranges_are_right_in_both_orders_and_from_gzip),
        IO_TEST(threads_read_at_once),
        IO_TEST(the_last_element_past_2_to_the_32_is_read),
        IO_TEST(a_window_is_right_in_both_orders_and_leaves_its_gaps),
        IO_TEST(a_window_outside_the_file_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
