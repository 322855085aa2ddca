/* Finds the table in the first lines of a text file: its delimiter, titles, header and labels. */
#ifndef GPUSOLVE_IO_FORMATS_TEXT_LAYOUT_H
#define GPUSOLVE_IO_FORMATS_TEXT_LAYOUT_H

#include "io/io.h"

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
    bool has_header; /* the line above it has a cell for each column, or for all but the first */
};

struct text_hints {
    bool decimal_commas; /* 1,5 is one number if it can be */
    enum io_labels labels;
};

/* Whether a line is numbers and nothing else. Two such lines are enough of a head. */
bool text_is_plain_row(const char *line);

/* The lines before layout->first_row are safe to skip. A line that could be a damaged row is left
 * in the table, for reading to find its fault. */
void text_layout_find(const struct text_line *head, int count, struct text_hints hints,
                      struct text_layout *layout);

/* True if the fields of a line are first, first + 1 and so on. */
bool text_counts_from(const char *line, char delimiter, int64_t first);

#endif
