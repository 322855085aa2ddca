/* The four number types. */
#ifndef GPUSOLVE_COMMON_TYPE_H
#define GPUSOLVE_COMMON_TYPE_H

#include <stdbool.h>

#include <gpusolve_types.h>

static inline bool type_is_single(gpusolve_type type)
{
    return type == GPUSOLVE_F32 || type == GPUSOLVE_C64;
}

static inline bool type_is_complex(gpusolve_type type)
{
    return type == GPUSOLVE_C64 || type == GPUSOLVE_C128;
}

/* Real numbers in one element. */
static inline int type_parts(gpusolve_type type)
{
    return type_is_complex(type) ? 2 : 1;
}

static inline size_t type_size(gpusolve_type type)
{
    return (size_t)type_parts(type) * (type_is_single(type) ? sizeof(float) : sizeof(double));
}

#endif
