#include "support.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <utime.h>

#include "io/shape.h"

enum { MAX_SCALARS = 2 * 40 * 40 * 40 };

static void write_in_parts(const char *path, const struct io_shape *shape, const void *data,
                           size_t slice_size)
{
    struct io_error error;
    struct io_writer *writer = io_writer_open(path, shape, &error);
    assert_non_null(writer);
    for (int64_t done = 0, count = 0; done < shape_slices(shape); done += count) {
        count = random_below(shape_slices(shape) - done + 1);
        assert_true(
            io_writer_write(writer, count, (const char *)data + (size_t)done * slice_size, &error));
    }
    assert_true(io_writer_commit(writer, &error));
    io_writer_close(writer);
}

static double random_value(void)
{
    static const double special[] = {0.0, -0.0, 1, NAN, INFINITY, -INFINITY, 5e-324, 1e-45, 1.234};
    if (random_below(8) == 0)
        return special[random_below(COUNT(special))];
    double digits = (double)(int64_t)random_bits();
    return ldexp(digits, (int)random_below(240) - 200);
}

static void round_trip(const char *path, const struct io_shape *shape)
{
    static union {
        float singles[MAX_SCALARS];
        double doubles[MAX_SCALARS];
    } written, found;
    bool single = shape->type == GPUSOLVE_F32 || shape->type == GPUSOLVE_C64;
    size_t slice_size = gpusolve_type_size(shape->type) * (size_t)shape_slice_elements(shape);
    size_t size = slice_size * (size_t)shape_slices(shape);
    for (size_t i = 0; i < size / (single ? sizeof(float) : sizeof(double)); i++) {
        if (single)
            written.singles[i] = (float)random_value();
        else
            written.doubles[i] = random_value();
    }
    write_in_parts(path, shape, &written, slice_size);

    struct io_error error;
    struct io_reader *reader = io_reader_open(path, NULL, &error);
    if (!reader)
        fail_msg("%s", error.message);
    io_reader_fold(reader, 1 + shape->folded);
    for (int64_t done = 0, count = 0; done < shape_slices(shape); done += count) {
        count = random_below(shape_slices(shape) - done + 1);
        if (!io_reader_read(reader, done, count, shape->type,
                            (char *)&found + (size_t)done * slice_size, &error))
            fail_msg("%s", error.message);
    }
    const struct io_shape *seen = io_reader_shape(reader);
    for (int axis = 0; axis < IO_MAX_AXES; axis++)
        assert_int_equal(axis < seen->axes ? seen->size[axis] : 1,
                         axis < shape->axes ? shape->size[axis] : 1);
    assert_memory_equal(&found, &written, size);
    io_reader_close(reader);
}

static const char *const extensions[] = {
    "mtx", "npy", "txt", "csv", "tsv", "DAT",
#ifdef HAS_LIBZIP
    "npz",
#endif
#ifdef HAS_HDF5
    "h5",
#endif
#ifdef HAS_MATIO
    "mat",
#endif
};

static void every_format_reads_back_bit_for_bit(void **state)
{
    (void)state;
    for (int i = 0; i < 360; i++) {
        size_t format = (size_t)i % COUNT(extensions);
        char path[16];
        snprintf(path, sizeof path, "x.%s%s", extensions[format], random_below(3) ? "" : ".gz");
        struct io_shape shape = {.type = (gpusolve_type)(1 + random_below(4))};
        shape.axes = 1 + (int)random_below(format == 0 ? 2 : 5);
        for (int axis = 0; axis < shape.axes; axis++)
            shape.size[axis] = 1 + random_below(shape.axes > 3 ? 6 : random_below(2) ? 3 : 40);
        if (random_below(10) == 0)
            shape.size[random_below(shape.axes)] = 0;
        /* A MATLAB array whose first two axes are alike may be taken for pages. */
        if (strcmp(extensions[format], "mat") == 0 && shape.axes > 2 &&
            shape.size[0] == shape.size[1])
            shape.size[0]++;
        if (strcmp(extensions[format], "mat") == 0 && shape.axes > 3 &&
            shape.size[shape.axes - 1] == 1)
            shape.size[shape.axes - 1]++;
        shape.folded = shape.axes > 2 ? (int)random_below(shape.axes - 1) : 0;
        round_trip(path, &shape);
        assert_int_equal(unlink(path), 0);
    }
}

static void no_format_is_read_after_a_change(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT(extensions); i++) {
        char path[16];
        double values[] = {1, 2, 3, 4};
        snprintf(path, sizeof path, "x.%s", extensions[i]);
        write_in_parts(path, &(struct io_shape){GPUSOLVE_F64, 2, .size = {2, 2}}, values,
                       sizeof values / 2);
        struct io_error error;
        struct io_reader *reader = io_reader_open(path, NULL, &error);
        assert_non_null(reader);
        assert_true(io_reader_read(reader, 0, 1, GPUSOLVE_F64, values, &error));
        assert_int_equal(utime(path, &(struct utimbuf){0, 0}), 0);
        assert_false(io_reader_read(reader, 1, 1, GPUSOLVE_F64, values, &error));
        assert_non_null(strstr(error.message, "changed"));
        io_reader_close(reader);
    }
}

static void written_text_is_plain(void **state)
{
    (void)state;
    static const double values[] = {1, 0.5, -3, NAN};
    static const struct {
        const char *path;
        struct io_shape shape;
        const char *text;
    } cases[] = {
        {"x.txt", {GPUSOLVE_F64, 1, .size = {4}}, "1\n0.5\n-3\nnan\n"},
        {"x.dat", {GPUSOLVE_F64, 2, .size = {2, 2}}, "1 0.5\n-3 nan\n"},
        {"x.tsv", {GPUSOLVE_F64, 3, .size = {1, 2, 2}}, "# shape 1 2 2\n1\t0.5\n-3\tnan\n"},
        {"x.csv", {GPUSOLVE_C128, 2, .size = {1, 2}}, "1+0.5j,-3+nanj\n"},
        {"x.mtx",
         {GPUSOLVE_F64, 2, .size = {2, 2}},
         "%%MatrixMarket matrix array real general\n2 2\n1\n-3\n0.5\nnan\n"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        write_in_parts(cases[i].path, &cases[i].shape, values,
                       sizeof values / (size_t)cases[i].shape.size[0]);
        assert_file_holds(cases[i].path, cases[i].text);
    }
}

static void rows_of_50000_values(void **state)
{
    (void)state;
    round_trip("x.csv", &(struct io_shape){GPUSOLVE_F64, 2, .size = {2, 50000}});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IO_TEST(every_format_reads_back_bit_for_bit),
        IO_TEST(no_format_is_read_after_a_change),
        IO_TEST(written_text_is_plain),
        IO_TEST(rows_of_50000_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
