/* Sizes of arrays, and the limits on them that docs/files.md states. */
#ifndef GPUSOLVE_IO_SHAPE_H
#define GPUSOLVE_IO_SHAPE_H

#include "common/integer.h"
#include "io/io.h"

#define SHAPE_MAX_ELEMENTS (INT64_C(1) << 40)
/* Matrix Market and text are held in memory whole. */
#define SHAPE_MAX_TEXT_ELEMENTS (INT64_C(1) << 36)

/* Refuses a shape past `limit` elements, or with no elements unless it is an empty batch. */
bool shape_check(const struct io_shape *shape, int64_t limit, const char *path, int64_t line,
                 struct io_error *error);

/* Elements in one slice along the first axis, and in the whole array. */
int64_t shape_slice_elements(const struct io_shape *shape);
int64_t shape_elements(const struct io_shape *shape);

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
