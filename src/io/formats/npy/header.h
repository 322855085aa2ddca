/* The header of a NumPy .npy file, versions 1 to 3. */
#ifndef GPUSOLVE_IO_FORMATS_NPY_HEADER_H
#define GPUSOLVE_IO_FORMATS_NPY_HEADER_H

#include "io/dtype.h"
#include "io/source.h"

#define NPY_MAGIC "\x93NUMPY"
#define NPY_NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>')

struct npy_header {
    struct dtype dtype;
    struct io_shape shape;
    bool fortran_order;
    int64_t data_offset;
};

bool npy_has_magic(const struct source *source);

/* Leaves the source at the data. */
bool npy_header_read(struct source *source, struct npy_header *header, struct io_error *error);

#endif
