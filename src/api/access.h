/* What libgpusolve_mpi may use of a context. It holds no copy of a back end. */
#ifndef GPUSOLVE_API_ACCESS_H
#define GPUSOLVE_API_ACCESS_H

#include "backend/blocks.h"
#include "backend/streams.h"
#include "problem/private.h"

struct backend_access {
    void *state;
    const struct block_calls *blocks;
    const struct stream_calls *streams; /* NULL without a GPU */
};

struct backend_access context_access(gpusolve_context *context) PRIVATE_API(context_access);

#endif
