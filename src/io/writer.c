#include "io/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "io/error.h"
#include "io/output.h"
#include "io/shape.h"

static const struct extension {
    const char *suffix;
    const struct writer_format *format;
    char delimiter;
} extensions[] = {{".txt", &text_writer, ' '}, {".dat", &text_writer, ' '},
                  {".csv", &text_writer, ','}, {".tsv", &text_writer, '\t'},
                  {".npy", &npy_writer, '\0'}, {".mtx", &mtx_writer, '\0'}};

static bool ends_with(const char *path, size_t length, const char *suffix)
{
    size_t size = strlen(suffix);
    return length >= size && strncasecmp(path + length - size, suffix, size) == 0;
}

static const struct extension *find_extension(const char *path, bool *gzip, struct io_error *error)
{
    *gzip = false;
    if (!path)
        return &extensions[0];
    size_t length = strlen(path);
    *gzip = ends_with(path, length, ".gz");
    for (size_t i = 0; i < sizeof extensions / sizeof *extensions; i++)
        if (ends_with(path, length - (*gzip ? strlen(".gz") : 0), extensions[i].suffix))
            return &extensions[i];
    if (output_is_in_place(path))
        return &extensions[0];
    io_fail(error, output_name(path), 0,
            "the extension names no format; end the name in .npy, .mtx, .txt, .csv, .tsv or .dat, "
            "with or without .gz");
    return NULL;
}

bool extension_is_known(const char *path)
{
    struct io_error error;
    bool gzip = false;
    return find_extension(path, &gzip, &error);
}

bool extension_takes_name(const char *path)
{
    size_t length = strlen(path);
    return ends_with(path, length, ".h5") || ends_with(path, length, ".hdf5") ||
           ends_with(path, length, ".npz") || ends_with(path, length, ".mat");
}

bool io_writer_check(const char *path, struct io_error *error)
{
    bool gzip = false;
    return find_extension(path, &gzip, error) && io_output_check(path, error);
}

static bool holds(const struct extension *extension, const char *path, const struct io_shape *shape,
                  struct io_error *error)
{
    return shape->axes <= extension->format->max_axes ||
           io_fail(error, output_name(path), 0,
                   "a %s file cannot hold an array of %d axes; write .npy or .txt instead",
                   extension->suffix, shape->axes);
}

bool io_writer_check_shape(const char *path, const struct io_shape *shape, struct io_error *error)
{
    bool gzip = false;
    const struct extension *extension = find_extension(path, &gzip, error);
    return extension && holds(extension, path, shape, error);
}

static bool start(struct io_writer *writer, const char *path, struct io_error *error)
{
    const struct io_shape *shape = &writer->shape;
    bool gzip = false;
    const struct extension *extension = find_extension(path, &gzip, error);
    if (!extension || !shape_check(shape, SHAPE_MAX_ELEMENTS, writer->name, 0, error) ||
        !holds(extension, path, shape, error))
        return false;
    if (gpusolve_type_size(shape->type) == 0)
        return io_fail(error, writer->name, 0, "cannot write numbers of an unknown type");
    writer->format = extension->format;
    writer->delimiter = extension->delimiter;
    writer->sink = sink_open(path, gzip, error);
    return writer->sink && writer->format->begin(writer, error);
}

struct io_writer *io_writer_open(const char *path, const struct io_shape *shape,
                                 struct io_error *error)
{
    struct io_writer *writer = calloc(1, sizeof *writer);
    if (writer) {
        writer->name = strdup(output_name(path));
        writer->shape = *shape;
    }
    if (!writer || !writer->name)
        io_fail_system(error, output_name(path), "create", ENOMEM);
    else if (start(writer, path, error))
        return writer;
    io_writer_close(writer);
    return NULL;
}

static bool refuse(const struct io_writer *writer, const char *action, struct io_error *error)
{
    io_fail(error, writer->name, 0, "cannot %s with %" PRId64 " of %" PRId64 " slices written%s",
            action, writer->written, writer->shape.size[0],
            writer->ended ? ", after a failure or a commit" : "");
    error->fault = IO_FAULT_MACHINE;
    return false;
}

bool io_writer_write(struct io_writer *writer, int64_t count, const void *data,
                     struct io_error *error)
{
    if (writer->ended || count < 0 || count > writer->shape.size[0] - writer->written ||
        (count > 0 && !data))
        return refuse(writer, "add these slices", error);
    writer->ended = count > 0 && !writer->format->write(writer, count, data, error);
    if (writer->ended)
        return false;
    writer->written += count;
    return true;
}

bool io_writer_commit(struct io_writer *writer, struct io_error *error)
{
    if (writer->ended || writer->written != writer->shape.size[0])
        return refuse(writer, "commit", error);
    writer->ended = true;
    return sink_commit(writer->sink, error);
}

void io_writer_close(struct io_writer *writer)
{
    if (!writer)
        return;
    sink_close(writer->sink);
    free(writer->held);
    free(writer->name);
    free(writer);
}
