/* What the parts of the Matrix Market reader share. */
#ifndef GPUSOLVE_IO_FORMATS_MTX_MTX_H
#define GPUSOLVE_IO_FORMATS_MTX_MTX_H

#include <string.h>

#include "io/reader.h"

enum symmetry { GENERAL, SYMMETRIC, SKEW_SYMMETRIC, HERMITIAN };

struct mtx {
    int indices; /* on each entry's line: 0 for an array, 1 for a sparse vector, or 2 */
    int numbers; /* likewise: 0 for a pattern, 1, or 2 if complex */
    enum symmetry symmetry;
    int64_t rows, columns, entries;
    int64_t size_line;
    double *copy; /* the matrix, where it could not be read straight into the caller's buffer */
};

/* Where entries go: rows of `parts` doubles an element. With no values they are only checked. */
struct dense {
    double *values;
    int parts;
};

/* Reads the banner and the sizes. */
bool mtx_read_header(struct io_reader *reader, struct io_error *error);
/* Reads the rest. Of a symmetric matrix, each entry is stored on its own side only. */
bool mtx_read_entries(struct io_reader *reader, const struct dense *dense, struct io_error *error);

const char *mtx_symmetry_name(enum symmetry symmetry);
/* The next line that is neither blank nor a comment, or NULL. */
const char *mtx_next_content(struct lines *lines, struct io_error *error);
/* Also takes 3.0 and 3e+00, as a table of triplets saved in one number format has them. */
const char *mtx_scan_whole(const char *text, int64_t *whole);

static inline bool at_line_end(const char *text)
{
    text = skip_blanks(text);
    return *text == '\0' || *text == '%' || *text == '#';
}

static inline const char *end_of_word(const char *end)
{
    return end && (*end == '\0' || is_blank(*end)) ? end : NULL;
}

static inline size_t word_length(const char *text)
{
    return strcspn(text, " \t\f\v");
}

static inline double *element_at(const struct mtx *mtx, const struct dense *dense, int64_t row,
                                 int64_t column)
{
    return dense->values + (row * mtx->columns + column) * dense->parts;
}

static inline bool is_zero(const double *value, int parts)
{
    return value[0] == 0 && value[parts - 1] == 0;
}

#endif
