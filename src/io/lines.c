#include "io/lines.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "io/error.h"
#include "io/number.h"

enum { CHUNK = 1 << 16 };

static const char byte_order_mark[] = "\xef\xbb\xbf";

static const char *marked_encoding(const struct source *source)
{
    static const struct {
        const char *mark, *encoding;
        size_t size;
    } marks[] = {{"\xff\xfe\0\0", "UTF-32LE", 4},
                 {"\0\0\xfe\xff", "UTF-32BE", 4},
                 {"\xff\xfe", "UTF-16LE", 2},
                 {"\xfe\xff", "UTF-16BE", 2}};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
        if (source->head_size >= marks[i].size &&
            memcmp(source->head, marks[i].mark, marks[i].size) == 0)
            return marks[i].encoding;
    return NULL;
}

void lines_start(struct lines *lines, struct source *source)
{
    *lines = (struct lines){.source = source, .encoding = marked_encoding(source)};
}

void lines_free(struct lines *lines)
{
    if (lines->converter)
        iconv_close(lines->converter);
    free(lines->buffer);
    lines->converter = NULL;
    lines->buffer = NULL;
}

/* Fills at most CHUNK bytes. */
static bool read_converted(struct lines *lines, struct io_error *error)
{
    const char *path = lines->source->path;
    iconv_t converter = lines->converter ? lines->converter : iconv_open("UTF-8", lines->encoding);
    if ((intptr_t)converter == -1)
        return io_fail(error, path, 0, "this system's iconv lacks %s; save the file as UTF-8",
                       lines->encoding);
    lines->converter = converter;

    char bytes[CHUNK / 2];
    memcpy(bytes, lines->pending, lines->pending_size);
    size_t wanted = sizeof bytes - lines->pending_size;
    int64_t got = source_read(lines->source, bytes + lines->pending_size, wanted, error);
    if (got < 0)
        return false;
    lines->exhausted = got < (int64_t)wanted;
    char *from = bytes, *to = lines->buffer + lines->end;
    size_t left = lines->pending_size + (size_t)got, room = CHUNK;
    iconv(converter, &from, &left, &to, &room);
    if (left >= sizeof lines->pending || (left > 0 && lines->exhausted))
        return io_fail(error, path, 0,
                       "this is binary data, or %s text that is damaged or cut short",
                       lines->encoding);
    memcpy(lines->pending, from, left);
    lines->pending_size = left;
    lines->end = (size_t)(to - lines->buffer);
    return true;
}

static bool read_bytes(struct lines *lines, struct io_error *error)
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
    bool ok = lines->encoding ? read_converted(lines, error) : read_bytes(lines, error);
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
                           "a NUL byte: this is binary data of an unknown format, or UTF-16 "
                           "without its byte-order mark; save text as UTF-8");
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

/* Reads `size` bytes and on to the end of a line. Returns where the last whole line ends. One that
 * is too long counts as whole, for its reader to refuse under its number. */
static size_t buffer_lines(struct lines *lines, size_t size, struct io_error *error)
{
    for (size_t searched = 0; !lines->exhausted && !lines->failed;) {
        size_t held = lines->end - lines->start;
        if (held > LINES_MAX_LENGTH)
            break;
        for (size_t at = held; held >= size && at > searched; at--)
            if (lines->buffer[lines->start + at - 1] == '\n' ||
                lines->buffer[lines->start + at - 1] == '\r')
                return lines->start + at;
        searched = held >= size ? held : 0;
        lines->failed = !refill(lines, error);
    }
    return lines->end;
}

/* The two trade buffers, so only the unfinished last line is copied. */
bool lines_split(struct lines *lines, size_t size, struct lines *part, struct io_error *error)
{
    size_t cut = buffer_lines(lines, size, error), rest = lines->end - cut;
    if (lines->failed || lines->start == lines->end)
        return false;
    size_t capacity = part->capacity > rest ? part->capacity : rest + 1;
    char *spare = realloc(part->buffer, capacity);
    if (!spare) {
        lines->failed = true;
        return io_fail_system(error, lines->source->path, "read", ENOMEM);
    }
    memcpy(spare, lines->buffer + cut, rest + 1);
    *part = (struct lines){.source = lines->source,
                           .buffer = lines->buffer,
                           .start = lines->start,
                           .end = cut,
                           .capacity = lines->capacity,
                           .exhausted = true,
                           .after_return = lines->after_return};
    lines->after_return = lines->buffer[cut - 1] == '\r';
    lines->buffer[cut] = '\0';
    lines->buffer = spare;
    lines->capacity = capacity;
    lines->start = 0;
    lines->end = rest;
    return true;
}

void simplify_typography(char *text)
{
    char *to = text + strcspn(text, "\xc2\xe2");
    for (const char *from = to; *from; to++) {
        bool is_minus = strncmp(from, "\u2212", 3) == 0 || strncmp(from, "\u2013", 3) == 0;
        bool is_space = strncmp(from, "\u00a0", 2) == 0 &&
                        !(to > text && is_digit(to[-1]) && is_digit(from[2]));
        *to = (char)(is_minus ? '-' : is_space ? ' ' : *from);
        from += 1 + is_space + 2 * is_minus;
    }
    *to = '\0';
}
