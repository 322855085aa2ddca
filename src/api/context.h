/* A context is a back end and its state. */
#ifndef GPUSOLVE_API_CONTEXT_H
#define GPUSOLVE_API_CONTEXT_H

#include "backend/backend.h"

struct gpusolve_context {
    const struct backend *backend;
    void *state;
};

#endif
