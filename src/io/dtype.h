/* Conversion from the number types that files hold to the four that are solved in. */
#ifndef GPUSOLVE_IO_DTYPE_H
#define GPUSOLVE_IO_DTYPE_H

#include "common/type.h"
#include "io/io.h"

/* How a file stores an element: as one scalar, or two if it is complex. */
struct dtype {
    enum { SCALAR_BOOL, SCALAR_SIGNED, SCALAR_UNSIGNED, SCALAR_FLOAT } kind;
    size_t scalar_size;
    bool is_complex;
    bool swapped; /* not in this machine's byte order */
};

struct dtype dtype_of_type(gpusolve_type type);
/* The type that an element reads as. */
gpusolve_type dtype_read_as(const struct dtype *dtype);
size_t dtype_size(const struct dtype *dtype);
bool dtype_is_type(const struct dtype *dtype, gpusolve_type type);

/* `from` need not be aligned. Complex elements need a complex type. */
void dtype_convert(const struct dtype *dtype, const void *from, gpusolve_type type, void *to,
                   int64_t count);

#endif
