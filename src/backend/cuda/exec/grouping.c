#include "backend/cuda/exec/grouping.h"

#include <stdlib.h>

#include "common/integer.h"

/* Shared memory sets how many blocks fit on a multiprocessor; their threads should fill it. */
static int threads_for(const struct card *card, int64_t n, int64_t blocks, int64_t bytes, int most)
{
    int64_t resident =
        smaller(card->shared_bytes / bytes, divide_up(blocks, card->multiprocessors));
    int64_t wanted =
        larger(divide_up(n, STRIP_ROWS_PER_THREAD), THREADS_PER_MULTIPROCESSOR / resident);
    int threads = 64;
    while (threads < wanted && threads < most)
        threads *= 2;
    return threads;
}

static bool fits_on_chip(const struct card *card, const struct job *job, struct geometry *geometry)
{
    size_t element = gpusolve_type_size(job->type);
    if (job->factored || job->n > ON_CHIP_MAX_THREADS / 2 * STRIP_ROWS_PER_THREAD)
        return false;
    /* A and B, the pivots' inverses, and the pivots. */
    int64_t elements =
        geometry_shared_ld(job->n, element) * (job->n + job->nrhs) + geometry_padded(job->n);
    int64_t bytes = elements * (int64_t)element + job->n * (int64_t)sizeof(int32_t);
    if (bytes > card_shared_room(card))
        return false;
    int threads = threads_for(card, job->n, job->count, bytes, ON_CHIP_MAX_THREADS);
    *geometry = (struct geometry){METHOD_ON_CHIP, threads, (int)bytes, STRIP};
    return true;
}

struct geometry schedule_geometry(const struct card *card, const struct job *job)
{
    struct geometry geometry;
    if (fits_on_chip(card, job, &geometry))
        return geometry;
    size_t element = gpusolve_type_size(job->type);
    for (int width = WIDEST_TILE; width >= NARROWEST_SHARED_TILE; width /= 2) {
        int64_t bytes = geometry_tile_bytes(element, job->n, width);
        if (bytes > card_shared_room(card))
            continue;
        int64_t tiles = job->count * geometry_tiles(job->n + job->nrhs, width);
        int threads = threads_for(card, job->n, tiles, bytes, TILED_MAX_THREADS);
        return (struct geometry){METHOD_SHARED_TILES, threads, (int)bytes, width};
    }
    int64_t squares = (2 * geometry_square_ld(WIDEST_TILE) + 1) * (int64_t)element * WIDEST_TILE;
    return (struct geometry){METHOD_GLOBAL_TILES, TILED_MAX_THREADS, (int)squares, WIDEST_TILE};
}

bool schedule_is_fused(const struct job *job)
{
    return job->n <= FUSED_MAX_N &&
           (job->nrhs - FUSED_MAX_RHS) / FUSED_MAX_RHS_PER_SYSTEM <= job->count;
}

gpusolve_engine schedule_engine(const struct job *job)
{
    if (job->engine != GPUSOLVE_ENGINE_AUTO)
        return job->engine;
    if (job->lacks_vendor)
        return GPUSOLVE_ENGINE_NATIVE;
    if (job->lacks_clusters && schedule_is_large(job))
        return GPUSOLVE_ENGINE_VENDOR;
    /* There the engines are level, and the checks cost ours a transposition more. The vendor would
     * need a copy of a row-major matrix. */
    if (job->type == GPUSOLVE_C128 && job->n >= C128_VENDOR_MIN_N && job->check && !job->factored &&
        !job->row_major)
        return GPUSOLVE_ENGINE_VENDOR;
    /* With given factors, the blocked kernels have no factorisation in which to gain. */
    return job->factored && !schedule_is_fused(job) && !schedule_is_large(job)
               ? GPUSOLVE_ENGINE_VENDOR
               : GPUSOLVE_ENGINE_NATIVE;
}

bool schedule_is_large(const struct job *job)
{
    int64_t least = job->factored                ? LARGE_FACTORED_MIN_N
                    : job->type == GPUSOLVE_C128 ? LARGE_MIN_N / 2
                                                 : LARGE_MIN_N;
    return job->n > least &&
           (job->count <= larger(LARGE_MOST_SYSTEMS, job->n / LARGE_ROWS_PER_SYSTEM) ||
            job->n > LARGE_ALWAYS_N);
}

bool schedule_goes_alone(const struct job *member)
{
    /* In a group, a member gets the blocked kernels, which need no clusters. */
    struct job grouped = *member;
    grouped.lacks_clusters = false;
    return member->n > MIXED_MAX_N ||
           (member->n > 0 && schedule_engine(&grouped) == GPUSOLVE_ENGINE_VENDOR);
}

bool schedule_is_direct(const struct job *job, const struct geometry *geometry)
{
    return geometry->method == METHOD_ON_CHIP && !job->check && !job->equilibrate && !job->lu.data;
}

/* Classes end at 16, 24, 32, 48, 64, 96 and so on, so that no member gets a block meant for one
 * over half as large again. Within a class, each pays for its own size only. */
static int size_class(int64_t n)
{
    int class = n > 0;
    for (int64_t limit = 16; n > limit; class ++)
        limit += limit / (class % 2 ? 2 : 3);
    return class;
}

static int column_class(int64_t nrhs)
{
    int class = 0;
    for (int64_t limit = STRIP; nrhs > limit; limit *= 4)
        class ++;
    return class;
}

enum { COLUMN_CLASSES = 16, SIZE_CLASSES = 48, CLASSES = COLUMN_CLASSES * SIZE_CLASSES };

/* 0 is for those that go alone. */
static int class_of(const struct job *common, const gpusolve_system *system)
{
    struct job alone = *common;
    alone.n = system->n;
    alone.nrhs = system->nrhs;
    alone.count = 1;
    if (schedule_goes_alone(&alone))
        return 0;
    return 1 + size_class(system->n) * COLUMN_CLASSES +
           (system->n > 0 ? column_class(system->nrhs) : 0);
}

static int compare_sizes(const void *left, const void *right, void *context)
{
    const gpusolve_system *systems = context;
    int64_t one = ((const struct placed *)left)->index;
    int64_t other = ((const struct placed *)right)->index;
    if (systems[one].n != systems[other].n)
        return systems[one].n > systems[other].n ? -1 : 1;
    return (one > other) - (one < other);
}

/* By falling class, in linear time. Blocks start in order, so where members take long enough for
 * the last to be waited for, the largest go first. */
static void sort_members(const struct job *common, const gpusolve_system *systems,
                         struct schedule *schedule)
{
    int64_t next[CLASSES + 1] = {0};
    for (int64_t i = 0; i < common->count; i++)
        next[class_of(common, &systems[i])]++;
    schedule->native_count = common->count - next[0];
    for (int64_t class = CLASSES, start = 0; class >= 0; class --) {
        start += next[class];
        next[class] = start - next[class];
    }
    for (int64_t i = 0; i < common->count; i++)
        schedule->members[next[class_of(common, &systems[i])]++].index = i;
    for (int64_t class = CLASSES, start = 0; class > 0; start = next[class --]) {
        if (next[class] > start && systems[schedule->members[start].index].n > FUSED_MAX_N)
            qsort_r(schedule->members + start, (size_t)(next[class] - start),
                    sizeof *schedule->members, compare_sizes, (void *)systems);
    }
}

static struct group *open_group(struct schedule *schedule, int64_t first)
{
    struct group *groups =
        realloc(schedule->groups, (size_t)(schedule->group_count + 1) * sizeof *groups);
    if (!groups)
        return NULL;
    schedule->groups = groups;
    groups[schedule->group_count] = (struct group){.first = first};
    return &groups[schedule->group_count++];
}

bool schedule_make(const struct card *card, const struct job *common,
                   const gpusolve_system *systems, size_t budget, struct schedule *schedule)
{
    *schedule = (struct schedule){.members = calloc((size_t)common->count, sizeof(struct placed))};
    if (!schedule->members)
        return false;
    sort_members(common, systems, schedule);

    size_t element = gpusolve_type_size(common->type), used = 0;
    struct group *group = NULL;
    int open_class = 0;
    for (int64_t i = 0; i < schedule->native_count; i++) {
        const gpusolve_system *system = &systems[schedule->members[i].index];
        size_t bytes = parts_of(common, element, system->n, system->nrhs, true, true).size;
        int class = class_of(common, system);
        bool is_full = used > 0 && used + bytes > budget;
        if (group && is_full) {
            group->ends_round = true;
            used = 0;
        }
        if ((!group || is_full || class != open_class) && !(group = open_group(schedule, i)))
            return false;
        open_class = class;
        group->count++;
        group->n = larger(group->n, system->n);
        group->nrhs = larger(group->nrhs, system->n > 0 ? system->nrhs : 0);
        schedule->members[i].offset = used;
        used += bytes;
        schedule->bytes = used > schedule->bytes ? used : schedule->bytes;
    }
    if (group)
        group->ends_round = true;
    for (int64_t i = 0; i < schedule->group_count; i++) {
        struct job largest = *common;
        group = &schedule->groups[i];
        largest.n = larger(group->n, 1);
        largest.nrhs = group->nrhs;
        largest.count = group->count;
        group->geometry = schedule_geometry(card, &largest);
    }
    return true;
}

void schedule_free(struct schedule *schedule)
{
    free(schedule->members);
    free(schedule->groups);
    *schedule = (struct schedule){0};
}
