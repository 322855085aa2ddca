#include "solver.h"

#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <pthread.h>

#include "api/as_lapack.h"
#include "common/launch.h"
#include "report.h"
#include "settings.h"

#define FIND(handle, function, name, version)                                                      \
    (*(void **)&library.function = dlvsym(handle, name, version))

static struct {
    __typeof__(gpusolve_create) *create;
    __typeof__(gpusolve_device_count) *device_count;
    __typeof__(gpusolve_get_info) *get_info;
    __typeof__(gpusolve_last_message) *last_message;
    __typeof__(run_as_lapack) *run;
} library;

/* Threads take turns. The context is never destroyed, since exit handlers may still call. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static gpusolve_context *context;
static bool has_started;
static enum outcome prospect = SERVED; /* of all later calls, unless it is SERVED */

static bool load_library(void)
{
    void *handle = dlopen("libgpusolve.so.0", RTLD_LAZY | RTLD_LOCAL);
    return handle && FIND(handle, create, "gpusolve_create", "GPUSOLVE_0") &&
           FIND(handle, device_count, "gpusolve_device_count", "GPUSOLVE_0") &&
           FIND(handle, get_info, "gpusolve_get_info", "GPUSOLVE_0") &&
           FIND(handle, last_message, "gpusolve_last_message", "GPUSOLVE_0") &&
           FIND(handle, run, "gpusolve_private_run_as_lapack", "GPUSOLVE_PRIVATE_" BUILD_VERSION);
}

static enum outcome give_up(const char *cause)
{
    report_event("passing all calls on: %s", cause);
    return prospect = NO_GPU;
}

static enum outcome open_context(void)
{
    has_started = true;
    if (!library.run && !load_library())
        return give_up(dlerror());
    gpusolve_context_options options = {.size = sizeof options, .backend = settings_get()->backend};
    int local_rank = launch_detect(false).local_task;
    int gpus = local_rank && options.backend == GPUSOLVE_BACKEND_CUDA ? library.device_count() : 0;
    options.use_device = gpus > 0;
    options.device = gpus > 0 ? local_rank % gpus : 0;
    gpusolve_info info = {.size = sizeof info};
    gpusolve_error error = library.create(&context, &options);
    if (error == GPUSOLVE_ERROR_MEMORY)
        return GPU_FULL;
    if (error || library.get_info(context, &info))
        return give_up(library.last_message());
    if (info.backend == GPUSOLVE_BACKEND_CUDA)
        report_event("serving on GPU %d, %s", info.device, info.name);
    else
        report_event("serving on the CPU, %s", info.name);
    return SERVED;
}

static gpusolve_problem problem_of(const struct call *call, gpusolve_result *result)
{
    gpusolve_operand a = {.data = call->a, .ld = *call->lda};
    gpusolve_operand b = {.data = call->b, .ld = call->ldb ? *call->ldb : 0};
    return (gpusolve_problem){
        .size = sizeof(gpusolve_problem),
        .task = call_is_factored(call) ? GPUSOLVE_TASK_SOLVE_FACTORED
                : call->nrhs           ? GPUSOLVE_TASK_SOLVE
                                       : GPUSOLVE_TASK_FACTOR,
        .type = call->type,
        .transpose = call_letter(call) == 'T'   ? GPUSOLVE_TRANSPOSE
                     : call_letter(call) == 'C' ? GPUSOLVE_CONJUGATE_TRANSPOSE
                                                : GPUSOLVE_NO_TRANSPOSE,
        .n = *call->n,
        .nrhs = call->nrhs ? *call->nrhs : 0,
        .count = 1,
        .a = a,
        .b = b,
        .x = b,
        .factors = a,
        .pivots = call->ipiv,
        .results = result,
    };
}

static enum outcome run(const struct call *call)
{
    gpusolve_result result = {.status = GPUSOLVE_NON_FINITE};
    gpusolve_problem problem = problem_of(call, &result);
    gpusolve_options options = {.size = sizeof options, .flags = GPUSOLVE_NO_CHECK};
    if (call_is_cholesky(call)) {
        options.method = GPUSOLVE_CHOLESKY;
        options.triangle = call_letter(call) == 'U' ? GPUSOLVE_UPPER : GPUSOLVE_LOWER;
    }
    gpusolve_error error = library.run(context, &problem, &options);
    bool is_written = result.status < GPUSOLVE_SINGULAR;
    /* The GPU failed while the answer was on its way, so the input is gone. */
    if (error && is_written)
        report_fatal(call_symbol(call->routine, call->type), library.last_message());
    if (!error)
        return is_written ? SERVED : NO_ANSWER;
    return error == GPUSOLVE_ERROR_MEMORY   ? GPU_FULL
           : error == GPUSOLVE_ERROR_DEVICE ? give_up(library.last_message())
                                            : ODD_ARGUMENTS;
}

/* The program's traps are held off, and its exception flags and errno stay as they were. */
enum outcome solver_serve(const struct call *call)
{
    fenv_t programs_environment;
    int programs_errno = errno;
    (void)feholdexcept(&programs_environment);
    pthread_mutex_lock(&turn);
    enum outcome outcome = prospect == SERVED && !context ? open_context() : prospect;
    if (outcome == SERVED)
        outcome = run(call);
    pthread_mutex_unlock(&turn);
    (void)fesetenv(&programs_environment);
    errno = programs_errno;
    return outcome;
}

/* CUDA does not work in the child of a process that has started it. A thread that had its turn is
 * not there to give it back. */
static void leave_gpu_to_parent(void)
{
    (void)pthread_mutex_init(&turn, NULL);
    if (has_started && prospect == SERVED)
        prospect = FORKED;
}

__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(NULL, NULL, leave_gpu_to_parent);
}
