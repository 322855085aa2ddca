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
    char delimiter; /* ' ' stands for any run of spaces and tabs */
    int64_t column; /* of the last field, from 1 */
    uint64_t gaps;  /* a hash of the places of the empty cells that were passed over */
};

static inline struct fields fields_of(const char *line, char delimiter)
{
    return (struct fields){.next = line, .delimiter = delimiter};
}

/* False after the last field. Passes over empty cells at either end, and between tabs. Any other
 * run of them is one empty field. */
bool fields_next(struct fields *fields, struct field *field);

bool field_is_number(const struct field *field);
/* Whether it is, in any letter case, one of some words that each end in a bar. */
bool field_is_among(const struct field *field, const char *words);
/* NA, #DIV/0! and the like. */
bool field_is_missing_mark(const struct field *field);
/* Starts as a word does, and is neither a number nor a mark for a missing one. */
bool field_is_name(const struct field *field);
/* The value of a field of plain digits, or -1. */
int64_t field_count(const struct field *field);

/* True if the fields of a line are first, first + 1 and so on. */
bool text_counts_from(const char *line, char delimiter, int64_t first);
/* Reads a number whose thousands are set apart by `separator`, as in 1,234.5 or 1 234,5. */
bool field_parse_grouped(const struct field *field, char separator, struct number *number);

/* True for a line that is blank, a comment, a Markdown fence or only delimiters. */
bool text_is_filler(const char *line);

/* Ends the line before a comment that follows the data. */
void text_cut_comment(char *line);

#endif
