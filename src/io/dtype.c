#include "io/dtype.h"

#include <math.h>
#include <string.h>

#include "common/integer.h"

enum { BLOCK = 512 };

struct dtype dtype_of_type(gpusolve_type type)
{
    bool is_complex = type_is_complex(type);
    return (struct dtype){.kind = SCALAR_FLOAT,
                          .scalar_size = gpusolve_type_size(type) >> is_complex,
                          .is_complex = is_complex};
}

gpusolve_type dtype_read_as(const struct dtype *dtype)
{
    bool single = dtype->kind == SCALAR_FLOAT && dtype->scalar_size <= sizeof(float);
    if (dtype->is_complex)
        return single ? GPUSOLVE_C64 : GPUSOLVE_C128;
    return single ? GPUSOLVE_F32 : GPUSOLVE_F64;
}

size_t dtype_size(const struct dtype *dtype)
{
    return dtype->scalar_size << dtype->is_complex;
}

bool dtype_is_type(const struct dtype *dtype, gpusolve_type type)
{
    return dtype->kind == SCALAR_FLOAT && !dtype->swapped && dtype_read_as(dtype) == type &&
           dtype_size(dtype) == gpusolve_type_size(type);
}

static double from_half(uint16_t bits)
{
    int exponent = bits >> 10 & 0x1f;
    int fraction = bits & 0x3ff;
    double size = exponent ? ldexp(fraction + 0x400, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 0x1f)
        size = fraction ? NAN : INFINITY;
    return bits & 0x8000 ? -size : size;
}

#define WIDEN(scalar, expression)                                                                  \
    for (size_t i = 0; i < count; i++) {                                                           \
        scalar value;                                                                              \
        memcpy(&value, from + i * sizeof value, sizeof value);                                     \
        to[i] = (double)(expression);                                                              \
    }

static void widen_floats(size_t size, const unsigned char *from, double *to, size_t count)
{
    if (size == sizeof(uint16_t))
        WIDEN(uint16_t, from_half(value))
    else if (size == sizeof(float))
        WIDEN(float, value)
    else if (size == sizeof(double))
        memcpy(to, from, count * size);
    else
        WIDEN(long double, value)
}

static void widen_integers(const struct dtype *dtype, const unsigned char *from, double *to,
                           size_t count)
{
    bool is_signed = dtype->kind == SCALAR_SIGNED;
    if (dtype->kind == SCALAR_BOOL)
        WIDEN(uint8_t, value != 0)
    else if (dtype->scalar_size == 1)
        WIDEN(uint8_t, is_signed ? (double)(int8_t)value : value)
    else if (dtype->scalar_size == 2)
        WIDEN(uint16_t, is_signed ? (double)(int16_t)value : value)
    else if (dtype->scalar_size == 4)
        WIDEN(uint32_t, is_signed ? (double)(int32_t)value : value)
    else
        WIDEN(uint64_t, is_signed ? (double)(int64_t)value : (double)value)
}

static void widen(const struct dtype *dtype, const unsigned char *from, double *to, size_t count)
{
    unsigned char native[sizeof(long double) * 2 * BLOCK];
    size_t size = dtype->scalar_size;
    if (dtype->swapped) {
        for (size_t at = 0; at < count * size; at += size)
            for (size_t byte = 0; byte < size; byte++)
                native[at + byte] = from[at + size - 1 - byte];
        from = native;
    }
    if (dtype->kind == SCALAR_FLOAT)
        widen_floats(size, from, to, count);
    else
        widen_integers(dtype, from, to, count);
}

void dtype_convert(const struct dtype *dtype, const void *from, gpusolve_type type, void *to,
                   int64_t count)
{
    if (dtype_is_type(dtype, type)) {
        memcpy(to, from, (size_t)count * dtype_size(dtype));
        return;
    }
    struct dtype target = dtype_of_type(type);
    for (int64_t done = 0; done < count; done += BLOCK) {
        double values[2 * BLOCK];
        size_t block = (size_t)smaller(BLOCK, count - done);
        widen(dtype, (const unsigned char *)from + (size_t)done * dtype_size(dtype), values,
              block << dtype->is_complex);
        if (target.is_complex && !dtype->is_complex) {
            for (size_t i = block; i-- > 0;) {
                values[2 * i] = values[i];
                values[2 * i + 1] = 0;
            }
        }
        size_t first = (size_t)done << target.is_complex;
        size_t scalars = block << target.is_complex;
        if (target.scalar_size == sizeof(double))
            memcpy((double *)to + first, values, scalars * sizeof(double));
        else
            for (size_t i = 0; i < scalars; i++)
                // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): widen has set them
                ((float *)to)[first + i] = (float)values[i];
    }
}
