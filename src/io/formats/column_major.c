#include "io/formats/column_major.h"

#include <inttypes.h>
#include <string.h>

#include "io/error.h"
#include "io/shape.h"

enum { RUN = 256 };

/* Whether the array suits its place in the system if this axis counts the batch. */
static bool fits(const struct io_reader *reader, bool batch_last)
{
    const struct io_shape *own = &reader->shape;
    const int64_t *size = own->size;
    if (!reader->matrix)
        return own->axes == 3 && size[1] == size[batch_last ? 0 : 2];
    const struct io_shape *a = &reader->matrix->shape;
    if (own->axes < 3 && a->axes < 3)
        return false;
    return size[!batch_last] == a->size[a->axes - 1] &&
           (a->axes < 3 || size[batch_last ? own->axes - 1 : 0] == a->size[0]);
}

/* MATLAB keeps a batch as pages, A(:,:,k), and SciPy saves NumPy's A[k] as A(k,:,:). */
static bool find_batch_axis(struct io_reader *reader, struct io_error *error)
{
    struct io_shape *shape = &reader->shape;
    shape->batch_last = fits(reader, true);
    if (!shape->batch_last || !fits(reader, false))
        return true;
    if (reader->matrix && reader->matrix->is_column_major && reader->matrix->shape.axes == 3) {
        shape->batch_last = reader->matrix->shape.batch_last;
        return true;
    }
    shape->batch_last = reader->options.batch_axis == IO_BATCH_LAST;
    if (reader->options.batch_axis != IO_BATCH_UNSET || shape_elements(shape) == 1 ||
        (reader->purpose != READ_MATRIX && reader->purpose != READ_RHS))
        return true;
    return io_fail(
        error, reader->path, 0,
        "the shape is ambiguous: system k may be %s, as in MATLAB, or %s, as SciPy saves "
        "NumPy's batches; give --batch-axis last or --batch-axis first",
        shape->axes == 3 ? "(:,:,k)" : "(:,k)", shape->axes == 3 ? "(k,:,:)" : "(k,:)");
}

bool column_major_set_shape(struct io_reader *reader, gpusolve_type type, int axes,
                            const int64_t *size, struct io_error *error)
{
    struct io_shape *shape = &reader->shape;
    while (axes > 3 && size[axes - 1] == 1)
        axes--;
    *shape = (struct io_shape){.type = type, .axes = axes};
    memcpy(shape->size, size, (size_t)smaller(axes, 3) * sizeof *size);
    reader->is_column_major = true;
    if (!shape_check(shape, SHAPE_MAX_ELEMENTS, reader->path, 0, error) ||
        (axes > 1 && size[0] > 0 && !find_batch_axis(reader, error)))
        return false;
    for (int axis = 0; axis < axes; axis++)
        shape->size[axis] = size[column_major_axis(shape, axis)];
    return true;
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
    int64_t size[3] = {1, 1, 1}, step[3] = {0};
    int lacking = 3 - shape->axes;
    for (int axis = 0; axis < shape->axes; axis++) {
        size[lacking + axis] = axis ? shape->size[axis] : count;
        step[lacking + axis] = 1;
        for (int other = 0; other < shape->axes; other++)
            if (column_major_axis(shape, other) < column_major_axis(shape, axis))
                step[lacking + axis] *= shape->size[other];
    }
    /* A band of columns at a time, so that their lines stay in the cache from row to row. */
    int64_t each = (int64_t)gpusolve_type_size(type);
    for (int64_t i = 0; i < size[0]; i++)
        for (int64_t k = 0; k < size[2]; k += RUN)
            for (int64_t j = 0; j < size[1]; j++)
                convert_run(numbers,
                            first * step[lacking] + i * step[0] + j * step[1] + k * step[2],
                            step[2], smaller(RUN, size[2] - k), type,
                            (char *)data + ((i * size[1] + j) * size[2] + k) * each);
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
