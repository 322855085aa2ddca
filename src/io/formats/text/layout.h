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

enum text_labels {
    LABELS_NONE,
    LABELS_EMPTY, /* the table starts in the second column */
    LABELS_NAMES,
    LABELS_COUNT, /* 0, 1, 2 or 1, 2, 3 */
    LABELS_ANY    /* a header with names and an empty corner vouches for them */
};

struct text_layout {
    char delimiter;
    int64_t columns;         /* of numbers */
    enum text_labels labels; /* what comes before them on each row */
    int64_t first_count;     /* for LABELS_COUNT */
    int first_row;           /* among the lines of the head */
};

/* Whether a line is numbers and nothing else. Two such lines are enough of a head. With
 * `decimal_commas`, here and below, 1,5 is one number if it can be. */
bool text_is_plain_row(const char *line, bool decimal_commas);

/* The lines before layout->first_row are safe to skip. A line that could be a damaged row is left
 * in the table, for reading to find its fault. */
void text_layout_find(const struct text_line *head, int count, bool decimal_commas,
                      struct text_layout *layout);

/* True if the fields of a line are first, first + 1 and so on. */
bool text_counts_from(const char *line, char delimiter, int64_t first);

#endif
