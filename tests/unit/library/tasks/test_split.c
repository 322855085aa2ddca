/* Large systems in single precision on the GPU: products of halves, tall panels, and refinement in
 * double precision. */
#include "sweep.h"

#include "truth.h"

static void only_native_on_device(void)
{
    target_context();
    if (target.engine != GPUSOLVE_ENGINE_NATIVE || !target.on_device || small_run)
        skip();
}

static struct job lone(gpusolve_method method, gpusolve_type type, int64_t n, uint64_t flags)
{
    struct job job =
        job_make((struct job){.p = {.type = type, .n = n, .flags = flags}, .method = method});
    if (method == GPUSOLVE_LU)
        set_random(&job.p, &job.p.a);
    return job;
}

/* Without one of the three products, the error would be some thousand times epsilon. */
static void split_products_keep_single_precision_at_any_magnitude(void **state)
{
    (void)state;
    static const struct {
        gpusolve_method method;
        gpusolve_type type;
        int64_t n;
        long double size;
    } cases[] = {{GPUSOLVE_LU, GPUSOLVE_F32, 3701, 1e-12L},
                 {GPUSOLVE_LU, GPUSOLVE_F32, 3300, 1e12L},
                 {GPUSOLVE_LU, GPUSOLVE_C64, 2703, 1},
                 {GPUSOLVE_CHOLESKY, GPUSOLVE_F32, 4701, 1e-30L},
                 {GPUSOLVE_CHOLESKY, GPUSOLVE_C64, 4130, 1e30L}};
    only_native_on_device();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        random_seed(i);
        struct job job = lone(cases[i].method, cases[i].type, cases[i].n, GPUSOLVE_NO_CHECK);
        scale_system(&job, 0, cases[i].size, cases[i].size);
        job_run(&job);
        expect(&job.p, 0, true_backward_error(&job.p, 0) <= 32 * type_epsilon(job.p.type));
        job_free(&job);
    }
}

/* Half precision spans 2^40, so each column needs a scale of its own. */
static void split_products_lose_no_digit_of_a_small_column(void **state)
{
    (void)state;
    only_native_on_device();
    random_seed(1);
    struct job job = lone(GPUSOLVE_LU, GPUSOLVE_F32, 3300, GPUSOLVE_NO_CHECK);
    const struct problem *p = &job.p;
    job_run(&job);
    const int64_t column = p->n - 100;
    number before = get(p, &p->x, 0, column, 0);
    for (int64_t i = 0; i < p->n; i++)
        set(p, &p->a, 0, i, column, get(p, &p->a, 0, i, column) * 0x1p-60L);
    job_run(&job);
    expect(p, 0, get(p, &p->x, 0, column, 0) == before * 0x1p60L);
    job_free(&job);
}

static void split_factors_are_refined_in_double_precision(void **state)
{
    (void)state;
    only_native_on_device();
    for (int form = 0; form < 2; form++) {
        random_seed((uint64_t)form);
        struct job job =
            job_make((struct job){.p = {.type = form ? GPUSOLVE_C64 : GPUSOLVE_F32,
                                        .n = 3001,
                                        .nrhs = form ? 1 : 6,
                                        .x_in_b = !form},
                                  .layouts = {form ? GPUSOLVE_ROW_MAJOR : GPUSOLVE_COLUMN_MAJOR}});
        const struct problem *p = &job.p;
        set_random(p, &p->a);
        job_run(&job);
        expect(p, 0, p->results[0].status == GPUSOLVE_OK);
        expect_solved(p, 0);
        expect_same(&job, 0);

        /* With b in its range, only the probes show that this one is singular. */
        for (int64_t j = 0; j < p->n; j++)
            set(p, &p->a, 0, p->n - 1, j, get(p, &p->a, 0, 0, j));
        for (int64_t j = 0; j < p->nrhs; j++)
            set(p, &p->b, 0, p->n - 1, j, get(p, &p->b, 0, 0, j));
        job_run(&job);
        expect(p, 0, p->results[0].status > GPUSOLVE_UNCHECKED);
        job_free(&job);
    }
}

/* The refinement holds it well, but X does not. */
static void split_factors_pass_no_answer_beyond_single_precision(void **state)
{
    (void)state;
    static const long double sizes[][2] = {{1e-5L, 1e37L}, {1e20L, 1e-30L}, {1e20L, 1e-24L}};
    only_native_on_device();
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        random_seed(i);
        struct job job = lone(GPUSOLVE_LU, GPUSOLVE_F32, 3000, 0);
        scale_system(&job, 0, sizes[i][0], sizes[i][1]);
        job_run(&job);
        expect(&job.p, 0, job.p.results[0].status > GPUSOLVE_UNCHECKED);
        job_free(&job);
    }
}

/* Above 16,384 rows a thread holds four. Entries of a few values tie in the first columns. */
static void split_factors_of_tall_panels_are_pivoted(void **state)
{
    (void)state;
    only_native_on_device();
    if (!full_run)
        skip();
    random_seed(1);
    struct job job =
        job_make((struct job){.p = {.type = GPUSOLVE_F32, .n = 17001, .flags = GPUSOLVE_NO_CHECK}});
    const struct problem *p = &job.p;
    for (int64_t k = 0; k < p->n * p->n; k++)
        set(p, &p->a, 0, k % p->n, k / p->n, (number)(random_below(9) - 4));
    job_run(&job);
    expect(p, 0, true_backward_error(p, 0) <= 64 * type_epsilon(p->type));
    job_free(&job);
}

int run_split_tests(void)
{
    const struct CMUnitTest split[] = {
        cmocka_unit_test(split_products_keep_single_precision_at_any_magnitude),
        cmocka_unit_test(split_products_lose_no_digit_of_a_small_column),
        cmocka_unit_test(split_factors_are_refined_in_double_precision),
        cmocka_unit_test(split_factors_pass_no_answer_beyond_single_precision),
        cmocka_unit_test(split_factors_of_tall_panels_are_pivoted),
    };
    return cmocka_run_group_tests(split, NULL, NULL);
}
