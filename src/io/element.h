/* Conversion from the number types that files hold to the four that are solved in. */
#ifndef GPUSOLVE_IO_ELEMENT_H
#define GPUSOLVE_IO_ELEMENT_H

#include "io/io.h"

/* An element is one scalar, or two if it is complex. */
struct element {
    enum { SCALAR_BOOL, SCALAR_SIGNED, SCALAR_UNSIGNED, SCALAR_FLOAT } kind;
    size_t scalar_size;
    bool is_complex;
    bool swapped; /* not in this machine's byte order */
};

struct element element_of_type(gpusolve_type type);
/* The type that an element reads as. */
gpusolve_type element_type(const struct element *element);
size_t element_size(const struct element *element);
bool element_is_type(const struct element *element, gpusolve_type type);

/* `from` need not be aligned. Complex elements need a complex type. */
void element_convert(const struct element *element, const void *from, gpusolve_type type, void *to,
                     int64_t count);

/* Element `index` of an array, as its real and imaginary parts. */
void element_get(gpusolve_type type, const void *array, int64_t index, double parts[2]);

static inline bool type_is_complex(gpusolve_type type)
{
    return type == GPUSOLVE_C64 || type == GPUSOLVE_C128;
}

#endif
