/* Lays arrays out in one block. With a NULL base it only adds up their size. */
#ifndef GPUSOLVE_COMMON_LAYOUT_H
#define GPUSOLVE_COMMON_LAYOUT_H

#include <stddef.h>

struct layout {
    char *base;
    size_t size;
};

static inline void *layout_take(struct layout *layout, size_t bytes)
{
    const size_t alignment = 256;
    void *start = layout->base ? layout->base + layout->size : NULL;
    layout->size += (bytes + alignment - 1) / alignment * alignment;
    return start;
}

#endif
