/* Pivot growth spoils a log-determinant without any sign of it in the condition. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <gpusolve.h>

enum { LARGEST_N = 64 };

/* Elimination doubles the last two columns at each step, and then they cancel. It does not in the
 * transpose, which has the same determinant. */
static int logdet_of(int n, gpusolve_options options, int is_in_place, double logdet[2])
{
    static double a[LARGEST_N * LARGEST_N];
    int32_t pivots[LARGEST_N];
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++)
            a[i + j * n] = j >= n - 2 ? 0.75 + sin(i * i + j) / 4 : i == j ? 1 : i > j ? -1 : 0;
    gpusolve_context *context;
    gpusolve_context_options where = {.size = sizeof where, .backend = GPUSOLVE_BACKEND_CPU};
    assert_int_equal(gpusolve_create(&context, &where), GPUSOLVE_SUCCESS);
    gpusolve_batch batch = {.size = sizeof batch,
                            .type = GPUSOLVE_F64,
                            .n = n,
                            .count = 1,
                            .a = a,
                            .lu = is_in_place ? a : NULL,
                            .pivots = is_in_place ? pivots : NULL};
    gpusolve_result result;
    options.size = sizeof options;
    assert_int_equal(gpusolve_logdet(context, &batch, logdet, &result, &options), GPUSOLVE_SUCCESS);
    gpusolve_destroy(context);
    return result.status;
}

static void a_spoilt_log_determinant_is_not_ok(void **state)
{
    (void)state;
    const gpusolve_options ways[] = {{.engine = GPUSOLVE_ENGINE_AUTO},
                                     {.engine = GPUSOLVE_ENGINE_VENDOR},
                                     {.flags = GPUSOLVE_CONDITION}};
    for (int n = 16; n <= LARGEST_N; n += 12) {
        double right[2], found[2];
        assert_int_equal(logdet_of(n, (gpusolve_options){.layout = GPUSOLVE_ROW_MAJOR}, 0, right),
                         GPUSOLVE_OK);
        for (int way = 0; way < 6; way++) {
            if (logdet_of(n, ways[way / 2], way % 2, found) == GPUSOLVE_OK)
                assert_true(found[0] == right[0] && fabs(found[1] - right[1]) < 1e-5);
            else
                assert_true(n > 28);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_spoilt_log_determinant_is_not_ok)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
