#include "cli/worker.h"

#include <math.h>
#include <sched.h>
#include <unistd.h>

#include "cli/ending.h"
#include "common/clock.h"
#include "core/host.h"

static int count_cores(const struct launch *launch)
{
    int online = (int)sysconf(_SC_NPROCESSORS_ONLN);
    cpu_set_t mask;
    int allowed = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : online;
    return launch_core_share(launch, host_core_count(), allowed, online);
}

void worker_init(struct worker *worker, const struct launch *launch, gpusolve_backend backend,
                 gpusolve_engine engine, uint64_t flags)
{
    *worker = (struct worker){
        .backend = backend,
        .options = {.size = sizeof worker->options,
                    .engine = engine,
                    .layout = GPUSOLVE_ROW_MAJOR,
                    .flags = flags},
        .cores = count_cores(launch),
        .local_task = launch->local_task,
        .local_tasks = launch->local_tasks,
    };
    gethostname(worker->record.host, sizeof worker->record.host - 1);
}

bool worker_start(struct worker *worker, struct failure *failure)
{
    if (worker->context)
        return true;
    double start = clock_seconds();
    gpusolve_context_options options = {
        .size = sizeof options, .backend = worker->backend, .threads = worker->cores};
    bool picks_gpu = worker->local_task > 0 && worker->backend != GPUSOLVE_BACKEND_CPU;
    int gpus = picks_gpu ? gpusolve_device_count() : 0;
    if (gpus > 0) {
        options.use_device = 1;
        options.device = worker->local_task % gpus;
    }
    gpusolve_error error = gpusolve_create(&worker->context, &options);
    worker->record.info.size = sizeof worker->record.info;
    if (!error)
        error = gpusolve_get_info(worker->context, &worker->record.info);
    worker->record.seconds[STAGE_START] = clock_seconds() - start;
    return !error || fail_library(failure, error);
}

/* Returns the time, for end_call. */
static double begin_call(struct worker *worker, double *errors, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        errors[i] = NAN;
    worker->options.error_estimates = errors;
    if (worker->record.info.backend == GPUSOLVE_BACKEND_CUDA)
        ending_hold();
    return clock_seconds();
}

static bool end_call(struct worker *worker, double start, int64_t systems, struct failure *failure)
{
    if (worker->record.info.backend == GPUSOLVE_BACKEND_CUDA)
        ending_release();
    worker->record.seconds[STAGE_SOLVE] += clock_seconds() - start;
    if (worker->error)
        return fail_library(failure, worker->error);
    worker->record.systems += systems;
    worker->record.calls++;
    /* A run that is stopped may have to report while the next call is under way. */
    gpusolve_get_info(worker->context, &worker->record.info);
    return true;
}

bool worker_solve(struct worker *worker, const gpusolve_batch *batch, gpusolve_result *results,
                  double *errors, struct failure *failure)
{
    double start = begin_call(worker, errors, batch->count);
    worker->error = gpusolve_solve_batch(worker->context, batch, results, &worker->options);
    return end_call(worker, start, batch->count, failure);
}

bool worker_solve_mixed(struct worker *worker, gpusolve_type type, int64_t count,
                        const gpusolve_system *systems, gpusolve_result *results, double *errors,
                        struct failure *failure)
{
    double start = begin_call(worker, errors, count);
    worker->error =
        gpusolve_solve_mixed(worker->context, type, count, systems, results, &worker->options);
    return end_call(worker, start, count, failure);
}

void worker_stop(struct worker *worker)
{
    if (worker->context)
        gpusolve_get_info(worker->context, &worker->record.info);
    gpusolve_destroy(worker->context);
    worker->context = NULL;
}
