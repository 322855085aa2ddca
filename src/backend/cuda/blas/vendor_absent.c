/* In place of vendor.c in a slim build, whose back end refuses the vendor engine before this. */
#include "backend/cuda/blas/vendor.h"

#include <stdlib.h>

#include "backend/cuda/runtime/linkage.h"

struct vendor *vendor_create(void)
{
    return malloc(1);
}

void vendor_destroy(struct vendor *vendor)
{
    free(vendor);
}

static gpusolve_error refuse(void)
{
    return linkage_refuse_vendor(gpusolve_get_build_info(), &(gpusolve_info){0});
}

gpusolve_error vendor_factor_workspace(struct vendor *vendor, const struct job *job, int64_t ld,
                                       size_t *bytes)
{
    (void)vendor, (void)job, (void)ld;
    *bytes = 0;
    return refuse();
}

gpusolve_error vendor_factor(struct vendor *vendor, const struct job *job, const struct operand *lu,
                             int64_t *pivots, void *workspace, size_t bytes, int32_t *info)
{
    (void)vendor, (void)job, (void)lu, (void)pivots, (void)workspace, (void)bytes, (void)info;
    return refuse();
}

gpusolve_error vendor_substitute(struct vendor *vendor, const struct job *job,
                                 const struct operand *lu, const int64_t *pivots, void *y,
                                 int32_t *info)
{
    (void)vendor, (void)job, (void)lu, (void)pivots, (void)y, (void)info;
    return refuse();
}

gpusolve_error vendor_factor_batch(struct vendor *vendor, const struct job *job, void **lu,
                                   int64_t ld, int32_t *pivots, int32_t *info)
{
    (void)vendor, (void)job, (void)lu, (void)ld, (void)pivots, (void)info;
    return refuse();
}

gpusolve_error vendor_substitute_batch(struct vendor *vendor, const struct job *job, void **lu,
                                       int64_t ld, const int32_t *pivots, void **y)
{
    (void)vendor, (void)job, (void)lu, (void)ld, (void)pivots, (void)y;
    return refuse();
}

gpusolve_error vendor_gemm(struct vendor *vendor, const struct job *job, const struct gemm *gemm)
{
    (void)vendor, (void)job, (void)gemm;
    return refuse();
}
