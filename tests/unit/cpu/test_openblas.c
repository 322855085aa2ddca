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
    if (!stated)
        skip();
    else
        assert_int_equal(cpu_blas_callers(1 << 20), strtol(strchr(stated, '=') + 1, NULL, 10));
    assert_int_equal(cpu_blas_callers(2), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_more_threads_call_openblas_than_it_was_built_for)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
