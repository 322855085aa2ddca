/* Contexts: the choice of back end, and what a context says about itself. */
#include "api/context.h"

#include <stdlib.h>
#include <string.h>

#include "api/abi.h"
#include "api/access.h"
#include "common/host.h"
#include "problem/message.h"

static enum gpu_presence find_gpus(int *count)
{
    const struct backend *cuda = backend_find(GPUSOLVE_BACKEND_CUDA);
    *count = 0;
    if (cuda)
        return cuda->count_devices(count);
    message_set(GPUSOLVE_ERROR_NO_BACKEND,
                "this gpusolve was built without CUDA; load a GPU build, or run install.sh where "
                "there is a CUDA toolkit");
    return GPU_ABSENT;
}

/* The variable that shows that Slurm gave this job GPUs, or NULL. */
static const char *slurm_gpu_variable(void)
{
    static const char *const index_lists[] = {"SLURM_STEP_GPUS", "SLURM_JOB_GPUS"};
    for (size_t i = 0; i < sizeof index_lists / sizeof index_lists[0]; i++) {
        const char *list = getenv(index_lists[i]);
        if (list && *list)
            return index_lists[i];
    }
    const char *count = getenv("SLURM_GPUS_ON_NODE");
    return count && strtol(count, NULL, 10) > 0 ? "SLURM_GPUS_ON_NODE" : NULL;
}

static gpusolve_error choose_backend(gpusolve_backend wanted, const struct backend **backend)
{
    const struct backend *cpu = backend_find(GPUSOLVE_BACKEND_CPU);
    if (wanted == GPUSOLVE_BACKEND_CPU) {
        *backend = cpu;
        return cpu ? GPUSOLVE_SUCCESS
                   : message_set(GPUSOLVE_ERROR_NO_BACKEND,
                                 "this gpusolve was built without the CPU back end; use a GPU, or "
                                 "run install.sh without --no-cpu");
    }

    int count = 0;
    enum gpu_presence presence = find_gpus(&count);
    if (presence == GPU_PRESENT) {
        *backend = backend_find(GPUSOLVE_BACKEND_CUDA);
        return GPUSOLVE_SUCCESS;
    }
    const char *allocation = slurm_gpu_variable();
    if (wanted == GPUSOLVE_BACKEND_AUTO && cpu && presence == GPU_ABSENT && !allocation) {
        *backend = cpu;
        return GPUSOLVE_SUCCESS;
    }
    const char *other_way = cpu ? ". To solve on the CPU instead, use --backend cpu" : "";
    if (allocation)
        return message_set(GPUSOLVE_ERROR_NO_BACKEND,
                           "Slurm gave this job GPUs (%s is set) but none can be used: %s%s",
                           allocation, gpusolve_last_message(), other_way);
    return message_set(GPUSOLVE_ERROR_NO_BACKEND, "no usable GPU: %s%s", gpusolve_last_message(),
                       other_way);
}

static gpusolve_error check_context_options(const gpusolve_context_options *options)
{
    if ((unsigned)options->backend > GPUSOLVE_BACKEND_CUDA)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "unknown back end %d", (int)options->backend);
    if (options->device < 0 || options->threads < 0 || options->memory_limit < 0)
        return message_set(GPUSOLVE_ERROR_ARGUMENT,
                           "device, threads and memory_limit must not be negative");
    if (options->device && !options->use_device)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "device is %d but use_device is not set",
                           options->device);
    return GPUSOLVE_SUCCESS;
}

gpusolve_error gpusolve_create(gpusolve_context **context, const gpusolve_context_options *options)
{
    if (!context)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "the place for the context is NULL");
    *context = NULL;

    gpusolve_context_options given;
    const struct backend *backend = NULL;
    gpusolve_error error = abi_read(&given, sizeof given, options, "gpusolve_context_options");
    if (!error)
        error = check_context_options(&given);
    if (!error)
        error = choose_backend(given.backend, &backend);
    if (error || !backend)
        return error;

    gpusolve_context *created = calloc(1, sizeof *created);
    if (!created)
        return message_set(GPUSOLVE_ERROR_MEMORY, "no memory for a context");
    struct backend_settings settings = {
        .device = given.use_device ? given.device : -1,
        .threads = given.threads ? given.threads : host_core_count(),
        .memory_limit = given.memory_limit,
        .host_memory_available = host_memory_available,
    };
    created->backend = backend;
    error = backend->create(&settings, &created->state);
    if (error)
        free(created);
    else
        *context = created;
    return error;
}

void gpusolve_destroy(gpusolve_context *context)
{
    if (context)
        context->backend->destroy(context->state);
    free(context);
}

struct backend_access context_access(gpusolve_context *context)
{
    return (struct backend_access){context->state, context->backend->blocks,
                                   context->backend->streams};
}

gpusolve_error gpusolve_host_alloc(gpusolve_context *context, size_t bytes, void **memory)
{
    if (!context || !memory)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "the context or the place for memory is NULL");
    *memory = NULL;
    return context->backend->host_alloc(context->state, bytes ? bytes : 1, memory);
}

void gpusolve_host_free(gpusolve_context *context, void *memory)
{
    if (context && memory)
        context->backend->host_free(context->state, memory);
}

gpusolve_error gpusolve_get_info(const gpusolve_context *context, gpusolve_info *info)
{
    if (!context)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "the context is NULL");
    gpusolve_info ours = {0};
    context->backend->describe(context->state, &ours);
    return abi_write(info, &ours, sizeof ours, "gpusolve_info");
}

int gpusolve_device_count(void)
{
    int count = 0;
    find_gpus(&count);
    return count;
}

gpusolve_error gpusolve_get_device_info(int device, gpusolve_info *info)
{
    if (gpusolve_device_count() == 0)
        return GPUSOLVE_ERROR_NO_BACKEND;
    gpusolve_info ours = {0};
    gpusolve_error error = backend_find(GPUSOLVE_BACKEND_CUDA)->describe_device(device, &ours);
    return error ? error : abi_write(info, &ours, sizeof ours, "gpusolve_info");
}
