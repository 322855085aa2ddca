#include "backend/cuda/ranks/trades.h"

#include <string.h>

#include "backend/cuda/ranks/kernels.h"

_Static_assert(sizeof(struct guard) == 24 && sizeof(struct trade_step) == 216,
               "padding would stop the replays, so look for it in a changed step");

static struct cudaKernelNodeParams parameters_of(const struct trade_step *step, void **argument)
{
    struct launch shape = trade_launch(step);
    *argument = (void *)step;
    return (struct cudaKernelNodeParams){.func = (void *)shape.kernel,
                                         .gridDim = {1, 1, 1},
                                         .blockDim = {(unsigned)shape.threads, 1, 1},
                                         .sharedMemBytes = (unsigned)shape.shared_bytes,
                                         .kernelParams = argument};
}

cudaError_t trades_open(struct trades *trades, int priority, cudaStream_t idle)
{
    if (trades->graph)
        return cudaSuccess;
    trades->priority = priority;
    const struct trade_step none = {0};
    void *argument;
    struct cudaKernelNodeParams parameters = parameters_of(&none, &argument);
    cudaError_t status = cudaGraphCreate(&trades->graph, 0);
    if (!status)
        status = cudaGraphAddKernelNode(&trades->node, trades->graph, NULL, 0, &parameters);
    if (!status)
        status = cudaGraphKernelNodeSetAttribute(trades->node, cudaLaunchAttributePriority,
                                                 &(cudaLaunchAttributeValue){.priority = priority});
    for (int i = 0; !status && i < REMEMBERED_TRADES; i++) {
        cudaGraphExec_t *replay = &trades->recent[i].replay;
        status =
            cudaGraphInstantiate(replay, trades->graph, cudaGraphInstantiateFlagUseNodePriority);
        if (!status)
            status = cudaGraphUpload(*replay, idle);
    }
    if (status)
        trades_close(trades);
    return status;
}

void trades_close(struct trades *trades)
{
    for (int i = 0; i < REMEMBERED_TRADES && trades->recent[i].replay; i++)
        (void)cudaGraphExecDestroy(trades->recent[i].replay);
    if (trades->graph)
        (void)cudaGraphDestroy(trades->graph);
    *trades = (struct trades){0};
}

static cudaError_t launch_anew(const struct trades *trades, cudaStream_t stream,
                               const struct trade_step *step)
{
    void *argument;
    struct cudaKernelNodeParams parameters = parameters_of(step, &argument);
    cudaLaunchAttribute priority = {.id = cudaLaunchAttributePriority,
                                    .val.priority = trades->priority};
    cudaLaunchConfig_t config = {
        parameters.gridDim, parameters.blockDim, parameters.sharedMemBytes, stream, &priority, 1};
    return cudaLaunchKernelExC(&config, parameters.func, &argument);
}

static cudaError_t replay(const struct trades *trades, cudaStream_t stream,
                          struct remembered_trade *trade)
{
    if (!trade->is_bound) {
        void *argument;
        struct cudaKernelNodeParams parameters = parameters_of(&trade->step, &argument);
        cudaError_t status =
            cudaGraphExecKernelNodeSetParams(trade->replay, trades->node, &parameters);
        if (status)
            return status;
        trade->is_bound = true;
    }
    return cudaGraphLaunch(trade->replay, stream);
}

cudaError_t trades_launch(struct trades *trades, cudaStream_t stream, const struct trade_step *step)
{
    if (step->guard.is_captured)
        return launch_anew(trades, stream, step);
    for (int i = 0; i < REMEMBERED_TRADES; i++) {
        if (memcmp(&trades->recent[i].step, step, sizeof *step) == 0)
            return replay(trades, stream, &trades->recent[i]);
    }
    struct remembered_trade *oldest = &trades->recent[trades->oldest++ % REMEMBERED_TRADES];
    oldest->step = *step;
    oldest->is_bound = false;
    return launch_anew(trades, stream, step);
}
