#include "mps/exec/mapping.h"

#include <limits.h>

#include "common/integer.h"
#include "mps/system/ranges.h"
#include "mps/system/text.h"

struct view {
    const struct job *job;
    bool (*can_open)(int minor, const void *context);
    const void *context;
};

/* The slot of the GPU that is the `position`-th on the node that the task can open. */
static int slot_on_node(const struct view *view, int position)
{
    const struct job *job = view->job;
    for (int index = 0; index < job->node_gpu_count; index++) {
        if (!view->can_open(job->node_minors[index], view->context) || position-- > 0)
            continue;
        for (int slot = 0; slot < job->gpus.count; slot++)
            if (job->gpus.at[slot].index == index)
                return slot;
        break;
    }
    return UNKNOWN;
}

static int slot_in_job(const struct view *view, int position)
{
    for (int slot = 0; slot < view->job->gpus.count; slot++)
        if (view->can_open(view->job->gpus.at[slot].minor, view->context) && position-- == 0)
            return slot;
    return UNKNOWN;
}

static void add_slot(struct slots *slots, int slot)
{
    for (int i = 0; i < slots->count; i++)
        if (slots->at[i] == slot)
            return;
    slots->at[slots->count++] = slot;
}

static bool read_devices(const struct view *view, const char *devices,
                         int (*find_slot)(const struct view *view, int position),
                         struct slots *slots, struct cause *cause)
{
    slots->count = 0;
    do {
        char token[UUID_SIZE];
        uint64_t position = 0;
        int length = (int)strcspn(devices, ",");
        TEXT_FORMAT(token, "%.*s", length, devices);
        int slot = text_to_number(token, INT_MAX, &position) ? find_slot(view, (int)position)
                                                             : gpu_find(&view->job->gpus, token);
        if (slot == UNKNOWN)
            return FAIL(cause,
                        "CUDA_VISIBLE_DEVICES names '%s', which is no GPU of this job, or "
                        "one that this task cannot open",
                        token);
        add_slot(slots, slot);
        devices += length;
    } while (*devices++ == ',');
    return true;
}

bool mapping_visible(const struct job *job, const char *devices,
                     bool (*can_open)(int minor, const void *context), const void *context,
                     struct slots *slots, struct cause *cause)
{
    const struct view view = {job, can_open, context};
    struct cause unwanted;
    /* Where the numbers are not the node's, they count the job's own GPUs from 0. */
    if (devices)
        return read_devices(&view, devices, slot_on_node, slots, cause) ||
               read_devices(&view, devices, slot_in_job, slots, &unwanted);
    slots->count = 0;
    for (int slot; (slot = slot_in_job(&view, slots->count)) != UNKNOWN;)
        add_slot(slots, slot);
    return slots->count > 0 || FAIL(cause, "this task cannot open any GPU of its job");
}

void mapping_keep_nearest(const struct job *job, const cpu_set_t *cpus, struct slots *slots)
{
    int kept = 0;
    for (int i = 0; i < slots->count; i++) {
        cpu_set_t near;
        if (!ranges_to_cpus(job->gpus.at[slots->at[i]].cpus, &near))
            continue;
        CPU_AND(&near, &near, cpus);
        if (CPU_COUNT(&near) > 0)
            slots->at[kept++] = slots->at[i];
    }
    if (kept > 0)
        slots->count = kept;
}

static int least_common_multiple(int a, int b)
{
    int multiple = a;
    while (multiple % b != 0)
        multiple += a;
    return multiple;
}

int mapping_choose(enum map map, int rank, int ranks, int choices, int spread)
{
    if (map == MAP_BLOCK)
        return (int)((int64_t)rank * spread / larger(ranks, spread) % choices);
    int groups = (int)divide_up(spread, choices);
    if (groups < 2)
        return rank % choices;
    /* Ranks may have been dealt to the groups in turn or in blocks. With rank % choices, the even
     * ranks of one group would all take the same GPU; the shift is even-handed for both. */
    return (int)(((int64_t)rank + rank / least_common_multiple(groups, choices)) % choices);
}

int mapping_sharers(enum map map, int rank, int ranks, int choices, int spread)
{
    if (choices != spread)
        return (int)divide_up(ranks, spread);
    int64_t chosen = mapping_choose(map, rank, ranks, choices, spread);
    if (map == MAP_BLOCK && ranks > spread)
        return (int)(divide_up((chosen + 1) * ranks, spread) - divide_up(chosen * ranks, spread));
    return ranks / choices + (chosen < ranks % choices);
}
