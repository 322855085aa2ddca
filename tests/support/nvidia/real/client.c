/* mps-client [SECONDS] on a real GPU. It makes a context and launches no kernel, so it is safe to
 * kill. It needs the driver only, and no toolkit. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ATTRIBUTE_MPS_ENABLED = 133 };

static void *driver;

static void *symbol(const char *name)
{
    void *address = dlsym(driver, name);
    if (!address) {
        fprintf(stderr, "mps-client: the driver has no %s\n", name);
        exit(1);
    }
    return address;
}

static void check(int error)
{
    if (error != 0) {
        fprintf(stderr, "mps-client: CUDA error %d\n", error);
        exit(1);
    }
}

int main(int argc, char **argv)
{
    int (*initialize)(unsigned), (*get_device)(int *, int), (*retain_context)(void **, int);
    int (*get_attribute)(int *, int, int), (*get_uuid)(unsigned char *, int);
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver) {
        fprintf(stderr, "mps-client: %s\n", dlerror());
        return 1;
    }
    *(void **)&initialize = symbol("cuInit");
    *(void **)&get_device = symbol("cuDeviceGet");
    *(void **)&retain_context = symbol("cuDevicePrimaryCtxRetain");
    *(void **)&get_attribute = symbol("cuDeviceGetAttribute");
    *(void **)&get_uuid = symbol("cuDeviceGetUuid_v2");

    int device, attached;
    void *context;
    unsigned char uuid[16];
    check(initialize(0));
    check(get_device(&device, 0));
    check(retain_context(&context, device));
    check(get_attribute(&attached, ATTRIBUTE_MPS_ENABLED, device));
    check(get_uuid(uuid, device));
    printf("mps=%d gpu=GPU", attached);
    for (int i = 0; i < 16; i++)
        printf("%s%02x", i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", uuid[i]);
    putchar('\n');
    fflush(stdout);

    double seconds = argc > 1 ? strtod(argv[1], NULL) : 0;
    struct timespec wait = {.tv_sec = (time_t)seconds};
    wait.tv_nsec = (long)((seconds - wait.tv_sec) * 1e9);
    nanosleep(&wait, NULL);
    return 0;
}
