#include "io/shape.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/host.h"
#include "io/error.h"

bool shape_check(const struct io_shape *shape, int64_t limit, const char *path, int64_t line,
                 struct io_error *error)
{
    if (shape->axes < 1 || shape->axes > IO_MAX_AXES)
        return io_fail(error, path, line,
                       "the array has %d axes; a vector has 1, a matrix 2 and a batch 3 to %d",
                       shape->axes, IO_MAX_AXES);

    char text[24 * IO_MAX_AXES];
    size_t used = 0;
    double elements = 1;
    for (int axis = 0; axis < shape->axes; axis++) {
        int64_t size = shape->size[axis];
        used += (size_t)snprintf(text + used, sizeof text - used, "%s%" PRIu64, axis ? " x " : "",
                                 (uint64_t)size);
        elements *= size == 0 ? 1 : (double)(uint64_t)size;
    }
    if (elements > (double)limit)
        return io_fail(error, path, line,
                       "a dense array of size %s is too large: the limit is %" PRId64 " elements",
                       text, limit);
    return true;
}

static int64_t product(const struct io_shape *shape, int first, int end)
{
    int64_t elements = 1;
    for (int axis = first; axis < end; axis++)
        elements *= shape->size[axis];
    return elements;
}

int64_t shape_slices(const struct io_shape *shape)
{
    return product(shape, 0, 1 + shape->folded);
}

int64_t shape_slice_elements(const struct io_shape *shape)
{
    return product(shape, 1 + shape->folded, shape->axes);
}

int64_t shape_elements(const struct io_shape *shape)
{
    return product(shape, 0, shape->axes);
}

int64_t shape_offset(const struct io_shape *shape, int axes, const int64_t *steps, int64_t index)
{
    int64_t offset = 0;
    for (int axis = axes - 1; axis > 0; index /= shape->size[axis--])
        offset += index % shape->size[axis] * steps[axis];
    return axes > 0 ? offset + index * steps[0] : 0;
}

int64_t shape_take_box(const struct io_shape *shape, int64_t first, int64_t count,
                       int64_t corner[IO_MAX_AXES], struct io_shape *box)
{
    *box = *shape;
    memset(corner, 0, IO_MAX_AXES * sizeof *corner);
    int64_t slices = 1;
    bool grows = true; /* along an axis only if it has all of the later ones */
    for (int axis = shape->folded; axis >= 0; first /= shape->size[axis--]) {
        corner[axis] = first % shape->size[axis];
        box->size[axis] = grows ? smaller(shape->size[axis] - corner[axis], count / slices) : 1;
        grows = grows && box->size[axis] == shape->size[axis];
        slices *= box->size[axis];
    }
    return slices;
}

bool fits_in_memory(size_t size)
{
    /* Asking reads several files, which costs more than a small system does. */
    const size_t worth_asking = (size_t)32 << 20;
    return size < worth_asking || (int64_t)size <= host_memory_available();
}

void *grow_within_memory(void *memory, size_t old_size, size_t new_size)
{
    return fits_in_memory(new_size - old_size) ? realloc(memory, new_size ? new_size : 1) : NULL;
}

bool doubles_reserve(struct doubles *array, size_t more, const char *path, struct io_error *error)
{
    size_t needed = array->used + more, capacity = needed + needed / 4 + 256;
    if (needed <= array->capacity)
        return true;
    double *grown =
        grow_within_memory(array->at, array->capacity * sizeof *grown, capacity * sizeof *grown);
    if (!grown)
        return io_fail_system(error, path, "hold the array", ENOMEM);
    array->at = grown;
    array->capacity = capacity;
    return true;
}
