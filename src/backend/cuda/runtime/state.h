/* What a context holds on the CUDA back end. */
#ifndef GPUSOLVE_BACKEND_CUDA_RUNTIME_STATE_H
#define GPUSOLVE_BACKEND_CUDA_RUNTIME_STATE_H

#include <cuda_runtime_api.h>

#include "backend/backend.h"
#include "backend/cuda/runtime/launch.h"
#include "backend/cuda/runtime/tiling.h"
#include "backend/cuda/runtime/tuning.h"

struct device_buffer {
    void *memory;
    size_t size;
};

enum { LANES = 2 };

struct cuda_state {
    gpusolve_info info;
    struct card card;
    size_t memory_limit;   /* less what plans hold; SIZE_MAX if there is none */
    size_t whole_limit;    /* the same with plans, so it never changes */
    size_t crowded_budget; /* for rounds, since the GPU lacked room; 0 if it never has */
    struct vendor *vendor;
    bool has_enqueued; /* a device call has been made, and may still be running */

    /* Calls on different streams take turns at the workspace through the event. */
    struct device_buffer workspace;
    cudaEvent_t workspace_idle;

    struct cache *cache;
    cudaStream_t capture_stream; /* on which graphs are built; made on first use */
    struct side_streams side_streams;

    /* Pieces of host data alternate between lanes, so that copying overlaps solving. */
    struct lane {
        cudaStream_t stream;
        struct device_buffer buffer;
    } lanes[LANES];

    /* Pinned buffers through which host data goes, two for each thread that copies. */
    struct bounce {
        void *memory;
        size_t size;
        cudaEvent_t idle;
    } bounces[BOUNCE_MOST_THREADS][2];
    int bounce_threads; /* the most that the caller allows */
};

#endif
