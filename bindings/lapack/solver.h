/* The process's one context. libgpusolve is loaded only when a call needs it, for it brings a
 * LAPACK and a BLAS that must not stand before the program's own. */
#ifndef GPUSOLVE_LAPACK_SOLVER_H
#define GPUSOLVE_LAPACK_SOLVER_H

#include "call.h"

/* For valid arguments. Unless it returns SERVED, the caller's arrays are as they were. */
enum outcome solver_serve(const struct call *call);

#endif
