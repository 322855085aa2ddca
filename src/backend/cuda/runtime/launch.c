#include "backend/cuda/runtime/launch.h"

#include <stdlib.h>
#include <string.h>

#include "backend/cuda/runtime/tuning.h"

/* CUDA 13 gave each call on dependencies an argument for the edges' kinds. */
#if CUDART_VERSION >= 13000
#define WITH_EDGES(nodes) nodes, NULL
#else
#define WITH_EDGES(nodes) nodes
#endif

struct frontier {
    cudaGraph_t graph;
    const cudaGraphNode_t *nodes;
    size_t count;
};

static cudaError_t find_frontier(cudaStream_t stream, struct frontier *frontier)
{
    enum cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    *frontier = (struct frontier){0};
    cudaError_t status = cudaStreamGetCaptureInfo(stream, &capture, NULL, &frontier->graph,
                                                  WITH_EDGES(&frontier->nodes), &frontier->count);
    return status || capture == cudaStreamCaptureStatusActive ? status
                                                              : cudaErrorStreamCaptureInvalidated;
}

static cudaError_t set_frontier(cudaStream_t stream, cudaGraphNode_t *nodes, size_t count)
{
    return cudaStreamUpdateCaptureDependencies(stream, WITH_EDGES(nodes), count,
                                               cudaStreamSetCaptureDependencies);
}

static cudaError_t append_frontier(cudaStream_t stream, cudaGraphNode_t **nodes, size_t *count)
{
    struct frontier frontier;
    cudaError_t status = find_frontier(stream, &frontier);
    if (status || frontier.count == 0)
        return status;
    cudaGraphNode_t *grown = realloc(*nodes, (*count + frontier.count) * sizeof(cudaGraphNode_t));
    if (!grown)
        return cudaErrorMemoryAllocation;
    memcpy(grown + *count, frontier.nodes, frontier.count * sizeof(cudaGraphNode_t));
    *nodes = grown;
    *count += frontier.count;
    return cudaSuccess;
}

cudaError_t capture_is_active(cudaStream_t stream, bool *is_captured)
{
    enum cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    cudaError_t status = cudaStreamIsCapturing(stream, &capture);
    *is_captured = capture != cudaStreamCaptureStatusNone;
    return status;
}

cudaError_t capture_last_node(cudaStream_t stream, cudaGraphNode_t *node)
{
    struct frontier frontier;
    cudaError_t status = find_frontier(stream, &frontier);
    if (status || frontier.count != 1)
        return status ? status : cudaErrorIllegalState;
    *node = frontier.nodes[0];
    return cudaSuccess;
}

bool launch_is_updating(const struct launcher *launcher)
{
    return launcher->recording && launcher->recording->updated;
}

static cudaError_t rebind(struct recording *recording, const struct launch *launch,
                          void **arguments)
{
    struct cudaKernelNodeParams parameters = {.func = (void *)launch->kernel,
                                              .gridDim = {(unsigned)launch->blocks, 1, 1},
                                              .blockDim = {(unsigned)launch->threads, 1, 1},
                                              .sharedMemBytes = (unsigned)launch->shared_bytes,
                                              .kernelParams = arguments};
    if (recording->next == recording->bound_count)
        return cudaErrorIllegalState;
    return cudaGraphExecKernelNodeSetParams(recording->updated, recording->bound[recording->next++],
                                            &parameters);
}

/* Always the card's most, since the setting is shared with other threads' launches. */
cudaError_t launch_allow_shared_memory(const void *kernel)
{
    int device = 0, most = 0;
    struct cudaFuncAttributes declared;
    cudaError_t status = cudaGetDevice(&device);
    if (!status)
        status = cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
    if (!status)
        status = cudaFuncGetAttributes(&declared, kernel);
    return status ? status
                  : cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                         most - (int)declared.sharedSizeBytes);
}

enum { MOST_ATTRIBUTES = 3, PORTABLE_CLUSTER = 8 };

static cudaError_t configure(const struct launch *launch, cudaLaunchAttribute *attributes,
                             cudaLaunchConfig_t *config)
{
    *config = (cudaLaunchConfig_t){.gridDim = {(unsigned)launch->blocks, 1, 1},
                                   .blockDim = {(unsigned)launch->threads, 1, 1},
                                   .dynamicSmemBytes = (size_t)launch->shared_bytes,
                                   .attrs = attributes};
    int urgent = 0;
    cudaError_t status =
        launch->is_urgent ? cudaDeviceGetStreamPriorityRange(NULL, &urgent) : cudaSuccess;
    if (launch->is_urgent)
        attributes[config->numAttrs++] =
            (cudaLaunchAttribute){.id = cudaLaunchAttributePriority, .val.priority = urgent};
    if (launch->is_cooperative)
        attributes[config->numAttrs++] =
            (cudaLaunchAttribute){.id = cudaLaunchAttributeCooperative, .val.cooperative = 1};
    if (launch->cluster > 1)
        attributes[config->numAttrs++] =
            (cudaLaunchAttribute){.id = cudaLaunchAttributeClusterDimension,
                                  .val.clusterDim = {(unsigned)launch->cluster, 1, 1}};
    if (!status && launch->cluster > PORTABLE_CLUSTER)
        status =
            cudaFuncSetAttribute(launch->kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
    if (!status && launch->shared_bytes > (48 << 10) - DECLARED_SHARED_BYTES)
        status = launch_allow_shared_memory(launch->kernel);
    return status;
}

cudaError_t launch_largest_cluster(const struct launch *launch, int *largest)
{
    cudaLaunchAttribute attributes[MOST_ATTRIBUTES];
    cudaLaunchConfig_t config;
    int most = 1;
    cudaError_t status = configure(launch, attributes, &config);
    config.numAttrs = 0;
    if (!status)
        status = cudaOccupancyMaxPotentialClusterSize(&most, launch->kernel, &config);
    for (*largest = launch->cluster; *largest > most && *largest > 1;)
        *largest /= 2;
    return status;
}

cudaError_t launch_enqueue(const struct launcher *launcher, const struct launch *launch,
                           void **arguments)
{
    struct recording *recording = launcher->recording;
    if (launch->blocks > INT32_MAX)
        return cudaErrorInvalidConfiguration;
    if (launch_is_updating(launcher))
        return launch->binds ? rebind(recording, launch, arguments) : cudaSuccess;

    cudaLaunchAttribute attributes[MOST_ATTRIBUTES];
    cudaLaunchConfig_t config;
    cudaError_t status = configure(launch, attributes, &config);
    config.stream = launcher->stream;
    if (!status)
        status = cudaLaunchKernelExC(&config, launch->kernel, arguments);
    if (!status && recording && launch->binds)
        status = append_frontier(launcher->stream, &recording->bound, &recording->bound_count);
    return status;
}

void side_streams_destroy(struct side_streams *side)
{
    for (int i = 0; i < SIDE_STREAMS; i++) {
        if (side->streams[i])
            (void)cudaStreamDestroy(side->streams[i]);
    }
    if (side->forked)
        (void)cudaEventDestroy(side->forked);
    if (side->joined)
        (void)cudaEventDestroy(side->joined);
}

static cudaError_t need_event(cudaEvent_t *event)
{
    return *event ? cudaSuccess : cudaEventCreateWithFlags(event, cudaEventDisableTiming);
}

cudaError_t branches_fork(struct branches *branches, struct side_streams *side, cudaStream_t stream)
{
    *branches = (struct branches){.stream = stream, .side = side};
    cudaError_t status = capture_is_active(stream, &branches->is_captured);
    if (!status && branches->is_captured) {
        status = append_frontier(stream, &branches->nodes, &branches->node_count);
        branches->root_count = branches->node_count;
        return status;
    }
    if (!status)
        status = need_event(&side->forked);
    if (!status)
        status = need_event(&side->joined);
    return status ? status : cudaEventRecord(side->forked, stream);
}

cudaError_t branches_next(struct branches *branches, cudaStream_t *stream)
{
    int index = branches->count;
    cudaError_t status = cudaSuccess;
    *stream = branches->stream;
    if (index > 0 && branches->is_captured) {
        status = append_frontier(*stream, &branches->nodes, &branches->node_count);
        if (!status)
            status = set_frontier(*stream, branches->nodes, branches->root_count);
    } else if (index > 0) {
        cudaStream_t *side = &branches->side->streams[(index - 1) % SIDE_STREAMS];
        status = *side ? cudaSuccess : cudaStreamCreateWithFlags(side, cudaStreamNonBlocking);
        if (!status)
            status = cudaStreamWaitEvent(*side, branches->side->forked, 0);
        *stream = *side;
    }
    branches->count += !status;
    return status;
}

cudaError_t branches_join(struct branches *branches)
{
    cudaError_t status = cudaSuccess;
    if (branches->is_captured && branches->count > 1) {
        status = append_frontier(branches->stream, &branches->nodes, &branches->node_count);
        if (!status)
            status = set_frontier(branches->stream, branches->nodes + branches->root_count,
                                  branches->node_count - branches->root_count);
    }
    for (int i = 0;
         !branches->is_captured && !status && i < branches->count - 1 && i < SIDE_STREAMS; i++) {
        status = cudaEventRecord(branches->side->joined, branches->side->streams[i]);
        if (!status)
            status = cudaStreamWaitEvent(branches->stream, branches->side->joined, 0);
    }
    free(branches->nodes);
    return status;
}
