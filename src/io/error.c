#include "io/error.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/text.h"

/* Bytes in the printable UTF-8 character at `text`, or 0. */
static size_t printable_length(const unsigned char *text)
{
    if (text[0] < 0x80)
        return text[0] >= 0x20 && text[0] != 0x7f;
    bool is_control = text[0] == 0xc2 && text[1] < 0xa0;
    return is_control ? 0 : (size_t)text_utf8_length(text);
}

static void copy_escaped(char *to, size_t room, const char *text)
{
    const unsigned char *from = (const unsigned char *)text;
    size_t used = 0;
    while (*from && used + sizeof "\\xff" <= room) {
        size_t length = printable_length(from);
        if (length == 0) {
            used += (size_t)snprintf(to + used, room - used, "\\x%02x", *from++);
            continue;
        }
        memcpy(to + used, from, length);
        used += length;
        from += length;
    }
    to[used] = '\0';
}

bool io_fail(struct io_error *error, const char *path, int64_t line, const char *format, ...)
{
    char text[sizeof error->message];
    int used = line > 0 ? snprintf(text, sizeof text, "%.4096s:%" PRId64 ": ", path, line)
                        : snprintf(text, sizeof text, "%.4096s: ", path);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text + used, sizeof text - (size_t)used, format, arguments);
    va_end(arguments);

    error->fault = IO_FAULT_INPUT;
    copy_escaped(error->message, sizeof error->message, text);
    return false;
}

static bool is_bad_path(int code)
{
    return code == ENOENT || code == ENOTDIR || code == EISDIR || code == EACCES || code == EPERM ||
           code == ELOOP || code == ENAMETOOLONG || code == EROFS || code == ENXIO ||
           code == EINVAL;
}

bool io_fail_system(struct io_error *error, const char *path, const char *action, int code)
{
    char buffer[128];
    const char *remedy = "";
    if (code == ENOSPC || code == EDQUOT)
        remedy = "; free some space or write elsewhere";
    else if (code == EFBIG)
        remedy = "; raise the file size limit (ulimit -f) or write elsewhere";
    else if (code == ENOMEM)
        remedy = "; ask for more memory, or use .npy files, which are streamed";
    io_fail(error, path, 0, "cannot %s: %s%s", action, strerror_r(code, buffer, sizeof buffer),
            remedy);
    error->fault = is_bad_path(code) ? IO_FAULT_INPUT : IO_FAULT_MACHINE;
    return false;
}

int io_excerpt(size_t length)
{
    return length < 60 ? (int)length : 60;
}
