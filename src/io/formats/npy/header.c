#include "io/formats/npy/header.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "io/error.h"
#include "io/number.h"
#include "io/shape.h"

enum { MAGIC_SIZE = sizeof NPY_MAGIC - 1, MAX_HEADER = 1 << 20, MAX_WORD = 32 };

/* The header is a Python dictionary. Each scan_ function returns what follows its part, or NULL,
 * which the next one passes on. */
struct dictionary {
    char descr[MAX_WORD];
    bool structured, has_order, has_shape;
};

bool npy_has_magic(const struct source *source)
{
    size_t size = source->head_size < MAGIC_SIZE ? source->head_size : MAGIC_SIZE;
    return memcmp(source->head, NPY_MAGIC, size) == 0;
}

static const char *skip_space(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

static const char *scan_token(const char *text, const char *token)
{
    if (!text)
        return NULL;
    text = skip_space(text);
    return strncmp(text, token, strlen(token)) == 0 ? text + strlen(token) : NULL;
}

static const char *scan_string(const char *text, char word[MAX_WORD])
{
    if (!text)
        return NULL;
    text = skip_space(text);
    const char *end = *text == '\'' || *text == '"' ? strchr(text + 1, *text) : NULL;
    if (!end || end - text > MAX_WORD)
        return NULL;
    *(char *)mempcpy(word, text + 1, (size_t)(end - text - 1)) = '\0';
    return end + 1;
}

/* A comma, which may be left out before `closer`. */
static const char *scan_comma(const char *text, const char *closer)
{
    return scan_token(text, closer) ? text : scan_token(text, ",");
}

static const char *scan_shape(const char *text, struct io_shape *shape)
{
    shape->axes = 0;
    for (text = scan_token(text, "("); text && !scan_token(text, ")"); shape->axes++) {
        int64_t size = 0;
        text = number_scan_count(skip_space(text), &size);
        if (text && *text == 'L') /* Python 2 */
            text++;
        if (shape->axes < IO_MAX_AXES)
            shape->size[shape->axes] = size;
        text = scan_comma(text, ")");
    }
    return scan_token(text, ")");
}

static const char *scan_entry(const char *text, struct dictionary *found, struct npy_header *header)
{
    char key[MAX_WORD] = "";
    text = scan_token(scan_string(text, key), ":");
    if (strcmp(key, "descr") == 0) {
        found->structured = scan_token(text, "[") || scan_token(text, "(");
        return scan_string(text, found->descr);
    }
    if (strcmp(key, "shape") == 0) {
        found->has_shape = true;
        return scan_shape(text, &header->shape);
    }
    if (strcmp(key, "fortran_order") == 0) {
        found->has_order = true;
        header->fortran_order = scan_token(text, "True");
        return scan_token(text, header->fortran_order ? "True" : "False");
    }
    return NULL;
}

static bool parse_descr(const char *descr, struct dtype *dtype)
{
    if (strchr("<>|=", *descr)) {
        dtype->swapped = (*descr == '<' || *descr == '>') && *descr != NPY_NATIVE_ORDER;
        descr++;
    }
    int64_t size = 0;
    const char *end = *descr ? number_scan_count(descr + 1, &size) : NULL;
    if (!end || *end)
        return false;
    dtype->is_complex = *descr == 'c';
    dtype->scalar_size = (size_t)size >> dtype->is_complex;
    const int64_t longest = sizeof(long double);
    switch (*descr) {
    case 'b':
        dtype->kind = SCALAR_BOOL;
        return size == 1;
    case 'i':
    case 'u':
        dtype->kind = *descr == 'i' ? SCALAR_SIGNED : SCALAR_UNSIGNED;
        return size == 1 || size == 2 || size == 4 || size == 8;
    case 'f':
        dtype->kind = SCALAR_FLOAT;
        return size == 2 || size == 4 || size == 8 || size == longest;
    case 'c':
        dtype->kind = SCALAR_FLOAT;
        return size == 8 || size == 16 || size == 2 * longest;
    default:
        return false;
    }
}

static const char *describe_descr(const char *descr)
{
    switch (descr[strspn(descr, "<>|=")]) {
    case 'O':
        return "Python objects, such as a list of arrays or a sparse matrix";
    case 'S':
    case 'U':
        return "strings";
    case 'M':
    case 'm':
        return "dates or times";
    default:
        return "an unknown type";
    }
}

static bool parse_dictionary(const char *text, const char *path, struct npy_header *header,
                             struct io_error *error)
{
    struct dictionary found = {0};
    for (text = scan_token(text, "{"); text && !scan_token(text, "}");)
        text = scan_comma(scan_entry(text, &found, header), "}");
    if (found.structured)
        return io_fail(error, path, 0,
                       "this .npy holds a structured array; save a plain one, for example with "
                       "numpy.lib.recfunctions.structured_to_unstructured");
    if (!text || !found.descr[0] || !found.has_order || !found.has_shape)
        return io_fail(error, path, 0,
                       "the .npy header is damaged; write the file again with numpy.save");
    if (!parse_descr(found.descr, &header->dtype))
        return io_fail(error, path, 0,
                       "this .npy holds %s ('%s'); save a dense array of numbers, for example with "
                       "numpy.save(name, numpy.asarray(a, dtype=float))",
                       describe_descr(found.descr), found.descr);
    header->shape.type = dtype_read_as(&header->dtype);
    return shape_check(&header->shape, SHAPE_MAX_ELEMENTS, path, 0, error);
}

static bool read_part(struct source *source, void *bytes, size_t size, struct io_error *error)
{
    int64_t got = source_read(source, bytes, size, error);
    if (got >= 0 && got < (int64_t)size)
        io_fail(error, source->path, 0,
                "the .npy file is cut short within its header; copy or save it again");
    return got == (int64_t)size;
}

bool npy_header_read(struct source *source, struct npy_header *header, struct io_error *error)
{
    unsigned char start[MAGIC_SIZE + 2];
    if (!read_part(source, start, sizeof start, error))
        return false;
    if (memcmp(start, NPY_MAGIC, MAGIC_SIZE) != 0)
        return io_fail(error, source->path, 0, "the array is not in .npy format; save it again");
    int version = start[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return io_fail(error, source->path, 0,
                       "this is .npy format version %d; gpusolve reads versions 1 to 3", version);

    unsigned char field[4] = {0};
    size_t field_size = version == 1 ? 2 : 4;
    if (!read_part(source, field, field_size, error))
        return false;
    size_t size = 0;
    for (size_t i = field_size; i-- > 0;)
        size = size << 8 | field[i];
    if (size > MAX_HEADER)
        return io_fail(error, source->path, 0,
                       "the .npy header of %zu bytes is past the limit of 1 MiB", size);
    header->data_offset = (int64_t)(sizeof start + field_size + size);

    char *text = calloc(size + 1, 1);
    if (!text)
        return io_fail_system(error, source->path, "read", ENOMEM);
    bool ok =
        read_part(source, text, size, error) && parse_dictionary(text, source->path, header, error);
    free(text);
    return ok;
}
