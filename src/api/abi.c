#include "api/abi.h"

#include <string.h>

#include "problem/message.h"

/* Anything larger is an uninitialised size, not a later version. */
enum { LARGEST_STRUCT = 4096 };

static gpusolve_error read_size(const void *theirs, size_t least, const char *name, size_t *size)
{
    memcpy(size, theirs, sizeof *size);
    if (*size <= sizeof *size || *size < least || *size > LARGEST_STRUCT)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "%s.size is %zu; set it to sizeof(%s)", name,
                           *size, name);
    return GPUSOLVE_SUCCESS;
}

gpusolve_error abi_read(void *ours, size_t our_size, const void *theirs, const char *name)
{
    return abi_read_at_least(0, ours, our_size, theirs, name);
}

gpusolve_error abi_read_at_least(size_t least, void *ours, size_t our_size, const void *theirs,
                                 const char *name)
{
    memset(ours, 0, our_size);
    if (!theirs)
        return GPUSOLVE_SUCCESS;
    size_t size = 0;
    gpusolve_error error = read_size(theirs, least, name, &size);
    if (error)
        return error;
    for (size_t i = our_size; i < size; i++) {
        if (((const unsigned char *)theirs)[i])
            return message_set(GPUSOLVE_ERROR_ARGUMENT,
                               "%s sets a field that gpusolve %s does not have; load a newer one",
                               name, gpusolve_get_build_info()->version);
    }
    memcpy(ours, theirs, size < our_size ? size : our_size);
    return GPUSOLVE_SUCCESS;
}

gpusolve_error abi_write(void *theirs, const void *ours, size_t our_size, const char *name)
{
    if (!theirs)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "the %s is NULL", name);
    size_t size = 0;
    gpusolve_error error = read_size(theirs, 0, name, &size);
    if (error)
        return error;
    memset(theirs, 0, size);
    memcpy(theirs, ours, size < our_size ? size : our_size);
    memcpy(theirs, &size, sizeof size);
    return GPUSOLVE_SUCCESS;
}
