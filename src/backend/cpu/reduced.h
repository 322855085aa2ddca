/* A double-precision answer from single-precision factors, by the rules of problem/reduced.h. */
#ifndef GPUSOLVE_BACKEND_CPU_REDUCED_H
#define GPUSOLVE_BACKEND_CPU_REDUCED_H

#include "backend/cpu/method.h"

size_t cpu_reduced_bytes(const struct problem *problem);

/* `check` has weighed a finite A, and `memory` has that many bytes. Returns whether the system
 * passed; the answer is then the check's x. */
bool cpu_reduced_solve(const struct check *check, const struct cpu_method *method, void *memory,
                       struct verdict *verdict);

#endif
