#include "backend/cuda/engine.h"

#include <inttypes.h>

#include "backend/cuda/device.h"
#include "backend/cuda/kernels/launch.h"
#include "backend/cuda/staged.h"
#include "backend/cuda/tuning.h"
#include "backend/message.h"

gpusolve_error engine_check(const struct job *job)
{
    if (job->engine == GPUSOLVE_ENGINE_NATIVE && job->n > FUSED_MAX_N)
        return message_set(GPUSOLVE_ERROR_UNSUPPORTED,
                           "the native engine covers n up to %d, and this is n = %" PRId64
                           "; use the auto or the vendor engine",
                           FUSED_MAX_N, job->n);
    return GPUSOLVE_SUCCESS;
}

gpusolve_engine engine_choose(const struct job *job)
{
    if (job->engine != GPUSOLVE_ENGINE_AUTO)
        return job->engine;
    bool few_rhs = (job->nrhs - FUSED_MAX_RHS) / FUSED_MAX_RHS_PER_SYSTEM <= job->count;
    return job->n <= FUSED_MAX_N && few_rhs ? GPUSOLVE_ENGINE_NATIVE : GPUSOLVE_ENGINE_VENDOR;
}

gpusolve_error engine_run(struct cuda_state *state, const struct job *job)
{
    if (job->n == 0)
        return cuda_check(launch_empty(job), "writing the results");
    if (engine_choose(job) == GPUSOLVE_ENGINE_VENDOR) {
        state->info.vendor_systems += job->count;
        return staged_solve(state, job);
    }
    state->info.native_systems += job->count;
    bool plain = job->nrhs == 1 && !job->check && !job->equilibrate && !job->lu.data;
    return cuda_check(plain ? launch_fused_plain(job) : launch_fused_full(job),
                      "starting the native solver");
}
