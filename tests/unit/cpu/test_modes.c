/* The caller's floating-point modes, such as -ffast-math sets, must not change a system. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <gpusolve.h>

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

static void a_subnormal_side_is_not_flushed_to_zero(void **state)
{
    (void)state;
#ifdef __SSE2__
    enum { FLUSHES_RESULTS_AND_OPERANDS = 0x8040 };
    const double a = 0x1p-500, b = 0x1p-1030;
    double x = 0;
    gpusolve_context *context;
    gpusolve_context_options where = {.size = sizeof where, .backend = GPUSOLVE_BACKEND_CPU};
    gpusolve_result result;
    assert_int_equal(gpusolve_create(&context, &where), GPUSOLVE_SUCCESS);
    unsigned before = _mm_getcsr();
    _mm_setcsr(before | FLUSHES_RESULTS_AND_OPERANDS);
    gpusolve_error error =
        gpusolve_solve(context, GPUSOLVE_F64, 1, 1, &a, 0, &b, 0, &x, 0, &result, NULL);
    unsigned after = _mm_getcsr();
    _mm_setcsr(before);
    gpusolve_destroy(context);
    assert_int_equal(error, GPUSOLVE_SUCCESS);
    assert_int_equal(result.status, GPUSOLVE_OK);
    assert_true(x == 0x1p-530);
    assert_int_equal(after & FLUSHES_RESULTS_AND_OPERANDS, FLUSHES_RESULTS_AND_OPERANDS);
#else
    skip();
#endif
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_subnormal_side_is_not_flushed_to_zero)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
