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

/* Kernels could not follow the pointers, and the host could not follow them to the device. */
static gpusolve_error check_host_pointers(int device, const struct problem *problem, enum role role)
{
    struct cudaPointerAttributes where;
    gpusolve_error error =
        locate(device, *(void **)problem->operands[role].data, role_name(role), 1, &where);
    if (!error && where.type == cudaMemoryTypeDevice)
        return message_set(
            GPUSOLVE_ERROR_ARGUMENT,
            "the pointers of %s lead to the device, so their array must be there too",
            role_name(role));
    return error;
}

gpusolve_error placement_of_arrays(int device, const struct problem *problem,
                                   enum placement *placement)
{
    for (enum role role = 0; problem->n > 0 && role < ROLE_RESULTS; role++) {
        const struct operand *operand = &problem->operands[role];
        bool is_indirect = operand->lookup == LOOKUP_POINTER;
        if (!operand->data)
            continue;
        struct cudaPointerAttributes where;
        gpusolve_error error =
            locate(device, operand->data, role_name(role),
                   is_indirect ? sizeof(void *) : (size_t)operand->element_bytes, &where);
        if (!error && is_indirect && placement_from(&where) == PLACEMENT_HOST)
            error = check_host_pointers(device, problem, role);
        if (error)
            return error;
        enum placement found = placement_from(&where);
        if (*placement != PLACEMENT_UNKNOWN && found != *placement)
            return message_set(GPUSOLVE_ERROR_ARGUMENT,
                               "%s is in %s memory, unlike the arrays before it; a call takes all "
                               "from the host or all from the device",
                               role_name(role), found == PLACEMENT_HOST ? "host" : "device");
        *placement = found;
    }
    return GPUSOLVE_SUCCESS;
}

/* Gives the pointer that kernels use, for a call with device arrays. */
static gpusolve_error place_output(int device, void **output, const char *name, size_t alignment,
                                   enum placement *placement)
{
    struct cudaPointerAttributes where;
    gpusolve_error error = locate(device, *output, name, alignment, &where);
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

gpusolve_error placement_of_results(int device, struct problem *problem, enum placement *placement)
{
    gpusolve_error error = GPUSOLVE_SUCCESS;
    for (enum role role = ROLE_RESULTS; !error && role < ROLES; role++) {
        if (problem->operands[role].data)
            error = place_output(device, &problem->operands[role].data, role_name(role),
                                 role == ROLE_INFO || role == ROLE_FACTORS_USED ||
                                         (role == ROLE_LOGDETS && type_is_single(problem->type))
                                     ? sizeof(float)
                                     : sizeof(double),
                                 placement);
    }
    return error;
}
