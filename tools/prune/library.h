/* One library, from its listing to its pruned copy. Libraries may be served by several threads. */
#ifndef GPUSOLVE_PRUNE_LIBRARY_H
#define GPUSOLVE_PRUNE_LIBRARY_H

#include "prune/plan.h"
#include "prune/toolkit.h"

struct request {
    struct toolkit toolkit;
    struct codes targets;
    char *cache;
    bool plan_only;
};

struct library {
    const struct request *request;
    char *path;
    struct plan plan;
    char *pruned; /* NULL where the library itself is to be linked */
    bool was_pruned_now;
};

/* False, with a message, unless `path` is a static library or an object file. */
bool library_open(struct library *library, const char *path, const struct request *request);
bool library_serve(struct library *library);
void library_release(struct library *library);

#endif
