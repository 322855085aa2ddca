#include "backend/cpu/small/batch.h"

#include <fenv.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "backend/cpu/small/kernel.h"
#include "common/integer.h"
#include "common/threads.h"

/* Costs count the multiply-adds of one lane. A thread's start must be paid for by this much. */
enum { COST_PER_THREAD = 1 << 20, COST_PER_SYSTEM = 300, TAKES_PER_THREAD = 64 };

struct instruction_set {
    int lanes;
    small_kernel *kernels[2]; /* real and complex */
};

/* The narrowest that holds them. Those with FMA all give the same bits, so an answer does not
 * depend on the batch around it. */
static const struct instruction_set *instructions_for(int systems)
{
    static const struct instruction_set baseline = {2,
                                                    {small_real_baseline, small_complex_baseline}};
#ifdef __x86_64__
    static const struct instruction_set fused = {2, {small_real_fma, small_complex_fma}};
    static const struct instruction_set avx2 = {4, {small_real_avx2, small_complex_avx2}};
    static const struct instruction_set avx512 = {8, {small_real_avx512, small_complex_avx512}};
    if (systems > avx2.lanes && __builtin_cpu_supports("avx512dq"))
        return &avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return systems > fused.lanes ? &avx2 : &fused;
#endif
    (void)systems;
    return &baseline;
}

struct work {
    const struct problem *problem;
    int lanes;
    size_t elements; /* of workspace, for a lane */
    int64_t take;
    const bool *is_solved;
    int64_t *left;
    _Atomic int64_t next, left_count;
};

/* A group of no systems if that system is not small. */
static struct small_group shape_of(const struct problem *problem, int64_t index)
{
    int64_t n = problem->systems ? problem->systems[index].n : problem->n;
    int64_t nrhs = problem->systems ? problem->systems[index].nrhs : problem->nrhs;
    bool is_small =
        n <= SMALL_MAX_N && (n * nrhs <= SMALL_MAX_B_ELEMENTS || problem_inverts(problem));
    return (struct small_group){.n = is_small ? (int)n : 0, .nrhs = is_small ? (int)nrhs : 0};
}

/* Empties the group. */
static void solve_group(struct work *work, struct small_group *group, void *workspace)
{
    if (group->count == 0)
        return;
    const struct problem *problem = work->problem;
    small_kernel *kernel = instructions_for(group->count)->kernels[type_is_complex(problem->type)];
    unsigned finished = workspace ? kernel(problem, group, workspace) : 0;
    for (int lane = 0; lane < group->count; lane++) {
        if (!(finished >> lane & 1))
            work->left[work->left_count++] = group->systems[lane];
    }
    group->count = 0;
}

static void *take_systems(void *argument)
{
    struct work *work = argument;
    const struct problem *problem = work->problem;
    size_t vector = (size_t)work->lanes * sizeof(double);
    void *workspace = aligned_alloc(vector, work->elements * type_parts(problem->type) * vector);
    /* Systems of mixed sizes wait here for others of their size. */
    struct small_group groups[SMALL_MAX_N + 1] = {0};
    for (int64_t first; (first = atomic_fetch_add(&work->next, work->take)) < problem->count;) {
        for (int64_t i = first; i < smaller(first + work->take, problem->count); i++) {
            struct small_group shape = shape_of(problem, i), *group = &groups[shape.n];
            if (shape.n == 0) {
                work->left[work->left_count++] = i;
                continue;
            }
            if (work->is_solved && work->is_solved[i])
                continue;
            if (group->count == work->lanes || group->nrhs != shape.nrhs)
                solve_group(work, group, workspace);
            group->n = shape.n;
            group->nrhs = shape.nrhs;
            group->systems[group->count++] = i;
        }
    }
    for (int n = 1; n <= SMALL_MAX_N; n++)
        solve_group(work, &groups[n], workspace);
    free(workspace);
    return NULL;
}

struct selection small_solve(const struct problem *problem, struct selection all, int threads)
{
    /* The kernels always balance rows and nothing else, and do not refine. */
    if (problem->engine != GPUSOLVE_ENGINE_AUTO || problem_balances_columns(problem) ||
        problem->refine || problem->as_lapack)
        return all;
    struct work work = {
        .problem = problem,
        .is_solved = all.is_solved,
        .lanes = instructions_for((int)smaller(problem->count, SMALL_MOST_LANES))->lanes};
    double cost = 0;
    for (int64_t i = 0; i < (problem->systems ? problem->count : 1); i++) {
        struct small_group shape = shape_of(problem, i);
        work.elements = larger(work.elements, small_workspace_elements(&shape));
        if (shape.n > 0)
            cost += COST_PER_SYSTEM + shape.n * shape.n * (shape.n / 3.0 + 2 * shape.nrhs + 20);
    }
    if (cost == 0 || !(work.left = malloc((size_t)problem->count * sizeof *work.left)))
        return all;
    cost *= problem->systems ? 1 : (double)problem->count;
    threads = (int)fmin(threads, 1 + cost / COST_PER_THREAD);
    work.take = (problem->count / work.lanes / threads / TAKES_PER_THREAD + 1) * work.lanes;
    /* A lane goes on past a zero pivot or an overflow, which the caller may trap. New threads
     * inherit the environment. */
    fenv_t callers;
    (void)feholdexcept(&callers);
    threads_run(threads, take_systems, &work);
    (void)fesetenv(&callers);
    return (struct selection){work.left_count, work.left, all.is_solved};
}
