/* Pieces of a matrix, and copies of them. */
#ifndef GPUSOLVE_PROBLEM_MATRIX_H
#define GPUSOLVE_PROBLEM_MATRIX_H

#include <stdbool.h>
#include <string.h>

#include <gpusolve_types.h>

struct matrix {
    void *data;
    int64_t ld;
    bool is_row_major;
};

/* In elements. */
static inline int64_t matrix_offset(struct matrix matrix, int64_t i, int64_t j)
{
    return matrix.is_row_major ? i * matrix.ld + j : i + j * matrix.ld;
}

static inline struct matrix matrix_at(struct matrix matrix, size_t element, int64_t i, int64_t j)
{
    matrix.data = (char *)matrix.data + (size_t)matrix_offset(matrix, i, j) * element;
    return matrix;
}

/* `lines` runs of `bytes`, which start a pitch apart. */
struct line_copy {
    void *to;
    const void *from;
    size_t to_pitch, from_pitch, bytes, lines;
};

static inline void line_copy_on_host(const struct line_copy *copy)
{
    for (size_t i = 0; copy->bytes > 0 && i < copy->lines; i++)
        memmove((char *)copy->to + i * copy->to_pitch,
                (const char *)copy->from + i * copy->from_pitch, copy->bytes);
}

#endif
