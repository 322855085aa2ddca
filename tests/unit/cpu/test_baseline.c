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

/* min(i, j), counted from 1, has a triangle of ones for its factor, and second differences for its
 * inverse. Here it is doubled, and the second system's last pivot is negative. */
static void try_cholesky(small_kernel *kernel, gpusolve_type type)
{
    int parts = type_parts(type);
    double a[COUNT * N * N * 2] = {0}, x[COUNT * N * N * 2] = {0}, logdets[COUNT * 2 * 2] = {0};
    for (int k = 0; k < COUNT * N * N; k++) {
        int i = k % N, j = k / N % N;
        a[k * parts] = i > j ? NAN : k == COUNT * N * N - 1 ? 1.0 : 2.0 * (i + 1);
    }
    gpusolve_result results[COUNT];
    gpusolve_problem given = {.task = GPUSOLVE_TASK_INVERT,
                              .type = type,
                              .n = N,
                              .count = COUNT,
                              .a.data = a,
                              .x.data = x,
                              .results = results,
                              .logdets = logdets};
    gpusolve_options options = {.method = GPUSOLVE_CHOLESKY, .triangle = GPUSOLVE_UPPER};
    struct problem problem;
    assert_int_equal(arguments_take(&problem, &given, &options), GPUSOLVE_SUCCESS);
    struct small_group group = {N, N, COUNT, {0, 1}};
    _Alignas(16) double workspace[N * 3 * N * COUNT * 2];

    assert_int_equal(kernel(&problem, &group, workspace), 1);
    assert_int_equal(results[0].status, GPUSOLVE_OK);
    assert_true(logdets[0] == 1 && fabs(logdets[parts] - N * log(2)) < 1e-13);
    assert_true(logdets[2 * parts] == 0);
    for (int k = 0; k < N * N; k++) {
        int i = k % N, j = k / N;
        double entry = k == N * N - 1 ? 0.5 : i == j ? 1 : i == j + 1 || j == i + 1 ? -0.5 : 0;
        assert_true(fabs(x[k * parts] - entry) < 1e-13 && x[(N * N + k) * parts] == 0);
    }
}

static void they_invert_a_definite_triangle_and_leave_an_indefinite_one(void **state)
{
    (void)state;
    try_cholesky(small_real_baseline, GPUSOLVE_F64);
    try_cholesky(small_complex_baseline, GPUSOLVE_C128);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_baseline_kernels_solve_one_system_and_leave_the_other),
        cmocka_unit_test(they_invert_a_definite_triangle_and_leave_an_indefinite_one)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
