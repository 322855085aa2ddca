#include "common/host.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/integer.h"
#include "common/threads.h"

/* The `field`th number (from 0) on the first line of folder/name that starts with `key`; -1 where
 * there is none, which is also how "max" reads. */
static int64_t read_number(const char *folder, const char *name, const char *key, int field)
{
    char text[PATH_MAX];
    if (snprintf(text, sizeof text, "%s/%s", folder, name) >= (int)sizeof text)
        return -1;
    FILE *file = fopen(text, "re");
    if (!file)
        return -1;
    int64_t value = -1;
    while (fgets(text, sizeof text, file)) {
        if (strncmp(text, key, strlen(key)) != 0)
            continue;
        char *next = text + strlen(key);
        for (int i = 0; i <= field; i++) {
            const char *start = next;
            value = strtoll(start, &next, 10);
            if (next == start)
                value = -1;
        }
        break;
    }
    (void)fclose(file);
    return value;
}

static int64_t cgroup_cores(const char *folder, bool unified)
{
    int64_t quota = read_number(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", "", 0);
    int64_t period = unified ? read_number(folder, "cpu.max", "", 1)
                             : read_number(folder, "cpu.cfs_period_us", "", 0);
    return quota > 0 && period > 0 ? (quota + period - 1) / period : INT64_MAX;
}

static int64_t cgroup_memory(const char *folder, bool unified)
{
    int64_t limit = read_number(folder, unified ? "memory.max" : "memory.limit_in_bytes", "", 0);
    if (limit < 0)
        return INT64_MAX;
    /* The page cache is given back under pressure, so only anonymous memory counts as used. */
    int64_t used = read_number(folder, "memory.stat", unified ? "anon " : "total_rss ", 0);
    return used < 0 ? limit : limit - smaller(used, limit);
}

static bool list_holds(char *list, const char *word)
{
    char *rest = NULL;
    for (char *item = strtok_r(list, ",", &rest); item; item = strtok_r(NULL, ",", &rest)) {
        if (strcmp(item, word) == 0)
            return true;
    }
    return false;
}

/* The least of `limit_of` over this process's cgroup and its ancestors, in version 1 or 2. */
static int64_t cgroup_limit(const char *controller, int64_t (*limit_of)(const char *, bool))
{
    int64_t limit = INT64_MAX;
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file)
        return limit;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        char *controllers = strchr(line, ':');
        char *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group)
            continue;
        *group++ = '\0';
        bool unified = *controllers == '\0';
        if (!unified && !list_holds(controllers, controller))
            continue;
        char folder[PATH_MAX + 64];
        int root = snprintf(folder, sizeof folder, "/sys/fs/cgroup/%s", unified ? "" : controller);
        (void)snprintf(folder + root, sizeof folder - (size_t)root, "%s/", group);
        for (char *slash; (slash = strrchr(folder + root, '/'));) {
            *slash = '\0';
            limit = smaller(limit, limit_of(folder, unified));
        }
    }
    (void)fclose(file);
    return limit;
}

static int64_t variable_limit(const char *name)
{
    const char *text = getenv(name);
    int64_t value = text ? strtoll(text, NULL, 10) : 0;
    return value > 0 ? value : INT64_MAX;
}

int host_core_count(void)
{
    int64_t cores = threads_core_count();
    cores = smaller(cores, cgroup_limit("cpu", cgroup_cores));
    cores = smaller(cores, variable_limit("SLURM_CPUS_PER_TASK"));
    cores = smaller(cores, variable_limit("OMP_NUM_THREADS"));
    return cores > 1 ? (int)cores : 1;
}

int64_t host_memory_available(void)
{
    int64_t kibibytes = read_number("/proc", "meminfo", "MemAvailable:", 0);
    int64_t bytes = kibibytes >= 0 ? kibibytes * 1024
                                   : (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    return smaller(bytes, cgroup_limit("memory", cgroup_memory));
}
