/* Shares the systems of a call among threads. */
#ifndef GPUSOLVE_BACKEND_CPU_WORKERS_H
#define GPUSOLVE_BACKEND_CPU_WORKERS_H

#include "backend/backend.h"
#include "backend/cpu/small/batch.h"

struct cpu_state {
    struct backend_settings settings;
    int64_t native_systems, vendor_systems;
};

/* Marks what it solves, if the selection has marks. A try from single-precision factors may leave
 * some. */
gpusolve_error cpu_workers_run(const struct backend_settings *settings,
                               const struct problem *problem, struct selection selection,
                               bool tries_single);

#endif
