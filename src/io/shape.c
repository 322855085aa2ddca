#include "io/shape.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/host.h"
#include "io/error.h"

bool shape_check(const struct io_shape *shape, int64_t limit, const char *path, int64_t line,
                 struct io_error *error)
{
    if (shape->axes < 1 || shape->axes > 3)
        return io_fail(error, path, line,
                       "the array has %d axes; a vector has 1, a matrix 2 and a batch 3",
                       shape->axes);

    char text[80];
    size_t used = 0;
    bool empty = false;
    double elements = 1;
    for (int axis = 0; axis < shape->axes; axis++) {
        int64_t size = shape->size[axis];
        used += (size_t)snprintf(text + used, sizeof text - used, "%s%" PRId64, axis ? " x " : "",
                                 size);
        if (size > 0)
            elements *= (double)size;
        else if (size < 0 || axis > 0 || shape->axes == 1)
            empty = true;
    }
    if (empty)
        return io_fail(error, path, line, "an array of size %s is empty", text);
    if (elements > (double)limit)
        return io_fail(error, path, line,
                       "a dense array of size %s is too large: the limit is %" PRId64 " elements",
                       text, limit);
    return true;
}

int64_t shape_slice_elements(const struct io_shape *shape)
{
    int64_t elements = 1;
    for (int axis = 1; axis < shape->axes; axis++)
        elements *= shape->size[axis];
    return elements;
}

int64_t shape_elements(const struct io_shape *shape)
{
    return shape->size[0] * shape_slice_elements(shape);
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
