#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cblas.h>
#include <cmocka.h>

#include "backend/cpu/openblas.h"

static void no_more_threads_call_openblas_than_it_was_built_for(void **state)
{
    (void)state;
    const char *config = openblas_get_config();
    if (!strstr(config, "MAX_THREADS="))
        skip();
    char stated[32];
    (void)snprintf(stated, sizeof stated, "MAX_THREADS=%d", cpu_blas_callers(1 << 20));
    assert_non_null(strstr(config, stated));
    assert_int_equal(cpu_blas_callers(2), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_more_threads_call_openblas_than_it_was_built_for)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
