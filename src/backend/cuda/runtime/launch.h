/* Putting a job's kernels on its stream. The same calls launch them, record them in a graph, or
 * hand that graph new pointers. */
#ifndef GPUSOLVE_BACKEND_CUDA_RUNTIME_LAUNCH_H
#define GPUSOLVE_BACKEND_CUDA_RUNTIME_LAUNCH_H

#include <cuda_runtime_api.h>

#include "problem/problem.h"

#ifdef __cplusplus
extern "C" {
#endif

#define QUEUE_HAS_LOOPS (CUDART_VERSION >= 12040)

/* What job->recording points to while one of our graphs is built or updated. */
struct recording {
    cudaGraphExec_t updated;  /* NULL while building */
    cudaStream_t loop_stream; /* NULL where the driver has no conditional nodes */
    cudaGraphNode_t *bound;   /* the nodes that hold the caller's pointers, in launch order */
    size_t bound_count, next;
};

struct launch {
    const void *kernel;
    int64_t blocks;
    int threads, cluster, shared_bytes;
    bool is_cooperative;
    bool is_urgent; /* its blocks go before those of other kernels that are ready */
    bool binds;     /* its arguments hold the caller's pointers */
};

cudaError_t queue_launch(const struct job *job, const struct launch *launch, void **arguments);

/* The largest power of two, up to the launch's, of which the device can run a cluster. */
cudaError_t queue_largest_cluster(const struct launch *launch, int *largest);

/* Then only kernels that bind matter, and nothing else may be enqueued. */
bool queue_is_updating(const struct job *job);

cudaError_t queue_is_captured(cudaStream_t stream, bool *is_captured);

/* The node that the last call added to a stream's capture. */
cudaError_t queue_last_node(cudaStream_t stream, cudaGraphNode_t *node);

/* A WHILE node. Between begin and end, what goes on loop_stream is its body. */
bool queue_has_loops(const struct job *job);
cudaError_t queue_make_condition(const struct job *job, unsigned long long *condition);
cudaError_t queue_begin_loop(const struct job *job, unsigned long long condition);
cudaError_t queue_end_loop(const struct job *job);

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
