/* An output with a buffer, and gzip on request. */
#ifndef GPUSOLVE_IO_SINK_H
#define GPUSOLVE_IO_SINK_H

#include "io/io.h"

struct sink;

struct sink *sink_open(const char *path, bool gzip, struct io_error *error);
bool sink_write(struct sink *sink, const void *bytes, size_t size, struct io_error *error);
/* For a header of up to 255 bytes. */
__attribute__((format(printf, 3, 4))) bool sink_print(struct sink *sink, struct io_error *error,
                                                      const char *format, ...);
bool sink_commit(struct sink *sink, struct io_error *error);
void sink_close(struct sink *sink);

#endif
