#include "bench/magma_library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

struct lookup {
    void *library;
    char letter;
    char name[64]; /* the last one asked for */
};

/* Sets the function pointer at `slot`. A '?' in the name stands for the type's letter. */
static bool find(struct lookup *lookup, const char *name, void *slot)
{
    (void)snprintf(lookup->name, sizeof lookup->name, "magma_%s", name);
    char *mark = strchr(lookup->name, '?');
    if (mark)
        *mark = lookup->letter;
    void *symbol = dlsym(lookup->library, lookup->name);
    memcpy(slot, &symbol, sizeof symbol);
    return symbol != NULL;
}

/* Also tells whether its integers have 32 bits: wider ones overwrite the second of a pair. */
static bool read_version(struct magma *magma, struct lookup *lookup)
{
    void (*version)(void *major, void *minor, void *micro) = NULL;
    _Alignas(8) int32_t parts[3][2] = {{-1, -1}, {-1, -1}, {-1, -1}};
    (void)snprintf(magma->name, sizeof magma->name, "MAGMA");
    if (find(lookup, "version", &version)) {
        version(parts[0], parts[1], parts[2]);
        (void)snprintf(magma->name, sizeof magma->name, "MAGMA %d.%d.%d", parts[0][0], parts[1][0],
                       parts[2][0]);
    }
    return parts[0][1] == -1;
}

bool magma_load(struct magma *magma, const char *path, gpusolve_type type, struct failure *failure)
{
    static const char letters[] = {
        [GPUSOLVE_F32] = 's', [GPUSOLVE_F64] = 'd', [GPUSOLVE_C64] = 'c', [GPUSOLVE_C128] = 'z'};
    *magma = (struct magma){.letter = letters[type]};
    struct lookup lookup = {.library = dlopen(path, RTLD_NOW | RTLD_LOCAL),
                            .letter = magma->letter};
    if (!lookup.library)
        return fail(failure, EXIT_USAGE, "--magma cannot load '%s': %s", path, dlerror());
    if (!find(&lookup, "init", &magma->init) ||
        !find(&lookup, "queue_create_internal", &magma->queue_create) ||
        !find(&lookup, "?getrf_batched", &magma->getrf) ||
        !find(&lookup, "?getrs_batched", &magma->getrs))
        return fail(
            failure, EXIT_USAGE,
            "'%s' does not export %s; give --magma a library that does, such as libmagma.so", path,
            lookup.name);
    if (!read_version(magma, &lookup))
        return fail(failure, EXIT_USAGE,
                    "'%s' has 64-bit integers; give --magma a build without MAGMA_ILP64", path);
    find(&lookup, "queue_destroy_internal", &magma->queue_destroy);
    find(&lookup, "?gesv_batched", &magma->gesv);
    find(&lookup, "?potrf_batched", &magma->potrf);
    find(&lookup, "?potrs_batched", &magma->potrs);
    find(&lookup, "?" MAGMA_GETRF_MIXED, &magma->getrf_mixed);
    return true;
}
