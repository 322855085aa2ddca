/* What the writers need of outputs beyond io.h. */
#ifndef GPUSOLVE_IO_OUTPUT_H
#define GPUSOLVE_IO_OUTPUT_H

#include "io/io.h"

/* True for a device, a FIFO or an open descriptor, which is written in place. */
bool output_is_in_place(const char *path);

/* For messages: the path, or words for stdout where it is NULL. */
const char *output_name(const char *path);

#endif
