/* The bytes of a file or a pipe, with gzip undone. */
#ifndef GPUSOLVE_IO_SOURCE_H
#define GPUSOLVE_IO_SOURCE_H

#include "io/io.h"

enum { SOURCE_HEAD_SIZE = 1024 };

/* A file within an archive. `read` is as source_read. */
struct source_member {
    void *state;
    int64_t (*read)(void *state, void *bytes, size_t size, struct io_error *error);
    void (*close)(void *state);
};

struct source {
    char *path;
    int fd;
    bool regular;
    struct io_stamp stamp;
    int64_t size; /* of a regular file that is not gzipped, which pread can serve; otherwise -1 */
    /* The first bytes, for telling the format. source_read still delivers them. */
    unsigned char head[SOURCE_HEAD_SIZE];
    size_t head_size, head_used;
    struct inflater *inflater;
    struct source_member member;
    struct io_output *copy; /* of a stream, for source_file */
};

struct source *source_open(const char *path, struct io_error *error);
void source_close(struct source *source);

/* Fails if the file has been written to since it was opened. */
bool source_check_unchanged(const struct source *source, struct io_error *error);

/* Returns the bytes read, fewer than `size` only at the end, or -1. */
int64_t source_read(struct source *source, void *bytes, size_t size, struct io_error *error);

/* The path of a plain file that holds the bytes, for a library to open. A stream, of which nothing
 * may have been read, is first copied to TMPDIR. */
const char *source_file(struct source *source, struct io_error *error);

/* From now on the source is the member, which it closes, also after a failure. */
bool source_enter(struct source *source, struct source_member member, struct io_error *error);

bool source_starts_with(const struct source *source, const char *magic);

#endif
