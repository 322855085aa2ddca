#include "sweep.h"

#include <stdlib.h>
#include <string.h>

bool takes_every_case(void)
{
    return full_run || (target.backend == GPUSOLVE_BACKEND_CUDA && !small_run);
}

void run_sweep(void **state)
{
    static const int64_t small[] = {1, 2, 3, 4, 5, 7, 8, 9, 13, 16, 17, 25, 32};
    static const int64_t medium[] = {33, 47, 64, 65, 96, 107, 113, 128, 129, 157, 168, 225, 239};
    static const int64_t large[] = {TILED_N, 256, 257, 321};
    static const struct {
        const int64_t *n;
        int64_t count;
    } classes[] = {{small, COUNT_OF(small)}, {medium, COUNT_OF(medium)}, {large, COUNT_OF(large)}};
    const struct sweep *sweep = *state;
    const char *seed = getenv("GPUSOLVE_TEST_SEED");
    target_context();
    bool is_lapack = strcmp(target.name, "lapack") == 0;
    if (sweep->sizes != SMALL_SIZES && is_lapack)
        skip();
    if (sweep->sizes == LARGE_SIZES && !takes_every_case())
        skip();
    for (int64_t i = 0; i < classes[sweep->sizes].count; i++) {
        int64_t n = classes[sweep->sizes].n[i];
        if (!takes_every_case() && (sweep->sizes == MEDIUM_SIZES && (i % 3 || n > 100)))
            continue;
        FOR_EACH_TYPE (type) {
            random_seed((seed ? strtoull(seed, NULL, 10) * 10000 : 0) + (uint64_t)(4 * n + type));
            if (full_run || sweep->sizes == SMALL_SIZES || (sweep->turn + i + type) % 4 == 0)
                sweep->check(type, affordable_size(n));
        }
    }
}

void try_every_way(struct job shape)
{
    struct job job = job_make(shape);
    if (job.task == GPUSOLVE_TASK_SOLVE_FACTORED)
        factor_by_lapack(&job);
    else
        spoil_some(&job);
    job_run(&job);
    expect_job(&job);
    uint64_t first = job.digest;
    for (job.way = BY_CALL; job.way < WAYS; job.way++) {
        job_run(&job);
        if (job.way == BY_PLAN_WITH_NEW_ARRAYS || job.way == BY_CAPTURE)
            expect_job(&job);
        else
            expect(&job.p, 0, job.digest == first);
    }
    job_free(&job);
}

void try_mixed_sizes(struct job shape)
{
    enum { MEMBERS = 9 };
    const int64_t n = shape.p.n;
    const int64_t sizes[MEMBERS] = {n, n, 0, (n + 1) / 2, 1, n < 32 ? n : 32, n / 3, 3, n - 1};
    struct job jobs[MEMBERS];
    memset(shape.lookups, 0, sizeof shape.lookups);
    shape.p.count = 1;
    for (int i = 0; i < MEMBERS; i++) {
        shape.p.n = sizes[i];
        shape.p.nrhs = random_below(2) ? 1 : 1 + random_below(10);
        shape.p.gap = random_below(3);
        shape.has_no_b = random_below(5) == 0;
        jobs[i] = job_make(shape);
    }
    make_failing(&jobs[1], 0, random_below(n));
    make_doubtful(&jobs[3], 0);
    make_non_finite(&jobs[5], 0);
    job_run_mixed(jobs, MEMBERS);
    for (int i = 0; i < MEMBERS; i++) {
        expect_job(&jobs[i]);
        job_free(&jobs[i]);
    }
}

void try_many_systems(struct job shape)
{
    shape.p.count = 8192 + 9;
    struct job job = job_make(shape);
    for (int64_t system = 5; system < job.p.count; system += 1 + random_below(60)) {
        int64_t kind = random_below(4);
        if (kind == 0)
            make_failing(&job, system, random_below(job.p.n));
        else if (kind == 1)
            make_non_finite(&job, system);
        else
            make_doubtful(&job, system);
    }
    job_finish(&job);
}
