/* The contexts of the process. A call borrows an idle one, so each has one thread at a time. */
#ifndef GPUSOLVE_PYTHON_CONTEXTS_H
#define GPUSOLVE_PYTHON_CONTEXTS_H

#include "array.h"

/* All three need the GIL. The last two release it while they work. */
void contexts_start(void);

/* `device` is that of the arrays. Returns false with an exception set. */
bool contexts_run(gpusolve_backend backend, int device, const gpusolve_problem *problem,
                  const gpusolve_options *options);

void contexts_destroy_idle(void);

#endif
