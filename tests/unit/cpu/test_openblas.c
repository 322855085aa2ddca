#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cblas.h>
#include <cmocka.h>

#include "backend/cpu/openblas.h"

static void no_more_threads_call_openblas_than_it_was_built_for(void **state)
{
    (void)state;
    const char *stated = strstr(openblas_get_config(), "MAX_THREADS=");
    long most = stated ? strtol(strchr(stated, '=') + 1, NULL, 10) : 64;
    most = openblas_get_parallel() == OPENBLAS_SEQUENTIAL ? 1 : most;
    assert_in_range(most, 1, 4096);
    assert_int_equal(cpu_blas_callers(1 << 20), most);
    assert_int_equal(cpu_blas_callers(1), 1);
}

static void a_loan_leaves_the_programs_threads_as_they_were(void **state)
{
    (void)state;
    struct blas_loan outer, inner;
    if (openblas_get_parallel() != OPENBLAS_THREAD)
        skip();
    openblas_set_num_threads(2);
    cpu_blas_borrow(1, &outer);
    cpu_blas_borrow(3, &inner);
    cpu_blas_return(&inner);
    assert_int_equal(openblas_get_num_threads(), 1);
    cpu_blas_return(&outer);
    assert_int_equal(openblas_get_num_threads(), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_more_threads_call_openblas_than_it_was_built_for),
        cmocka_unit_test(a_loan_leaves_the_programs_threads_as_they_were)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
