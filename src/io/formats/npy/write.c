/* NumPy .npy, version 1, in C order and this machine's byte order. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "io/formats/npy/header.h"
#include "io/writer.h"

enum { PREFIX_SIZE = 10 };

/* The data starts at a multiple of 64 bytes, and the dictionary of any shape within our limits
 * fits before this one. */
void npy_format_header(const struct io_shape *shape, char header[NPY_HEADER_SIZE])
{
    char sizes[72];
    size_t used = 0;
    for (int axis = 0; axis < shape->axes; axis++)
        used += (size_t)snprintf(sizes + used, sizeof sizes - used, "%s%" PRId64, axis ? ", " : "",
                                 shape->size[axis]);
    char dictionary[2 * NPY_HEADER_SIZE];
    (void)snprintf(dictionary, sizeof dictionary,
                   "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (%s%s), }",
                   NPY_NATIVE_ORDER, type_is_complex(shape->type) ? 'c' : 'f',
                   gpusolve_type_size(shape->type), sizes, shape->axes == 1 ? "," : "");

    const unsigned char version_and_size[] = {1, 0, NPY_HEADER_SIZE - PREFIX_SIZE, 0};
    memset(header, ' ', NPY_HEADER_SIZE);
    header[NPY_HEADER_SIZE - 1] = '\n';
    header = mempcpy(header, NPY_MAGIC, sizeof NPY_MAGIC - 1);
    header = mempcpy(header, version_and_size, sizeof version_and_size);
    memcpy(header, dictionary, strnlen(dictionary, NPY_HEADER_SIZE - PREFIX_SIZE - 1));
}

static bool npy_begin(struct io_writer *writer, struct io_error *error)
{
    char header[NPY_HEADER_SIZE];
    npy_format_header(&writer->shape, header);
    return sink_write(writer->sink, header, sizeof header, error);
}

const struct writer_format npy_writer = {IO_MAX_AXES, NULL, npy_begin, writer_write_raw, NULL};
