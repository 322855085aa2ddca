#include "backend/cuda/gemm.h"

#include "backend/cuda/device.h"
#include "backend/cuda/kernels/launch_large.h"

gpusolve_error gemm_subtract(struct vendor *vendor, const struct card *card, const struct job *job,
                             const struct gemm *gemm)
{
    return job->lacks_vendor ? cuda_check(launch_gemm(job, card, gemm), "starting a matrix product")
                             : vendor_gemm(vendor, job, gemm);
}
