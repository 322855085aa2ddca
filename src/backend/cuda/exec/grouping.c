#include "backend/cuda/exec/grouping.h"

#include <stdlib.h>

#include "common/integer.h"

struct problem grouping_resized(const struct problem *problem, int64_t n, int64_t nrhs,
                                int64_t count)
{
    struct problem resized = *problem;
    resized.systems = NULL;
    resized.n = n;
    resized.nrhs = nrhs;
    resized.count = count;
    return resized;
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

/* 0 is for those that go alone. `member` has the batch's options, and is given the sizes. */
static int class_of(struct problem *member, const gpusolve_system *system)
{
    member->n = system->n;
    member->nrhs = system->nrhs;
    if (system->n > 0 && !joins_group(member))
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
static void sort_members(const struct problem *problem, struct grouping *grouping)
{
    const gpusolve_system *systems = problem->systems;
    struct problem member = grouping_resized(problem, 1, 0, 1);
    int64_t next[CLASSES + 1] = {0};
    for (int64_t i = 0; i < problem->count; i++)
        next[class_of(&member, &systems[i])]++;
    grouping->grouped_count = problem->count - next[0];
    for (int64_t class = CLASSES, start = 0; class >= 0; class --) {
        start += next[class];
        next[class] = start - next[class];
    }
    for (int64_t i = 0; i < problem->count; i++)
        grouping->members[next[class_of(&member, &systems[i])]++].index = i;
    for (int64_t class = CLASSES, start = 0; class > 0; start = next[class --]) {
        if (next[class] > start && systems[grouping->members[start].index].n > WARP_MAX_N)
            qsort_r(grouping->members + start, (size_t)(next[class] - start),
                    sizeof *grouping->members, compare_sizes, (void *)systems);
    }
}

static struct group *open_group(struct grouping *grouping, int64_t first)
{
    struct group *groups =
        realloc(grouping->groups, (size_t)(grouping->group_count + 1) * sizeof *groups);
    if (!groups)
        return NULL;
    grouping->groups = groups;
    groups[grouping->group_count] = (struct group){.first = first};
    return &groups[grouping->group_count++];
}

bool grouping_make(const struct selector *selector, const struct card *card,
                   const struct problem *problem, size_t budget, struct grouping *grouping)
{
    *grouping = (struct grouping){.members = calloc((size_t)problem->count, sizeof(struct placed))};
    if (!grouping->members)
        return false;
    sort_members(problem, grouping);

    struct problem member = grouping_resized(problem, 1, 0, 1);
    struct storage storage = selector->select_for_group(card, &member).storage;
    size_t used = 0;
    struct group *group = NULL;
    int open_class = 0;
    for (int64_t i = 0; i < grouping->grouped_count; i++) {
        const gpusolve_system *system = &problem->systems[grouping->members[i].index];
        int class = class_of(&member, system);
        size_t bytes = parts_of_problem(&member, &storage).size;
        bool is_full = used > 0 && used + bytes > budget;
        if (group && is_full) {
            group->ends_round = true;
            used = 0;
        }
        if ((!group || is_full || class != open_class) && !(group = open_group(grouping, i)))
            return false;
        open_class = class;
        group->count++;
        group->n = larger(group->n, system->n);
        group->nrhs = larger(group->nrhs, system->n > 0 ? system->nrhs : 0);
        grouping->members[i].offset = used;
        used += bytes;
        grouping->bytes = used > grouping->bytes ? used : grouping->bytes;
    }
    if (group)
        group->ends_round = true;
    for (int64_t i = 0; i < grouping->group_count; i++) {
        group = &grouping->groups[i];
        struct problem largest =
            grouping_resized(problem, larger(group->n, 1), group->nrhs, group->count);
        group->route = selector->select_for_group(card, &largest);
    }
    return true;
}

void grouping_free(struct grouping *grouping)
{
    free(grouping->members);
    free(grouping->groups);
    *grouping = (struct grouping){0};
}
