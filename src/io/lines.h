/* A source as lines of UTF-8, whatever its byte-order mark, encoding and line ends. */
#ifndef GPUSOLVE_IO_LINES_H
#define GPUSOLVE_IO_LINES_H

#include "io/source.h"

enum { LINES_MAX_LENGTH = 64 << 20 };

enum lines_encoding { LINES_UTF8, LINES_UTF16_LITTLE, LINES_UTF16_BIG };

struct lines {
    char *text;     /* the current line without its end, which the caller may edit */
    int64_t number; /* of the current line, from 1 */
    bool failed;

    struct source *source;
    enum lines_encoding encoding;
    unsigned high_surrogate;
    char *buffer;
    size_t start, end, capacity;
    bool exhausted, after_return, repeat;
};

/* The source is borrowed. */
void lines_start(struct lines *lines, struct source *source);
void lines_free(struct lines *lines);

/* False at the end, and after an error, which also sets lines->failed. */
bool lines_next(struct lines *lines, struct io_error *error);

/* Makes lines_next give the current line once more. */
void lines_repeat(struct lines *lines);

static inline bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\f' || c == '\v';
}

static inline const char *skip_blanks(const char *text)
{
    while (is_blank(*text))
        text++;
    return text;
}

/* Replaces the typographic signs, digits and spaces of pasted text with the ASCII ones. */
void simplify_typography(char *text);

#endif
