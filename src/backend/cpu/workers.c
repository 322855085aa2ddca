/* Small systems go one to a thread. Large ones go one at a time, with OpenBLAS's own threads. */
#include "backend/cpu/workers.h"

#include <math.h>
#include <stdatomic.h>

#include "backend/cpu/driver.h"
#include "backend/cpu/openblas.h"
#include "common/integer.h"
#include "problem/message.h"

/* Costs count multiply-adds. A thread's start must be paid for by this much work. */
static const double cost_per_thread = 2e6;
static const double cost_per_call = 5e3;
/* Up to the first size OpenBLAS's threads gain little; past the second, a copy a thread is dear. */
enum { ALWAYS_SHARED_N = 256, NEVER_SHARED_N = 2048, TAKES_PER_THREAD = 64 };

struct work {
    const struct backend_settings *settings;
    const struct problem *problem;
    struct selection selection;
    double fair_share;
    bool tries_single, large_ones;
    int64_t take;
    _Atomic int64_t next;
    _Atomic size_t refused;
};

static double cost(const struct problem *problem)
{
    double n = (double)problem->n;
    return cost_per_call + n * n * (n / 3 + 2 * (double)problem->nrhs + 20);
}

static int64_t index_of(const struct work *work, int64_t i)
{
    return work->selection.systems ? work->selection.systems[i] : i;
}

static struct problem member(const struct work *work, int64_t i)
{
    return problem_host_member(work->problem, index_of(work, i));
}

static bool is_large(const struct work *work, const struct problem *problem)
{
    return problem->n > NEVER_SHARED_N ||
           (problem->n > ALWAYS_SHARED_N && cost(problem) > work->fair_share);
}

static void take_system(struct work *work, int64_t i, int threads, struct cpu_scratch *scratch)
{
    struct problem problem = member(work, i);
    bool *mark = work->selection.is_solved ? &work->selection.is_solved[index_of(work, i)] : NULL;
    if (is_large(work, &problem) != work->large_ones || (mark && *mark))
        return;
    bool is_solved =
        (work->tries_single ? cpu_driver_try_single : cpu_driver_solve)(&problem, threads, scratch);
    if (mark)
        *mark = is_solved;
    if (!is_solved && !work->tries_single)
        work->refused = scratch->refused;
}

static void *take_systems(void *argument)
{
    struct work *work = argument;
    struct cpu_scratch scratch = {.memory_available = work->settings->host_memory_available};
    int64_t count = work->selection.count;
    int threads = work->large_ones ? work->settings->threads : 1;
    struct blas_loan loan;
    cpu_blas_borrow(threads, &loan);
    while (!work->refused) {
        int64_t first = atomic_fetch_add(&work->next, work->take);
        if (first >= count)
            break;
        for (int64_t i = first; i < count && i < first + work->take && !work->refused; i++)
            take_system(work, i, threads, &scratch);
    }
    cpu_blas_return(&loan);
    cpu_scratch_free(&scratch);
    return NULL;
}

static void run_pass(struct work *work, bool large_ones, int threads)
{
    work->large_ones = large_ones;
    work->next = 0;
    work->take = work->selection.count / ((int64_t)threads * TAKES_PER_THREAD) + 1;
    threads_run(threads, take_systems, work);
}

struct load {
    double cost;
    int64_t small, large;
};

static struct load weigh(const struct work *work)
{
    struct load load = {0};
    int64_t kinds = work->problem->systems ? work->selection.count : 1;
    int64_t each = work->problem->systems ? 1 : work->selection.count;
    for (int64_t i = 0; i < kinds; i++) {
        struct problem problem = member(work, i);
        load.cost += cost(&problem) * (double)each;
        *(is_large(work, &problem) ? &load.large : &load.small) += each;
    }
    return load;
}

gpusolve_error cpu_workers_run(const struct backend_settings *settings,
                               const struct problem *problem, struct selection selection,
                               bool tries_single)
{
    struct work work = {.settings = settings,
                        .problem = problem,
                        .selection = selection,
                        .tries_single = tries_single};
    work.fair_share = weigh(&work).cost / settings->threads;
    struct load load = weigh(&work);
    double worthwhile = fmin(1 + load.cost / cost_per_thread, (double)larger(load.small, 1));
    int callers = cpu_blas_callers((int)fmin(worthwhile, settings->threads));
    if (callers == 0)
        return message_set(GPUSOLVE_ERROR_MEMORY,
                           "the limit on the address space leaves OpenBLAS no room; raise "
                           "ulimit -v, or set OPENBLAS_NUM_THREADS=1");
    if (load.large > 0)
        run_pass(&work, true, 1);
    if (load.small > 0)
        run_pass(&work, false, callers);
    if (work.refused)
        return message_set(GPUSOLVE_ERROR_MEMORY,
                           "the solver needs %.0f MiB more host memory and %.0f MiB is free; ask "
                           "for more (sbatch --mem), or use a smaller type",
                           (double)work.refused / 0x1p20,
                           (double)settings->host_memory_available() / 0x1p20);
    return GPUSOLVE_SUCCESS;
}
