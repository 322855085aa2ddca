/* Counts and offsets past the limits of grids and of 32-bit integers. */
#include "problem.h"

#include <sys/mman.h>

static void solve_large(struct problem shape)
{
    if (small_run)
        skip();
    for (shape.flags = 0; shape.flags <= GPUSOLVE_NO_CHECK; shape.flags++) {
        struct problem p = problem_make(shape);
        problem_run(&p, CALL_SOLVE);
        expect_all_solved(&p);
        problem_free(&p);
    }
}

static void more_than_65535_systems(void **state)
{
    (void)state;
    random_seed(1);
    solve_large((struct problem){.type = GPUSOLVE_F64, .n = 3, .count = 140001});
    solve_large((struct problem){.type = GPUSOLVE_C128, .n = 2, .count = 70001, .nrhs = 2});
}

static void more_than_1024_right_hand_sides(void **state)
{
    (void)state;
    random_seed(2);
    for (int64_t count = 1; count <= 2; count++) {
        solve_large((struct problem){.type = GPUSOLVE_F64, .n = 40, .count = count, .nrhs = 1100});
        solve_large((struct problem){
            .type = GPUSOLVE_F32, .n = 3, .count = count, .nrhs = 70000, .layout = count - 1});
    }
    solve_large((struct problem){.type = GPUSOLVE_F64, .n = TILED_N, .nrhs = 1030});
}

/* Pages that are never touched take no memory. */
static float *reserve_floats(int64_t count)
{
    float *memory = mmap(NULL, (size_t)count * sizeof *memory, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        skip();
    return memory;
}

static float known_answer(int64_t system, int64_t i)
{
    return (float)(1 + (system + 3 * i) % 7);
}

/* Each column has one dominant entry, below the diagonal, so that every step swaps. */
static void fill_system(float *a, float *b, int64_t n, int64_t ld, int64_t system)
{
    double *sums = test_calloc((size_t)n, sizeof *sums);
    for (int64_t j = 0; j < n; j++) {
        double answer = known_answer(system, j);
        int64_t dominant = (j + 1) % n;
        for (int64_t i = 0; i < n; i++) {
            uint32_t hash = (uint32_t)(system + i * 40503 + j) * (uint32_t)(j | 1) * 2654435761U;
            a[j * ld + i] = (float)(i == dominant ? 64 * n : (int)(hash >> 27) - 16);
            sums[i] += a[j * ld + i] * answer;
        }
    }
    for (int64_t i = 0; i < n; i++)
        b[i] = (float)sums[i];
    test_free(sums);
}

static void solve_spread_out(int64_t n, int64_t ld, int64_t count, int64_t stride)
{
    gpusolve_context *context = target_context();
    int64_t extent = (count - 1) * stride + (n - 1) * ld + n;
    assert_true(extent > INT32_MAX || count > UINT16_MAX);
    float *a = reserve_floats(extent);
    float *b = reserve_floats(count * n);
    float *x = reserve_floats(count * n);
    gpusolve_result *results = test_calloc((size_t)count, sizeof *results);
    for (int64_t system = 0; system < count; system++)
        fill_system(a + system * stride, b + system * n, n, ld, system);

    size_t vector_bytes = (size_t)(count * n) * sizeof *b;
    size_t result_bytes = (size_t)count * sizeof *results;
    gpusolve_batch batch = {.size = sizeof batch,
                            .type = GPUSOLVE_F32,
                            .n = n,
                            .nrhs = 1,
                            .count = count,
                            .a = target_send(a, (size_t)extent * sizeof *a),
                            .lda = ld,
                            .stride_a = stride,
                            .b = target_send(b, vector_bytes)};
    gpusolve_options options = {.size = sizeof options, .engine = target.engine};
    for (; options.flags <= GPUSOLVE_NO_CHECK; options.flags++) {
        for (int64_t k = 0; k < count * n; k++)
            x[k] = NAN;
        batch.x = target_send(x, vector_bytes);
        void *sent = target_send(results, result_bytes);
        assert_succeeds(gpusolve_solve_batch(context, &batch, sent, &options));
        target_fetch(x, batch.x, vector_bytes);
        target_fetch(results, sent, result_bytes);
        int64_t wrong = 0;
        for (int64_t k = 0; k < count * n; k++)
            wrong += !(fabsf(x[k] - known_answer(k / n, k % n)) < 1e-3F) ||
                     results[k / n].status != (options.flags ? GPUSOLVE_UNCHECKED : GPUSOLVE_OK);
        assert_int_equal(wrong, 0);
    }
    target_fetch(a, (void *)batch.a, 0);
    target_fetch(b, (void *)batch.b, 0);
    test_free(results);
    munmap(a, (size_t)extent * sizeof *a);
    munmap(b, vector_bytes);
    munmap(x, vector_bytes);
}

static void offsets_past_31_bits(void **state)
{
    (void)state;
    if (target.on_device && !full_run)
        skip();
    solve_spread_out(8, 8, 3, (INT64_C(1) << 30) + 5);
    solve_spread_out(9, (INT64_C(1) << 28) + 1, 1, 0);
    for (int64_t n = ON_CHIP_N; !small_run && n <= TILED_N; n += TILED_N - ON_CHIP_N) {
        solve_spread_out(n, n, 3, (INT64_C(1) << 30) + 5);
        solve_spread_out(n, INT32_MAX / (n - 1) + 1, 1, 0);
    }
}

static void more_than_65535_blocked_systems(void **state)
{
    (void)state;
    const int64_t n = 33;
    if (small_run || (!full_run && target.engine != GPUSOLVE_ENGINE_NATIVE))
        skip();
    solve_spread_out(n, n, 66000, n * n);
}

static void huge_batch(void **state)
{
    (void)state;
    if (!full_run)
        skip();
    solve_spread_out(32, 32, (1 << 21) + 3, 1024);
    if (target.engine == GPUSOLVE_ENGINE_NATIVE)
        solve_spread_out(256, 256, (1 << 15) + 3, 1 << 16);
}

static void huge_matrix(void **state)
{
    (void)state;
    const int64_t n = 46400;
    if (!full_run)
        skip();
    solve_spread_out(n, n, 1, 0);
}

int run_large_tests(void)
{
    const struct CMUnitTest large[] = {
        cmocka_unit_test(more_than_65535_systems),
        cmocka_unit_test(more_than_1024_right_hand_sides),
        cmocka_unit_test(offsets_past_31_bits),
        cmocka_unit_test(more_than_65535_blocked_systems),
        cmocka_unit_test(huge_batch),
        cmocka_unit_test(huge_matrix),
    };
    return cmocka_run_group_tests(large, NULL, NULL);
}
