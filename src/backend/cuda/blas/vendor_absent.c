/* For a build without cuSOLVER and cuBLAS. Its cards have no vendor, so nothing calls the product.
 */
#include "backend/cuda/blas/vendor.h"

#include <stdlib.h>

#include "problem/message.h"

struct vendor *vendor_create(void)
{
    return malloc(1);
}

void vendor_destroy(struct vendor *vendor)
{
    free(vendor);
}

gpusolve_error vendor_gemm(struct vendor *vendor, const struct launcher *launcher,
                           const struct gemm *gemm)
{
    (void)vendor, (void)launcher, (void)gemm;
    return message_set(GPUSOLVE_ERROR_UNSUPPORTED, "this build has no cuBLAS");
}
