#include "cli/common/worker.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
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
        .options = {.size = sizeof worker->options, .engine = engine, .flags = flags},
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

static gpusolve_error update_record(struct worker *worker, const gpusolve_problem *done)
{
    struct work_record *record = &worker->record;
    gpusolve_info info = {.size = sizeof info};
    gpusolve_error error = gpusolve_get_info(worker->context, &info);
    if (error)
        return error;
    pthread_mutex_lock(&record_mutex);
    int64_t native = record->info.native_systems + info.native_systems - worker->native_seen;
    int64_t vendor = record->info.vendor_systems + info.vendor_systems - worker->vendor_seen;
    worker->native_seen = info.native_systems;
    worker->vendor_seen = info.vendor_systems;
    record->info = info;
    record->info.native_systems = native;
    record->info.vendor_systems = vendor;
    if (done) {
        record->systems += done->count;
        record->calls++;
        record->factorisations += done->task == GPUSOLVE_TASK_SOLVE_FACTORED ? 0 : done->count;
        for (int64_t i = 0; i < done->count; i++)
            record->single_systems += done->factors_used[i] == GPUSOLVE_FACTOR_SINGLE;
    }
    pthread_mutex_unlock(&record_mutex);
    return GPUSOLVE_SUCCESS;
}

void worker_recount(struct worker *worker, const struct work_record *before, int64_t systems)
{
    pthread_mutex_lock(&record_mutex);
    gpusolve_info *info = &worker->record.info;
    int64_t native = info->native_systems - before->info.native_systems;
    int64_t vendor = info->vendor_systems - before->info.vendor_systems;
    bool is_native =
        native == vendor ? info->native_systems > info->vendor_systems : native > vendor;
    info->native_systems = before->info.native_systems + (is_native ? systems : 0);
    info->vendor_systems = before->info.vendor_systems + (is_native ? 0 : systems);
    worker->record.systems = before->systems + systems;
    pthread_mutex_unlock(&record_mutex);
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
    worker->native_seen = worker->vendor_seen = 0;
    if (!error)
        error = update_record(worker, NULL);
    worker_add_time(worker, STAGE_START, clock_seconds() - start);
    return !error || fail_library(failure, error);
}

bool worker_run(struct worker *worker, gpusolve_problem problem, struct failure *failure)
{
    problem.size = sizeof problem;
    problem.a.layout = problem.b.layout = problem.x.layout = problem.factors.layout =
        GPUSOLVE_ROW_MAJOR;
    problem.factors_used = calloc((size_t)problem.count + 1, sizeof *problem.factors_used);
    if (!problem.factors_used) {
        worker->error = GPUSOLVE_ERROR_MEMORY;
        return fail_memory(failure);
    }
    bool is_on_gpu = worker->record.info.backend == GPUSOLVE_BACKEND_CUDA;
    if (is_on_gpu)
        signals_hold();
    double start = clock_seconds();
    worker->error = gpusolve_run(worker->context, &problem, &worker->options);
    if (is_on_gpu)
        signals_release();
    worker_add_time(worker, STAGE_SOLVE, clock_seconds() - start);
    if (!worker->error)
        update_record(worker, &problem);
    free(problem.factors_used);
    return !worker->error || fail_library(failure, worker->error);
}

void worker_stop(struct worker *worker)
{
    if (worker->context)
        update_record(worker, NULL);
    gpusolve_destroy(worker->context);
    worker->context = NULL;
}
