/* The fields of one line of delimited text. */
#ifndef GPUSOLVE_IO_TEXT_FIELDS_H
#define GPUSOLVE_IO_TEXT_FIELDS_H

#include "io/number.h"

/* Without its quotes and the blanks around it. */
struct field {
    const char *text;
    size_t length;
    bool quoted;
};

struct fields {
    const char *next;
    char delimiter; /* ' ' stands for any run of spaces and tabs */
};

/* False after the last field. Empty fields at the end of the line do not count. */
bool fields_next(struct fields *fields, struct field *field);

bool field_is_number(const struct field *field);
/* NA, #DIV/0! and the like. */
bool field_is_missing_mark(const struct field *field);
/* Starts as a word does, and is neither a number nor a mark for a missing one. */
bool field_is_name(const struct field *field);
/* True if the field is `expected` in plain digits. */
bool field_is_count(const struct field *field, int64_t expected);

/* True for a line that is blank, a comment or only delimiters. */
bool text_is_filler(const char *line);

/* Ends the line before a comment that follows the data. */
void text_cut_comment(char *line);

#endif
