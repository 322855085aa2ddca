/* Putting kernels on a stream. The same calls launch them, record them in a graph, or
 * hand that graph new pointers. */
#ifndef GPUSOLVE_BACKEND_CUDA_RUNTIME_LAUNCH_H
#define GPUSOLVE_BACKEND_CUDA_RUNTIME_LAUNCH_H

#include <cuda_runtime_api.h>

#include <stdbool.h>

#include <gpusolve_types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a launcher points to while one of our graphs is built or updated. */
struct recording {
    cudaGraphExec_t updated; /* NULL while building */
    cudaGraphNode_t *bound;  /* the nodes that hold the caller's pointers, in launch order */
    size_t bound_count, next;
};

/* The kernels that factor one large system do nothing once `stop` is set, so the device can drop
 * work that the host has enqueued. They set it themselves at a pivot below its least. */
struct watch {
    int32_t *stop;             /* or NULL */
    const float *least_pivots; /* or NULL */
};

/* Where kernels go, and in which number type. */
struct launcher {
    cudaStream_t stream;
    struct recording *recording; /* or NULL */
    gpusolve_type type;
    struct watch watch;
};

struct launch {
    const void *kernel;
    int64_t blocks;
    int threads, cluster, shared_bytes;
    bool is_cooperative;
    bool is_urgent; /* its blocks go before those of other kernels that are ready */
    bool binds;     /* its arguments hold the caller's pointers */
};

cudaError_t launch_enqueue(const struct launcher *launcher, const struct launch *launch,
                           void **arguments);

/* A launch does this by itself, unless the kernel declares more than DECLARED_SHARED_BYTES. */
cudaError_t launch_allow_shared_memory(const void *kernel);

/* The largest power of two, up to the launch's, of which the device can run a cluster. */
cudaError_t launch_largest_cluster(const struct launch *launch, int *largest);

/* Then only kernels that bind matter, and nothing else may be enqueued. */
bool launch_is_updating(const struct launcher *launcher);

cudaError_t capture_is_active(cudaStream_t stream, bool *is_captured);

/* The node that the last call added to a stream's capture. */
cudaError_t capture_last_node(cudaStream_t stream, cudaGraphNode_t *node);

enum { SIDE_STREAMS = 7 };

/* Made on first use. */
struct side_streams {
    cudaStream_t streams[SIDE_STREAMS];
    cudaEvent_t forked, joined;
};

void side_streams_destroy(struct side_streams *side);

/* Work that may run side by side. In a capture these are branches of the graph and use no other
 * stream, which would stay tied to that capture until its owner ends it. */
struct branches {
    cudaStream_t stream;
    struct side_streams *side;
    int count;
    bool is_captured;
    cudaGraphNode_t *nodes; /* those before the fork, and then each branch's last */
    size_t node_count, root_count;
};

/* Each branch starts with branches_next, which gives its stream. The join must always follow. */
cudaError_t branches_fork(struct branches *branches, struct side_streams *side,
                          cudaStream_t stream);
cudaError_t branches_next(struct branches *branches, cudaStream_t *stream);
cudaError_t branches_join(struct branches *branches);

#ifdef __cplusplus
}
#endif

#endif
