/* NumPy .npz: a zip archive of .npy files. A member is read as a stream, so that its checksum is
 * compared. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zip.h>

#include "io/descriptor.h"
#include "io/error.h"
#include "io/formats/library.h"
#include "io/output.h"
#include "io/reader.h"
#include "io/writer.h"

/* clang-format off */
#define SYMBOLS(X) \
    X(zip_open) X(zip_open_from_source) X(zip_close) X(zip_discard) X(zip_strerror) \
    X(zip_get_num_entries) X(zip_get_name) X(zip_fopen) X(zip_fread) X(zip_fclose) \
    X(zip_file_strerror) X(zip_file_add) X(zip_set_file_compression) X(zip_source_file) \
    X(zip_source_function_create) X(zip_source_free) X(zip_name_locate)
/* clang-format on */

static struct {
    SYMBOLS(LIBRARY_MEMBER)
} zip;
static const char *const names[] = {SYMBOLS(LIBRARY_NAME) NULL};
static struct library library = {LIBZIP_FOLDER, LIBZIP_SONAME, names, &zip, false};

static const char SUFFIX[] = ".npy";

/* Archives share nothing, so they need no lock. */
static bool load(const char *path, struct io_error *error)
{
    if (!library_enter(&library, path, error))
        return false;
    library_leave();
    return true;
}

struct member {
    const char *path;
    zip_t *archive;
    zip_file_t *file;
};

static int64_t read_member(void *state, void *bytes, size_t size, struct io_error *error)
{
    const struct member *member = state;
    size_t done = 0;
    for (zip_int64_t got = 1; got > 0 && done < size; done += (size_t)got) {
        got = zip.zip_fread(member->file, (char *)bytes + done, size - done);
        if (got < 0) {
            io_fail(error, member->path, 0,
                    "the .npz archive is damaged (%s); copy or save it again",
                    zip.zip_file_strerror(member->file));
            return -1;
        }
    }
    return (int64_t)done;
}

static void close_member(void *state)
{
    struct member *member = state;
    if (member->file)
        zip.zip_fclose(member->file);
    if (member->archive)
        zip.zip_discard(member->archive);
    free(member);
}

static void list(zip_t *archive, struct catalog *catalog)
{
    for (zip_int64_t i = 0; i < zip.zip_get_num_entries(archive, 0); i++) {
        const char *entry = zip.zip_get_name(archive, (zip_uint64_t)i, 0);
        char name[sizeof catalog->first_array];
        (void)snprintf(name, sizeof name, "%s", entry ? entry : "");
        char *dot = strrchr(name, '.');
        if (dot && strcmp(dot, SUFFIX) == 0) {
            *dot = '\0';
            catalog_add_array(catalog, name, 0, NULL);
        } else {
            catalog_add_other(catalog, name);
        }
    }
}

/* NumPy takes a name with or without the suffix. */
static bool find(zip_t *archive, const char *name, char entry[IO_PATH_SIZE])
{
    (void)snprintf(entry, IO_PATH_SIZE, "%s%s", name, SUFFIX);
    if (zip.zip_name_locate(archive, entry, 0) >= 0)
        return true;
    (void)snprintf(entry, IO_PATH_SIZE, "%s", name);
    return strstr(name, SUFFIX) && zip.zip_name_locate(archive, entry, 0) >= 0;
}

static bool open_member(struct io_reader *reader, struct member *member, struct io_error *error)
{
    const char *file = source_file(reader->source, error);
    if (!file)
        return false;
    member->archive = zip.zip_open(file, ZIP_RDONLY, NULL);
    if (!member->archive)
        return io_fail(error, reader->path, 0,
                       "the .npz archive is cut short or damaged; copy or save it again");
    char entry[IO_PATH_SIZE];
    list(member->archive, reader->catalog);
    if (!reader->name || !find(member->archive, reader->name, entry)) {
        const char *name = reader_choose(reader, error);
        if (!name && find(member->archive, "format", entry) &&
            find(member->archive, "shape", entry))
            return io_fail(error, reader->path, 0,
                           "this is a sparse matrix of scipy.sparse.save_npz; write it with "
                           "scipy.io.mmwrite or scipy.io.savemat");
        if (!name)
            return false;
        find(member->archive, name, entry);
    }
    member->file = zip.zip_fopen(member->archive, entry, 0);
    return member->file ||
           io_fail(error, reader->path, 0, "cannot unpack the array (%s); save it with numpy.savez",
                   zip.zip_strerror(member->archive));
}

static bool npz_open(struct io_reader *reader, struct io_error *error)
{
    if (!load(reader->path, error))
        return false;
    struct member *member = calloc(1, sizeof *member);
    if (!member)
        return io_fail_system(error, reader->path, "read", ENOMEM);
    member->path = reader->path;
    if (!open_member(reader, member, error)) {
        close_member(member);
        return false;
    }
    struct source_member stream = {member, read_member, close_member};
    if (!source_enter(reader->source, stream, error))
        return false;
    return reader_start(reader, &npy_reader, error);
}

const struct reader_format npz_reader = {.open = npz_open};

/* An empty archive, written to a descriptor. Given a path, libzip would make a temporary file of
 * its own, which a signal would leave behind. */
struct archive_file {
    int fd, code;
};

static zip_int64_t serve_archive(void *state, void *data, zip_uint64_t size,
                                 zip_source_cmd_t command)
{
    struct archive_file *file = state;
    const zip_source_args_seek_t *seek = data;
    zip_int64_t result = 0;
    if (command == ZIP_SOURCE_SUPPORTS)
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
    if (command == ZIP_SOURCE_STAT)
        return sizeof(zip_stat_t);
    if (command == ZIP_SOURCE_ERROR) {
        const int codes[] = {ZIP_ER_WRITE, file->code};
        memcpy(data, codes, sizeof codes);
        return sizeof codes;
    }
    if (command == ZIP_SOURCE_WRITE)
        result = descriptor_write(file->fd, data, size) ? (zip_int64_t)size : -1;
    else if (command == ZIP_SOURCE_SEEK_WRITE)
        result = lseek(file->fd, seek->offset, seek->whence) < 0 ? -1 : 0;
    else if (command == ZIP_SOURCE_TELL_WRITE)
        result = lseek(file->fd, 0, SEEK_CUR);
    if (result < 0)
        file->code = errno;
    return result;
}

static bool pack(struct io_writer *writer, const char *npy, struct io_error *error)
{
    char entry[IO_PATH_SIZE];
    (void)snprintf(entry, sizeof entry, "%s%s", writer->array, SUFFIX);
    struct archive_file file = {output_scratch_descriptor(writer->scratch), 0};
    zip_source_t *target = zip.zip_source_function_create(serve_archive, &file, NULL);
    zip_t *archive =
        target ? zip.zip_open_from_source(target, ZIP_CREATE | ZIP_TRUNCATE, NULL) : NULL;
    if (!archive) {
        zip.zip_source_free(target);
        return io_fail_system(error, writer->name, "write", ENOMEM);
    }
    zip_source_t *content = zip.zip_source_file(archive, npy, 0, 0);
    if (content && zip.zip_file_add(archive, entry, content, 0) < 0) {
        zip.zip_source_free(content);
        content = NULL;
    }
    if (content && zip.zip_set_file_compression(archive, 0, ZIP_CM_STORE, 0) == 0 &&
        zip.zip_close(archive) == 0)
        return true;
    if (file.code)
        io_fail_system(error, writer->name, "write", file.code);
    else
        io_fail(error, writer->name, 0, "cannot write: %s", zip.zip_strerror(archive));
    error->fault = IO_FAULT_MACHINE;
    zip.zip_discard(archive);
    return false;
}

static bool npz_check(const char *path, const char *array, struct io_error *error)
{
    (void)array;
    return load(path, error);
}

/* libzip pulls a member's bytes when the archive is closed, so they wait in a scratch file. */
static bool npz_begin(struct io_writer *writer, struct io_error *error)
{
    char header[NPY_HEADER_SIZE];
    npy_format_header(&writer->shape, header);
    writer->staged = output_open_scratch(writer->file, writer->name, error);
    return writer->staged && io_output_write(writer->staged, header, sizeof header, error);
}

static bool npz_write(struct io_writer *writer, int64_t count, const void *data,
                      struct io_error *error)
{
    return io_output_write(writer->staged, data, writer_bytes(writer, count), error);
}

static bool npz_end(struct io_writer *writer, struct io_error *error)
{
    if (!writer_open_scratch(writer, error) ||
        !pack(writer, output_scratch_path(writer->staged), error))
        return false;
    io_output_close(writer->staged);
    writer->staged = NULL;
    return writer_copy_scratch(writer, 0, INT64_MAX, error);
}

const struct writer_format npz_writer = {IO_MAX_AXES, npz_check, npz_begin, npz_write, npz_end};
