#include "mps/hooks/numbering.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "mps/system/inventory.h"
#include "mps/system/ranges.h"
#include "mps/system/slurm_conf.h"
#include "mps/system/text.h"

static const struct gpu no_gpu = {.index = UNKNOWN, .minor = UNKNOWN};

/* What gres.conf says of one node. */
struct gres {
    bool uses_nvml, is_unclear;
    int count, minors[MOST_GPUS];
};

static bool add_file(const char *path, void *context)
{
    struct gres *gres = context;
    const char *name = text_last_name(path);
    uint64_t minor = 0;
    if (gres->count == MOST_GPUS || !text_starts_with(name, "nvidia") ||
        !text_to_number(name + strlen("nvidia"), INT_MAX, &minor))
        return false;
    gres->minors[gres->count++] = (int)minor;
    return true;
}

static struct gres parse_gres(char *text, const char *node)
{
    struct gres gres = {0};
    char value[1 << 14], detector[32] = "", own_detector[32] = "";
    while (text) {
        const char *line = strsep(&text, "\n");
        bool names_nodes = slurm_conf_value(line, "NodeName", value, sizeof value);
        if (names_nodes && !ranges_hold_name(value, node))
            continue;
        slurm_conf_value(line, "AutoDetect", names_nodes ? own_detector : detector,
                         sizeof detector);
        if (!slurm_conf_value(line, "Name", value, sizeof value) || strcasecmp(value, "gpu") != 0)
            continue;
        if (slurm_conf_value(line, "File", value, sizeof value))
            gres.is_unclear |= !ranges_expand(value, add_file, &gres);
        gres.is_unclear |= slurm_conf_value(line, "MultipleFiles", value, sizeof value);
    }
    const char *chosen = own_detector[0] ? own_detector : detector;
    gres.uses_nvml = strcasecmp(chosen, "nvml") == 0;
    /* Other detectors sort in ways of their own. */
    gres.is_unclear |= chosen[0] && !gres.uses_nvml && strcasecmp(chosen, "off") != 0;
    return gres;
}

/* A split card is counted as its instances. With `only`, just the cards listed there count. */
static void order_by_pci(const struct gpu_list *inventory, const struct gres *only,
                         struct gpu_list *ordered)
{
    for (int i = 0; i < inventory->count; i++) {
        const struct gpu *gpu = &inventory->at[i];
        bool is_listed = !only || gpu->minor == UNKNOWN;
        for (int k = 0; only && k < only->count; k++)
            is_listed |= only->minors[k] == gpu->minor;
        if (is_listed && !gpu->is_split)
            gpu_add(ordered, gpu);
    }
}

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

bool numbering_apply(enum numbering numbering, char *gres_text, const char *node,
                     const struct gpu_list *inventory, struct gpu_list *ordered,
                     struct cause *cause)
{
    struct gres gres = parse_gres(numbering == NUMBERING_AUTO ? gres_text : NULL, node);
    bool has_files = gres.count > 0 && !gres.is_unclear, knows_minors = true, any_split = false;
    int highest_minor = UNKNOWN;
    for (int i = 0; i < inventory->count; i++) {
        knows_minors &= inventory->at[i].minor != UNKNOWN;
        any_split |= inventory->at[i].is_split;
        if (inventory->at[i].minor > highest_minor)
            highest_minor = inventory->at[i].minor;
    }
    ordered->count = 0;
    if (numbering == NUMBERING_MINOR) {
        if (!knows_minors)
            return FAIL(cause, "gpu_numbering is minor, and the driver does not tell the minors");
        for (int minor = 0; minor <= highest_minor && minor < MOST_GPUS; minor++)
            gpu_add(ordered, find_minor(inventory, minor));
    } else if (numbering == NUMBERING_PCI || gres.uses_nvml) {
        order_by_pci(inventory, has_files ? &gres : NULL, ordered);
    } else if (has_files && knows_minors) {
        for (int i = 0; i < gres.count; i++)
            gpu_add(ordered, find_minor(inventory, gres.minors[i]));
    } else if (minors_rise(inventory) && !any_split) {
        order_by_pci(inventory, NULL, ordered);
    } else {
        return FAIL(cause,
                    "%s, and gres.conf does not tell Slurm's order; set gpu_numbering to pci "
                    "or minor",
                    any_split ? "there are MIG instances"
                              : "the GPUs' PCI order differs from that of their minors");
    }
    for (int i = 0; i < ordered->count; i++)
        ordered->at[i].index = i;
    return true;
}

bool numbering_read(const struct config *config, const struct gpu_list *inventory,
                    struct gpu_list *ordered, struct cause *cause)
{
    char host[HOST_NAME_MAX + 1] = "";
    const char *node = text_variable("SLURMD_NODENAME");
    if (!node && gethostname(host, sizeof host - 1) == 0)
        host[strcspn(host, ".")] = '\0';
    char *gres = slurm_conf_read("gres.conf");
    bool ok =
        numbering_apply(config->numbering, gres, node ? node : host, inventory, ordered, cause);
    free(gres);
    return ok;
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
            entries->at[i] = hinted.at[i];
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
    return !entry->is_split ||
           FAIL(cause, "%s is split into MIG instances, and none of them was named", entry->uuid);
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
    node.has_order =
        node.has_inventory && numbering_read(config, &node.inventory, &node.ordered, &node.fault);
    for (int i = 0; i < entries.count; i++)
        if (!resolve_entry(&node, &entries.at[i], cause))
            return false;
    for (int i = 0; i < entries.count; i++)
        if (gpu_find(&job->gpus, entries.at[i].uuid) == UNKNOWN)
            gpu_add(&job->gpus, &entries.at[i]);
    job->node_gpu_count = node.has_order ? node.ordered.count : 0;
    for (int i = 0; i < job->node_gpu_count; i++)
        job->node_minors[i] = node.ordered.at[i].minor;
    return true;
}
