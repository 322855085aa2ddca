/* Each of these ends the run, with a message, if what it is given is a failure. */
#ifndef GPUSOLVE_BENCH_CHECKS_H
#define GPUSOLVE_BENCH_CHECKS_H

#include <cuda_runtime_api.h>

#include "bench/suite.h"

void check(gpusolve_error error);
void check_cuda(cudaError_t status, const char *doing);
void check_vendor(int status, const char *call);

/* Never NULL. `doing` is for the message. */
void *device_allocate(size_t bytes, const char *doing);
void *host_allocate(size_t bytes);
cudaGraphExec_t end_capture(cudaStream_t stream);

/* Takes an exit status and a message, as fail does. */
#define STOP(...) (fail(&bench_failure, __VA_ARGS__), stop_when_idle())
_Noreturn void stop_when_idle(void);

#endif
