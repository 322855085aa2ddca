#include "workload.h"

#include <stdlib.h>
#include <string.h>

#ifdef TEST_CUDA
#include <cuda_runtime_api.h>
#endif

enum { ARRAY_A, ARRAY_B, ARRAY_X, ARRAY_LU, ARRAY_PIVOTS, ARRAYS };

struct array {
    void *host;
    size_t bytes, offset;
    bool is_input;
};

static void *allocate_zeros(size_t count, size_t each)
{
    void *memory = calloc(count + 1, each);
    if (!memory)
        abort();
    return memory;
}

static size_t aligned(size_t bytes)
{
    return (bytes + 15) / 16 * 16;
}

static size_t system_count(const struct workload *w)
{
    return (size_t)(w->problem_count * w->problems[0].count);
}

/* The results come first in the arena, then their errors, and then each problem's arrays. */
static size_t results_size(const struct workload *w)
{
    return aligned(system_count(w) * (sizeof *w->results + sizeof(double)));
}

static void list_arrays(const struct workload *w, const struct problem *p, size_t *offset,
                        struct array *arrays)
{
    bool is_factored = w->recipe.task == GPUSOLVE_TASK_SOLVE_FACTORED;
    size_t pivot_bytes = p->pivots ? (size_t)(p->count * p->n) * sizeof *p->pivots : 0;
    arrays[ARRAY_A] = (struct array){p->a.data, p->a.bytes, .is_input = true};
    arrays[ARRAY_B] = (struct array){p->b.data, p->b.bytes, .is_input = true};
    arrays[ARRAY_X] = (struct array){p->x.data, p->x.bytes, .is_input = false};
    arrays[ARRAY_LU] = (struct array){p->lu.data, p->lu.bytes, .is_input = is_factored};
    arrays[ARRAY_PIVOTS] = (struct array){p->pivots, pivot_bytes, .is_input = is_factored};
    for (int i = 0; i < ARRAYS; i++) {
        arrays[i].offset = *offset;
        *offset += aligned(arrays[i].bytes);
    }
}

static void copy_arena(const struct workload *w, void *to, const void *from)
{
#ifdef TEST_CUDA
    if (target.on_device) {
        assert_cuda(cudaDeviceSynchronize());
        assert_cuda(cudaMemcpy(to, from, w->bytes, cudaMemcpyDefault));
        assert_cuda(cudaDeviceSynchronize());
        return;
    }
#endif
    memcpy(to, from, w->bytes);
}

static void make_problems(struct workload *w)
{
    const struct recipe *recipe = &w->recipe;
    struct problem shape = recipe->shape;
    shape.keeps_factors |= recipe->task != GPUSOLVE_TASK_SOLVE;
    w->problem_count = recipe->sizes ? shape.count : 1;
    w->problems = allocate_zeros((size_t)w->problem_count, sizeof *w->problems);
    for (int64_t i = 0; i < w->problem_count; i++) {
        if (recipe->sizes) {
            shape.n = recipe->sizes[(size_t)i % recipe->size_count].n;
            shape.nrhs = recipe->sizes[(size_t)i % recipe->size_count].nrhs;
            shape.count = 1;
        }
        w->problems[i] = problem_make(shape);
        /* problem_make reads an nrhs of 0 as 1. */
        if (recipe->sizes)
            w->problems[i].nrhs = shape.nrhs;
    }
}

static void describe_arena(struct workload *w)
{
    w->results = (void *)w->arena;
    w->options.error_estimates = (void *)(w->results + system_count(w));
    w->systems = allocate_zeros((size_t)w->problem_count, sizeof *w->systems);
    size_t offset = results_size(w);
    for (int64_t i = 0; i < w->problem_count; i++) {
        const struct problem *p = &w->problems[i];
        struct array arrays[ARRAYS];
        list_arrays(w, p, &offset, arrays);
        gpusolve_batch batch = problem_batch(p);
        batch.a = w->arena + arrays[ARRAY_A].offset;
        batch.b = w->arena + arrays[ARRAY_B].offset;
        batch.x = w->arena + arrays[p->x_in_b ? ARRAY_B : ARRAY_X].offset;
        if (p->keeps_factors) {
            batch.lu = w->arena + arrays[ARRAY_LU].offset;
            batch.pivots = (void *)(w->arena + arrays[ARRAY_PIVOTS].offset);
        }
        w->batch = batch;
        w->systems[i] = (gpusolve_system){p->n,    p->nrhs,   batch.a, batch.lda,
                                          batch.b, batch.ldb, batch.x, batch.ldx};
    }
}

/* On the shared context, so that the counters of the workload's own stay as they are. */
static void factor_if_needed(const struct workload *w)
{
    if (w->recipe.task != GPUSOLVE_TASK_SOLVE_FACTORED)
        return;
    struct problem p = w->problems[0];
    p.context = target_context();
    p.flags = GPUSOLVE_GRAPHS_OFF;
    problem_run(&p, CALL_FACTOR);
}

struct workload workload_make(struct recipe recipe)
{
    struct workload w = {.recipe = recipe};
    w.context = recipe.shape.context ? recipe.shape.context : target_context();
    make_problems(&w);
    w.options = problem_options(&recipe.shape);
    w.bytes = results_size(&w);
    for (int64_t i = 0; i < w.problem_count; i++)
        list_arrays(&w, &w.problems[i], &w.bytes, (struct array[ARRAYS]){0});
    w.image = allocate_zeros(w.bytes, 1);
    if (target.on_device)
        w.arena = target_send(w.image, w.bytes);
    else if (recipe.is_pinned)
        assert_succeeds(gpusolve_host_alloc(w.context, w.bytes, (void **)&w.arena));
    else
        w.arena = allocate_zeros(w.bytes, 1);
    describe_arena(&w);
    factor_if_needed(&w);
    workload_send(&w);
    return w;
}

void workload_free(struct workload *w)
{
    if (target.on_device)
        target_fetch(w->image, w->arena, 0);
    else if (w->recipe.is_pinned)
        gpusolve_host_free(w->context, w->arena);
    else
        free(w->arena);
    for (int64_t i = 0; i < w->problem_count; i++)
        problem_free(&w->problems[i]);
    free(w->problems);
    free(w->systems);
    free(w->image);
}

void workload_send(struct workload *w)
{
    memset(w->image, GAP_BYTE, w->bytes);
    size_t offset = results_size(w);
    for (int64_t i = 0; i < w->problem_count; i++) {
        struct array arrays[ARRAYS];
        list_arrays(w, &w->problems[i], &offset, arrays);
        for (const struct array *array = arrays; array < arrays + ARRAYS; array++) {
            if (array->is_input && array->host)
                memcpy(w->image + array->offset, array->host, array->bytes);
        }
    }
    copy_arena(w, w->arena, w->image);
}

void workload_renew(struct workload *w)
{
    for (struct problem *p = w->problems; p < w->problems + w->problem_count; p++) {
        set_random(p, &p->a);
        set_random(p, &p->b);
    }
    factor_if_needed(w);
    workload_send(w);
}

void workload_fetch(struct workload *w)
{
    copy_arena(w, w->image, w->arena);
    size_t offset = results_size(w);
    for (int64_t i = 0; i < w->problem_count; i++) {
        const struct problem *p = &w->problems[i];
        memcpy(p->results, w->image + (size_t)i * sizeof *p->results,
               (size_t)p->count * sizeof *p->results);
        memcpy(p->errors,
               w->image + system_count(w) * sizeof *p->results + (size_t)i * sizeof(double),
               (size_t)p->count * sizeof(double));
        expect_estimates(p);
        struct array arrays[ARRAYS];
        list_arrays(w, p, &offset, arrays);
        if (p->x_in_b) {
            arrays[ARRAY_X].offset = arrays[ARRAY_B].offset;
            arrays[ARRAY_B].host = NULL;
        }
        for (const struct array *array = arrays; array < arrays + ARRAYS; array++) {
            if (array->host && array->is_input)
                expect(p, 0, memcmp(array->host, w->image + array->offset, array->bytes) == 0);
            else if (array->host)
                memcpy(array->host, w->image + array->offset, array->bytes);
        }
        expect_gaps_untouched(p, &p->x);
        expect_gaps_untouched(p, &p->lu);
    }
}

static bool is_factored(const struct problem *p, int64_t system)
{
    uint32_t status = (uint32_t)p->results[system].status;
    return status <= GPUSOLVE_ILL_CONDITIONED;
}

void workload_check(struct workload *w)
{
    workload_fetch(w);
    for (const struct problem *p = w->problems; p < w->problems + w->problem_count; p++) {
        for (int64_t system = 0; system < p->count; system++) {
            if (w->recipe.task == GPUSOLVE_TASK_FACTOR || p->nrhs == 0 || p->n == 0)
                expect(p, system, is_factored(p, system));
            else
                expect_solved(p, system);
            if (p->keeps_factors && w->recipe.task != GPUSOLVE_TASK_SOLVE_FACTORED)
                expect_factors(p, system);
        }
    }
}

void workload_expect_untouched(struct workload *w)
{
    char *now = allocate_zeros(w->bytes, 1);
    copy_arena(w, now, w->arena);
    bool is_untouched = memcmp(now, w->image, w->bytes) == 0;
    free(now);
    expect(w->problems, 0, is_untouched);
}

gpusolve_error workload_call(const struct workload *w)
{
    const struct problem *shape = &w->recipe.shape;
    if (w->recipe.sizes)
        return gpusolve_solve_mixed(w->context, shape->type, w->problem_count, w->systems,
                                    w->results, &w->options);
    if (w->recipe.task == GPUSOLVE_TASK_SOLVE_FACTORED)
        return gpusolve_solve_factored(w->context, &w->batch, shape->transpose, w->results,
                                       &w->options);
    return (w->recipe.task == GPUSOLVE_TASK_FACTOR ? gpusolve_factor : gpusolve_solve_batch)(
        w->context, &w->batch, w->results, &w->options);
}

gpusolve_error workload_plan(const struct workload *w, gpusolve_plan **plan)
{
    const struct problem *shape = &w->recipe.shape;
    if (w->recipe.sizes)
        return gpusolve_plan_mixed(w->context, plan, shape->type, w->problem_count, w->systems,
                                   w->results, &w->options);
    return gpusolve_plan_batch(w->context, plan, w->recipe.task, shape->transpose, &w->batch,
                               w->results, &w->options);
}

gpusolve_error workload_bind(const struct workload *w, gpusolve_plan *plan)
{
    const gpusolve_batch *b = &w->batch;
    gpusolve_layout layout = w->options.layout;
    gpusolve_problem problem = {.size = sizeof problem,
                                .task = w->recipe.task,
                                .type = b->type,
                                .transpose = w->recipe.shape.transpose,
                                .count = w->recipe.shape.count,
                                .a.layout = layout,
                                .b.layout = layout,
                                .x.layout = layout,
                                .factors.layout = layout,
                                .results = w->results,
                                .error_estimates = w->options.error_estimates};
    if (w->recipe.sizes) {
        problem.systems = w->systems;
        return gpusolve_plan_set(plan, &problem);
    }
    problem.n = b->n;
    problem.nrhs = b->nrhs;
    problem.count = b->count;
    problem.a = (gpusolve_operand){b->a, b->lda, b->stride_a, layout, GPUSOLVE_STRIDED};
    problem.b = (gpusolve_operand){b->b, b->ldb, b->stride_b, layout, GPUSOLVE_STRIDED};
    problem.x = (gpusolve_operand){b->x, b->ldx, b->stride_x, layout, GPUSOLVE_STRIDED};
    problem.factors = (gpusolve_operand){b->lu, b->ldlu, b->stride_lu, layout, GPUSOLVE_STRIDED};
    problem.pivots = b->pivots;
    return gpusolve_plan_set(plan, &problem);
}

static const struct member_size small_members[] = {{5, 1}, {40, 2}, {0, 1}, {20, 0}, {17, 9}};
static const struct member_size all_members[] = {{70, 1}, {3, 2}, {TILED_N, 1}, {0, 0}, {33, 12}};

/* Those of a small run come first. */
enum { SMALL_RECIPES = 6 };
static const struct recipe recipes[] = {
    {.shape = {.type = GPUSOLVE_F64, .n = 8, .count = 3}, .is_pinned = true},
    {.shape = {.type = GPUSOLVE_F32, .n = ON_CHIP_N, .gap = 1, .flags = GPUSOLVE_NO_CHECK}},
    {.shape = {.type = GPUSOLVE_F64, .n = 33, .flags = GPUSOLVE_REFINE}, .is_pinned = true},
    {.shape = {.type = GPUSOLVE_C64, .n = 33, .count = 2, .layout = GPUSOLVE_ROW_MAJOR},
     .task = GPUSOLVE_TASK_FACTOR},
    {.shape = {.type = GPUSOLVE_C128, .n = 33, .transpose = GPUSOLVE_CONJUGATE_TRANSPOSE},
     .task = GPUSOLVE_TASK_SOLVE_FACTORED},
    {.shape = {.type = GPUSOLVE_F64, .count = 5, .gap = 2}, MIXED_SIZES(small_members)},

    {.shape = {.type = GPUSOLVE_C64, .n = 32, .count = 9, .flags = GPUSOLVE_NO_CHECK}},
    {.shape = {.type = GPUSOLVE_F64, .n = 0, .count = 2}},
    {.shape = {.type = GPUSOLVE_F64, .n = 128, .flags = GPUSOLVE_NO_CHECK}, .is_pinned = true},
    {.shape = {.type = GPUSOLVE_F64, .n = 512, .flags = GPUSOLVE_REFINE | GPUSOLVE_EQUILIBRATE}},
    {.shape = {.type = GPUSOLVE_F32, .n = TILED_N, .count = 4, .nrhs = 3, .x_in_b = true},
     .is_pinned = true},
    {.shape = {.type = GPUSOLVE_C128, .n = 130, .count = 3, .gap = 3, .keeps_factors = true},
     .is_pinned = true},
    {.shape = {.type = GPUSOLVE_F64, .n = TILED_N, .flags = GPUSOLVE_NO_CHECK},
     .task = GPUSOLVE_TASK_FACTOR,
     .is_pinned = true},
    {.shape = {.type = GPUSOLVE_F64, .n = TILED_N, .nrhs = 2, .flags = GPUSOLVE_NO_CHECK},
     .task = GPUSOLVE_TASK_SOLVE_FACTORED,
     .is_pinned = true},
    {.shape = {.type = GPUSOLVE_F32, .n = 9, .count = 5, .transpose = GPUSOLVE_TRANSPOSE},
     .task = GPUSOLVE_TASK_SOLVE_FACTORED},
    {.shape = {.type = GPUSOLVE_C128, .count = 5, .flags = GPUSOLVE_REFINE},
     .is_pinned = true,
     MIXED_SIZES(all_members)},
    {.shape = {.type = GPUSOLVE_F32,
               .count = 5,
               .layout = GPUSOLVE_ROW_MAJOR,
               .flags = GPUSOLVE_NO_CHECK},
     MIXED_SIZES(all_members)},
};

struct recipe recipe_at(size_t index)
{
    return recipes[index];
}

size_t recipe_count(void)
{
    return small_run ? SMALL_RECIPES : COUNT_OF(recipes);
}
