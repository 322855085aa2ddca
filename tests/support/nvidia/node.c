/* The files of a stand-in node: its GPUs, its faults and its record of calls. */
#include "standin.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static char node[PATH_MAX];

const char *node_locate(void)
{
    if (readlink("/proc/self/exe", node, sizeof node - 1) < 0) {
        perror("/proc/self/exe");
        exit(2);
    }
    const char *name = strrchr(node, '/') + 1;
    for (int level = 0; level < 2; level++)
        *strrchr(node, '/') = '\0';
    return name;
}

const char *node_path(const char *format, ...)
{
    static char path[2 * PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/", node);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path + length, sizeof path - length, format, arguments);
    va_end(arguments);
    return path;
}

/* The UUID comes from NODE/uuids, since the driver's file may withhold it. */
static void read_gpu(const char *path, FILE *uuids, struct gpu *gpu)
{
    char line[256], minor[16] = "";
    *gpu = (struct gpu){0};
    FILE *file = fscanf(uuids, "%63s", gpu->uuid) == 1 ? fopen(path, "re") : NULL;
    if (!file)
        return;
    while (fgets(line, sizeof line, file)) {
        sscanf(line, "Bus Location: %15s", gpu->bus);
        sscanf(line, "Device Minor: %15s", minor);
    }
    fclose(file);
    gpu->minor = (int)strtol(minor, NULL, 10);

    file = fopen(node_path("mig/%s", gpu->uuid), "re");
    if (!file)
        return;
    while (gpu->instance_count < MAX_INSTANCES &&
           fscanf(file, "%63s", gpu->instances[gpu->instance_count]) == 1)
        gpu->instance_count++;
    fclose(file);
}

int node_gpus(struct gpu gpus[MAX_GPUS])
{
    glob_t found;
    int count = 0;
    if (glob(node_path("root/proc/driver/nvidia/gpus/*/information"), 0, NULL, &found) != 0)
        return 0;
    FILE *uuids = fopen(node_path("uuids"), "re");
    for (; uuids && count < MAX_GPUS && count < (int)found.gl_pathc; count++)
        read_gpu(found.gl_pathv[count], uuids, &gpus[count]);
    if (uuids)
        fclose(uuids);
    globfree(&found);
    return count;
}

static bool gpu_has_uuid(const struct gpu *gpu, const char *uuid)
{
    for (int i = 0; i < gpu->instance_count; i++)
        if (strcmp(gpu->instances[i], uuid) == 0)
            return true;
    return strcmp(gpu->uuid, uuid) == 0;
}

/* The holder locks the device's byte whose offset is its pid. The kernel drops the lock when the
 * last thread ends, so nvidia-smi's list is never stale. */
bool gpu_hold(const char *uuid)
{
    struct gpu gpus[MAX_GPUS];
    int count = node_gpus(gpus);
    for (int i = 0; i < count; i++) {
        if (!gpu_has_uuid(&gpus[i], uuid))
            continue;
        struct flock mark = {.l_type = F_RDLCK, .l_start = getpid(), .l_len = 1};
        int device = open(node_path("root/dev/nvidia%d", gpus[i].minor), O_RDWR | O_CLOEXEC);
        return device >= 0 && fcntl(device, F_SETLK, &mark) == 0;
    }
    return false;
}

bool fault(const char *name)
{
    const char *gpu = environment_or("CUDA_VISIBLE_DEVICES", "");
    return access(node_path("faults/%s", name), F_OK) == 0 ||
           access(node_path("faults/%s@%s", name, gpu), F_OK) == 0;
}

/* One write, so that lines of several processes do not mix. */
static void append_line(const char *path, const char *prefix, const char *format, va_list arguments)
{
    char text[512], line[640];
    vsnprintf(text, sizeof text, format, arguments);
    int length = snprintf(line, sizeof line, "%.100s%s\n", prefix, text);
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    if (file < 0)
        return;
    if (write(file, line, length) != length)
        perror(path);
    close(file);
}

void trace(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append_line(node_path("calls"), "", format, arguments);
    va_end(arguments);
}

void log_line(const char *file, const char *format, ...)
{
    char path[PATH_MAX], prefix[64];
    const char *directory = getenv("CUDA_MPS_LOG_DIRECTORY");
    if (!directory)
        return;
    snprintf(path, sizeof path, "%s/%s", directory, file);
    snprintf(prefix, sizeof prefix, "[%lld %d] ", (long long)time(NULL), getpid());
    va_list arguments;
    va_start(arguments, format);
    append_line(path, prefix, format, arguments);
    va_end(arguments);
}
