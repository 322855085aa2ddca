#include "io/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "io/descriptor.h"
#include "io/error.h"
#include "io/formats/table.h"
#include "io/output.h"
#include "io/reader.h"
#include "io/shape.h"

static const char DEFAULT_ARRAY[] = "X";

/* What the path of an output says. */
struct choice {
    char file[IO_PATH_SIZE];
    const char *array; /* or NULL */
    struct extension extension;
    const struct format *format;
};

static bool choose(const char *path, struct choice *choice, struct io_error *error)
{
    choice->array = io_path_split(path ? path : "", choice->file);
    choice->extension = extension_of(choice->file);
    choice->format = choice->extension.format;
    if (!choice->format && (!path || output_is_in_place(choice->file)))
        choice->format = format_of_plain_text();
    if (!choice->format) {
        io_fail(
            error, output_name(path), 0,
            "the extension names no format; end the name in .npy, .npz, .h5, .hdf5, .mat, .mtx, "
            ".txt, .csv, .tsv or .dat, with or without .gz");
        return false;
    }
    if (choice->array && !choice->format->has_names)
        return io_fail(error, path, 0, "a %s file holds one array, with no name; leave out ':%s'",
                       choice->format->name, choice->array);
    if (choice->array && !*choice->array)
        return io_fail(error, path, 0, "the name after the colon is empty");
    return format_check_built(choice->format, path, error);
}

/* The file is replaced whole, so it may hold nothing that its user could expect to stay. */
static bool check_older_file(const char *path, const struct choice *choice, struct io_error *error)
{
    struct catalog catalog = {0};
    if (output_is_in_place(choice->file))
        return true;
    if (!reader_list(choice->file, &catalog, error)) {
        size_t used = strlen(error->message);
        (void)snprintf(error->message + used, sizeof error->message - used,
                       ". It may hold other data, so it is not replaced; remove it first");
        return false;
    }
    const char *older = catalog.first_array, *array = choice->array ? choice->array : DEFAULT_ARRAY;
    bool is_same = strcmp(older + (*older == '/'), array + (*array == '/')) == 0;
    return catalog.entries == 0 || (catalog.entries == 1 && catalog.arrays == 1 && is_same) ||
           io_fail(error, path, 0,
                   "an output replaces its whole file, and this one holds %s; write to a new file",
                   catalog.listing);
}

static bool check_named(const char *path, const struct choice *choice, struct io_error *error)
{
    return !choice->format->has_names ||
           (choice->format->writer->check(path, choice->array ? choice->array : DEFAULT_ARRAY,
                                          error) &&
            check_older_file(path, choice, error));
}

bool io_writer_check(const char *path, struct io_error *error)
{
    struct choice choice;
    return choose(path, &choice, error) && io_output_check(path ? choice.file : NULL, error) &&
           check_named(path, &choice, error);
}

static bool holds(const struct choice *choice, const char *path, const struct io_shape *shape,
                  struct io_error *error)
{
    return shape->axes <= choice->format->writer->max_axes ||
           io_fail(error, output_name(path), 0,
                   "a %.4s file cannot hold an array of %d axes; write .npy or .txt instead",
                   choice->extension.text, shape->axes);
}

bool io_writer_check_shape(const char *path, const struct io_shape *shape, struct io_error *error)
{
    struct choice choice;
    return choose(path, &choice, error) && holds(&choice, path, shape, error);
}

static char delimiter_of(const char *extension)
{
    if (strncasecmp(extension, ".csv", 4) == 0)
        return ',';
    return strncasecmp(extension, ".tsv", 4) == 0 ? '\t' : ' ';
}

static bool start(struct io_writer *writer, const char *path, struct io_error *error)
{
    const struct io_shape *shape = &writer->shape;
    struct choice choice;
    if (!choose(path ? writer->name : NULL, &choice, error) ||
        !shape_check(shape, SHAPE_MAX_ELEMENTS, writer->name, 0, error) ||
        !holds(&choice, path, shape, error) || !check_named(path, &choice, error))
        return false;
    if (gpusolve_type_size(shape->type) == 0)
        return io_fail(error, writer->name, 0, "cannot write numbers of an unknown type");
    if (path && !(writer->file = strdup(choice.file)))
        return io_fail_system(error, writer->name, "create", ENOMEM);
    writer->format = choice.format->writer;
    writer->array = choice.array ? choice.array : DEFAULT_ARRAY;
    writer->delimiter = delimiter_of(choice.extension.text);
    writer->sink = sink_open(writer->file, choice.extension.gzip, error);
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

size_t writer_bytes(const struct io_writer *writer, int64_t count)
{
    return (size_t)(count * shape_slice_elements(&writer->shape)) *
           gpusolve_type_size(writer->shape.type);
}

bool writer_write_raw(struct io_writer *writer, int64_t count, const void *data,
                      struct io_error *error)
{
    return sink_write(writer->sink, data, writer_bytes(writer, count), error);
}

bool writer_open_scratch(struct io_writer *writer, struct io_error *error)
{
    writer->scratch = output_open_scratch(writer->file, writer->name, error);
    return writer->scratch;
}

bool writer_copy_scratch(struct io_writer *writer, int64_t first, int64_t end,
                         struct io_error *error)
{
    char bytes[1 << 16];
    for (int64_t got = 1; got > 0 && first < end; first += got) {
        got = descriptor_read(output_scratch_descriptor(writer->scratch), bytes,
                              (size_t)smaller(sizeof bytes, end - first), first);
        if (got < 0)
            return io_fail_system(error, writer->name, "write", errno);
        if (!sink_write(writer->sink, bytes, (size_t)got, error))
            return false;
    }
    return true;
}

static bool refuse(const struct io_writer *writer, const char *action, struct io_error *error)
{
    io_fail(error, writer->name, 0, "cannot %s with %" PRId64 " of %" PRId64 " slices written%s",
            action, writer->written, shape_slices(&writer->shape),
            writer->ended ? ", after a failure or a commit" : "");
    error->fault = IO_FAULT_MACHINE;
    return false;
}

bool io_writer_write(struct io_writer *writer, int64_t count, const void *data,
                     struct io_error *error)
{
    if (writer->ended || count < 0 || count > shape_slices(&writer->shape) - writer->written ||
        (count > 0 && !data))
        return refuse(writer, "add these slices", error);
    writer->ended =
        writer_bytes(writer, count) > 0 && !writer->format->write(writer, count, data, error);
    if (writer->ended)
        return false;
    writer->written += count;
    return true;
}

bool io_writer_commit(struct io_writer *writer, struct io_error *error)
{
    if (writer->ended || writer->written != shape_slices(&writer->shape))
        return refuse(writer, "commit", error);
    writer->ended = true;
    return (!writer->format->end || writer->format->end(writer, error)) &&
           sink_commit(writer->sink, error);
}

void io_writer_close(struct io_writer *writer)
{
    if (!writer)
        return;
    sink_close(writer->sink);
    io_output_close(writer->scratch);
    io_output_close(writer->staged);
    free(writer->held);
    free(writer->file);
    free(writer->name);
    free(writer);
}
