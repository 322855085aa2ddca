/* The small kernels for a processor without AVX2, which a newer one would never choose. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "api/arguments.h"
#include "backend/cpu/small/kernel.h"

enum { N = 9, COUNT = 2 };

/* The answer is 1, 2, 3 and so on, in both parts. The second system has a row of zeros. */
static void try_kernel(small_kernel *kernel, gpusolve_type type)
{
    int parts = type_parts(type);
    double a[COUNT * N * N * 2] = {0}, b[COUNT * N * 2] = {0}, x[COUNT * N * 2] = {0};
    for (int k = 0; k < COUNT * N * N; k++) {
        int i = k % N, j = k / N % N, system = k / (N * N);
        double re = system == 1 && i == 3 ? 0 : (k * k % 7 - 3) + 20 * (j == (i + 4) % N);
        double im = parts == 2 && re != 0 ? k % 5 - 2 : 0;
        a[k * parts] = re;
        a[k * parts + parts - 1] += im;
        b[(system * N + i) * parts] += (re - im) * (j + 1);
        if (parts == 2)
            b[(system * N + i) * parts + 1] += (re + im) * (j + 1);
    }
    gpusolve_result results[COUNT];
    gpusolve_problem given = {.type = type,
                              .n = N,
                              .nrhs = 1,
                              .count = COUNT,
                              .a.data = a,
                              .b.data = b,
                              .x.data = x,
                              .results = results};
    struct problem problem;
    assert_int_equal(arguments_take(&problem, &given, &(gpusolve_options){0}), GPUSOLVE_SUCCESS);
    struct small_group group = {N, 1, COUNT, {0, 1}};
    _Alignas(16) double workspace[N * (2 * N + 1) * COUNT * 2];
    assert_int_equal(small_workspace_elements(&group), N * (2 * N + 1));

    assert_int_equal(kernel(&problem, &group, workspace), 1);
    assert_int_equal(results[0].status, GPUSOLVE_OK);
    for (int k = 0; k < N * parts; k++) {
        int answer = k / parts + 1;
        assert_true(fabs(x[k] - answer) < 1e-13 && x[N * parts + k] == 0);
    }
}

static void the_baseline_kernels_solve_one_system_and_leave_the_other(void **state)
{
    (void)state;
    try_kernel(small_real_baseline, GPUSOLVE_F64);
    try_kernel(small_complex_baseline, GPUSOLVE_C128);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_baseline_kernels_solve_one_system_and_leave_the_other)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
