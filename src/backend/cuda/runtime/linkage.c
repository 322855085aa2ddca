#include "backend/cuda/runtime/linkage.h"

#include <stdlib.h>
#include <string.h>

#include "problem/message.h"

static bool is_listed(const char *architectures, int architecture)
{
    for (const char *next = architectures; (next = strstr(next, "sm_"));) {
        next += strlen("sm_");
        if (strtol(next, NULL, 10) == architecture)
            return true;
    }
    return false;
}

bool linkage_has_vendor(const gpusolve_build_info *build, int architecture)
{
    return strcmp(build->link, "shared") == 0 ||
           (strcmp(build->link, "pruned") == 0 && is_listed(build->architectures, architecture));
}

static gpusolve_error ask_for_rebuild(gpusolve_error error, const char *consequence,
                                      const gpusolve_build_info *build, const gpusolve_info *gpu)
{
    return message_set(error,
                       "this gpusolve was built for %s, but the %s is sm_%d%s; rebuild it with "
                       "./install.sh --link %s --arch %s,sm_%d and your other options",
                       build->architectures, gpu->name, gpu->architecture, consequence, build->link,
                       build->architectures, gpu->architecture);
}

gpusolve_error linkage_refuse_vendor(const gpusolve_build_info *build, const gpusolve_info *gpu)
{
    if (strcmp(build->link, "slim") != 0)
        return ask_for_rebuild(GPUSOLVE_ERROR_UNSUPPORTED, ", so it has no vendor engine there",
                               build, gpu);
    return message_set(GPUSOLVE_ERROR_UNSUPPORTED,
                       "a slim build has no cuSOLVER or cuBLAS, and so no vendor engine on a GPU; "
                       "for those, install with --link pruned or --link shared");
}

gpusolve_error linkage_refuse_gpu(const gpusolve_build_info *build, const gpusolve_info *gpu)
{
    return ask_for_rebuild(GPUSOLVE_ERROR_NO_BACKEND, "", build, gpu);
}
