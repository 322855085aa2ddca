#include "support.h"

#define TYPE(name) "# name: v\n# type: " name "\n"
#define SIZE(rows, columns) "# rows: " #rows "\n# columns: " #columns "\n"

static void each_type_gives_the_matrix_that_was_meant(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {TYPE("matrix") SIZE(2, 3) " 1 2 3\n 4 5 6\n\n", "f64 2x3: 1 2 3 4 5 6", NULL},
        {"# type: diagonal matrix\n" SIZE(2, 2) "1\n3\n", "f64 2x2: 1 0 0 3", NULL},
        {TYPE("float complex diagonal matrix") SIZE(1, 2) "(1,2)\n", "c64 1x2: 1+2j 0+0j", NULL},
        {TYPE("sparse matrix") "# nnz: 2\n" SIZE(3, 1) "1 1 1.5\n3 1 3.5\n", "f64 3x1: 1.5 0 3.5",
         NULL},
        {TYPE("range") "# base, limit, increment\n0 0.3 0.1\n", "f64 1x4: 0 0.1 0.2 0.3", NULL},
        {TYPE("double_range") "# base, limit, increment\n3 0.5 -1\n", "f64 1x3: 3 2 1", NULL},
        {TYPE("permutation matrix") "# size: 3\n# orient: r\n2\n3\n1\n",
         "f64 3x3: 0 1 0 0 0 1 1 0 0", NULL},
        {TYPE("int8 matrix") "# ndims: 2\n 2 2\n 1\n 2\n 3\n 4\n", "f64 2x2: 1 3 2 4", NULL},
        {TYPE("matrix") "# ndims: 3\n 2 2 1\n 1\n 2\n 3\n 4\n", "f64 1x2x2: 1 3 2 4", NULL},
        {TYPE("global scalar") "5\n", "f64 1x1: 5", NULL},
        {"# type: load vector\n1\n2\n", "f64 2: 1 2", NULL},
    };
    assert_examples(examples, COUNT(examples));
}

static void a_header_that_the_data_belies_is_refused(void **state)
{
    (void)state;
    static const struct example examples[] = {
        {TYPE("matrix") SIZE(2, 2) "1 2\n3\n", "f:6: there are fewer values", NULL},
        {TYPE("matrix") SIZE(1, 2) "1 2\n3\n", "f:6: there are more values", NULL},
        {TYPE("matrix") SIZE(1, 2) "1 NA\n", "f:5: 'NA' is not a number", NULL},
        {TYPE("matrix") SIZE(1, 1) "(1,2)\n", "a complex value is under a real type", NULL},
        {TYPE("matrix") "1 2\n", "lacks the size", NULL},
        {TYPE("matrix") SIZE(1000000000, 1000000000) "1\n", "too large", NULL},
        {TYPE("sparse matrix") "# nnz: 1\n" SIZE(3, 1) "4 1 1\n", "f:6: a size or an index", NULL},
        {TYPE("scalar") "1\n# name: w\n# type: scalar\n2\n", "several arrays", NULL},
    };
    assert_examples(examples, COUNT(examples));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IO_TEST(each_type_gives_the_matrix_that_was_meant),
        IO_TEST(a_header_that_the_data_belies_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
