/* The CUDA toolkit's programs, and the architectures to serve. Each call says why it failed. */
#ifndef GPUSOLVE_PRUNE_TOOLKIT_H
#define GPUSOLVE_PRUNE_TOOLKIT_H

#include "prune/plan.h"

struct toolkit {
    char *nvcc, *cuobjdump, *nvprune;
};

/* With no `root`, looks where the build does. Release it whatever the result. */
bool toolkit_find(struct toolkit *toolkit, const char *root);
void toolkit_release(struct toolkit *toolkit);

/* Adds "sm_80,sm_90". False, silently, for anything else. */
bool targets_parse(struct codes *targets, const char *list);
/* Those of the GPUs present, or else a fixed set. */
void targets_default(struct codes *targets);
bool toolkit_has_targets(const struct toolkit *toolkit, const struct codes *targets);

/* The text for plan_make, which the caller frees, or NULL. */
char *toolkit_list(const struct toolkit *toolkit, const char *library);
/* Also looks into `output`, since nvprune succeeds whatever it leaves. */
bool toolkit_prune(const struct toolkit *toolkit, const char *library, const struct codes *kept,
                   const char *output);

#endif
