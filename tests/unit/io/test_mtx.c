#include "support.h"

#include <stdio.h>

#define ARRAY "%%MatrixMarket matrix array "
#define SPARSE "%%MatrixMarket matrix coordinate "

static void every_field_and_symmetry_gives_the_full_matrix(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {ARRAY "real general\n2 3\n1\n2\n3\n4\n5\n6\n", "f64 2x3: 1 3 5 2 4 6", NULL},
        {ARRAY "integer symmetric\n3 3\n1\n2\n3\n4\n5\n6\n", "f64 3x3: 1 2 3 2 4 5 3 5 6", NULL},
        {ARRAY "real skew-symmetric\n3 3\n1\n2\n3\n", "f64 3x3: 0 -1 -2 1 0 -3 2 3 0", NULL},
        {ARRAY "real skew-symmetric\n1 1\n", "f64 1x1: 0", NULL},
        {ARRAY "complex hermitian\n2 2\n1 0\n2 3\n4 0\n", "c128 2x2: 1+0j 2-3j 2+3j 4+0j", NULL},
        {ARRAY "complex symmetric\n2 2\n1 1\n2 3\n4 0\n", "c128 2x2: 1+1j 2+3j 2+3j 4+0j", NULL},
        {SPARSE "real general\n2 2 3\n1 2 5\n2 1 6\n1 2 .5\n", "f64 2x2: 0 5.5 6 0", NULL},
        {SPARSE "real general\n2 1 0\n", "f64 2x1: 0 0", NULL},
        {SPARSE "pattern symmetric\n2 2 2\n1 1\n2 1\n", "f64 2x2: 1 1 1 0", NULL},
        {SPARSE "real symmetric\n3 3 3\n1 2 5\n3 1 6\n3 1 1\n", "f64 3x3: 0 5 7 5 0 0 7 0 0", NULL},
        {SPARSE "real skew-symmetric\n2 2 2\n1 2 5\n1 1 0\n", "f64 2x2: 0 5 -5 0", NULL},
        {SPARSE "complex hermitian\n2 2 1\n1 2 0 3\n", "c128 2x2: 0+0j 0+3j 0-3j 0+0j", NULL},
        {SPARSE "complex skew-symmetric\n2 2 1\n2 1 2 3\n", "c128 2x2: 0+0j -2-3j 2+3j 0+0j", NULL},
        {"%%MatrixMarket vector coordinate real general\n3 1\n2 5\n", "f64 3: 0 5 0", NULL},
        {"\xef\xbb\xbf\r\n  %%matrixmarket MATRIX Coordinate Double GENERAL\r\n% c\r\n\r\n"
         " 1 2 2\r\n\r\n\t1 1 1.0D+03 % c\r\n% c\r\n1.0 2e0 nan",
         "f64 1x2: 1000 nan", NULL},
    };
    assert_examples(examples, COUNT(examples));
}

static void faults_are_named_with_their_line(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {SPARSE "real general\n2 2 3\n1 1 1\n2 2 1\n",
         "f:4: the header on line 2 promises 3 entries, but the file has 2", NULL},
        {ARRAY "real general\n1 1\n1\n2\n3\n",
         "f:4: the header on line 2 promises 1 entries, but the file has 3", NULL},
        {ARRAY "real general\n100000 100000\n1\n", "10000000000 entries, but the file has 1", NULL},
        {SPARSE "real general\n2 2 1\n3 1 1\n", "f:3: the index (3, 1) is out of range for a 2 x 2",
         NULL},
        {SPARSE "real general\n2 2 1\n1 0 1\n", "f:3: the index (1, 0)", NULL},
        {SPARSE "real general\n2 2 1\n1 18446744073709551617 1\n", "out of range", NULL},
        {SPARSE "real general\n2 2 1\n1.5 1 1\n", "f:3: the banner calls for", NULL},
        {SPARSE "real general\n2 2 1\n1 1 1 2\n", "f:3: the banner calls for lines of ROW", NULL},
        {SPARSE "complex general\n2 2 1\n1 1 1\n", "ROW COLUMN REAL IMAGINARY", NULL},
        {SPARSE "real general\n2 2 1\n1 1 1,5\n", "f:3: '1,5' is not a number", NULL},
        {ARRAY "real general\n2 2\n1 2\n3 4\n", "f:3: the banner calls for lines of VALUE", NULL},
        {SPARSE "real symmetric\n2 2 2\n2 1 5\n1 2 5\n", "f:4: both (2, 1) and (1, 2)", NULL},
        {SPARSE "real skew-symmetric\n2 2 1\n2 2 5\n", "f:3: a skew-symmetric matrix has", NULL},
        {SPARSE "real symmetric\n2 3 0\n", "f:2: a symmetric matrix must be square", NULL},
        {SPARSE "real general\n1000000000 1000000000 1\n1 1 1\n",
         "f:2: a dense array of size 1000000000 x 1000000000 is too large", NULL},
        {SPARSE "real general\n0 0 0\n", "f64 0x0:", NULL},
        {SPARSE "real general\n2 -2 1\n", "f:2: expected the sizes ROWS COLUMNS ENTRIES", NULL},
        {SPARSE "real general\n% c\n", "f:2: the file is cut short", NULL},
        {SPARSE "quaternion general\n", "f:1: the Matrix Market banner has 'quaternion'", NULL},
        {ARRAY "pattern general\n1 1\n", "f:1: a pattern has no values", NULL},
    };
    assert_examples(examples, COUNT(examples));
}

static void a_large_matrix_opens_without_being_held(void **state)
{
    (void)state;
    struct io_error error;
    put_text("f", SPARSE "complex general\n100000 100000 1\n1 1 1 1\n");
    struct io_reader *reader = io_reader_open("f", NULL, &error);
    assert_non_null(reader);
    assert_int_equal(io_reader_shape(reader)->size[1], 100000);
    io_reader_close(reader);
}

static void repeated_entries_are_summed_before_rounding_to_single(void **state)
{
    (void)state;
    struct io_error error;
    put_text("f", SPARSE "real general\n2 1 4\n2 1 1e9\n2 1 1\n2 1 -1e9\n1 1 7\n");
    struct io_reader *reader = io_reader_open("f", NULL, &error);
    float values[4];
    assert_true(io_reader_read(reader, 0, 2, GPUSOLVE_C64, values, &error));
    assert_memory_equal(values, ((float[]){7, 0, 1, 0}), sizeof values);
    io_reader_close(reader);
}

enum { LARGE = 400 };

/* Element (i, j) is 1000 i + j, counting from 0. `odd` stands in for the entry on line 100,000. */
static const char *put_large(bool coordinate, bool symmetric, const char *odd)
{
    FILE *file = fopen("f", "w");
    assert_non_null(file);
    fprintf(file, "%%%%MatrixMarket matrix %s real %s\r\n%d %d",
            coordinate ? "coordinate" : "array", symmetric ? "symmetric" : "general", LARGE, LARGE);
    if (coordinate)
        fprintf(file, " %d", symmetric ? LARGE * (LARGE + 1) / 2 : LARGE * LARGE);
    for (int j = 0, line = 3; j < LARGE; j++) {
        for (int i = symmetric ? j : 0; i < LARGE; i++, line++) {
            fputs("\r\n", file);
            if (line % 30011 == 0) /* a line that holds no entry */
                line += fputs("\u00a0\r\n", file) >= 0;
            if (odd && line == 100000)
                fputs(odd, file);
            else if (coordinate)
                fprintf(file, "%d %d %d", i + 1, j + 1, 1000 * i + j);
            else
                fprintf(file, "%d.000", 1000 * i + j);
        }
    }
    assert_int_equal(fclose(file), 0);
    return "f";
}

static void parts_that_threads_parse_keep_their_places_and_lines(void **state)
{
    (void)state;
    static double a[LARGE][LARGE];
    struct io_error error;
    for (int kind = 0; kind < 4; kind++) {
        struct io_reader *reader =
            io_reader_open(put_large(kind & 1, kind & 2, NULL), NULL, &error);
        assert_true(io_reader_read(reader, 0, LARGE, GPUSOLVE_F64, a, &error));
        io_reader_close(reader);
        for (int i = 0; i < LARGE; i++)
            for (int j = 0; j < LARGE; j++)
                assert_true(a[i][j] == ((kind & 2) && j > i ? 1000 * j + i : 1000 * i + j));
    }
    static const char *const faults[][2] = {
        {"x", "f:100000: 'x' is not a number"},
        {"% lost",
         "f:160007: the header on line 2 promises 160000 entries, but the file has 159999"},
        {"1\n2\n3",
         "f:160008: the header on line 2 promises 160000 entries, but the file has 160002"}};
    for (size_t i = 0; i < COUNT(faults); i++) {
        struct io_reader *reader =
            io_reader_open(put_large(false, false, faults[i][0]), NULL, &error);
        assert_false(io_reader_read(reader, 0, LARGE, GPUSOLVE_F64, a, &error));
        assert_error(&error, IO_FAULT_INPUT, faults[i][1]);
        io_reader_close(reader);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IO_TEST(parts_that_threads_parse_keep_their_places_and_lines),
        IO_TEST(every_field_and_symmetry_gives_the_full_matrix),
        IO_TEST(faults_are_named_with_their_line),
        IO_TEST(a_large_matrix_opens_without_being_held),
        IO_TEST(repeated_entries_are_summed_before_rounding_to_single),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
