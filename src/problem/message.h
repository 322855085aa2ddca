#ifndef GPUSOLVE_PROBLEM_MESSAGE_H
#define GPUSOLVE_PROBLEM_MESSAGE_H

#include <gpusolve_types.h>

#include "problem/private.h"

enum { MESSAGE_BYTES = 768 };

/* Sets this thread's message and returns `error`. An argument may be the previous message. */
gpusolve_error message_set(gpusolve_error error, const char *format, ...) PRIVATE_API(message_set)
    __attribute__((format(printf, 2, 3)));

#endif
