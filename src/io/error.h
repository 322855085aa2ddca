/* Filling in an io_error. Each function returns false, for its caller to pass on. */
#ifndef GPUSOLVE_IO_ERROR_H
#define GPUSOLVE_IO_ERROR_H

#include "io/io.h"

/* "PATH:LINE: ..." with IO_FAULT_INPUT. Line 0 is left out. */
__attribute__((format(printf, 4, 5))) bool io_fail(struct io_error *error, const char *path,
                                                   int64_t line, const char *format, ...);

/* "PATH: cannot ACTION: ...". The errno value decides whose fault it is. */
bool io_fail_system(struct io_error *error, const char *path, const char *action, int code);

/* How much of a text of `length` bytes a message quotes, for "%.*s". */
int io_excerpt(size_t length);

#endif
