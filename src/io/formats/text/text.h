/* What the parts of the text reader share. docs/files.md states each of their rules. */
#ifndef GPUSOLVE_IO_FORMATS_TEXT_TEXT_H
#define GPUSOLVE_IO_FORMATS_TEXT_TEXT_H

#include "io/formats/text/fields.h"
#include "io/formats/text/layout.h"
#include "io/reader.h"

/* The first number seen of some spelling. */
struct sighting {
    int64_t line;
    char text[64];
};

struct text {
    struct text_line head[TEXT_HEAD_LINES];
    int head_count;
    struct text_layout layout;
    struct io_shape declared; /* by a "# shape" comment */
    int64_t declared_line;

    double *values;
    size_t used, capacity; /* in doubles */
    bool is_complex;
    int64_t rows;
    uint64_t gaps; /* of the first row */

    /* By mark, point or comma: where it must be decimal, and where it may separate thousands. */
    struct sighting sure[2], doubtful[2];
    size_t *grouped, grouped_count;     /* the elements in which it does, if --decimal holds */
    bool first_is_whole, rest_is_whole; /* the columns, as they are spelled */
    bool like_one_number;               /* every row */
};

/* By --decimal, or else by the A that goes with this B. */
bool text_expects_commas(const struct io_reader *reader);

/* What the system needs; more than any table has if that is not known. */
int64_t text_wanted_rows(const struct io_reader *reader);

bool text_parse_cell(const struct io_reader *reader, const struct field *field,
                     struct number *number);
/* Records the marks of the cell that is about to be stored. */
bool text_watch_cell(struct io_reader *reader, const struct field *field, int64_t line,
                     unsigned traits, struct io_error *error);
/* Whether a row of several cells would also read as one: 1,5 or 1 234.5 or 1 +2i. */
bool text_is_one_number(const struct text *text, const char *row);

/* With all rows read, decides what the marks, the first row and the first column mean. Fails, with
 * both readings, where neither the file, the system's shape nor an option does. */
bool text_settle(struct io_reader *reader, struct io_error *error);

#endif
