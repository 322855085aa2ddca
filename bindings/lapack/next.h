/* The LAPACK that a call would have reached without us. */
#ifndef GPUSOLVE_LAPACK_NEXT_H
#define GPUSOLVE_LAPACK_NEXT_H

#include "call.h"

/* `caller` is the call's return address. It ends the process if there is no such LAPACK. */
lapack_function next_lapack(const struct call *call, const void *caller);

#endif
