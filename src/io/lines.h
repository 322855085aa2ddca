/* A source as lines, whatever their ends. UTF-16 and UTF-32 with a byte-order mark become UTF-8. */
#ifndef GPUSOLVE_IO_LINES_H
#define GPUSOLVE_IO_LINES_H

#include <iconv.h>

#include "io/source.h"

enum { LINES_MAX_LENGTH = 64 << 20 };

struct lines {
    char *text;     /* the current line without its end, which the caller may edit */
    int64_t number; /* of the current line, from 1 */
    bool failed;

    struct source *source;
    const char *encoding; /* that the byte-order mark names; NULL for bytes taken as they are */
    iconv_t converter;    /* NULL until the first read */
    char pending[4];      /* the start of a character that a read divided */
    size_t pending_size;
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

/* Moves about `size` bytes of whole lines to `part`, for another thread to go through. `part` is
 * zeros or an earlier part, and counts its lines from 1; `lines` does not count them. Returns as
 * lines_next does. */
bool lines_split(struct lines *lines, size_t size, struct lines *part, struct io_error *error);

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

/* Replaces the minus signs and no-break spaces of pasted text with the ASCII ones, but for a space
 * between digits, which is no delimiter. */
void simplify_typography(char *text);

#endif
