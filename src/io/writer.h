/* What the writers of the formats share. */
#ifndef GPUSOLVE_IO_WRITER_H
#define GPUSOLVE_IO_WRITER_H

#include "io/sink.h"

struct io_writer {
    char *name;
    const struct writer_format *format;
    char delimiter;
    struct io_shape shape;
    struct sink *sink;
    int64_t written; /* slices, before the current call */
    void *held;      /* by a format that cannot write slices as they come; freed at the close */
    bool ended;      /* by a failure or the commit */
};

struct writer_format {
    int max_axes;
    bool (*begin)(struct io_writer *writer, struct io_error *error);
    /* The arguments have been checked, and count is positive. */
    bool (*write)(struct io_writer *writer, int64_t count, const void *data,
                  struct io_error *error);
};

bool extension_is_known(const char *path);
/* True if it is that of a format with named arrays. */
bool extension_takes_name(const char *path);

extern const struct writer_format npy_writer, mtx_writer, text_writer;

#endif
