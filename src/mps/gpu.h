#ifndef GPUSOLVE_MPS_GPU_H
#define GPUSOLVE_MPS_GPU_H

#include <stdbool.h>
#include <string.h>
#include <strings.h>

enum { MOST_GPUS = 128, UUID_SIZE = 96, UNKNOWN = -1 };

/* A whole GPU, or a MIG instance with the location of its card. */
struct gpu {
    char uuid[UUID_SIZE];
    char bus[24];   /* as sysfs spells it */
    char cpus[256]; /* the cores near it, as in "0-15,32-47" */
    int index;      /* Slurm's, or UNKNOWN */
    int minor;      /* N of /dev/nvidiaN, or UNKNOWN */
    bool is_split;  /* the card is in MIG mode */
};

struct gpu_list {
    int count;
    struct gpu at[MOST_GPUS];
};

static inline bool gpu_is_uuid(const char *text)
{
    static const char allowed[] =
        "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-/";
    size_t length = strlen(text);
    return (strncmp(text, "GPU-", 4) == 0 || strncmp(text, "MIG-", 4) == 0) && length > 4 &&
           length < UUID_SIZE && strspn(text, allowed) == length;
}

/* The position in the list, or UNKNOWN. */
static inline int gpu_find(const struct gpu_list *list, const char *uuid)
{
    for (int i = 0; i < list->count; i++)
        if (strcasecmp(list->at[i].uuid, uuid) == 0)
            return i;
    return UNKNOWN;
}

/* The same for Slurm's index. */
static inline int gpu_find_index(const struct gpu_list *list, int index)
{
    for (int i = 0; i < list->count; i++)
        if (list->at[i].index == index)
            return i;
    return UNKNOWN;
}

static inline bool gpu_add(struct gpu_list *list, const struct gpu *gpu)
{
    if (list->count == MOST_GPUS)
        return false;
    list->at[list->count++] = *gpu;
    return true;
}

#endif
