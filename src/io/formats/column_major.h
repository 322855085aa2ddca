/* Arrays as MATLAB and Octave store them: by columns, dense or sparse, and a batch as pages. */
#ifndef GPUSOLVE_IO_FORMATS_COLUMN_MAJOR_H
#define GPUSOLVE_IO_FORMATS_COLUMN_MAJOR_H

#include "io/dtype.h"
#include "io/reader.h"

enum { COLUMN_MAJOR_MAX_AXES = 32 };

/* Sets the reader's shape from MATLAB's size(), deciding which axes count a batch. */
bool column_major_set_shape(struct io_reader *reader, gpusolve_type type, int axes,
                            const int64_t *size, struct io_error *error);

/* Which of MATLAB's axes an axis of the shape is. */
static inline int column_major_axis(const struct io_shape *shape, int axis)
{
    if (!shape->batch_last)
        return axis;
    return axis <= shape->folded ? shape->axes - 1 - axis : axis - 1 - shape->folded;
}

/* For each axis of the shape, the elements between neighbours as MATLAB stores them. */
void column_major_steps(const struct io_shape *shape, int64_t steps[IO_MAX_AXES]);

/* Numbers in memory. The imaginary parts, if not NULL, are an array of their own. */
struct numbers {
    struct dtype dtype;
    const char *real, *imaginary;
};

/* Converts slices of a column-major array of this shape to C order. */
void column_major_gather(const struct numbers *numbers, const struct io_shape *shape, int64_t first,
                         int64_t count, gpusolve_type type, void *data);

/* Compressed columns: column j has the entries from starts[j] up to starts[j + 1]. */
struct sparse {
    struct numbers values;
    const void *starts, *rows;
    size_t index_size; /* 4 or 8, unsigned */
    int64_t start_count, entries;
};

/* Fills in slices of the reader's matrix, or fails if an index is out of range. */
bool sparse_read(const struct io_reader *reader, const struct sparse *sparse, int64_t first,
                 int64_t count, gpusolve_type type, void *data, struct io_error *error);

#endif
