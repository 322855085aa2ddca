#include "backend/cuda/exec/cache.h"

#include <stdlib.h>

enum { SIGHTINGS = 512 };

struct cache {
    int64_t calls;
    uint64_t keys[CACHE_GRAPHS];
    int64_t last_calls[CACHE_GRAPHS];
    struct graph graphs[CACHE_GRAPHS]; /* free where there is no executable */
    /* A shape that takes another's slot starts its count anew. */
    struct sighting {
        uint64_t key;
        int count;
    } sightings[SIGHTINGS];
};

struct cache *cache_create(void)
{
    return calloc(1, sizeof(struct cache));
}

void cache_destroy(struct cache *cache)
{
    for (int i = 0; cache && i < CACHE_GRAPHS; i++)
        graph_destroy(&cache->graphs[i]);
    free(cache);
}

static bool serves(const struct graph *graph, const struct problem *problem)
{
    return graph->executable && problem_same_shape(&graph->problem, problem) &&
           schedule_serves(&graph->schedule, &graph->problem, problem);
}

static void evict(struct cuda_state *state, struct graph *graph)
{
    state->info.graph_evictions += graph->executable != NULL;
    graph_destroy(graph);
}

/* A workspace that has grown since is somewhere else. */
static bool is_stale(const struct cuda_state *state, const struct graph *graph)
{
    return graph->schedule.bytes > 0 && (graph->workspace != state->workspace.memory ||
                                         graph->schedule.bytes > state->workspace.size);
}

struct graph *cache_find(struct cuda_state *state, uint64_t key, const struct problem *problem)
{
    struct cache *cache = state->cache;
    cache->calls++;
    for (int i = 0; i < CACHE_GRAPHS; i++) {
        struct graph *graph = &cache->graphs[i];
        if (cache->keys[i] != key || !serves(graph, problem))
            continue;
        if (is_stale(state, graph)) {
            evict(state, graph);
            return NULL;
        }
        cache->last_calls[i] = cache->calls;
        state->info.graph_hits++;
        return graph;
    }
    return NULL;
}

struct graph *cache_admit(struct cuda_state *state, uint64_t key, bool is_demanded)
{
    struct cache *cache = state->cache;
    struct sighting *sighting = &cache->sightings[key % SIGHTINGS];
    *sighting = (struct sighting){key, sighting->key == key ? sighting->count + 1 : 1};
    if (!is_demanded && sighting->count < CACHE_CALLS_BEFORE_BUILD)
        return NULL;
    sighting->count = 0;

    int chosen = 0;
    bool is_free = false;
    for (int i = 0; i < CACHE_GRAPHS && !is_free; i++) {
        is_free = !cache->graphs[i].executable || is_stale(state, &cache->graphs[i]);
        if (is_free || cache->last_calls[i] < cache->last_calls[chosen])
            chosen = i;
    }
    /* More shapes in turn than there are places would otherwise evict each other for ever. */
    if (!is_free && !is_demanded && cache->calls - cache->last_calls[chosen] < CACHE_IDLE_CALLS)
        return NULL;
    evict(state, &cache->graphs[chosen]);
    cache->keys[chosen] = key;
    cache->last_calls[chosen] = cache->calls;
    return &cache->graphs[chosen];
}
