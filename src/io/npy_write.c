/* NumPy .npy, version 1, in C order and this machine's byte order. */
#include <inttypes.h>
#include <stdio.h>

#include "io/npy_header.h"
#include "io/shape.h"
#include "io/writer.h"

/* The data starts at a multiple of 64 bytes, and the longest dictionary fits before this one. */
enum { DATA_OFFSET = 128, PREFIX_SIZE = 10 };

static bool npy_begin(struct io_writer *writer, struct io_error *error)
{
    const struct io_shape *shape = &writer->shape;
    char sizes[72];
    size_t used = 0;
    for (int axis = 0; axis < shape->axes; axis++)
        used += (size_t)snprintf(sizes + used, sizeof sizes - used, "%s%" PRId64, axis ? ", " : "",
                                 shape->size[axis]);
    char dictionary[2 * DATA_OFFSET];
    (void)snprintf(dictionary, sizeof dictionary,
                   "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (%s%s), }",
                   NPY_NATIVE_ORDER, type_is_complex(shape->type) ? 'c' : 'f',
                   gpusolve_type_size(shape->type), sizes, shape->axes == 1 ? "," : "");

    const unsigned char version_and_size[] = {1, 0, DATA_OFFSET - PREFIX_SIZE, 0};
    return sink_print(writer->sink, error, NPY_MAGIC) &&
           sink_write(writer->sink, version_and_size, sizeof version_and_size, error) &&
           sink_print(writer->sink, error, "%-*s\n", DATA_OFFSET - PREFIX_SIZE - 1, dictionary);
}

static bool npy_write(struct io_writer *writer, int64_t count, const void *data,
                      struct io_error *error)
{
    size_t elements = (size_t)(count * shape_slice_elements(&writer->shape));
    return sink_write(writer->sink, data, elements * gpusolve_type_size(writer->shape.type), error);
}

const struct writer_format npy_writer = {3, npy_begin, npy_write};
