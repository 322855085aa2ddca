#include "support.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char matrix[] = "%%MatrixMarket matrix array complex general\n2 1\n1 2\n3 4\n";
static const char matrix_outcome[] = "c128 2x1: 1+2j 3+4j";

static void gzip_members_are_joined(void **state)
{
    (void)state;
    put_gzip("f", matrix, 5);
    put_gzip("f", "", 0);
    assert_file_outcome(put_gzip("f", matrix + 5, strlen(matrix) - 5), matrix_outcome);
}

static void damaged_gzip_is_refused(void **state)
{
    (void)state;
    char packed[256] = "";
    int fd = open(put_gzip("z", matrix, strlen(matrix)), O_RDONLY);
    size_t size = (size_t)read(fd, packed, sizeof packed);
    close(fd);
    assert_file_outcome(put_pipe(packed, size), matrix_outcome);
    assert_file_outcome(put_bytes("f", packed, size + 9), matrix_outcome);
    for (size_t kept = 2; kept < size; kept++)
        assert_file_outcome(put_bytes("f", packed, kept), "f: the gzip data is cut short");
    assert_file_outcome(put_gzip("twice", packed, size), "gzipped twice");
    packed[size - 6] ^= 1;
    assert_file_outcome(put_bytes("f", packed, size), "f: the gzip data is damaged");
}

static void other_formats_are_named(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {"PK\3\4......[Content_Types].xml", "an Excel .xlsx workbook", NULL},
        {"BZh91AY&SY", "bzip2", NULL},
        {"\3757zXZ", "xz", NULL},
        {"\x28\xb5\x2f\xfd", "zstd", NULL},
        {"\x80\4\x95", "a Python pickle", NULL},
        {"version https://git-lfs", "git lfs pull", NULL},
    };
    assert_examples(examples, COUNT(examples));
}

static void assert_probes(const char *path, int axes, int64_t first, int64_t second)
{
    struct io_shape shape;
    struct io_error error;
    assert_true(io_probe(path, NULL, &shape, &error));
    assert_int_equal(shape.axes, axes);
    assert_int_equal(shape.size[0], first);
    assert_int_equal(shape.size[1], second);
}

static void probing_reads_only_the_start(void **state)
{
    (void)state;
    assert_probes(put_text("f", matrix), 2, 2, 1);
    assert_probes(put_text("f", "a,b,c\n1,2,3\n4,5,6\ndamage\n"), 2, 3, 3);
    assert_probes(put_text("f", "# shape 9 2 2\n1 2\n"), 3, 9, 2);
    assert_int_equal(mkfifo("fifo", 0600), 0);
    assert_probes("fifo", 2, 1, 1);
    const char *pipe_path = put_pipe("1 2\n", 4);
    assert_probes(pipe_path, 2, 1, 1);
    assert_file_outcome(pipe_path, "f64 1x2: 1 2");
}

static void bad_paths_are_refused(void **state)
{
    (void)state;
    assert_file_outcome("absent", "absent: cannot open: No such file");
    assert_file_outcome(".", ".: cannot read: Is a directory");
    assert_file_outcome("", "the file name is empty");
    assert_file_outcome("a\nb\x1b[m \xff \u00e9 %s", "a\\x0ab\\x1b[m \\xff \u00e9 %s: cannot open");
    struct io_error error;
    assert_null(io_reader_open(NULL, NULL, &error));
    assert_false(io_probe("absent", NULL, &(struct io_shape){0}, &error));
    assert_error(&error, IO_FAULT_INPUT, "absent: cannot open");
}

static void bad_reads_are_refused(void **state)
{
    (void)state;
    static const struct {
        int64_t first, count;
        gpusolve_type type;
        const char *message;
    } cases[] = {{0, 2, GPUSOLVE_F64, "the data is complex, and f64"},
                 {0, 2, (gpusolve_type)0, "a known type"},
                 {-1, 1, GPUSOLVE_C128, "1 slices from -1 of 2"},
                 {0, -1, GPUSOLVE_C128, "-1 slices"},
                 {1, INT64_MAX, GPUSOLVE_C128, "slices from 1 of 2"},
                 {0, 1, GPUSOLVE_C128, "only once"}};
    struct io_error error;
    double values[4];
    struct io_reader *reader = io_reader_open(put_text("f", matrix), NULL, &error);
    assert_false(io_reader_read(reader, 0, 1, GPUSOLVE_C128, NULL, &error));
    assert_true(io_reader_read(reader, 1, 1, GPUSOLVE_C128, values, &error));
    assert_true(values[0] == 3 && values[1] == 4);
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_false(
            io_reader_read(reader, cases[i].first, cases[i].count, cases[i].type, values, &error));
        assert_error(&error, IO_FAULT_INPUT, cases[i].message);
    }
    io_reader_close(reader);
    io_reader_close(NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IO_TEST(gzip_members_are_joined), IO_TEST(damaged_gzip_is_refused),
        IO_TEST(other_formats_are_named), IO_TEST(probing_reads_only_the_start),
        IO_TEST(bad_paths_are_refused),   IO_TEST(bad_reads_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
