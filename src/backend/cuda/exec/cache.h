/* The graphs of ordinary calls, by shape and options. Its size is fixed. */
#ifndef GPUSOLVE_BACKEND_CUDA_EXEC_CACHE_H
#define GPUSOLVE_BACKEND_CUDA_EXEC_CACHE_H

#include "backend/cuda/exec/graph.h"

/* NULL if there is no memory. The destructor takes NULL. */
struct cache *cache_create(void);
void cache_destroy(struct cache *cache);

/* The graph for this call, which may hold another call's pointers, or NULL. */
struct graph *cache_find(struct cuda_state *state, uint64_t key, const struct problem *problem);

/* Notes a call that found none. Returns an empty graph to build if that will pay, or else NULL. */
struct graph *cache_admit(struct cuda_state *state, uint64_t key, bool is_demanded);

#endif
