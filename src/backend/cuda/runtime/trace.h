/* NVTX ranges, which name the stages in a profiler and cost next to nothing outside one. */
#ifndef GPUSOLVE_BACKEND_CUDA_RUNTIME_TRACE_H
#define GPUSOLVE_BACKEND_CUDA_RUNTIME_TRACE_H

void trace_begin(const char *stage);
void trace_end(void);

#endif
