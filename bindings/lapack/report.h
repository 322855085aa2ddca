/* What became of the calls, for standard error when the process ends. */
#ifndef GPUSOLVE_LAPACK_REPORT_H
#define GPUSOLVE_LAPACK_REPORT_H

#include "call.h"

void report_call(const struct call *call, enum outcome outcome);

/* Says at once where calls are served, or why not. It is silent unless the report is wanted. */
void report_event(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* LAPACK's INFO has no value for these faults, and many programs do not look at it. */
_Noreturn void report_fatal(const char *symbol, const char *cause);

#endif
