#include "backend/cuda/staging/placement.h"

#include "backend/cuda/runtime/device.h"
#include "problem/message.h"

static gpusolve_error locate(int device, const void *pointer, const char *name, size_t alignment,
                             struct cudaPointerAttributes *where)
{
    gpusolve_error error =
        cuda_check(cudaPointerGetAttributes(where, pointer), "looking at a pointer");
    if (error)
        return error;
    if (where->type == cudaMemoryTypeDevice && where->device != device)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "%s is on GPU %d but the context is on GPU %d",
                           name, where->device, device);
    bool for_kernels = where->type == cudaMemoryTypeDevice || where->type == cudaMemoryTypeManaged;
    if (for_kernels && (uintptr_t)pointer % alignment != 0)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "%s must be aligned to %zu bytes on the device",
                           name, alignment);
    return GPUSOLVE_SUCCESS;
}

static enum placement placement_from(const struct cudaPointerAttributes *where)
{
    return where->type == cudaMemoryTypeDevice || where->type == cudaMemoryTypeManaged
               ? PLACEMENT_DEVICE
               : PLACEMENT_HOST;
}

gpusolve_error placement_of_arrays(int device, const struct job *job, enum placement *placement)
{
    size_t element = gpusolve_type_size(job->type);
    const struct {
        const char *name;
        const void *pointer;
        size_t alignment;
    } arrays[] = {
        {"a", job->a.data, element},
        {"b", job->b.data, element},
        {"x", job->x.data, element},
        {"lu", job->lu.data, element},
        {"pivots", job->pivots, sizeof *job->pivots},
    };
    for (size_t i = 0; job->n > 0 && i < sizeof arrays / sizeof arrays[0]; i++) {
        if (!arrays[i].pointer)
            continue;
        struct cudaPointerAttributes where;
        gpusolve_error error =
            locate(device, arrays[i].pointer, arrays[i].name, arrays[i].alignment, &where);
        if (error)
            return error;
        enum placement found = placement_from(&where);
        if (*placement != PLACEMENT_UNKNOWN && found != *placement)
            return message_set(GPUSOLVE_ERROR_ARGUMENT,
                               "%s is in %s memory, unlike the arrays before it; a call takes all "
                               "from the host or all from the device",
                               arrays[i].name, found == PLACEMENT_HOST ? "host" : "device");
        *placement = found;
    }
    return GPUSOLVE_SUCCESS;
}

/* Gives the pointer that kernels use, for a call with device arrays. */
static gpusolve_error place_output(int device, void **output, const char *name,
                                   enum placement *placement)
{
    struct cudaPointerAttributes where;
    gpusolve_error error = locate(device, *output, name, sizeof(double), &where);
    if (error)
        return error;
    if (*placement == PLACEMENT_UNKNOWN)
        *placement = where.type == cudaMemoryTypeUnregistered ? PLACEMENT_HOST : PLACEMENT_DEVICE;
    if (*placement == PLACEMENT_HOST)
        return where.type == cudaMemoryTypeDevice
                   ? message_set(GPUSOLVE_ERROR_ARGUMENT,
                                 "%s is in device memory but the arrays are on the host", name)
                   : GPUSOLVE_SUCCESS;
    if (where.type == cudaMemoryTypeUnregistered || !where.devicePointer)
        return message_set(GPUSOLVE_ERROR_ARGUMENT,
                           "a call with device arrays does not wait, so %s must be device "
                           "memory, or pinned memory from gpusolve_host_alloc",
                           name);
    *output = where.devicePointer;
    return GPUSOLVE_SUCCESS;
}

gpusolve_error placement_of_results(int device, struct job *job, enum placement *placement)
{
    void *results = job->results, *errors = job->errors;
    gpusolve_error error = place_output(device, &results, "results", placement);
    if (!error && errors)
        error = place_output(device, &errors, "error_estimates", placement);
    job->results = results;
    job->errors = errors;
    return error;
}
