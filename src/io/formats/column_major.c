#include "io/formats/column_major.h"

#include <inttypes.h>
#include <string.h>

#include "io/broadcast.h"
#include "io/error.h"
#include "io/shape.h"

enum { RUN = 256 };

/* The array with its last axes as the batch, and pages of one or two axes. */
static struct io_shape as_pages(const struct io_shape *stored, int page_axes)
{
    struct io_shape shape = *stored;
    while (shape.axes > 3 && stored->size[shape.axes - 1] == 1)
        shape.axes--;
    shape.batch_last = true;
    shape.folded = shape.axes - page_axes - 1;
    for (int axis = 0; axis < shape.axes; axis++)
        shape.size[axis] = stored->size[column_major_axis(&shape, axis)];
    return shape;
}

/* How well the array suits its place in the system if it has this shape. */
static enum fit fit_of(const struct io_reader *reader, const struct io_shape *shape)
{
    if (reader->matrix)
        return broadcast_pair(&reader->matrix->shape, shape).fit;
    const int64_t *last = &shape->size[shape->axes - 1];
    return shape->axes > 2 && last[-1] == *last ? FIT_EXACT : FIT_NONE;
}

static enum fit find_pages(const struct io_reader *reader, struct io_shape *pages)
{
    *pages = as_pages(&reader->shape, 1);
    if (reader->matrix && fit_of(reader, pages) == FIT_EXACT)
        return FIT_EXACT;
    if (reader->shape.axes < 3)
        return FIT_NONE;
    *pages = as_pages(&reader->shape, 2);
    return fit_of(reader, pages);
}

/* MATLAB keeps a batch as pages, A(:,:,k), and SciPy saves NumPy's A[k] as A(k,:,:). */
static bool find_batch_axes(struct io_reader *reader, struct io_error *error)
{
    struct io_shape *shape = &reader->shape, pages;
    enum fit as_last = find_pages(reader, &pages);
    while (shape->axes > 3 && shape->size[shape->axes - 1] == 1 && !fit_of(reader, shape))
        shape->axes--;
    enum fit as_first = fit_of(reader, shape);
    const struct io_reader *matrix = reader->matrix;
    bool is_last = reader->options.batch_axis == IO_BATCH_LAST;
    if (as_last != as_first || as_last == FIT_NONE)
        is_last = as_last > as_first;
    else if (matrix && matrix->is_column_major && matrix->shape.axes > 2)
        is_last = matrix->shape.batch_last;
    else if (reader->options.batch_axis == IO_BATCH_UNSET && shape_elements(shape) > 1 &&
             (reader->purpose == READ_MATRIX || reader->purpose == READ_RHS))
        return io_fail(
            error, reader->path, 0,
            "the shape is ambiguous: system k may be %s, as in MATLAB, or %s, as SciPy saves "
            "NumPy's batches; give --batch-axis last or --batch-axis first",
            shape->axes > 2 ? "(:,:,k)" : "(:,k)", shape->axes > 2 ? "(k,:,:)" : "(k,:)");
    if (is_last)
        *shape = pages;
    return true;
}

bool column_major_set_shape(struct io_reader *reader, gpusolve_type type, int axes,
                            const int64_t *size, struct io_error *error)
{
    struct io_shape *shape = &reader->shape;
    *shape = (struct io_shape){.type = type, .axes = axes};
    memcpy(shape->size, size, (size_t)smaller(axes, IO_MAX_AXES) * sizeof *size);
    reader->is_column_major = true;
    return shape_check(shape, SHAPE_MAX_ELEMENTS, reader->path, 0, error) &&
           (axes == 1 || find_batch_axes(reader, error));
}

void column_major_steps(const struct io_shape *shape, int64_t steps[IO_MAX_AXES])
{
    for (int axis = 0; axis < IO_MAX_AXES; axis++) {
        steps[axis] = 1;
        for (int other = 0; axis < shape->axes && other < shape->axes; other++)
            if (column_major_axis(shape, other) < column_major_axis(shape, axis))
                steps[axis] *= shape->size[other];
    }
}

static inline void pick_sized(const char *from, int64_t step, int64_t count, char *to,
                              int64_t to_step, size_t size)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_step, from + i * step, size);
}

static void pick(const char *from, int64_t step, int64_t count, char *to, int64_t to_step,
                 size_t size)
{
    if (size == 8) /* a constant size makes each memcpy one move */
        pick_sized(from, step, count, to, to_step, 8);
    else
        pick_sized(from, step, count, to, to_step, size);
}

/* At most RUN numbers, `step` apart. */
static void convert_run(const struct numbers *numbers, int64_t first, int64_t step, int64_t count,
                        gpusolve_type type, char *to)
{
    char run[RUN * 2 * sizeof(double)];
    struct dtype dtype = numbers->dtype;
    int64_t size = (int64_t)dtype_size(&dtype);
    if (numbers->imaginary) {
        pick(numbers->imaginary + first * size, step * size, count, run + size, 2 * size,
             (size_t)size);
        dtype.is_complex = true;
    }
    pick(numbers->real + first * size, step * size, count, run, (int64_t)dtype_size(&dtype),
         (size_t)size);
    dtype_convert(&dtype, run, type, to, count);
}

void column_major_gather(const struct numbers *numbers, const struct io_shape *shape, int64_t first,
                         int64_t count, gpusolve_type type, void *data)
{
    int64_t steps[IO_MAX_AXES], each = (int64_t)gpusolve_type_size(type);
    char *to = data;
    column_major_steps(shape, steps);
    if (shape->axes == 1) {
        for (int64_t k = 0; k < count; k += RUN)
            convert_run(numbers, first + k, 1, smaller(RUN, count - k), type, to + k * each);
        return;
    }
    int last = shape->axes - 1;
    int64_t height = shape->size[last - 1], width = shape->size[last];
    int64_t slice_rows = shape_slice_elements(shape) / width, end = (first + count) * slice_rows;
    for (int64_t row = first * slice_rows; row < end;) {
        int64_t rows = smaller(height - row % height, end - row);
        int64_t start = shape_offset(shape, last, steps, row);
        /* A band of columns at a time, so that their lines stay in the cache from row to row. */
        for (int64_t k = 0; k < width; k += RUN)
            for (int64_t j = 0; j < rows; j++)
                convert_run(numbers, start + j * steps[last - 1] + k * steps[last], steps[last],
                            smaller(RUN, width - k), type, to + (j * width + k) * each);
        row += rows;
        to += rows * width * each;
    }
}

static uint64_t index_at(const struct sparse *sparse, const void *indices, uint64_t at)
{
    return sparse->index_size == 4 ? ((const uint32_t *)indices)[at]
                                   : ((const uint64_t *)indices)[at];
}

bool sparse_read(const struct io_reader *reader, const struct sparse *sparse, int64_t first,
                 int64_t count, gpusolve_type type, void *data, struct io_error *error)
{
    const struct io_shape *shape = &reader->shape;
    int64_t rows = shape->size[shape->batch_last], columns = shape->size[!shape->batch_last];
    size_t each = gpusolve_type_size(type);
    memset(data, 0, (size_t)(count * shape->size[1]) * each);
    bool ok = sparse->start_count == columns + 1;
    for (int64_t column = 0; ok && column < columns; column++) {
        uint64_t at = index_at(sparse, sparse->starts, (uint64_t)column);
        uint64_t end = index_at(sparse, sparse->starts, (uint64_t)column + 1);
        ok = at <= end && end <= (uint64_t)sparse->entries;
        for (int64_t last = -1; ok && at < end; at++) {
            int64_t row = (int64_t)index_at(sparse, sparse->rows, at);
            ok = row > last && row < rows;
            last = row;
            int64_t slice = shape->batch_last ? column : row;
            if (ok && slice >= first && slice - first < count) {
                int64_t place = (slice - first) * shape->size[1] + (row + column - slice);
                convert_run(&sparse->values, (int64_t)at, 1, 1, type,
                            (char *)data + (size_t)place * each);
            }
        }
    }
    return ok || io_fail(error, reader->path, 0,
                         "the indices of the sparse matrix are out of range or out of order; save "
                         "it again");
}
