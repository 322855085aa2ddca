#include "cli/common/worker.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "cli/common/signals.h"
#include "common/clock.h"
#include "common/host.h"

static pthread_mutex_t record_mutex = PTHREAD_MUTEX_INITIALIZER;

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

void worker_add_time(struct worker *worker, enum stage stage, double seconds)
{
    pthread_mutex_lock(&record_mutex);
    worker->record.seconds[stage] += seconds;
    pthread_mutex_unlock(&record_mutex);
}

struct work_record worker_record(const struct worker *worker)
{
    pthread_mutex_lock(&record_mutex);
    struct work_record record = worker->record;
    pthread_mutex_unlock(&record_mutex);
    return record;
}

static gpusolve_error update_record(struct worker *worker, int64_t systems)
{
    pthread_mutex_lock(&record_mutex);
    worker->record.systems += systems;
    worker->record.calls += systems > 0;
    worker->record.info.size = sizeof worker->record.info;
    gpusolve_error error = gpusolve_get_info(worker->context, &worker->record.info);
    pthread_mutex_unlock(&record_mutex);
    return error;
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
    if (!error)
        error = update_record(worker, 0);
    worker_add_time(worker, STAGE_START, clock_seconds() - start);
    return !error || fail_library(failure, error);
}

/* Returns the time, for end_call. */
static double begin_call(struct worker *worker, double *errors)
{
    worker->options.error_estimates = errors;
    if (worker->record.info.backend == GPUSOLVE_BACKEND_CUDA)
        signals_hold();
    return clock_seconds();
}

static bool end_call(struct worker *worker, double start, int64_t systems, struct failure *failure)
{
    if (worker->record.info.backend == GPUSOLVE_BACKEND_CUDA)
        signals_release();
    worker_add_time(worker, STAGE_SOLVE, clock_seconds() - start);
    if (worker->error)
        return fail_library(failure, worker->error);
    update_record(worker, systems);
    return true;
}

bool worker_solve(struct worker *worker, const gpusolve_batch *batch, gpusolve_result *results,
                  double *errors, struct failure *failure)
{
    double start = begin_call(worker, errors);
    worker->error = gpusolve_solve_batch(worker->context, batch, results, &worker->options);
    return end_call(worker, start, batch->count, failure);
}

bool worker_solve_mixed(struct worker *worker, gpusolve_type type, int64_t count,
                        const gpusolve_system *systems, gpusolve_result *results, double *errors,
                        struct failure *failure)
{
    double start = begin_call(worker, errors);
    worker->error =
        gpusolve_solve_mixed(worker->context, type, count, systems, results, &worker->options);
    return end_call(worker, start, count, failure);
}

void worker_stop(struct worker *worker)
{
    if (worker->context)
        update_record(worker, 0);
    gpusolve_destroy(worker->context);
    worker->context = NULL;
}
