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

static uint64_t mix(uint64_t key, int64_t value)
{
    key = (key ^ (uint64_t)value) * UINT64_C(0x9e3779b97f4a7c15);
    return key ^ key >> 32;
}

uint64_t cache_key(const struct job *job, const gpusolve_system *systems)
{
    uint64_t key = mix(mix(mix(mix(1, job_options(job)), job->count), job->n), job->nrhs);
    for (int64_t i = 0; systems && i < job->count; i++)
        key = mix(mix(key, systems[i].n), systems[i].nrhs);
    return key;
}

static bool serves(const struct graph *graph, const struct job *job, const gpusolve_system *systems)
{
    if (!graph->executable || !job_same_shape(&graph->job, graph->systems, job, systems))
        return false;
    if (!systems)
        return strided_same_in_place(&graph->job, job);
    const struct schedule *schedule = &graph->course.schedule;
    for (int64_t i = schedule->native_count; i < job->count; i++) {
        struct job held = job_member(&graph->job, graph->systems, schedule->members[i].index);
        struct job given = job_member(job, systems, schedule->members[i].index);
        if (!strided_same_in_place(&held, &given))
            return false;
    }
    return true;
}

static void evict(struct cuda_state *state, struct graph *graph)
{
    state->info.graph_evictions += graph->executable != NULL;
    graph_destroy(graph);
}

/* A workspace that has grown since is somewhere else. */
static bool is_stale(const struct cuda_state *state, const struct graph *graph)
{
    return graph->course.bytes > 0 && (graph->workspace != state->workspace.memory ||
                                       graph->course.bytes > state->workspace.size);
}

struct graph *cache_find(struct cuda_state *state, uint64_t key, const struct job *job,
                         const gpusolve_system *systems)
{
    struct cache *cache = state->cache;
    cache->calls++;
    for (int i = 0; i < CACHE_GRAPHS; i++) {
        struct graph *graph = &cache->graphs[i];
        if (cache->keys[i] != key || !serves(graph, job, systems))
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
