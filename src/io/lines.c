#include "io/lines.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "io/error.h"

enum { CHUNK = 1 << 16 };

static const char byte_order_mark[] = "\xef\xbb\xbf";

static enum lines_encoding detect_encoding(const unsigned char *head, size_t size)
{
    if (size < 2)
        return LINES_UTF8;
    if ((head[0] == 0xff && head[1] == 0xfe) || (size >= 4 && head[0] && !head[1] && !head[3]))
        return LINES_UTF16_LITTLE;
    if ((head[0] == 0xfe && head[1] == 0xff) || (size >= 4 && head[1] && !head[0] && !head[2]))
        return LINES_UTF16_BIG;
    return LINES_UTF8;
}

void lines_start(struct lines *lines, struct source *source)
{
    *lines = (struct lines){.source = source,
                            .encoding = detect_encoding(source->head, source->head_size)};
}

void lines_free(struct lines *lines)
{
    free(lines->buffer);
    lines->buffer = NULL;
}

static char *put_utf8(char *to, unsigned code)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *to++ = (char)(leads[more] | code >> (6 * more));
    while (more-- > 0)
        *to++ = (char)(0x80 | (code >> (6 * more) & 0x3f));
    return to;
}

/* Fills at most CHUNK bytes. */
static bool read_utf16(struct lines *lines, struct io_error *error)
{
    unsigned char units[CHUNK / 4];
    int64_t got = source_read(lines->source, units, sizeof units, error);
    if (got < 0)
        return false;
    if (got % 2)
        return io_fail(error, lines->source->path, 0,
                       "this is binary data, or UTF-16 text that is cut short");
    int high = lines->encoding == LINES_UTF16_LITTLE;
    char *to = lines->buffer + lines->end;
    for (int64_t i = 0; i < got; i += 2) {
        unsigned code = (unsigned)units[i + high] << 8 | units[i + 1 - high];
        unsigned pending = lines->high_surrogate;
        lines->high_surrogate = (code & 0xfc00) == 0xd800 ? code : 0;
        if (pending && (code & 0xfc00) == 0xdc00)
            code = 0x10000 + ((pending & 0x3ff) << 10 | (code & 0x3ff));
        else if (pending)
            to = put_utf8(to, pending);
        if (!lines->high_surrogate)
            to = put_utf8(to, code);
    }
    lines->end = (size_t)(to - lines->buffer);
    lines->exhausted = got < (int64_t)sizeof units;
    return true;
}

static bool read_utf8(struct lines *lines, struct io_error *error)
{
    int64_t got = source_read(lines->source, lines->buffer + lines->end, CHUNK, error);
    if (got < 0)
        return false;
    lines->end += (size_t)got;
    lines->exhausted = got < CHUNK;
    return true;
}

/* Adds to the unread text, which always ends in a NUL. */
static bool refill(struct lines *lines, struct io_error *error)
{
    if (lines->start > 0) {
        lines->end -= lines->start;
        memmove(lines->buffer, lines->buffer + lines->start, lines->end);
        lines->start = 0;
    }
    if (lines->end + CHUNK >= lines->capacity) {
        size_t capacity = 2 * (lines->end + CHUNK);
        char *buffer = realloc(lines->buffer, capacity);
        if (!buffer)
            return io_fail_system(error, lines->source->path, "read", ENOMEM);
        lines->buffer = buffer;
        lines->capacity = capacity;
    }
    bool ok = lines->encoding == LINES_UTF8 ? read_utf8(lines, error) : read_utf16(lines, error);
    lines->buffer[lines->end] = '\0';
    return ok;
}

/* Reads until the buffer holds a whole line, of *length bytes from lines->start. */
static bool buffer_line(struct lines *lines, size_t *length, struct io_error *error)
{
    const char *path = lines->source->path;
    for (*length = 0;;) {
        if (lines->after_return && lines->start < lines->end) {
            lines->start += lines->buffer[lines->start] == '\n';
            lines->after_return = false;
        }
        if (lines->start < lines->end)
            *length += strcspn(lines->buffer + lines->start + *length, "\r\n");
        if (*length > LINES_MAX_LENGTH)
            return io_fail(error, path, lines->number + 1,
                           "the line is longer than the limit of %d MiB; use a .npy file",
                           LINES_MAX_LENGTH >> 20);
        if (lines->start + *length < lines->end)
            return lines->buffer[lines->start + *length] != '\0' ||
                   io_fail(error, path, lines->number + 1,
                           "a NUL byte: this is binary data or damaged text; the formats are "
                           "Matrix Market, .npy and delimited text");
        if (lines->exhausted)
            return true;
        if (!refill(lines, error))
            return false;
    }
}

bool lines_next(struct lines *lines, struct io_error *error)
{
    if (lines->repeat) {
        lines->repeat = false;
        return true;
    }
    size_t length = 0;
    lines->failed = !buffer_line(lines, &length, error);
    if (lines->failed || lines->start == lines->end)
        return false;

    char *text = lines->buffer + lines->start;
    lines->after_return = text[length] == '\r';
    lines->start += length + (text[length] != '\0');
    text[length] = '\0';
    if (length > 0 && text[length - 1] == '\x1a') /* the end-of-file mark of DOS */
        text[length - 1] = '\0';
    /* Files that were joined have a mark at the start of each part. */
    while (*text == *byte_order_mark && strncmp(text, byte_order_mark, 3) == 0)
        text += 3;
    lines->text = text;
    lines->number++;
    return true;
}

void lines_repeat(struct lines *lines)
{
    lines->repeat = true;
}

void simplify_typography(char *text)
{
    static const struct {
        const char *from;
        char to;
    } forms[] = {{"\u2212", '-'}, {"\u2013", '-'}, {"\u00a0", ' '},
                 {"\u2009", ' '}, {"\u202f", ' '}, {"\u3000", ' '}};

    char *to = text + strcspn(text, "\xc2\xe2\xe3\xef");
    for (const char *from = to; *from; to++) {
        size_t length = 1;
        char replacement = *from;
        for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
            if (strncmp(from, forms[i].from, strlen(forms[i].from)) == 0) {
                length = strlen(forms[i].from);
                replacement = forms[i].to;
            }
        }
        if (strncmp(from, "\xef\xbc", 2) == 0 && (from[2] & 0xe0) == 0x80) { /* full width */
            length = 3;
            replacement = (char)(' ' + (from[2] & 0x1f));
        }
        from += length;
        *to = replacement;
    }
    *to = '\0';
}
