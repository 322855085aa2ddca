/* Shares the systems of a call among threads. */
#ifndef GPUSOLVE_BACKEND_CPU_WORKERS_H
#define GPUSOLVE_BACKEND_CPU_WORKERS_H

#include "backend/backend.h"

struct cpu_state {
    struct backend_settings settings;
    int64_t native_systems, vendor_systems;
};

gpusolve_error cpu_refuse_native(void);

/* If fewer than all are `left`, they are those that small_solve has marked. */
gpusolve_error cpu_workers_run(const struct backend_settings *settings,
                               const struct problem *problem, int64_t left);

#endif
