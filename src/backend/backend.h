/* The table through which the public calls reach a back end. */
#ifndef GPUSOLVE_BACKEND_BACKEND_H
#define GPUSOLVE_BACKEND_BACKEND_H

#include "backend/blocks.h"
#include "backend/streams.h"
#include "problem/problem.h"

struct backend_settings {
    int device; /* -1: the thread's current one */
    int threads;
    int64_t memory_limit;
    int64_t (*host_memory_available)(void);
};

enum gpu_presence { GPU_ABSENT, GPU_UNUSABLE, GPU_PRESENT };

struct backend {
    gpusolve_error (*create)(const struct backend_settings *settings, void **state);
    void (*destroy)(void *state);
    void (*describe)(const void *state, gpusolve_info *info);
    gpusolve_error (*solve)(void *state, const struct problem *problem);
    gpusolve_error (*host_alloc)(void *state, size_t bytes, void **memory);
    void (*host_free)(void *state, void *memory);

    /* For libgpusolve_mpi. */
    const struct block_calls *blocks;
    const struct stream_calls *streams; /* NULL without a GPU */

    /* GPU back ends only. The first sets the message unless a GPU is present. */
    enum gpu_presence (*count_devices)(int *count);
    gpusolve_error (*describe_device)(int device, gpusolve_info *info);

    /* Back ends with graphs only. A problem's systems stay until the next bind. A run is given the
     * problem of the last bind, with its stream. */
    gpusolve_error (*plan_create)(void *state, const struct problem *problem, void **plan);
    gpusolve_error (*plan_bind)(void *state, void *plan, const struct problem *problem);
    gpusolve_error (*plan_run)(void *state, void *plan, const struct problem *problem);
    void (*plan_destroy)(void *state, void *plan);
};

extern const struct backend cpu_backend, cuda_backend;

/* NULL for a back end that the build left out. */
const struct backend *backend_find(gpusolve_backend which);

#endif
