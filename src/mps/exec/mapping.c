#include "mps/exec/mapping.h"

#include <limits.h>
#include <stdlib.h>

#include "common/integer.h"
#include "mps/system/ranges.h"
#include "mps/system/text.h"

struct view {
    const struct job *job;
    bool (*can_open)(int minor, const void *context);
    const void *context;
};

/* Slurm's ConstrainDevices, and a container, keep a task from some of the node's GPUs. Both count
 * the rest from 0. Otherwise a number is Slurm's index. */
static bool counts_from_zero(const struct view *view)
{
    const struct job *job = view->job;
    for (int index = 0; index < job->node_gpu_count; index++)
        if (!view->can_open(job->node_minors[index], view->context))
            return true;
    return job->node_gpu_count == 0;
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

int mapping_find_uuid(const struct gpu_list *gpus, const char *prefix)
{
    int found = gpu_find(gpus, prefix), matches = 0;
    if (found != UNKNOWN || !gpu_is_uuid(prefix))
        return found;
    for (int slot = 0; slot < gpus->count; slot++) {
        if (strncasecmp(gpus->at[slot].uuid, prefix, strlen(prefix)) == 0) {
            found = slot;
            matches++;
        }
    }
    return matches == 1 ? found : UNKNOWN;
}

static bool refuse_device(const struct view *view, const char *token, struct cause *cause)
{
    bool from_zero = counts_from_zero(view);
    struct cause numbers = {""};
    for (int i = 0, slot; (slot = slot_in_job(view, i)) != UNKNOWN; i++)
        cause_set(&numbers, "%s%s%d", numbers.text, i ? "," : "",
                  from_zero ? i : view->job->gpus.at[slot].index);
    return FAIL(cause,
                "CUDA_VISIBLE_DEVICES names '%s', which is not one GPU of this job, or is one that "
                "this task cannot open; it has %s. To pick one, leave the variable as Slurm set it "
                "and use --gpu N",
                token, numbers.text[0] ? numbers.text : "none");
}

static bool read_devices(const struct view *view, const char *devices, struct slots *slots,
                         struct cause *cause)
{
    const struct gpu_list *gpus = &view->job->gpus;
    bool from_zero = counts_from_zero(view);
    do {
        char token[UUID_SIZE];
        uint64_t number = 0;
        int length = (int)strcspn(devices, ",");
        TEXT_FORMAT(token, "%.*s", length, devices);
        int slot = !text_to_number(token, INT_MAX, &number) ? mapping_find_uuid(gpus, token)
                   : from_zero                              ? slot_in_job(view, (int)number)
                                                            : gpu_find_index(gpus, (int)number);
        if (slot == UNKNOWN)
            return refuse_device(view, token, cause);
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
    slots->count = 0;
    if (devices)
        return read_devices(&view, devices, slots, cause);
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

/* The GPU that a list such as "0*2,1" gives a rank; it is used again from its start. UNKNOWN if it
 * is malformed. */
static long mapped_gpu(const char *list, long rank)
{
    for (const char *at = list;;) {
        char *end = NULL;
        long gpu = strtol(at, &end, 0);
        long repeats = end > at && *end == '*' ? strtol(end + 1, &end, 10) : 1;
        if (end == at || repeats < 1)
            return UNKNOWN;
        if (rank < repeats)
            return gpu;
        rank -= repeats;
        at = *end == ',' ? end + 1 : list;
    }
}

static int count_mapped(const char *list, int rank, int ranks, int spread)
{
    long own = mapped_gpu(list, rank);
    int sharers = 0;
    for (int other = 0; other < ranks; other++) {
        long gpu = mapped_gpu(list, other);
        /* Slurm then picks one itself. */
        if (gpu < 0 || gpu >= spread)
            return 0;
        sharers += gpu == own;
    }
    return sharers;
}

static const char *after(const char *text, const char *prefix)
{
    return text_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

int mapping_bound_sharers(const char *binding, int rank, int ranks, int spread)
{
    const char *kind = strstr(binding, "gpu:"), *value = NULL;
    kind = kind ? kind + strlen("gpu:") : "";
    kind = after(kind, "verbose,") ? after(kind, "verbose,") : kind;
    if ((value = after(kind, "map_gpu:")))
        return count_mapped(value, rank, ranks, spread);
    if ((value = after(kind, "per_task:")))
        return strtol(value, NULL, 10) <= spread / ranks;
    if ((value = after(kind, "single:")) && ranks % spread == 0)
        return strtol(value, NULL, 10) == ranks / spread ? ranks / spread : 0;
    return 0;
}
