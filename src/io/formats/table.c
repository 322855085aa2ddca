#include "io/formats/table.h"

#include <endian.h>
#include <string.h>
#include <strings.h>

#include "io/descriptor.h"
#include "io/error.h"
#include "io/formats/npy/header.h"
#include "io/reader.h"
#include "io/writer.h"

#ifdef LIBZIP_SONAME
#define WITH_LIBZIP(part) (&(part))
#else
#define WITH_LIBZIP(part) NULL
#endif
#ifdef HDF5_SONAME
#define WITH_HDF5(part) (&(part))
#else
#define WITH_HDF5(part) NULL
#endif
#ifdef MATIO_SONAME
#define WITH_MATIO(part) (&(part))
#else
#define WITH_MATIO(part) NULL
#endif

static bool is_npz(const struct source *source)
{
    return source_starts_with(source, "PK\3\4") &&
           memmem(source->head, source->head_size, ".npy", 4);
}

/* The signature may follow a user block of 512 bytes times a power of two. */
static bool is_hdf5(const struct source *source)
{
    static const char magic[] = "\x89HDF\r\n\x1a\n";
    const size_t size = sizeof magic - 1;
    if (source_starts_with(source, magic) ||
        (source->head_size >= 512 + size && memcmp(source->head + 512, magic, size) == 0))
        return true;
    bool is_binary = memchr(source->head, 0, source->head_size);
    for (int64_t offset = 1024; is_binary && offset < source->size; offset *= 2) {
        char found[sizeof magic] = "";
        if (descriptor_read(source->fd, found, size, offset) > 0 && strcmp(found, magic) == 0)
            return true;
    }
    return false;
}

static bool is_mat_73(const struct source *source)
{
    return source_starts_with(source, "MATLAB 7.3 MAT-file");
}

/* Version 4 has no magic: five small integers, the fourth 0 or 1 and the last a name's length. The
 * first is a type, plus 1000 if they are big-endian. */
static bool is_mat(const struct source *source)
{
    uint32_t words[5];
    if (source->head_size <= sizeof words)
        return source_starts_with(source, "MATLAB 5.0 MAT-file");
    memcpy(words, source->head, sizeof words);
    bool is_big = be32toh(words[0]) / 1000 == 1;
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        words[i] = is_big ? be32toh(words[i]) : le32toh(words[i]);
    return source_starts_with(source, "MATLAB 5.0 MAT-file") ||
           (words[0] <= (is_big ? 1052 : 52) && words[1] > 0 && words[2] > 0 && words[3] <= 1 &&
            words[4] >= 2 && words[4] <= 64 && source->head[sizeof words] >= 'A');
}

static bool is_mtx(const char *line)
{
    return mtx_banner(line);
}

/* The first match wins. */
static const struct format formats[] = {
    {"text", ".txt .dat .csv .tsv ", false, NULL, NULL, &text_reader, &text_writer, NULL},
    {"Matrix Market", ".mtx ", false, NULL, is_mtx, &mtx_reader, &mtx_writer, NULL},
    {"Octave text", "", true, NULL, octave_starts_variable, &octave_reader, NULL, NULL},
    {".npy", ".npy ", false, npy_has_magic, NULL, &npy_reader, &npy_writer, NULL},
    {".npz", ".npz ", true, is_npz, NULL, WITH_LIBZIP(npz_reader), WITH_LIBZIP(npz_writer),
     "libzip"},
    {"MATLAB", ".mat ", true, is_mat, NULL, WITH_MATIO(mat_reader), WITH_MATIO(mat_writer),
     "matio"},
    {"MATLAB 7.3", "", true, is_mat_73, NULL, WITH_HDF5(hdf5_reader), NULL, "libhdf5"},
    {"HDF5", ".h5 .hdf5 ", true, is_hdf5, NULL, WITH_HDF5(hdf5_reader), WITH_HDF5(hdf5_writer),
     "libhdf5"},
};

static const struct format *const end = formats + sizeof formats / sizeof *formats;

const struct format *format_by_magic(const struct source *source)
{
    for (const struct format *format = formats; format < end; format++)
        if (format->has_magic && format->has_magic(source))
            return format;
    return NULL;
}

const struct format *format_by_comment(const char *line)
{
    for (const struct format *format = formats; format < end; format++)
        if (format->has_comment && format->has_comment(line))
            return format;
    return NULL;
}

static const struct format *format_by_extension(const char *extension, size_t length)
{
    for (const struct format *format = formats; format < end; format++)
        for (const char *each = format->extensions; *each; each = strchr(each, ' ') + 1)
            if (strcspn(each, " ") == length && strncasecmp(each, extension, length) == 0)
                return format;
    return NULL;
}

struct extension extension_of(const char *file)
{
    size_t length = strlen(file);
    bool gzip = length >= 3 && strcasecmp(file + length - 3, ".gz") == 0;
    length -= gzip ? 3 : 0;
    const char *dot = memrchr(file, '.', length);
    const struct format *format =
        dot ? format_by_extension(dot, (size_t)(file + length - dot)) : NULL;
    return (struct extension){dot ? dot : "", gzip, format};
}

const struct format *format_of_plain_text(void)
{
    return &formats[0];
}

bool format_check_built(const struct format *format, const char *path, struct io_error *error)
{
    return format->reader ||
           io_fail(error, path, 0,
                   "%s files need %s, and this gpusolve was built without it; install it again "
                   "with ./install.sh --deps, or use a .npy file",
                   format->name, format->library);
}
