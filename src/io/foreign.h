/* Formats that are recognised only to be refused with advice. */
#ifndef GPUSOLVE_IO_FOREIGN_H
#define GPUSOLVE_IO_FOREIGN_H

#include "io/source.h"

/* Fails if the source starts as one of them does. */
bool foreign_check(const struct source *source, struct io_error *error);

#endif
