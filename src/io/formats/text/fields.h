/* The fields of one line of delimited text. */
#ifndef GPUSOLVE_IO_FORMATS_TEXT_FIELDS_H
#define GPUSOLVE_IO_FORMATS_TEXT_FIELDS_H

#include "io/number.h"

/* Without its quotes and the blanks around it. */
struct field {
    const char *text;
    size_t length;
    bool quoted;
};

struct fields {
    const char *next;
    char delimiter;    /* ' ' stands for any run of spaces and tabs */
    const char *ahead; /* the start of a field that is not empty, once one has been found */
};

static inline struct fields fields_of(const char *line, char delimiter)
{
    return (struct fields){line, delimiter, NULL};
}

/* False after the last field. Empty fields at the end of the line do not count. */
bool fields_next(struct fields *fields, struct field *field);

bool field_is_number(const struct field *field);
/* NA, #DIV/0! and the like. */
bool field_is_missing_mark(const struct field *field);
/* Starts as a word does, and is neither a number nor a mark for a missing one. */
bool field_is_name(const struct field *field);
/* True if the field is `expected` in plain digits. */
bool field_is_count(const struct field *field, int64_t expected);

/* True for a line that is blank, a comment, a Markdown fence or only delimiters. */
bool text_is_filler(const char *line);

/* Tabs and spaces are read alike, which would hide these two: the 1 200 of a row with tabs, and
 * two rows of as many tabs with their empty cells in different places. */
bool text_has_spaced_thousands(const char *row);
bool text_gaps_differ(const char *row, const char *other);

/* Ends the line before a comment that follows the data. */
void text_cut_comment(char *line);

/* Whether a row would also read as one number: 1,234.5 or 1 234,5 with this separator; 1 +2i. */
bool text_is_grouped_number(const char *row, char separator);
bool text_is_spaced_complex(const char *row);

/* The line with which MATLAB and Octave say that the numbers below are to be multiplied. */
bool text_is_scale_factor(const char *line);

#endif
