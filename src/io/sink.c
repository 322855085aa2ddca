#include "io/sink.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "io/error.h"
#include "io/output.h"

enum { BUFFER_SIZE = 1 << 16 };

struct sink {
    struct io_output *output;
    bool gzip;
    z_stream stream;
    size_t used;
    unsigned char buffer[BUFFER_SIZE];
};

struct sink *sink_open(const char *path, bool gzip, struct io_error *error)
{
    const int gzip_wrapper = 16;
    struct sink *sink = calloc(1, sizeof *sink);
    /* Floating-point data gains little from the slower levels. */
    if (!sink || (gzip && deflateInit2(&sink->stream, Z_BEST_SPEED, Z_DEFLATED,
                                       MAX_WBITS + gzip_wrapper, 8, Z_DEFAULT_STRATEGY) != Z_OK)) {
        free(sink);
        io_fail_system(error, output_name(path), "create", ENOMEM);
        return NULL;
    }
    sink->gzip = gzip;
    sink->output = io_output_open(path, error);
    if (!sink->output) {
        sink_close(sink);
        return NULL;
    }
    return sink;
}

static bool flush(struct sink *sink, bool last, struct io_error *error)
{
    size_t size = sink->used;
    sink->used = 0;
    if (!sink->gzip)
        return io_output_write(sink->output, sink->buffer, size, error);

    z_stream *stream = &sink->stream;
    stream->next_in = sink->buffer;
    stream->avail_in = (uInt)size;
    unsigned char packed[BUFFER_SIZE / 2];
    do {
        stream->next_out = packed;
        stream->avail_out = sizeof packed;
        deflate(stream, last ? Z_FINISH : Z_NO_FLUSH); /* cannot fail once set up */
        if (!io_output_write(sink->output, packed, sizeof packed - stream->avail_out, error))
            return false;
    } while (stream->avail_out == 0);
    return true;
}

bool sink_write(struct sink *sink, const void *bytes, size_t size, struct io_error *error)
{
    if (!sink->gzip && size >= BUFFER_SIZE)
        return flush(sink, false, error) && io_output_write(sink->output, bytes, size, error);

    for (const char *from = bytes; size > 0;) {
        if (sink->used == BUFFER_SIZE && !flush(sink, false, error))
            return false;
        size_t room = BUFFER_SIZE - sink->used;
        size_t part = size < room ? size : room;
        memcpy(sink->buffer + sink->used, from, part);
        sink->used += part;
        from += part;
        size -= part;
    }
    return true;
}

bool sink_print(struct sink *sink, struct io_error *error, const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return sink_write(sink, text, strlen(text), error);
}

bool sink_commit(struct sink *sink, struct io_error *error)
{
    return flush(sink, true, error) && io_output_commit(sink->output, error);
}

void sink_close(struct sink *sink)
{
    if (!sink)
        return;
    if (sink->gzip)
        deflateEnd(&sink->stream);
    io_output_close(sink->output);
    free(sink);
}
