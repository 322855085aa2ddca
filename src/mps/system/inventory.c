#include "mps/system/inventory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mps/system/files.h"
#include "mps/system/smi.h"
#include "mps/system/text.h"

enum { SMALL_FILE = 1 << 16, SYSTEM_PATH_SIZE = PATH_SIZE + NAME_MAX + 64 };

static void name_device(const struct config *config, int minor, char *path)
{
    if (minor == UNKNOWN)
        text_format(path, SYSTEM_PATH_SIZE, "%s/dev/nvidiactl", config->system_root);
    else
        text_format(path, SYSTEM_PATH_SIZE, "%s/dev/nvidia%d", config->system_root, minor);
}

static bool has_device(const struct config *config, int minor)
{
    char path[SYSTEM_PATH_SIZE];
    name_device(config, minor, path);
    return access(path, F_OK) == 0;
}

bool inventory_can_open(const struct config *config, int minor)
{
    char path[SYSTEM_PATH_SIZE];
    name_device(config, minor, path);
    /* Before the driver's first use there are no device files; CUDA has them made. */
    return minor == UNKNOWN || access(path, R_OK | W_OK) == 0 ||
           (errno == ENOENT && !has_device(config, UNKNOWN));
}

unsigned inventory_device_group(const struct config *config, const struct gpu_list *gpus)
{
    for (int i = 0; i <= gpus->count; i++) {
        char path[SYSTEM_PATH_SIZE];
        struct stat status;
        name_device(config, i < gpus->count ? gpus->at[i].minor : UNKNOWN, path);
        if (stat(path, &status) == 0 && (status.st_mode & (S_IWGRP | S_IWOTH)) == S_IWGRP)
            return status.st_gid;
    }
    return 0;
}

static void parse_information(char *text, struct gpu *gpu)
{
    while (text) {
        char *value = strsep(&text, "\n");
        const char *label = strsep(&value, ":");
        uint64_t minor = 0;
        value = value ? text_trim(value) : NULL;
        /* A card that has not been used yet has question marks for a UUID. */
        if (value && strcmp(label, "GPU UUID") == 0 && gpu_is_uuid(value))
            TEXT_FORMAT(gpu->uuid, "%s", value);
        if (strcmp(label, "Device Minor") == 0 && text_to_number(value, INT_MAX, &minor))
            gpu->minor = (int)minor;
    }
}

static void read_cpus(const struct config *config, struct gpu *gpu)
{
    char path[SYSTEM_PATH_SIZE];
    TEXT_FORMAT(path, "%s/sys/bus/pci/devices/%s/local_cpulist", config->system_root, gpu->bus);
    char *text = file_read(AT_FDCWD, path, SMALL_FILE, NULL);
    const char *list = text ? text_trim(text) : "";
    if (list[strspn(list, "0123456789,-")] || !TEXT_FORMAT(gpu->cpus, "%s", list))
        gpu->cpus[0] = '\0';
    free(text);
}

static bool has_mig_instances(const struct config *config, int minor)
{
    char path[SYSTEM_PATH_SIZE];
    TEXT_FORMAT(path, "%s/proc/driver/nvidia/capabilities/gpu%d/mig", config->system_root, minor);
    DIR *listing = opendir(path);
    bool found = false;
    for (const char *name; !found && (name = directory_next(listing));)
        found = text_starts_with(name, "gi");
    directory_close(listing);
    return found;
}

static int compare_buses(const void *a, const void *b)
{
    const char *first = ((const struct gpu *)a)->bus, *second = ((const struct gpu *)b)->bus;
    int longer = (int)strlen(first) - (int)strlen(second);
    return longer ? longer : strcasecmp(first, second);
}

static void read_driver_files(const struct config *config, struct gpu_list *cards)
{
    char path[SYSTEM_PATH_SIZE];
    TEXT_FORMAT(path, "%s/proc/driver/nvidia/gpus", config->system_root);
    DIR *listing = opendir(path);
    cards->count = 0;
    for (const char *bus; listing && (bus = directory_next(listing));) {
        struct gpu gpu = {.index = UNKNOWN, .minor = UNKNOWN};
        TEXT_FORMAT(path, "%s/information", bus);
        char *text = file_read(dirfd(listing), path, SMALL_FILE, NULL);
        if (text && TEXT_FORMAT(gpu.bus, "%s", bus)) {
            parse_information(text, &gpu);
            read_cpus(config, &gpu);
            gpu.is_split = has_mig_instances(config, gpu.minor);
            gpu_add(cards, &gpu);
        }
        free(text);
    }
    directory_close(listing);
    qsort(cards->at, (size_t)cards->count, sizeof *cards->at, compare_buses);
}

/* A container's /proc shows all the host's cards, and its /dev only those that it was given. */
static void drop_cards_without_device(const struct config *config, struct gpu_list *cards)
{
    int kept = 0;
    for (int i = 0; i < cards->count; i++)
        if (cards->at[i].minor == UNKNOWN || has_device(config, cards->at[i].minor))
            cards->at[kept++] = cards->at[i];
    if (kept > 0)
        cards->count = kept;
}

static bool insert_instances(const struct config *config, struct gpu_list *gpus,
                             struct cause *cause)
{
    struct gpu_list cards = *gpus, listed;
    if (!smi_list_gpus(config, &listed, cause))
        return false;
    gpus->count = 0;
    for (int i = 0; i < cards.count; i++) {
        struct gpu gpu = cards.at[i];
        gpu_add(gpus, &gpu);
        gpu.is_split = false;
        for (int next = gpu_find(&listed, gpu.uuid) + 1;
             next > 0 && next < listed.count && text_starts_with(listed.at[next].uuid, "MIG-");
             next++) {
            TEXT_FORMAT(gpu.uuid, "%s", listed.at[next].uuid);
            gpu_add(gpus, &gpu);
        }
    }
    return true;
}

bool inventory_read(const struct config *config, struct gpu_list *gpus, struct cause *cause)
{
    read_driver_files(config, gpus);
    if (gpus->count == 0) {
        if (!smi_list_gpus(config, gpus, cause))
            return FAIL(cause, "the NVIDIA driver shows no GPU in /proc, and %s", cause->text);
        return gpus->count > 0 || FAIL(cause, "the NVIDIA driver shows no GPU");
    }
    drop_cards_without_device(config, gpus);
    bool any_unnamed = false, any_split = false;
    for (int i = 0; i < gpus->count; i++) {
        any_unnamed |= !gpus->at[i].uuid[0];
        any_split |= gpus->at[i].is_split;
    }
    /* One sick card must not keep MPS from the others. */
    if (any_unnamed)
        smi_name_gpus(config, gpus, cause);
    return !any_split || insert_instances(config, gpus, cause);
}

static bool attribute_starts_with(DIR *devices, const char *bus, const char *name,
                                  const char *prefix)
{
    char path[SYSTEM_PATH_SIZE];
    TEXT_FORMAT(path, "%s/%s", bus, name);
    char *text = file_read(dirfd(devices), path, SMALL_FILE, NULL);
    bool matches = text && text_starts_with(text, prefix);
    free(text);
    return matches;
}

bool inventory_has_hardware(const struct config *config)
{
    static const char nvidia[] = "0x10de", display_controller[] = "0x03";
    char path[SYSTEM_PATH_SIZE];
    struct gpu_list cards;
    read_driver_files(config, &cards);
    bool found = cards.count > 0 || has_device(config, UNKNOWN);
    TEXT_FORMAT(path, "%s/sys/bus/pci/devices", config->system_root);
    DIR *devices = opendir(path);
    for (const char *bus; !found && (bus = directory_next(devices));)
        found = attribute_starts_with(devices, bus, "vendor", nvidia) &&
                attribute_starts_with(devices, bus, "class", display_controller);
    directory_close(devices);
    return found;
}
