/* An array of any library, described in one way. */
#ifndef GPUSOLVE_PYTHON_ARRAY_H
#define GPUSOLVE_PYTHON_ARRAY_H

#include "stable_abi.h"

#include <stdbool.h>

#include <gpusolve.h>

enum { ARRAY_MOST_AXES = 64, ARRAY_ON_HOST = -1 };

struct array {
    bool is_given;
    char *data;
    int device;         /* a CUDA device, or ARRAY_ON_HOST */
    gpusolve_type type; /* 0 for int32 */
    int element_bytes;
    int ndim;
    int64_t shape[ARRAY_MOST_AXES];
    int64_t strides[ARRAY_MOST_AXES]; /* in bytes */
};

/* These return false with an exception set. */
bool array_start(void);

/* Takes None, a NumPy array, a DLPack capsule, or an array whose type has DLPack's exchange
 * interface. The description holds while `object` lives. */
bool array_read(struct array *array, PyObject *object);

bool array_is_beside(const struct array *array, const struct array *other);

/* The product of all extents but the last. */
int64_t array_count_rows(const struct array *array);

#endif
