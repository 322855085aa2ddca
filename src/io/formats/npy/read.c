/* NumPy .npy data, read in ranges through a bounded scratch buffer or none. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/descriptor.h"
#include "io/error.h"
#include "io/formats/column_major.h"
#include "io/formats/npy/header.h"
#include "io/reader.h"
#include "io/shape.h"

enum {
    SCRATCH_ELEMENTS = 1 << 16,
    TILE_SLICES = 2048,
    CHEAP_GAP = 256 /* elements that cost less to read through than a system call does */
};

struct npy {
    struct npy_header header;
    int64_t data_size;
    int fd;           /* that pread can serve the data from, or -1 */
    bool spooled;     /* fd is a temporary copy */
    int64_t position; /* of a stream, in bytes of data */
};

static bool fail_short(const struct io_reader *reader, int64_t found, struct io_error *error)
{
    const struct npy *npy = reader->state;
    return io_fail(error, reader->path, 0,
                   "the .npy file is cut short: its header promises %" PRId64
                   " bytes of data and there are %" PRId64 "; copy or save it again",
                   npy->data_size, found);
}

static bool fail_long(const struct io_reader *reader, struct io_error *error)
{
    const struct npy *npy = reader->state;
    return io_fail(error, reader->path, 0,
                   "more follows the %" PRId64 " bytes of data that the .npy header promises; "
                   "save one array to a file",
                   npy->data_size);
}

/* Reading past the end is also what makes zlib compare its checksum. */
static bool check_stream_end(struct io_reader *reader, struct io_error *error)
{
    char extra;
    int64_t got = source_read(reader->source, &extra, 1, error);
    return got > 0 ? fail_long(reader, error) : got == 0;
}

static bool read_stream(struct io_reader *reader, void *bytes, int64_t size, struct io_error *error)
{
    struct npy *npy = reader->state;
    int64_t got = source_read(reader->source, bytes, (size_t)size, error);
    if (got < 0)
        return false;
    npy->position += got;
    if (got < size)
        return fail_short(reader, npy->position, error);
    return npy->position < npy->data_size || check_stream_end(reader, error);
}

/* Moves a stream on to `offset`, copying what it passes to `copy` unless that is -1. */
static bool pass_stream(struct io_reader *reader, int64_t offset, int copy, struct io_error *error)
{
    const struct npy *npy = reader->state;
    char bytes[1 << 16];
    while (npy->position < offset) {
        int64_t size = smaller(sizeof bytes, offset - npy->position);
        if (!read_stream(reader, bytes, size, error))
            return false;
        if (copy >= 0 && !descriptor_write(copy, bytes, (size_t)size))
            return io_fail_system(error, reader->path, "copy Fortran-order data to TMPDIR", errno);
    }
    return true;
}

/* A slice in Fortran order is spread over the whole file, so a stream has to be stored first. */
static bool spool(struct io_reader *reader, struct io_error *error)
{
    struct npy *npy = reader->state;
    const char *directory = getenv("TMPDIR");
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/gpusolve-XXXXXX",
                   directory && *directory ? directory : P_tmpdir);
    npy->fd = mkostemp(path, O_CLOEXEC);
    if (npy->fd < 0) {
        io_fail_system(error, reader->path, "copy Fortran-order data to TMPDIR", errno);
        error->fault = IO_FAULT_MACHINE;
        return false;
    }
    unlink(path);
    npy->spooled = true;
    npy->header.data_offset = 0;
    return pass_stream(reader, npy->data_size, npy->fd, error);
}

/* Elements as the file holds them. */
static bool fetch(struct io_reader *reader, int64_t first, int64_t count, void *bytes,
                  struct io_error *error)
{
    const struct npy *npy = reader->state;
    int64_t each = (int64_t)dtype_size(&npy->header.dtype);
    int64_t offset = first * each;
    int64_t size = count * each;
    if (npy->fd < 0)
        return pass_stream(reader, offset, -1, error) && read_stream(reader, bytes, size, error);

    int64_t got = descriptor_read(npy->fd, bytes, (size_t)size, npy->header.data_offset + offset);
    if (got < 0)
        return io_fail_system(error, reader->path, "read", errno);
    return got == size || fail_short(reader, offset + got, error);
}

/* One read call: slices, and where they go. */
struct request {
    int64_t first, count;
    gpusolve_type type;
    char *data;
    char *raw, *converted; /* SCRATCH_ELEMENTS each */
};

static bool read_c_order(struct io_reader *reader, const struct request *request,
                         struct io_error *error)
{
    const struct npy *npy = reader->state;
    int64_t slice = shape_slice_elements(&reader->shape);
    int64_t total = request->count * slice;
    for (int64_t done = 0; done < total; done += SCRATCH_ELEMENTS) {
        int64_t count = smaller(SCRATCH_ELEMENTS, total - done);
        if (!fetch(reader, request->first * slice + done, count, request->raw, error))
            return false;
        dtype_convert(&npy->header.dtype, request->raw, request->type,
                      request->data + (size_t)done * gpusolve_type_size(request->type), count);
    }
    return true;
}

/* In Fortran order each entry of a slice has a run in the file, with that entry of every slice.
 * A tile is part of several runs. */
struct tile {
    int64_t first_slice, slices;
    int64_t first_run, runs;
    int64_t pitch;   /* between runs in the scratch buffer */
    bool contiguous; /* the runs are neighbours in the file; if not, in the result */
};

enum { TILE_RUNS = 1024 };

/* The place of entry `index` of a rows x columns matrix in its transpose. */
static int64_t transposed(int64_t index, int64_t rows, int64_t columns)
{
    return index % columns * rows + index / columns;
}

static inline void scatter(const struct tile *tile, const int64_t *places, const char *from,
                           char *to, int64_t slice_elements, int64_t size)
{
    for (int64_t slice = 0; slice < tile->slices; slice++)
        for (int64_t run = 0; run < tile->runs; run++)
            memcpy(to + (slice * slice_elements + places[run]) * size,
                   from + (run * tile->pitch + slice) * size, (size_t)size);
}

static bool read_tile(struct io_reader *reader, const struct request *request,
                      const struct tile *tile, struct io_error *error)
{
    const struct dtype *dtype = &((const struct npy *)reader->state)->header.dtype;
    int64_t length = reader->shape.size[0];
    int64_t slice = shape_slice_elements(&reader->shape);
    int64_t rows = reader->shape.size[1];
    int64_t columns = slice / rows;
    int64_t span = (tile->runs - 1) * tile->pitch + tile->slices;

    int64_t places[TILE_RUNS];
    if (tile->contiguous &&
        !fetch(reader, tile->first_run * length + tile->first_slice, span, request->raw, error))
        return false;
    for (int64_t i = 0; i < tile->runs; i++) {
        int64_t run = tile->first_run + i;
        places[i] = tile->contiguous ? transposed(run, columns, rows) : run;
        if (!tile->contiguous &&
            !fetch(reader, transposed(run, rows, columns) * length + tile->first_slice,
                   tile->slices, request->raw + (size_t)(i * tile->pitch) * dtype_size(dtype),
                   error))
            return false;
    }
    const char *from = request->raw;
    if (!dtype_is_type(dtype, request->type)) {
        dtype_convert(dtype, request->raw, request->type, request->converted, span);
        from = request->converted;
    }

    int64_t size = (int64_t)gpusolve_type_size(request->type);
    char *to = request->data + (tile->first_slice - request->first) * slice * size;
    if (size == 4) /* a constant size makes each memcpy one move */
        scatter(tile, places, from, to, slice, 4);
    else if (size == 8)
        scatter(tile, places, from, to, slice, 8);
    else
        scatter(tile, places, from, to, slice, 16);
    return true;
}

/* A box of a file in Fortran order, a run along the first axis at a time. */
static bool fetch_box(struct io_reader *reader, const int64_t *corner, const struct io_shape *box,
                      char *window, char *to, struct io_error *error)
{
    int64_t each = (int64_t)dtype_size(&((const struct npy *)reader->state)->header.dtype);
    int64_t steps[IO_MAX_AXES], run_steps[IO_MAX_AXES], start = 0, held = 0, held_end = 0;
    struct io_shape runs = {.axes = box->axes - 1}; /* the other axes, the slowest first */
    column_major_steps(&reader->shape, steps);
    for (int axis = 0; axis < box->axes; axis++) {
        start += corner[axis] * steps[axis];
        runs.size[runs.axes - axis] = box->size[axis];
        run_steps[runs.axes - axis] = steps[axis];
    }
    int64_t length = box->size[0], count = shape_elements(&runs);
    int64_t end = start + shape_offset(&runs, runs.axes, run_steps, count - 1) + length;
    bool reads_through = length <= SCRATCH_ELEMENTS && (end - start) / count - length <= CHEAP_GAP;
    for (int64_t run = 0; run < count; run++, to += length * each) {
        int64_t at = start + shape_offset(&runs, runs.axes, run_steps, run);
        if (!reads_through) {
            if (!fetch(reader, at, length, to, error))
                return false;
            continue;
        }
        if (at + length > held_end) {
            held = at;
            held_end = smaller(at + SCRATCH_ELEMENTS, end);
            if (!fetch(reader, held, held_end - held, window, error))
                return false;
        }
        memcpy(to, window + (at - held) * each, (size_t)(length * each));
    }
    return true;
}

/* With several batch axes, slices that follow each other are not neighbours in any run. */
static bool read_fortran_boxes(struct io_reader *reader, const struct request *request,
                               struct io_error *error)
{
    const struct dtype *dtype = &((const struct npy *)reader->state)->header.dtype;
    int64_t slice = shape_slice_elements(&reader->shape);
    char *raw = grow_within_memory(NULL, 0, (size_t)(request->count * slice) * dtype_size(dtype));
    bool ok = raw || io_fail_system(error, reader->path, "read", ENOMEM);
    for (int64_t done = 0; raw && ok && done < request->count;) {
        int64_t corner[IO_MAX_AXES];
        struct io_shape box;
        int64_t slices = shape_take_box(&reader->shape, request->first + done,
                                        request->count - done, corner, &box);
        ok = fetch_box(reader, corner, &box, request->raw, raw, error);
        if (ok)
            column_major_gather(
                &(struct numbers){*dtype, raw, NULL}, &box, 0, slices, request->type,
                request->data + (size_t)(done * slice) * gpusolve_type_size(request->type));
        done += slices;
    }
    free(raw);
    return ok;
}

static bool read_fortran_order(struct io_reader *reader, const struct request *request,
                               struct io_error *error)
{
    if (reader->shape.axes > 3 || reader->shape.folded > 0)
        return read_fortran_boxes(reader, request, error);
    int64_t length = reader->shape.size[0];
    int64_t runs = shape_slice_elements(&reader->shape);
    int64_t end = request->first + request->count;
    struct tile tile;
    for (tile.first_slice = request->first; tile.first_slice < end;
         tile.first_slice += tile.slices) {
        tile.slices = smaller(TILE_SLICES, end - tile.first_slice);
        tile.contiguous = length - tile.slices <= CHEAP_GAP;
        tile.pitch = tile.contiguous ? length : tile.slices;
        int64_t most = smaller(TILE_RUNS, SCRATCH_ELEMENTS / tile.pitch);
        for (tile.first_run = 0; tile.first_run < runs; tile.first_run += tile.runs) {
            tile.runs = smaller(most, runs - tile.first_run);
            if (!read_tile(reader, request, &tile, error))
                return false;
        }
    }
    return true;
}

static bool npy_read(struct io_reader *reader, int64_t first, int64_t count, gpusolve_type type,
                     void *data, struct io_error *error)
{
    const struct npy *npy = reader->state;
    const struct npy_header *header = &npy->header;
    int64_t slice = shape_slice_elements(&reader->shape);
    bool fortran_order = header->fortran_order && reader->shape.axes > 1;
    if (!fortran_order && dtype_is_type(&header->dtype, type))
        return fetch(reader, first * slice, count * slice, data, error);
    if (fortran_order && npy->fd < 0 && !spool(reader, error))
        return false;

    size_t raw_size = SCRATCH_ELEMENTS * dtype_size(&header->dtype);
    char *scratch = malloc(raw_size + SCRATCH_ELEMENTS * gpusolve_type_size(type));
    if (!scratch)
        return io_fail_system(error, reader->path, "read", ENOMEM);
    struct request request = {first, count, type, data, scratch, scratch + raw_size};
    bool ok = fortran_order ? read_fortran_order(reader, &request, error)
                            : read_c_order(reader, &request, error);
    free(scratch);
    return ok;
}

/* A run at a time: part of a row or, in Fortran order, of a column. */
static bool npy_read_window(struct io_reader *reader, const struct io_window *window,
                            gpusolve_type type, char *data, struct io_error *error)
{
    const struct npy_header *header = &((const struct npy *)reader->state)->header;
    bool by_columns = header->fortran_order;
    int64_t runs = by_columns ? window->columns : window->rows,
            length = by_columns ? window->rows : window->columns;
    int64_t pitch = reader->shape.size[!by_columns];
    int64_t first =
        by_columns ? window->left * pitch + window->top : window->top * pitch + window->left;
    size_t size = gpusolve_type_size(type), row = (size_t)window->ld * size;
    char *converted = malloc((size_t)length * (size + dtype_size(&header->dtype)));
    if (!converted)
        return io_fail_system(error, reader->path, "read", ENOMEM);
    char *raw = converted + (size_t)length * size;
    bool ok = true;
    for (int64_t run = 0;
         run < runs && (ok = fetch(reader, first + run * pitch, length, raw, error)); run++) {
        dtype_convert(&header->dtype, raw, type, by_columns ? converted : data + (size_t)run * row,
                      length);
        for (int64_t i = 0; by_columns && i < length; i++)
            memcpy(data + (size_t)i * row + (size_t)run * size, converted + (size_t)i * size, size);
    }
    free(converted);
    return ok;
}

static bool npy_open(struct io_reader *reader, struct io_error *error)
{
    struct npy *npy = reader->state;
    struct source *source = reader->source;
    if (!npy_header_read(source, &npy->header, error))
        return false;
    reader->shape = npy->header.shape;
    reader->random_access = reader->has_windows = source->size >= 0;
    npy->data_size = shape_elements(&reader->shape) * (int64_t)dtype_size(&npy->header.dtype);
    npy->fd = reader->random_access ? source->fd : -1;
    if (!reader->random_access)
        return npy->data_size > 0 || check_stream_end(reader, error);

    int64_t found = source->size - npy->header.data_offset;
    if (found < npy->data_size)
        return fail_short(reader, found, error);
    return found == npy->data_size || fail_long(reader, error);
}

static void npy_close(struct io_reader *reader)
{
    const struct npy *npy = reader->state;
    if (npy->spooled)
        close(npy->fd);
}

const struct reader_format npy_reader = {sizeof(struct npy), npy_open, npy_read, npy_close,
                                         npy_read_window};
