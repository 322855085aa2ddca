/* Sizes of arrays, and the limits on them that docs/files.md states. */
#ifndef GPUSOLVE_IO_SHAPE_H
#define GPUSOLVE_IO_SHAPE_H

#include "common/integer.h"
#include "io/io.h"

#define SHAPE_MAX_ELEMENTS (INT64_C(1) << 40)
/* Matrix Market and text are held in memory whole. */
#define SHAPE_MAX_TEXT_ELEMENTS (INT64_C(1) << 36)

/* Refuses a shape of too many axes, or past `limit` elements once its empty axes are left out. */
bool shape_check(const struct io_shape *shape, int64_t limit, const char *path, int64_t line,
                 struct io_error *error);

int64_t shape_slices(const struct io_shape *shape);
int64_t shape_slice_elements(const struct io_shape *shape);
int64_t shape_elements(const struct io_shape *shape);

/* Where entry `index`, counted in C order over the first `axes` axes, lies if they have these
 * steps. */
int64_t shape_offset(const struct io_shape *shape, int axes, const int64_t *steps, int64_t index);

/* The largest box that starts at slice `first` and holds at most `count`. Returns its slices. */
int64_t shape_take_box(const struct io_shape *shape, int64_t first, int64_t count,
                       int64_t corner[IO_MAX_AXES], struct io_shape *box);

/* Whether so many more bytes can be allocated and touched. */
bool fits_in_memory(size_t size);

/* realloc that fails, where the kernel would rather kill, if the growth does not fit in memory. */
void *grow_within_memory(void *memory, size_t old_size, size_t new_size);

/* An array that grows as a file is read. */
struct doubles {
    double *at;
    size_t used, capacity;
};

bool doubles_reserve(struct doubles *array, size_t more, const char *path, struct io_error *error);

#endif
