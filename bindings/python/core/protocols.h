/* The binary interfaces through which array libraries describe their arrays. Only the fields that
 * we read are named, and building needs none of those libraries. */
#ifndef GPUSOLVE_PYTHON_PROTOCOLS_H
#define GPUSOLVE_PYTHON_PROTOCOLS_H

#include <stdint.h>

enum { DLPACK_CPU = 1, DLPACK_CUDA = 2, DLPACK_PINNED = 3, DLPACK_MANAGED = 13 };
enum { DLPACK_INT = 0, DLPACK_FLOAT = 2, DLPACK_COMPLEX = 5 };

/* DLPack's DLTensor, with which the contents of a capsule named "dltensor" begin. */
struct dlpack_tensor {
    char *data;
    int32_t device_type, device;
    int32_t ndim;
    uint8_t code, bits;
    uint16_t lanes;
    const int64_t *shape;
    const int64_t *strides; /* in elements; NULL for C order */
    uint64_t byte_offset;
};

/* DLPack's DLPackExchangeAPI, which a type offers as __dlpack_c_exchange_api__. */
struct dlpack_exchange {
    uint32_t major, minor;
    void *unused[4];
    int (*describe)(void *object, struct dlpack_tensor *tensor); /* may be NULL */
};

/* NumPy's __array_struct__. Unlike its DLPack, it serves read-only arrays in every release. */
struct numpy_interface {
    int two, ndim;
    char kind;
    int element_bytes, flags;
    const intptr_t *shape;
    const intptr_t *strides; /* in bytes; NULL for C order */
    char *data;
};
enum { NUMPY_NATIVE_ORDER = 0x200 };

#endif
