/* nvidia-smi: the queries that gpusolve-mps makes. Anything else is refused. */
#include "standin.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MEMORY_MIB = 81559 };

/* Prints the holders whose pids lie in [first, end). See gpu_hold. */
static void print_holders(int device, off_t first, off_t end, const char *uuid)
{
    struct flock mark = {.l_type = F_WRLCK, .l_start = first, .l_len = end - first};
    if (first >= end || fcntl(device, F_GETLK, &mark) != 0 || mark.l_type == F_UNLCK)
        return;
    print_holders(device, first, mark.l_start, uuid);
    printf("%lld, %s\n", (long long)mark.l_start, uuid);
    print_holders(device, mark.l_start + 1, end, uuid);
}

static void print_applications(const struct gpu *gpu)
{
    int device = open(node_path("root/dev/nvidia%d", gpu->minor), O_RDONLY);
    if (device < 0)
        return;
    print_holders(device, 1, INT_MAX, gpu->uuid);
    close(device);
}

static void print_listing(const struct gpu *gpu, int index)
{
    printf("GPU %d: NVIDIA H100 80GB HBM3 (UUID: %s)\n", index, gpu->uuid);
    for (int i = 0; i < gpu->instance_count; i++)
        printf("  MIG 1g.10gb     Device  %d: (UUID: %s)\n", i, gpu->instances[i]);
}

/* The driver's files have lower case and a shorter domain. */
static void print_bus(const struct gpu *gpu)
{
    fputs("0000", stdout);
    for (const char *digit = gpu->bus; *digit; digit++)
        putchar(toupper((unsigned char)*digit));
    printf(", %s\n", gpu->uuid);
}

static int print_memory(const struct gpu *gpus, int count, const char *uuid)
{
    for (int i = 0; i < count; i++) {
        if (strcmp(gpus[i].uuid, uuid) == 0) {
            printf("%d\n", MEMORY_MIB);
            return 0;
        }
    }
    puts("No devices were found");
    return 6;
}

int smi_main(int argc, char **argv)
{
    static const char memory[] = " --query-gpu=memory.total --format=csv,noheader,nounits -i ";
    char request[400] = "";
    for (int i = 1; i < argc; i++)
        snprintf(request + strlen(request), sizeof request - strlen(request), " %s", argv[i]);
    trace("nvidia-smi%s", request);

    if (fault(argc == 1 ? "health-hang" : "query-hang")) {
        watch_for_term("nvidia-smi", "ignore-term");
        hang();
    }
    if (fault(argc == 1 ? "health-fail" : "query-fail")) {
        puts("Unable to determine the device handle for GPU0: Unknown Error");
        return 15;
    }
    struct gpu gpus[MAX_GPUS];
    int count = node_gpus(gpus);
    if (count == 0) {
        puts("NVIDIA-SMI has failed because it could not reach the driver");
        return 9;
    }
    if (strncmp(request, memory, strlen(memory)) == 0)
        return print_memory(gpus, count, request + strlen(memory));
    for (int i = 0; i < count; i++) {
        if (argc == 1 || strcmp(request, " -L") == 0) {
            print_listing(&gpus[i], i);
        } else if (strcmp(request, " --query-gpu=pci.bus_id,uuid --format=csv,noheader") == 0) {
            print_bus(&gpus[i]);
        } else if (strcmp(request, " --query-compute-apps=pid,gpu_uuid --format=csv,noheader") ==
                   0) {
            print_applications(&gpus[i]);
        } else {
            fprintf(stderr, "the stand-in does not know:%s\n", request);
            return 2;
        }
    }
    return 0;
}
