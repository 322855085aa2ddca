/* What the writers of the formats share. */
#ifndef GPUSOLVE_IO_WRITER_H
#define GPUSOLVE_IO_WRITER_H

#include "io/sink.h"

struct io_writer {
    char *name;        /* for messages */
    char *file;        /* NULL for stdout */
    const char *array; /* the name within the file, if the format has names */
    const struct writer_format *format;
    char delimiter;
    struct io_shape shape;
    struct sink *sink;
    int64_t written; /* slices, before the current call */
    void *held;      /* by a format that cannot write slices as they come; freed at the close */
    struct io_output *scratch, *staged; /* a library's file, and data that waits for it */
    int64_t data_offset;                /* in the former */
    bool ended;                         /* by a failure or the commit */
};

struct writer_format {
    int max_axes;
    /* Or NULL. Fails if the array cannot have this name, or the library cannot be loaded. */
    bool (*check)(const char *path, const char *array, struct io_error *error);
    bool (*begin)(struct io_writer *writer, struct io_error *error);
    /* The arguments have been checked, and there is something to write. */
    bool (*write)(struct io_writer *writer, int64_t count, const void *data,
                  struct io_error *error);
    /* Or NULL. After the last slice. */
    bool (*end)(struct io_writer *writer, struct io_error *error);
};

/* Of so many slices. */
size_t writer_bytes(const struct io_writer *writer, int64_t count);

/* The `write` of a format that stores slices as they are in memory. */
bool writer_write_raw(struct io_writer *writer, int64_t count, const void *data,
                      struct io_error *error);
bool writer_open_scratch(struct io_writer *writer, struct io_error *error);
/* Sends the scratch file's bytes from `first` up to `end`, or to its own end, to the sink. */
bool writer_copy_scratch(struct io_writer *writer, int64_t first, int64_t end,
                         struct io_error *error);

enum { NPY_HEADER_SIZE = 128 };
void npy_format_header(const struct io_shape *shape, char header[NPY_HEADER_SIZE]);

extern const struct writer_format npy_writer, npz_writer, hdf5_writer, mat_writer, mtx_writer,
    text_writer;

#endif
