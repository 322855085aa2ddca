/* An array that holds a matrix for each system. Pivots and results are such matrices too. */
#ifndef GPUSOLVE_PROBLEM_OPERAND_H
#define GPUSOLVE_PROBLEM_OPERAND_H

#include <gpusolve_types.h>

#include "problem/matrix.h"

enum lookup { LOOKUP_STRIDE, LOOKUP_SHARED, LOOKUP_POINTER };

struct operand {
    void *data;         /* NULL where the call has none */
    int64_t ld, stride; /* in elements; only LOOKUP_STRIDE has a stride */
    int64_t rows, columns;
    int32_t element_bytes;
    uint8_t lookup;
    bool is_row_major;
    uint8_t triangle; /* a gpusolve_triangle: the part of a square that may be touched */
};

/* A line is a row or a column, whichever is contiguous. */
static inline int64_t operand_line_length(const struct operand *operand)
{
    return operand->is_row_major ? operand->columns : operand->rows;
}

static inline int64_t operand_line_count(const struct operand *operand)
{
    return operand->is_row_major ? operand->rows : operand->columns;
}

/* Whether each line of a triangle ends at the diagonal. Otherwise it starts there. */
static inline bool operand_lines_end_at_diagonal(const struct operand *operand)
{
    return (operand->triangle == GPUSOLVE_LOWER) == operand->is_row_major;
}

/* Of one member, packed. */
static inline size_t operand_bytes(const struct operand *operand)
{
    return (size_t)(operand->rows * operand->columns) * (size_t)operand->element_bytes;
}

/* Gives it an array. An ld or stride of 0 is the packed one. */
static inline void operand_place(struct operand *operand, const void *data, int64_t ld,
                                 int64_t stride)
{
    operand->data = (void *)data;
    operand->ld = ld ? ld : operand_line_length(operand);
    operand->stride = operand->lookup == LOOKUP_STRIDE ? stride : 0;
    /* An ld that overflows here is refused by the argument checks. */
    if (!stride && operand->lookup == LOOKUP_STRIDE &&
        __builtin_mul_overflow(operand->ld, operand_line_count(operand), &operand->stride))
        operand->stride = INT64_MAX;
}

/* Its first member, unless it is found by a pointer. */
static inline struct matrix operand_matrix(const struct operand *operand)
{
    struct matrix matrix = {operand->data, operand->ld, operand->is_row_major};
    return matrix;
}

static inline bool operand_is_same(const struct operand *one, const struct operand *other)
{
    return one->data == other->data && one->ld == other->ld && one->stride == other->stride;
}

#endif
