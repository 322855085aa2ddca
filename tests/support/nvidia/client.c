/* mps-client [SECONDS] stands for any CUDA program. real/client.c does the same on a real GPU. */
#include "standin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int fail(const char *error)
{
    fprintf(stderr, "mps-client: CUDA %s\n", error);
    return 1;
}

int client_main(int argc, char **argv)
{
    char device[UUID_SIZE] = "", request[2 * UUID_SIZE], gpu[MESSAGE_SIZE];
    sscanf(environment_or("CUDA_VISIBLE_DEVICES", "0"), "%63[^,]", device);
    watch_for_term("client", "client-ignore-term");

    snprintf(request, sizeof request, "attach %s", device);
    int connection = daemon_connect();
    bool attached = connection >= 0 && daemon_ask(connection, request, gpu);
    if (attached && strncmp(gpu, "error", 5) == 0)
        return fail(gpu);
    if (!attached) {
        struct gpu gpus[MAX_GPUS];
        char *end;
        long index = strtol(device, &end, 10);
        bool is_index = end != device && index >= 0 && index < node_gpus(gpus);
        snprintf(gpu, sizeof gpu, "%s", is_index ? gpus[index].uuid : device);
    }
    if (!gpu_hold(gpu))
        return fail("error 100");
    printf("mps=%d gpu=%s\n", attached, gpu);
    fflush(stdout);

    if (fault("client-zombie"))
        become_zombie_with_thread();
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 0;
    struct timespec left = {.tv_sec = (time_t)seconds};
    left.tv_nsec = (long)((seconds - left.tv_sec) * 1e9);
    while (nanosleep(&left, &left) != 0)
        continue;
    return 0;
}
