#include "harness.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <zlib.h>

#include "io/io.h"
#include "io/shape.h"

enum { MAX_ELEMENTS = 1 << 14, PATH_SIZE = 32 };

struct contents {
    enum { REFUSED, TOO_LARGE, READ } outcome;
    size_t size;
    char *bytes;
};

static void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "broken: %s\n", what);
        abort();
    }
}

static gzFile rewrite(char path[PATH_SIZE], const char *mode)
{
    if (!path[0])
        snprintf(path, PATH_SIZE, "/proc/self/fd/%d", memfd_create("input", 0));
    gzFile stream = gzopen(path, mode);
    require(stream, "the input can be stored");
    return stream;
}

static struct contents read_file(const char *path, bool by_slices)
{
    struct contents contents = {REFUSED, 0, NULL};
    struct io_error error;
    struct io_reader *reader = io_reader_open(path, NULL, &error);
    const struct io_shape *shape = reader ? io_reader_shape(reader) : NULL;
    if (shape && shape_elements(shape) > MAX_ELEMENTS) {
        contents.outcome = TOO_LARGE;
    } else if (shape) {
        size_t slice = (size_t)shape_slice_elements(shape) * gpusolve_type_size(GPUSOLVE_C128);
        int64_t step = by_slices ? 1 : shape->size[0];
        contents.size = slice * (size_t)shape->size[0];
        contents.bytes = malloc(contents.size ? contents.size : 1);
        contents.outcome = READ;
        for (int64_t first = 0; contents.outcome == READ && first < shape->size[0]; first += step)
            if (!io_reader_read(reader, first, step, GPUSOLVE_C128,
                                contents.bytes + (size_t)first * slice, &error))
                contents.outcome = REFUSED;
    }
    if (contents.outcome == REFUSED)
        require(error.fault == IO_FAULT_INPUT && strstr(error.message, path) == error.message &&
                    !strpbrk(error.message, "\r\n\x1b"),
                error.message);
    io_reader_close(reader);
    return contents;
}

/* The sign of a NaN or a zero may depend on the path taken. */
static bool same_values(const struct contents *one, const struct contents *other)
{
    const double *a = (const double *)one->bytes;
    const double *b = (const double *)other->bytes;
    bool same = one->size == other->size;
    for (size_t i = 0; same && i < one->size / sizeof *a; i++)
        same = a[i] == b[i] || (isnan(a[i]) && isnan(b[i]));
    return same;
}

const char *fuzz_reader(const void *prefix, size_t prefix_size, const uint8_t *data, size_t size)
{
    static char paths[2][PATH_SIZE];
    static const char *const modes[] = {"wT", "w1"};
    struct contents contents[2];
    for (int gzip = 0; gzip < 2; gzip++) {
        gzFile stream = rewrite(paths[gzip], modes[gzip]);
        gzwrite(stream, prefix, (unsigned)prefix_size);
        gzwrite(stream, data, (unsigned)size);
        gzclose(stream);
        contents[gzip] = read_file(paths[gzip], gzip);
    }
    bool gzipped_already = prefix_size == 0 && size > 0 && data[0] == 0x1f;
    if (!gzipped_already && (contents[0].outcome == READ || contents[1].outcome == READ))
        require(contents[0].outcome == contents[1].outcome && same_values(contents, contents + 1),
                "plain and gzipped files read alike");
    free(contents[0].bytes);
    free(contents[1].bytes);

    struct io_shape shape;
    struct io_error error;
    require(io_probe(paths[0], NULL, &shape, &error) || contents[0].outcome == REFUSED,
            "a readable file can be probed");
    return paths[0];
}
