/* Shares the systems of a call among threads. */
#ifndef GPUSOLVE_BACKEND_CPU_WORKERS_H
#define GPUSOLVE_BACKEND_CPU_WORKERS_H

#include "backend/backend.h"

struct cpu_state {
    struct backend_settings settings;
    int64_t systems;
};

gpusolve_error cpu_refuse_native(void);

/* `systems` is NULL for a strided batch. */
gpusolve_error cpu_workers_run(const struct backend_settings *settings, const struct job *job,
                               const gpusolve_system *systems);

#endif
