/* Decides who gets a call. */
#ifndef GPUSOLVE_LAPACK_DISPATCH_H
#define GPUSOLVE_LAPACK_DISPATCH_H

#include "call.h"

/* Serves it, or passes it on to the LAPACK of `caller`, its return address. */
void dispatch(const struct call *call, const void *caller);

#endif
