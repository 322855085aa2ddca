/* What the parts of the text reader share. docs/files.md states each of their rules. */
#ifndef GPUSOLVE_IO_FORMATS_TEXT_TEXT_H
#define GPUSOLVE_IO_FORMATS_TEXT_TEXT_H

#include "io/formats/text/fields.h"
#include "io/reader.h"
#include "io/shape.h"

enum { TEXT_HEAD_LINES = 100 };

/* A line that is neither blank nor a comment. */
struct text_line {
    char *text;
    int64_t number;
};

struct text_layout {
    char delimiter;
    int64_t columns; /* of numbers */
    bool has_labels; /* before them on each row */
    int first_row;   /* among the lines of the head */
    int64_t header;  /* cells of the line above it, if one for each column or all but the first */
};

/* The first number seen with a point, or with a comma. */
struct sighting {
    int64_t line;
    char text[64];
    bool is_decimal; /* in some number the mark cannot separate thousands */
};

struct text {
    struct text_line head[TEXT_HEAD_LINES];
    int head_count;
    struct text_layout layout;
    bool has_label_levels;    /* the header marks several columns as labels */
    struct io_shape declared; /* by a "# shape" comment */
    int64_t declared_line;

    struct doubles values;
    bool is_complex;
    int64_t rows;
    int64_t empty_rows, empty_line; /* of delimiters alone, and the last of them */
    uint64_t gaps;                  /* of the first row */
    struct sighting marks[2];
    bool has_thousands;
    bool first_is_whole, rest_is_whole; /* the columns, as they are spelled */
    bool like_one_number;               /* every row */
};

/* Whether a line is numbers and nothing else. Two such lines are enough of a head. */
bool text_is_plain_row(const char *line);
/* The lines before layout.first_row are safe to skip. One that could be a damaged row is left in
 * the table, for reading to find its fault. */
void text_find_layout(const struct io_reader *reader);

/* Whether 1,5 is one number if it can be: by --decimal, or by the A that goes with this B. */
bool text_expects_commas(const struct io_reader *reader);
/* What the system needs, for a table like the one that was read, and the most that it can take.
 * More than any table has if that is not known. */
int64_t text_wanted_rows(const struct io_reader *reader);
int64_t text_most_rows(const struct io_reader *reader);
/* Also records the cell's decimal mark. */
bool text_parse_cell(struct io_reader *reader, const struct field *field, int64_t line,
                     struct number *number);
/* Whether a row of several cells would also read as one: 1,5 or 1 234.5 or 1 +2i. */
bool text_is_one_number(const struct text *text, const char *row);
/* With all rows read, decides what the marks, the first row and the first column mean. Fails, with
 * both readings, where neither the file, the system's shape nor an option does. */
bool text_settle(struct io_reader *reader, struct io_error *error);

#endif
