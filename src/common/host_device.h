/* For small functions that kernels call too. */
#ifndef GPUSOLVE_COMMON_HOST_DEVICE_H
#define GPUSOLVE_COMMON_HOST_DEVICE_H

#ifdef __CUDACC__
#define HOST_DEVICE static __host__ __device__ __forceinline__
#else
#define HOST_DEVICE static inline
#endif

#endif
