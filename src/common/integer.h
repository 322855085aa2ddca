#ifndef GPUSOLVE_COMMON_INTEGER_H
#define GPUSOLVE_COMMON_INTEGER_H

#include <stdint.h>

#define MEBIBYTE (INT64_C(1) << 20)

static inline int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t divide_up(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

#endif
