#include "io/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "io/dtype.h"
#include "io/error.h"
#include "io/foreign.h"
#include "io/formats/table.h"
#include "io/formats/text/fields.h"
#include "io/shape.h"

/* Leaves the lines at the first one that says something about the array. */
static const struct format *choose_text_format(struct io_reader *reader, struct io_error *error)
{
    struct lines *lines = &reader->lines;
    lines_start(lines, reader->source);
    while (lines_next(lines, error)) {
        struct io_shape shape;
        const struct format *format = format_by_comment(lines->text);
        if (mtx_is_mentioned(lines->text))
            reader->matrix_market_line = lines->number;
        if (format || !text_is_filler(lines->text) || text_shape_comment(lines->text, &shape)) {
            lines_repeat(lines);
            return format ? format : format_of_plain_text();
        }
    }
    return lines->failed ? NULL : format_of_plain_text();
}

bool reader_start(struct io_reader *reader, const struct reader_format *format,
                  struct io_error *error)
{
    reader->format = format;
    reader->state = format->state_size ? calloc(1, format->state_size) : NULL;
    if (format->state_size && !reader->state)
        return io_fail_system(error, reader->path, "read", ENOMEM);
    return format->open(reader, error);
}

const char *reader_choose(struct io_reader *reader, struct io_error *error)
{
    const char *name = catalog_choose(reader->catalog, reader->path, reader->name, error);
    return reader->purpose == READ_NAMES ? NULL : name;
}

static bool start(struct io_reader *reader, const char *path, struct io_error *error)
{
    char file[IO_PATH_SIZE];
    reader->path = strdup(path ? path : "");
    if (!reader->path)
        return io_fail_system(error, path, "read", ENOMEM);
    reader->name = io_path_split(reader->path, file);
    reader->source = source_open(file, error);
    if (!reader->source)
        return false;
    if (reader->source->head_size == 0)
        return io_fail(error, path, 0, "the file is empty");

    const struct format *format = format_by_magic(reader->source);
    if (!format && foreign_check(reader->source, error))
        format = choose_text_format(reader, error);
    if (!format)
        return false;
    if (reader->purpose == READ_NAMES && !format->has_names)
        return io_fail(error, path, 0, "this is a %s file", format->name);
    if (reader->name && !format->has_names)
        return io_fail(error, path, 0, "a %s file holds one array, with no name; leave out ':%s'",
                       format->name, reader->name);
    reader->catalog->wanted = reader->name;
    if (!format_check_built(format, path, error) || !reader_start(reader, format->reader, error))
        return false;
    return reader->catalog->matches < 2 ||
           io_fail(error, path, 0,
                   "the file holds that name %" PRId64 " times, as after save -append; save the "
                   "array that you mean to a new file",
                   reader->catalog->matches);
}

bool reader_list(const char *file, struct catalog *catalog, struct io_error *error)
{
    struct io_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return io_fail_system(error, file, "read", ENOMEM);
    reader->purpose = READ_NAMES;
    reader->catalog = catalog;
    start(reader, file, error);
    io_reader_close(reader);
    struct stat status;
    return catalog->is_whole || stat(file, &status) != 0 || status.st_size == 0;
}

/* A change explains a failure too, so it is looked for after either outcome. */
static bool outcome(const struct io_reader *reader, bool ok, struct io_error *error)
{
    return (!reader->source || source_check_unchanged(reader->source, error)) && ok;
}

static struct io_reader *open_for(enum reader_purpose purpose, const char *path,
                                  const struct io_options *options, const struct io_reader *matrix,
                                  struct io_error *error)
{
    struct io_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        io_fail_system(error, path, "read", ENOMEM);
        return NULL;
    }
    struct catalog catalog = {0};
    reader->catalog = &catalog;
    reader->purpose = purpose;
    reader->matrix = matrix;
    if (options)
        reader->options = *options;
    if (!outcome(reader, start(reader, path, error), error)) {
        io_reader_close(reader);
        return NULL;
    }
    reader->matrix = NULL;
    reader->catalog = NULL;
    return reader;
}

struct io_reader *io_reader_open(const char *path, const struct io_options *options,
                                 struct io_error *error)
{
    return open_for(READ_ANY, path, options, NULL, error);
}

struct io_reader *io_reader_open_matrix(const char *path, const struct io_options *options,
                                        struct io_error *error)
{
    return open_for(READ_MATRIX, path, options, NULL, error);
}

struct io_reader *io_reader_open_rhs(const char *path, const struct io_reader *matrix,
                                     struct io_error *error)
{
    return open_for(READ_RHS, path, &matrix->options, matrix, error);
}

const struct io_shape *io_reader_shape(const struct io_reader *reader)
{
    return &reader->shape;
}

void io_reader_fold(struct io_reader *reader, int axes)
{
    if (!reader->shape.batch_last)
        reader->shape.folded = (int)larger(axes - 1, 0);
}

const char *io_reader_notice(const struct io_reader *reader)
{
    return reader->notice;
}

struct io_stamp io_reader_stamp(const struct io_reader *reader)
{
    return reader->source->stamp;
}

bool io_reader_is_random_access(const struct io_reader *reader)
{
    return reader->random_access;
}

static bool check_target(const struct io_reader *reader, gpusolve_type type, bool lacks_buffer,
                         struct io_error *error)
{
    if (gpusolve_type_size(type) == 0 || lacks_buffer)
        return io_fail(error, reader->path, 0, "a read needs a known type and a buffer");
    if (type_is_complex(reader->shape.type) && !type_is_complex(type))
        return io_fail(error, reader->path, 0,
                       "the data is complex, and %s would lose its imaginary part; use c64 or c128",
                       gpusolve_type_name(type));
    return true;
}

bool io_reader_read(struct io_reader *reader, int64_t first, int64_t count, gpusolve_type type,
                    void *data, struct io_error *error)
{
    const char *path = reader->path;
    int64_t slices = shape_slices(&reader->shape);
    if (!check_target(reader, type, count > 0 && !data, error))
        return false;
    if (first < 0 || count < 0 || first > slices || count > slices - first)
        return io_fail(error, path, 0,
                       "cannot read %" PRId64 " slices from %" PRId64 " of %" PRId64, count, first,
                       slices);
    if (count == 0 || shape_elements(&reader->shape) == 0)
        return true;
    if (reader->random_access)
        return outcome(reader, reader->format->read(reader, first, count, type, data, error),
                       error);

    if (reader->failed)
        return io_fail(error, path, 0, "cannot go on after a failed read");
    if (first < reader->next_slice)
        return io_fail(error, path, 0, "this file can be read only once, from start to end");
    reader->failed =
        !outcome(reader, reader->format->read(reader, first, count, type, data, error), error);
    reader->next_slice = first + count;
    return !reader->failed;
}

bool io_reader_has_windows(const struct io_reader *reader)
{
    return reader->has_windows && reader->shape.axes == 2;
}

bool io_reader_read_window(struct io_reader *reader, const struct io_window *window,
                           gpusolve_type type, void *data, struct io_error *error)
{
    const int64_t *size = reader->shape.size;
    if (!io_reader_has_windows(reader) || window->top < 0 || window->left < 0 || window->rows < 1 ||
        window->columns < 1 || window->rows > size[0] - window->top ||
        window->columns > size[1] - window->left || window->ld < window->columns)
        return io_fail(error, reader->path, 0, "it has no such window");
    return check_target(reader, type, !data, error) &&
           outcome(reader, reader->format->read_window(reader, window, type, data, error), error);
}

void io_reader_close(struct io_reader *reader)
{
    if (!reader)
        return;
    if (reader->state)
        reader->format->close(reader);
    lines_free(&reader->lines);
    source_close(reader->source);
    free(reader->state);
    free(reader->notice);
    free(reader->path);
    free(reader);
}

bool io_probe(const char *path, const struct io_options *options, struct io_shape *shape,
              struct io_error *error)
{
    struct stat status;
    char file[IO_PATH_SIZE];
    io_path_split(path ? path : "", file);
    if (stat(file, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) {
        *shape = (struct io_shape){.type = GPUSOLVE_F64, .axes = 2, .size = {1, 1}};
        return true;
    }
    struct io_reader *reader = open_for(READ_SHAPE_ONLY, path, options, NULL, error);
    if (!reader)
        return false;
    *shape = reader->shape;
    io_reader_close(reader);
    return true;
}

void reader_note(struct io_reader *reader, int64_t line, const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    struct io_error escaped;
    io_fail(&escaped, reader->path, line, "%s", text);
    char *earlier = reader->notice;
    char *joined = NULL;
    if (asprintf(&joined, "%s%s%s", earlier ? earlier : "", earlier ? ". " : "", escaped.message) <
        0)
        return;
    reader->notice = joined;
    free(earlier);
}

void reader_copy_slices(const struct io_reader *reader, const void *array, int64_t first,
                        int64_t count, gpusolve_type type, void *data)
{
    struct dtype dtype = dtype_of_type(reader->shape.type);
    int64_t slice = shape_slice_elements(&reader->shape);
    dtype_convert(&dtype, (const char *)array + (size_t)(first * slice) * dtype_size(&dtype), type,
                  data, count * slice);
}
