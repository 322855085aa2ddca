// The solver of check/warp.cuh, for the systems that an attempt has left.
#include "backend/cuda/lu/warp.cuh"

cudaError_t launch_warp_pending(const struct work *work)
{
    return launch_pending_in_warps<WarpLu, 0>(*work);
}
