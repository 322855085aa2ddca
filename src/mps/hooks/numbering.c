#include "mps/hooks/numbering.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "mps/system/inventory.h"
#include "mps/system/ranges.h"
#include "mps/system/slurm.h"
#include "mps/system/slurm_conf.h"
#include "mps/system/text.h"

#define REMEDY "set gpu_numbering to pci or minor"

static const struct gpu no_gpu = {.index = UNKNOWN, .minor = UNKNOWN};

static const struct gpu *find_minor(const struct gpu_list *inventory, int minor)
{
    for (int i = 0; i < inventory->count; i++)
        if (inventory->at[i].minor == minor)
            return &inventory->at[i];
    return &no_gpu;
}

static bool minors_rise(const struct gpu_list *inventory)
{
    for (int i = 1; i < inventory->count; i++)
        if (inventory->at[i].minor < inventory->at[i - 1].minor)
            return false;
    return true;
}

static void number(struct gpu_list *ordered)
{
    for (int i = 0; i < ordered->count; i++)
        ordered->at[i].index = i;
}

bool numbering_apply(enum numbering numbering, const struct gpu_list *inventory,
                     struct gpu_list *ordered, struct cause *cause)
{
    bool knows_minors = true, any_split = false;
    int highest_minor = UNKNOWN;
    for (int i = 0; i < inventory->count; i++) {
        knows_minors &= inventory->at[i].minor != UNKNOWN;
        any_split |= inventory->at[i].is_split;
        if (inventory->at[i].minor > highest_minor)
            highest_minor = inventory->at[i].minor;
    }
    if (numbering == NUMBERING_MINOR && !knows_minors)
        return FAIL(cause, "gpu_numbering is minor, and the driver does not tell the minors");
    if (numbering == NUMBERING_AUTO && (any_split || !minors_rise(inventory)))
        return FAIL(cause, "there is no gres.conf, and %s; " REMEDY,
                    any_split ? "there are MIG instances"
                              : "the GPUs' PCI order differs from that of their minors");
    ordered->count = 0;
    if (numbering == NUMBERING_MINOR) {
        for (int minor = 0; minor <= highest_minor && minor < MOST_GPUS; minor++)
            gpu_add(ordered, find_minor(inventory, minor));
    } else {
        /* A split card is counted as its instances. */
        for (int i = 0; i < inventory->count; i++)
            if (!inventory->at[i].is_split)
                gpu_add(ordered, &inventory->at[i]);
    }
    number(ordered);
    return true;
}

struct files {
    const struct gpu_list *inventory;
    struct gpu_list gpus;
};

static bool add_file(const char *path, void *context)
{
    struct files *files = context;
    char real[PATH_MAX];
    const char *name = basename(realpath(path, real) ? real : path);
    uint64_t minor = 0;
    bool is_card = text_starts_with(name, "nvidia") &&
                   text_to_number(name + strlen("nvidia"), INT_MAX, &minor);
    return gpu_add(&files->gpus, is_card ? find_minor(files->inventory, (int)minor) : &no_gpu);
}

/* Slurm gives out indices in the order of these lines. Their own Index= is something else. */
bool numbering_parse(char *listing, const struct gpu_list *inventory, struct gpu_list *ordered,
                     struct cause *cause)
{
    /* Those after a card that has failed since slurmd started would have moved up. */
    if (strstr(listing, "Discarding the following config-only GPU"))
        return FAIL(cause, "slurmd -G finds fewer GPUs than slurm.conf gives this node");
    ordered->count = 0;
    while (listing) {
        const char *line = strstr(strsep(&listing, "\n"), "Gres Name=gpu ");
        char names[1 << 14], count_text[32];
        struct files files = {.inventory = inventory};
        uint64_t count = 0;
        if (!line || !slurm_conf_value(line, "File", names, sizeof names))
            continue;
        if (!slurm_conf_value(line, "Count", count_text, sizeof count_text) ||
            !text_to_number(count_text, MOST_GPUS, &count) ||
            !ranges_expand(names, add_file, &files))
            return FAIL(cause, "cannot read slurmd -G's line '%.200s'", line);
        /* A MIG instance has several files, and is known by its UUID alone. */
        for (int i = 0; i < (int)count; i++)
            gpu_add(ordered, files.gpus.count == (int)count ? &files.gpus.at[i] : &no_gpu);
    }
    number(ordered);
    return ordered->count > 0 || FAIL(cause, "slurmd -G lists no GPU with a device file");
}

static bool ask_slurmd(const struct config *config, const struct gpu_list *inventory,
                       struct gpu_list *ordered, struct cause *cause)
{
    const char *node = slurm_node_name();
    const char *arguments[] = {"slurmd", "-G", node ? "-N" : NULL, node, NULL};
    char *listing = slurm_run(config, arguments, config->start_timeout, cause);
    /* One card leaves no choice. Nor can a device file tell cards apart without their minors. */
    bool ok = inventory->count == 1 && (!listing || inventory->at[0].minor == UNKNOWN)
                  ? numbering_apply(NUMBERING_PCI, inventory, ordered, cause)
                  : listing && numbering_parse(listing, inventory, ordered, cause);
    free(listing);
    return ok || FAIL(cause, "Slurm's order is not known: %s; mend that, or " REMEDY, cause->text);
}

bool numbering_read(const struct config *config, const struct gpu_list *inventory,
                    struct gpu_list *ordered, struct cause *cause)
{
    char gres[PATH_SIZE];
    /* Without that file, Slurm numbers no GPU, so the index is the caller's own. */
    if (config->numbering == NUMBERING_AUTO && slurm_conf_path("gres.conf", gres) &&
        (access(gres, F_OK) == 0 || errno != ENOENT))
        return ask_slurmd(config, inventory, ordered, cause);
    return numbering_apply(config->numbering, inventory, ordered, cause);
}

/* Each entry has either a UUID or an index. */
static bool parse_list(const char *list, struct gpu_list *entries, struct cause *cause)
{
    entries->count = 0;
    do {
        struct gpu entry = no_gpu;
        char token[UUID_SIZE], *last_text = token;
        uint64_t first = 0, last = 0;
        int length = (int)strcspn(list, ",");
        bool ok = TEXT_FORMAT(token, "%.*s", length, list);
        if (ok && gpu_is_uuid(token)) {
            ok = TEXT_FORMAT(entry.uuid, "%s", token) && gpu_add(entries, &entry);
        } else {
            ok = ok && text_to_number(strsep(&last_text, "-"), INT_MAX, &first) &&
                 text_to_number(last_text ? last_text : token, INT_MAX, &last) && first <= last;
            for (; ok && first <= last; first++) {
                entry.index = (int)first;
                ok = gpu_add(entries, &entry);
            }
        }
        if (!ok)
            return FAIL(cause, "'%.*s' is neither a GPU's index nor its UUID, or one of over %d",
                        length < 100 ? length : 100, list, MOST_GPUS);
        list += length;
    } while (*list++ == ',');
    return true;
}

bool numbering_check_list(const char *list, struct cause *cause)
{
    struct gpu_list entries;
    return parse_list(list, &entries, cause);
}

static void apply_hints(const char *hints, struct gpu_list *entries)
{
    struct gpu_list hinted;
    struct cause unwanted;
    if (!hints || !parse_list(hints, &hinted, &unwanted) || hinted.count != entries->count)
        return;
    for (int i = 0; i < entries->count; i++)
        if (hinted.at[i].uuid[0])
            TEXT_FORMAT(entries->at[i].uuid, "%s", hinted.at[i].uuid);
}

struct node {
    struct gpu_list inventory, ordered;
    bool has_inventory, has_order;
    struct cause fault; /* why one of them is missing */
};

static bool resolve_entry(const struct node *node, struct gpu *entry, struct cause *cause)
{
    int position = UNKNOWN, index = entry->index;
    if (!entry->uuid[0]) {
        if (!node->has_order)
            return FAIL(cause, "cannot tell what index %d means: %s", index, node->fault.text);
        if (index >= node->ordered.count || !node->ordered.at[index].uuid[0])
            return FAIL(cause,
                        "the driver shows no GPU for index %d; check nvidia-smi, gres.conf "
                        "and gpu_numbering",
                        index);
        *entry = node->ordered.at[index];
    } else if (node->has_order && (position = gpu_find(&node->ordered, entry->uuid)) != UNKNOWN) {
        *entry = node->ordered.at[position];
    } else if (node->has_inventory) {
        if ((position = gpu_find(&node->inventory, entry->uuid)) == UNKNOWN)
            return FAIL(cause, "this node has no GPU %s", entry->uuid);
        *entry = node->inventory.at[position];
    }
    entry->index = index == UNKNOWN ? entry->index : index;
    return !entry->is_split ||
           FAIL(cause, "%s is split into MIG instances, and none of them was named", entry->uuid);
}

static bool is_stated_whole(const struct gpu_list *entries)
{
    for (int i = 0; i < entries->count; i++)
        if (!entries->at[i].uuid[0] || entries->at[i].index == UNKNOWN)
            return false;
    return true;
}

/* Where only the job's own indices are known. The other cards fill the gaps in any order: a task
 * needs them only to learn whether it is kept from them. */
static void list_minors_around(const struct gpu_list *inventory, struct job *job)
{
    int placed = 0, next = 0;
    for (int index = 0; index < MOST_GPUS; index++) {
        int slot = gpu_find_index(&job->gpus, index);
        while (next < inventory->count && gpu_find(&job->gpus, inventory->at[next].uuid) != UNKNOWN)
            next++;
        if (placed == job->gpus.count && next == inventory->count)
            return;
        placed += slot != UNKNOWN;
        job->node_minors[job->node_gpu_count++] = slot != UNKNOWN ? job->gpus.at[slot].minor
                                                  : next < inventory->count
                                                      ? inventory->at[next++].minor
                                                      : UNKNOWN;
    }
}

bool numbering_resolve(const struct config *config, const char *list, const char *hints,
                       struct job *job, struct cause *cause)
{
    struct gpu_list entries;
    struct node node;
    if (!parse_list(list, &entries, cause))
        return false;
    apply_hints(hints, &entries);
    node.has_inventory = inventory_read(config, &node.inventory, &node.fault);
    bool is_stated = is_stated_whole(&entries);
    node.has_order = node.has_inventory && !is_stated &&
                     numbering_read(config, &node.inventory, &node.ordered, &node.fault);
    for (int i = 0; i < entries.count; i++)
        if (!resolve_entry(&node, &entries.at[i], cause))
            return false;
    for (int i = 0; i < entries.count; i++)
        if (gpu_find(&job->gpus, entries.at[i].uuid) == UNKNOWN)
            gpu_add(&job->gpus, &entries.at[i]);
    job->node_gpu_count = node.has_order ? node.ordered.count : 0;
    for (int i = 0; i < job->node_gpu_count; i++)
        job->node_minors[i] = node.ordered.at[i].minor;
    if (is_stated && node.has_inventory)
        list_minors_around(&node.inventory, job);
    return true;
}
