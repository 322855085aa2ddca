#include "mps/system/smi.h"

#include <limits.h>
#include <stdlib.h>

#include "mps/system/programs.h"
#include "mps/system/text.h"

#define CSV "--format=csv,noheader"

/* `arguments[0]` is filled in. */
static char *run(const struct config *config, const char **arguments, double seconds,
                 struct cause *cause)
{
    char path[PATH_SIZE];
    if (program_find(config, SMI_PROGRAM, path, cause) != PROGRAM_FOUND)
        return NULL;
    arguments[0] = path;
    char *output = child_run(&(struct command){.arguments = arguments}, seconds, cause);
    arguments[0] = NULL;
    return output;
}

/* Takes the next line that has two fields. */
static bool next_row(char **rest, const char **first, const char **second)
{
    while (*rest) {
        char *line = strsep(rest, "\n"), *field = strsep(&line, ",");
        if (line) {
            *first = text_trim(field);
            *second = text_trim(line);
            return true;
        }
    }
    return false;
}

bool smi_list_gpus(const struct config *config, struct gpu_list *gpus, struct cause *cause)
{
    static const char label[] = "(UUID: ";
    char *output = run(config, (const char *[]){NULL, "-L", NULL}, config->start_timeout, cause);
    if (!output)
        return false;
    gpus->count = 0;
    int card = UNKNOWN;
    for (char *rest = output; rest;) {
        char *uuid = strstr(strsep(&rest, "\n"), label);
        struct gpu gpu = {.index = UNKNOWN, .minor = UNKNOWN};
        if (!uuid)
            continue;
        uuid += strlen(label);
        TEXT_FORMAT(gpu.uuid, "%.*s", (int)strcspn(uuid, ")"), uuid);
        if (!gpu_is_uuid(gpu.uuid) || !gpu_add(gpus, &gpu))
            continue;
        if (text_starts_with(gpu.uuid, "GPU-"))
            card = gpus->count - 1;
        else if (card != UNKNOWN)
            gpus->at[card].is_split = true;
    }
    free(output);
    return true;
}

/* nvidia-smi writes the domain with eight digits, and sysfs with four or more. */
static bool is_same_bus(const char *a, const char *b)
{
    char *a_rest = NULL, *b_rest = NULL;
    return strtoul(a, &a_rest, 16) == strtoul(b, &b_rest, 16) && strcasecmp(a_rest, b_rest) == 0;
}

bool smi_name_gpus(const struct config *config, struct gpu_list *gpus, struct cause *cause)
{
    char *output = run(config, (const char *[]){NULL, "--query-gpu=pci.bus_id,uuid", CSV, NULL},
                       config->start_timeout, cause);
    if (!output)
        return false;
    const char *bus = NULL, *uuid = NULL;
    for (char *rest = output; next_row(&rest, &bus, &uuid);)
        for (int i = 0; i < gpus->count; i++)
            if (is_same_bus(bus, gpus->at[i].bus) && gpu_is_uuid(uuid))
                TEXT_FORMAT(gpus->at[i].uuid, "%s", uuid);
    free(output);
    return true;
}

bool smi_list_holders(const struct config *config, const struct gpu_list *gpus,
                      struct pids *holders, struct cause *cause)
{
    char path[PATH_SIZE];
    holders->count = 0;
    char *output =
        run(config, (const char *[]){NULL, "--query-compute-apps=pid,gpu_uuid", CSV, NULL},
            config->stop_timeout, cause);
    if (!output)
        return program_find(config, SMI_PROGRAM, path, &(struct cause){0}) == PROGRAM_MISSING;
    const char *pid_text = NULL, *uuid = NULL;
    for (char *rest = output; holders->count < MOST_LISTED && next_row(&rest, &pid_text, &uuid);) {
        uint64_t pid = 0;
        if (text_to_number(pid_text, INT_MAX, &pid) && gpu_find(gpus, uuid) != UNKNOWN)
            holders->at[holders->count++] = (pid_t)pid;
    }
    free(output);
    return true;
}

bool smi_memory_mebibytes(const struct config *config, const char *uuid, uint64_t *mebibytes,
                          struct cause *cause)
{
    static const char format[] = CSV ",nounits";
    char *output =
        run(config, (const char *[]){NULL, "--query-gpu=memory.total", format, "-i", uuid, NULL},
            config->start_timeout, cause);
    if (!output)
        return false;
    bool ok = text_to_number(text_trim(output), INT_MAX, mebibytes) ||
              FAIL(cause, "nvidia-smi answered '%.80s'", text_trim(output));
    free(output);
    return ok;
}
