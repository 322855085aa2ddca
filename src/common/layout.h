/* Lays arrays out in one block. With a NULL base it only adds up their size. */
#ifndef GPUSOLVE_COMMON_LAYOUT_H
#define GPUSOLVE_COMMON_LAYOUT_H

#include <stddef.h>

#include "common/host_device.h"

struct layout {
    char *base;
    size_t size;
};

/* Returns where the bytes start. */
HOST_DEVICE size_t layout_advance(size_t *size, size_t bytes, size_t alignment)
{
    size_t start = *size;
    *size += (bytes + alignment - 1) / alignment * alignment;
    return start;
}

static inline void *layout_take(struct layout *layout, size_t bytes)
{
    size_t start = layout_advance(&layout->size, bytes, 256);
    return layout->base ? layout->base + start : NULL;
}

#endif
