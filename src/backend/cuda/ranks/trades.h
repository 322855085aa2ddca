/* Launching small collectives. A chain of them is bound by the host, which launches a graph in half
 * the time of a kernel. So a trade that comes again is replayed as a graph. */
#ifndef GPUSOLVE_BACKEND_CUDA_RANKS_TRADES_H
#define GPUSOLVE_BACKEND_CUDA_RANKS_TRADES_H

#include <cuda_runtime_api.h>

#include "backend/direct.h"

enum { REMEMBERED_TRADES = 8 };

struct trades {
    int priority;
    cudaGraph_t graph;
    cudaGraphNode_t node;
    struct remembered_trade {
        struct trade_step step;
        cudaGraphExec_t replay;
        bool is_bound; /* the replay has this step */
    } recent[REMEMBERED_TRADES];
    unsigned oldest;
};

/* It makes all the graphs, since making one later might wait for a stream that waits for a peer. A
 * second call does nothing. */
cudaError_t trades_open(struct trades *trades, int priority, cudaStream_t idle);
void trades_close(struct trades *trades);
cudaError_t trades_launch(struct trades *trades, cudaStream_t stream,
                          const struct trade_step *step);

#endif
