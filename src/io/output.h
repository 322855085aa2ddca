/* What the writers need of outputs beyond io.h. */
#ifndef GPUSOLVE_IO_OUTPUT_H
#define GPUSOLVE_IO_OUTPUT_H

#include "io/io.h"

/* True for a device, a FIFO or an open descriptor, which is written in place. */
bool output_is_in_place(const char *path);

/* For messages: the path, or words for stdout where it is NULL. */
const char *output_name(const char *path);

/* A private file with a hidden name, for a library that works on paths. It is beside the output
 * `near`, or in TMPDIR if that is NULL or written in place. Messages call it `name`. It is never
 * committed, and goes at the close or a signal. */
struct io_output *output_open_scratch(const char *near, const char *name, struct io_error *error);
const char *output_scratch_path(const struct io_output *scratch);
/* For reading too. */
int output_scratch_descriptor(const struct io_output *scratch);
/* Once only the descriptor is needed, so that not even SIGKILL leaves the file. */
void output_unlink_scratch(struct io_output *scratch);

#endif
