#include "io/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "common/integer.h"
#include "io/descriptor.h"
#include "io/error.h"
#include "io/output.h"

struct inflater {
    z_stream stream;
    bool between_members;
    unsigned char input[1 << 16];
};

static int64_t read_plain(struct source *source, unsigned char *bytes, size_t size,
                          struct io_error *error)
{
    int64_t got = descriptor_read(source->fd, bytes, size, DESCRIPTOR_NEXT);
    if (got < 0)
        io_fail_system(error, source->path, "read", errno);
    return got;
}

static bool inflate_some(struct source *source, struct io_error *error)
{
    struct inflater *inflater = source->inflater;
    z_stream *stream = &inflater->stream;
    if (inflater->between_members && *stream->next_in == 0) { /* padding, which gzip allows */
        stream->next_in++;
        stream->avail_in--;
        return true;
    }
    int status = inflate(stream, Z_NO_FLUSH);
    inflater->between_members = status == Z_STREAM_END;
    if (status == Z_STREAM_END)
        status = inflateReset(stream);
    if (status == Z_MEM_ERROR)
        return io_fail_system(error, source->path, "decompress", ENOMEM);
    if (status != Z_OK)
        return io_fail(error, source->path, 0, "the gzip data is damaged (%s); copy the file again",
                       stream->msg ? stream->msg : "no cause given");
    return true;
}

static int64_t read_gzip(struct source *source, unsigned char *bytes, size_t size,
                         struct io_error *error)
{
    struct inflater *inflater = source->inflater;
    z_stream *stream = &inflater->stream;
    size_t done = 0;
    while (done < size) {
        if (stream->avail_in == 0) {
            int64_t got = read_plain(source, inflater->input, sizeof inflater->input, error);
            if (got == 0 && inflater->between_members)
                break;
            if (got == 0)
                io_fail(error, source->path, 0, "the gzip data is cut short; copy the file again");
            if (got <= 0)
                return -1;
            stream->next_in = inflater->input;
            stream->avail_in = (uInt)got;
        }
        stream->next_out = bytes + done;
        stream->avail_out = (uInt)smaller((int64_t)(size - done), 1 << 30);
        if (!inflate_some(source, error))
            return -1;
        done = (size_t)(stream->next_out - bytes);
    }
    return (int64_t)done;
}

static int64_t read_next(struct source *source, unsigned char *bytes, size_t size,
                         struct io_error *error)
{
    if (source->member.read)
        return source->member.read(source->member.state, bytes, size, error);
    return source->inflater ? read_gzip(source, bytes, size, error)
                            : read_plain(source, bytes, size, error);
}

int64_t source_read(struct source *source, void *bytes, size_t size, struct io_error *error)
{
    size_t held = source->head_size - source->head_used;
    if (held > size)
        held = size;
    memcpy(bytes, source->head + source->head_used, held);
    source->head_used += held;

    int64_t got = read_next(source, (unsigned char *)bytes + held, size - held, error);
    return got < 0 ? -1 : got + (int64_t)held;
}

static bool read_head(struct source *source, struct io_error *error)
{
    int64_t got = read_next(source, source->head, SOURCE_HEAD_SIZE, error);
    source->head_used = 0;
    source->head_size = got < 0 ? 0 : (size_t)got;
    return got >= 0;
}

const char *source_file(struct source *source, struct io_error *error)
{
    if (source->size >= 0)
        return source->path;
    source->copy = output_open_scratch(NULL, "TMPDIR", error);
    char bytes[1 << 16];
    for (int64_t got = sizeof bytes; source->copy && got == sizeof bytes;) {
        got = source_read(source, bytes, sizeof bytes, error);
        if (got < 0 || !io_output_write(source->copy, bytes, (size_t)got, error))
            return NULL;
    }
    return source->copy ? output_scratch_path(source->copy) : NULL;
}

bool source_enter(struct source *source, struct source_member member, struct io_error *error)
{
    source->member = member;
    source->size = -1;
    return read_head(source, error);
}

static bool start_gzip(struct source *source, struct io_error *error)
{
    const int gzip_wrapper = 16;
    struct inflater *inflater = calloc(1, sizeof *inflater);
    if (!inflater || inflateInit2(&inflater->stream, MAX_WBITS + gzip_wrapper) != Z_OK) {
        free(inflater);
        return io_fail_system(error, source->path, "decompress", ENOMEM);
    }
    memcpy(inflater->input, source->head, source->head_size);
    inflater->stream.next_in = inflater->input;
    inflater->stream.avail_in = (uInt)source->head_size;
    source->inflater = inflater;
    source->size = -1;
    return read_head(source, error);
}

static struct io_stamp stamp_of(const struct stat *status)
{
    if (!S_ISREG(status->st_mode))
        return (struct io_stamp){0};
    uint64_t modified =
        (uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec;
    return (struct io_stamp){status->st_dev, status->st_ino, status->st_size, (int64_t)modified};
}

static bool check_stamp(int fd, const struct io_stamp *stamp, const char *path,
                        struct io_error *error)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return io_fail_system(error, path, "read", errno);
    struct io_stamp now = stamp_of(&status);
    return memcmp(&now, stamp, sizeof now) == 0 ||
           io_fail(error, path, 0,
                   "the file changed while it was read; solve again once it is written");
}

bool source_check_unchanged(const struct source *source, struct io_error *error)
{
    return !source->regular || check_stamp(source->fd, &source->stamp, source->path, error);
}

bool io_stamp_check(const char *path, const struct io_stamp *stamp, struct io_error *error)
{
    char file[IO_PATH_SIZE];
    io_path_split(path, file);
    /* Opening makes NFS ask its server, which stat does not. A file that is gone was read whole. */
    int fd = stamp->inode ? open(file, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd < 0)
        return true;
    bool same = check_stamp(fd, stamp, path, error);
    close(fd);
    return same;
}

static bool start(struct source *source, const char *path, struct io_error *error)
{
    source->fd = open(path, O_RDONLY | O_CLOEXEC);
    if (source->fd < 0 && strcmp(path, "/dev/stdin") == 0) /* a socket cannot be opened again */
        source->fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    struct stat status;
    if (source->fd < 0 || fstat(source->fd, &status) != 0)
        return io_fail_system(error, path, "open", errno);
    source->path = strdup(path);
    if (!source->path)
        return io_fail_system(error, path, "open", ENOMEM);
    source->regular = S_ISREG(status.st_mode);
    source->stamp = stamp_of(&status);
    source->size = source->regular ? status.st_size : -1;

    if (!read_head(source, error))
        return false;
    bool gzipped = source->head_size >= 2 && source->head[0] == 0x1f && source->head[1] == 0x8b;
    return !gzipped || start_gzip(source, error);
}

struct source *source_open(const char *path, struct io_error *error)
{
    if (!path || !*path) {
        io_fail(error, "''", 0, "the file name is empty");
        return NULL;
    }
    struct source *source = calloc(1, sizeof *source);
    if (!source) {
        io_fail_system(error, path, "open", ENOMEM);
        return NULL;
    }
    if (!start(source, path, error)) {
        source_close(source);
        return NULL;
    }
    return source;
}

void source_close(struct source *source)
{
    if (!source)
        return;
    if (source->member.close)
        source->member.close(source->member.state);
    io_output_close(source->copy);
    if (source->inflater)
        inflateEnd(&source->inflater->stream);
    if (source->fd >= 0)
        close(source->fd);
    free(source->inflater);
    free(source->path);
    free(source);
}

bool source_starts_with(const struct source *source, const char *magic)
{
    return source->head_size >= strlen(magic) && memcmp(source->head, magic, strlen(magic)) == 0;
}
