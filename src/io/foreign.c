#include "io/foreign.h"

#include <string.h>

#include "io/error.h"

#define MAGIC(bytes) bytes, sizeof(bytes) - 1

static const char as_csv[] = "save the sheet as CSV";
static const char as_npy[] = "load the array in Python and write it with numpy.save";
static const char unpack[] = "decompress it, or compress it with gzip instead";

/* The first match wins. */
static const struct signature {
    size_t offset;
    const char *magic;
    size_t size;
    const char *clue; /* also somewhere near the start */
    const char *name, *remedy;
} signatures[] = {
    {0, MAGIC("PK\3\4"), ".pkl", "a PyTorch file", as_npy},
    {0, MAGIC("PK\3\4"), ".xml", "an Excel .xlsx workbook", as_csv},
    {0, MAGIC("PK\3\4"), "xl/", "an Excel .xlsx workbook", as_csv},
    {0, MAGIC("PK\3\4"), "opendocument", "an OpenDocument spreadsheet", as_csv},
    {0, MAGIC("PK\3\4"), "", "a zip archive", "unzip it first"},
    {0, MAGIC("PK\5\6"), "", "an empty zip or .npz archive", as_npy},
    {0, MAGIC("\xd0\xcf\x11\xe0"), "", "an Excel .xls workbook", as_csv},
    {0, MAGIC("Octave-1-"), "", "an Octave binary file", "write it with save -v7"},
    {0, MAGIC("CDF\1"), "", "a NetCDF file", as_npy},
    {0, MAGIC("CDF\2"), "", "a NetCDF file", as_npy},
    {0, MAGIC("PAR1\x15"), "", "a Parquet file", as_npy},
    {0, MAGIC("\x80\2"), "", "a Python pickle", as_npy},
    {0, MAGIC("\x80\3"), "", "a Python pickle", as_npy},
    {0, MAGIC("\x80\4"), "", "a Python pickle", as_npy},
    {0, MAGIC("\x80\5"), "", "a Python pickle", as_npy},
    {0, MAGIC("BZh"), "1AY&SY", "compressed with bzip2", unpack},
    {0, MAGIC("\3757zXZ"), "", "compressed with xz", unpack},
    {0, MAGIC("\x28\xb5\x2f\xfd"), "", "compressed with zstd", unpack},
    {0, MAGIC("\x04\x22\x4d\x18"), "", "compressed with lz4", unpack},
    {0, MAGIC("\x1f\x9d"), "", "compressed with compress (.Z)", unpack},
    {0, MAGIC("\x1f\x8b"), "", "gzipped twice", "run gunzip on it once"},
    {0, MAGIC("7z\xbc\xaf"), "", "a 7-Zip archive", "extract it first"},
    {257, MAGIC("ustar\0"), "", "a tar archive", "extract it and name the matrix file inside"},
    {257, MAGIC("ustar  \0"), "", "a tar archive", "extract it and name the matrix file inside"},
    {0, MAGIC("version https://git-lfs"), "", "a Git LFS pointer", "run git lfs pull"},
    {0, MAGIC("<!DOCTYPE"), "", "a web page", "download the matrix file itself"},
    {0, MAGIC("<!doctype"), "", "a web page", "download the matrix file itself"},
    {0, MAGIC("<html"), "", "a web page", "download the matrix file itself"},
};

static bool matches(const struct source *source, const struct signature *signature)
{
    return source->head_size >= signature->offset + signature->size &&
           memcmp(source->head + signature->offset, signature->magic, signature->size) == 0 &&
           memmem(source->head, source->head_size, signature->clue, strlen(signature->clue));
}

bool foreign_check(const struct source *source, struct io_error *error)
{
    for (size_t i = 0; i < sizeof signatures / sizeof *signatures; i++)
        if (matches(source, &signatures[i]))
            return io_fail(error, source->path, 0, "this is %s, which gpusolve does not read; %s",
                           signatures[i].name, signatures[i].remedy);
    return true;
}
