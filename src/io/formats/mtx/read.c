/* Matrix Market: every field and symmetry, coordinate and array, into a dense matrix. */
#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "io/error.h"
#include "io/number.h"
#include "io/reader.h"
#include "io/shape.h"

enum symmetry { GENERAL, SYMMETRIC, SKEW_SYMMETRIC, HERMITIAN };

struct mtx {
    int indices; /* on each entry's line: 0 for an array, 1 for a sparse vector, or 2 */
    int numbers; /* likewise: 0 for a pattern, 1, or 2 if complex */
    enum symmetry symmetry;
    int64_t rows, columns, entries;
    int64_t size_line;
    double *copy; /* the matrix, where it could not be read straight into the caller's buffer */
};

struct entry {
    int64_t row, column;
    double value[2];
};

/* Where entries go: rows of `parts` doubles an element. With no values they are only checked. */
struct dense {
    double *values;
    int parts;
};

struct keyword {
    const char *word;
    int meaning;
};

static const struct keyword objects[] = {{"matrix", 2}, {"vector", 1}, {NULL, 0}};
static const struct keyword layouts[] = {{"coordinate", true}, {"array", false}, {NULL, 0}};
static const struct keyword fields[] = {
    {"real", 1},    {"double", 1},  {"integer", 1}, {"unsigned-integer", 1},
    {"complex", 2}, {"pattern", 0}, {NULL, 0}};
static const struct keyword symmetries[] = {{"general", GENERAL},
                                            {"symmetric", SYMMETRIC},
                                            {"skew-symmetric", SKEW_SYMMETRIC},
                                            {"hermitian", HERMITIAN},
                                            {NULL, 0}};

const char *mtx_banner(const char *line)
{
    static const char name[] = "MatrixMarket";
    line = skip_blanks(line);
    size_t signs = strspn(line, "%");
    const char *word = skip_blanks(line + signs);
    if (signs == 0 || strncasecmp(word, name, strlen(name)) != 0)
        return NULL;
    return word + strlen(name);
}

bool mtx_resembles_banner(const char *line)
{
    if (!strcasestr(line, "matrix"))
        return false;
    bool has_layout = strcasestr(line, " coordinate ") || strcasestr(line, " array ");
    bool has_symmetry = false;
    for (const struct keyword *symmetry = symmetries; symmetry->word; symmetry++)
        has_symmetry = has_symmetry || strcasestr(line, symmetry->word);
    return mtx_banner(line) || strcasestr(line, "%MatrixMarket") || (has_layout && has_symmetry);
}

static size_t word_length(const char *text)
{
    return strcspn(text, " \t\f\v");
}

static bool scan_keyword(struct io_reader *reader, const char **text,
                         const struct keyword *keywords, const char *expected, int *meaning,
                         struct io_error *error)
{
    const char *word = skip_blanks(*text);
    size_t length = word_length(word);
    *text = word + length;
    for (; keywords->word; keywords++) {
        if (strlen(keywords->word) == length && strncasecmp(word, keywords->word, length) == 0) {
            *meaning = keywords->meaning;
            return true;
        }
    }
    return io_fail(error, reader->path, reader->lines.number,
                   "the Matrix Market banner has '%.*s' where it needs %s", io_excerpt(length),
                   word, expected);
}

static bool read_banner(struct io_reader *reader, struct io_error *error)
{
    struct mtx *mtx = reader->state;
    if (!lines_next(&reader->lines, error))
        return false;
    simplify_typography(reader->lines.text);
    const char *text = mtx_banner(reader->lines.text);
    if (!text)
        return io_fail(error, reader->path, reader->lines.number,
                       "the Matrix Market banner is damaged");
    int coordinate = 0;
    int symmetry = 0;
    if (!scan_keyword(reader, &text, objects, "matrix or vector", &reader->shape.axes, error) ||
        !scan_keyword(reader, &text, layouts, "coordinate or array", &coordinate, error) ||
        !scan_keyword(reader, &text, fields, "real, integer, complex or pattern", &mtx->numbers,
                      error) ||
        !scan_keyword(reader, &text, symmetries, "general, symmetric, skew-symmetric or hermitian",
                      &symmetry, error))
        return false;
    mtx->indices = coordinate ? reader->shape.axes : 0;
    mtx->symmetry = (enum symmetry)symmetry;
    reader->shape.type = mtx->numbers == 2 ? GPUSOLVE_C128 : GPUSOLVE_F64;
    if (!coordinate && mtx->numbers == 0)
        return io_fail(error, reader->path, reader->lines.number,
                       "a pattern has no values, so it must be coordinate, not array");
    return true;
}

static bool at_line_end(const char *text)
{
    text = skip_blanks(text);
    return *text == '\0' || *text == '%' || *text == '#';
}

/* The next line that is neither blank nor a comment, or NULL. */
static const char *next_content(struct lines *lines, struct io_error *error)
{
    while (lines_next(lines, error)) {
        simplify_typography(lines->text);
        if (!at_line_end(lines->text))
            return skip_blanks(lines->text);
    }
    return NULL;
}

static const char *end_of_word(const char *end)
{
    return end && (*end == '\0' || is_blank(*end)) ? end : NULL;
}

/* Also takes 3.0 and 3e+00, as a table of triplets saved in one number format has them. */
static const char *scan_whole(const char *text, int64_t *whole)
{
    const char *end = end_of_word(number_scan_count(text, whole));
    double value = 0;
    if (end)
        return end;
    end = end_of_word(number_scan(text, &value));
    if (!end || !(value > -0x1p53 && value < 0x1p53))
        return NULL;
    *whole = (int64_t)value;
    return (double)*whole == value ? end : NULL;
}

static bool read_sizes(struct io_reader *reader, struct io_error *error)
{
    static const char *const forms[2][2] = {{"ROWS", "ROWS ENTRIES"},
                                            {"ROWS COLUMNS", "ROWS COLUMNS ENTRIES"}};
    struct mtx *mtx = reader->state;
    int axes = reader->shape.axes;
    bool coordinate = mtx->indices > 0;
    const char *line = next_content(&reader->lines, error);
    mtx->size_line = reader->lines.number;
    if (!line)
        return !reader->lines.failed && io_fail(error, reader->path, mtx->size_line,
                                                "the file is cut short before its line of sizes");
    int64_t sizes[3] = {0};
    const char *text = line;
    for (int i = 0; text && i < axes + coordinate; i++)
        text = scan_whole(skip_blanks(text), &sizes[i]);
    if (!text || !at_line_end(text) || sizes[0] < 0 || sizes[1] < 0 || sizes[2] < 0)
        return io_fail(error, reader->path, mtx->size_line, "expected the sizes %s, found '%.*s'",
                       forms[axes == 2][coordinate], io_excerpt(strlen(line)), line);

    memcpy(reader->shape.size, sizes, (size_t)axes * sizeof *sizes);
    if (!shape_check(&reader->shape, SHAPE_MAX_TEXT_ELEMENTS, reader->path, mtx->size_line, error))
        return false;
    mtx->rows = sizes[0];
    mtx->columns = axes == 2 ? sizes[1] : 1;
    if (mtx->symmetry != GENERAL && mtx->rows != mtx->columns)
        return io_fail(error, reader->path, mtx->size_line,
                       "a %s matrix must be square, but this one is %" PRId64 " x %" PRId64,
                       symmetries[mtx->symmetry].word, mtx->rows, mtx->columns);
    if (coordinate)
        mtx->entries = sizes[axes];
    else if (mtx->symmetry == GENERAL)
        mtx->entries = mtx->rows * mtx->columns;
    else
        mtx->entries = mtx->rows * (mtx->rows + (mtx->symmetry == SKEW_SYMMETRIC ? -1 : 1)) / 2;
    return true;
}

static bool fail_form(const struct io_reader *reader, const char *line, struct io_error *error)
{
    static const char *const indices[] = {"", " ROW", " ROW COLUMN"};
    static const char *const numbers[] = {"", " VALUE", " REAL IMAGINARY"};
    const struct mtx *mtx = reader->state;
    assert(mtx->indices <= 2 && mtx->numbers <= 2);
    return io_fail(error, reader->path, reader->lines.number,
                   "the banner calls for lines of%s%s, but this one is '%.*s'",
                   indices[mtx->indices], numbers[mtx->numbers], io_excerpt(strlen(line)), line);
}

static bool parse_entry(const struct io_reader *reader, const char *line, struct entry *entry,
                        struct io_error *error)
{
    const struct mtx *mtx = reader->state;
    const char *text = line;
    int64_t index[2] = {1, 1};
    for (int i = 0; text && i < mtx->indices; i++)
        text = scan_whole(skip_blanks(text), &index[i]);
    for (int i = 0; text && i < mtx->numbers; i++) {
        const char *word = skip_blanks(text);
        text = end_of_word(number_scan(word, &entry->value[i]));
        if (!text && *word)
            return io_fail(error, reader->path, reader->lines.number, "'%.*s' is not a number%s",
                           io_excerpt(word_length(word)), word,
                           strchr(word, ',') ? "; Matrix Market has no commas" : "");
    }
    if (!text || !at_line_end(text))
        return fail_form(reader, line, error);
    if (mtx->indices == 0)
        return true;

    if (index[0] < 1 || index[0] > mtx->rows || index[1] < 1 || index[1] > mtx->columns)
        return io_fail(error, reader->path, reader->lines.number,
                       "the index (%" PRId64 ", %" PRId64 ") is out of range for a %" PRId64
                       " x %" PRId64 " matrix; indices count from 1",
                       index[0], index[1], mtx->rows, mtx->columns);
    entry->row = index[0] - 1;
    entry->column = index[1] - 1;
    return true;
}

static double *element_at(const struct mtx *mtx, const struct dense *dense, int64_t row,
                          int64_t column)
{
    return dense->values + (row * mtx->columns + column) * dense->parts;
}

static bool is_zero(const double *value, int parts)
{
    return value[0] == 0 && value[parts - 1] == 0;
}

/* Stores an entry on its own side of the diagonal, so that one given on both sides shows. */
static bool store_entry(const struct io_reader *reader, const struct dense *dense,
                        const struct entry *entry, struct io_error *error)
{
    const struct mtx *mtx = reader->state;
    double *element = element_at(mtx, dense, entry->row, entry->column);
    if (mtx->indices == 0) {
        memcpy(element, entry->value, (size_t)dense->parts * sizeof *element);
        return true;
    }
    if (mtx->symmetry != GENERAL && !is_zero(entry->value, dense->parts)) {
        int64_t row = entry->row + 1;
        int64_t column = entry->column + 1;
        if (row == column && mtx->symmetry == SKEW_SYMMETRIC)
            return io_fail(error, reader->path, reader->lines.number,
                           "a skew-symmetric matrix has a zero diagonal, but (%" PRId64 ", %" PRId64
                           ") is not zero",
                           row, column);
        if (row != column && !is_zero(element_at(mtx, dense, column - 1, row - 1), dense->parts))
            return io_fail(error, reader->path, reader->lines.number,
                           "both (%" PRId64 ", %" PRId64 ") and (%" PRId64 ", %" PRId64
                           ") are given, but a %s file lists one triangle; if it holds the whole "
                           "matrix, write general in the banner",
                           column, row, row, column, symmetries[mtx->symmetry].word);
    }
    for (int part = 0; part < dense->parts; part++)
        element[part] += entry->value[part];
    return true;
}

static void mirror_pair(enum symmetry symmetry, double *lower, double *upper, int parts)
{
    bool from_upper = is_zero(lower, parts);
    const double *from = from_upper ? upper : lower;
    double *to = from_upper ? lower : upper;
    for (int part = 0; part < parts; part++) {
        bool negate = symmetry == SKEW_SYMMETRIC || (symmetry == HERMITIAN && part == 1);
        to[part] = negate ? 0 - from[part] : from[part];
    }
}

static void mirror(const struct mtx *mtx, const struct dense *dense)
{
    const int64_t band = 32; /* columns at a time, so that their mirror rows stay in the cache */
    for (int64_t first = 0; first < mtx->rows; first += band)
        for (int64_t i = first + 1; i < mtx->rows; i++)
            for (int64_t j = first; j < least_of(i, first + band); j++)
                mirror_pair(mtx->symmetry, element_at(mtx, dense, i, j),
                            element_at(mtx, dense, j, i), dense->parts);
}

/* An array goes down the columns, and below the diagonal only if it has a symmetry. */
static int64_t first_row(const struct mtx *mtx, int64_t column)
{
    return mtx->symmetry == GENERAL ? 0 : column + (mtx->symmetry == SKEW_SYMMETRIC);
}

static bool read_entries(struct io_reader *reader, const struct dense *dense,
                         struct io_error *error)
{
    const struct mtx *mtx = reader->state;
    struct lines *lines = &reader->lines;
    struct entry entry = {.row = first_row(mtx, 0), .value = {1, 0}};
    int64_t found = 0;
    int64_t first_extra = 0;
    for (const char *line; (line = next_content(lines, error)); found++) {
        if (found == mtx->entries)
            first_extra = lines->number;
        if (found >= mtx->entries)
            continue;
        if (!parse_entry(reader, line, &entry, error) ||
            (dense->values && !store_entry(reader, dense, &entry, error)))
            return false;
        if (++entry.row == mtx->rows)
            entry.row = first_row(mtx, ++entry.column);
    }
    if (lines->failed)
        return false;
    if (found != mtx->entries)
        return io_fail(error, reader->path, first_extra ? first_extra : lines->number,
                       "the header on line %" PRId64 " promises %" PRId64
                       " entries, but the file has %" PRId64 "; %s",
                       mtx->size_line, mtx->entries, found,
                       first_extra ? "correct the header or remove the rest"
                                   : "it is cut short, or the header is wrong");
    return true;
}

static bool read_matrix(struct io_reader *reader, void *values, gpusolve_type type,
                        struct io_error *error)
{
    const struct mtx *mtx = reader->state;
    struct dense dense = {values, type == GPUSOLVE_C128 ? 2 : 1};
    memset(values, 0, (size_t)shape_elements(&reader->shape) * gpusolve_type_size(type));
    if (!read_entries(reader, &dense, error))
        return false;
    if (mtx->symmetry != GENERAL)
        mirror(mtx, &dense);
    return true;
}

static bool mtx_read(struct io_reader *reader, int64_t first, int64_t count, gpusolve_type type,
                     void *data, struct io_error *error)
{
    struct mtx *mtx = reader->state;
    if (count == mtx->rows && (type == GPUSOLVE_F64 || type == GPUSOLVE_C128))
        return read_matrix(reader, data, type, error);

    if (!mtx->copy) {
        const struct io_shape *shape = &reader->shape;
        size_t size = (size_t)shape_elements(shape) * gpusolve_type_size(shape->type);
        mtx->copy = grow_within_memory(NULL, 0, size);
        if (!mtx->copy)
            return io_fail_system(error, reader->path, "hold the matrix", ENOMEM);
        if (!read_matrix(reader, mtx->copy, shape->type, error))
            return false;
    }
    reader_copy_slices(reader, mtx->copy, first, count, type, data);
    return true;
}

static bool mtx_open(struct io_reader *reader, struct io_error *error)
{
    const struct mtx *mtx = reader->state;
    if (!read_banner(reader, error) || !read_sizes(reader, error))
        return false;
    /* A file too small for its entries is refused before anyone allocates for them, and one with
     * no rows will get no read call. */
    int64_t size = reader->source->size;
    if ((size >= 0 && mtx->entries > size / 2) || mtx->rows == 0)
        return read_entries(reader, &(struct dense){0}, error);
    return true;
}

static void mtx_close(struct io_reader *reader)
{
    free(((struct mtx *)reader->state)->copy);
}

const struct reader_format mtx_reader = {sizeof(struct mtx), mtx_open, mtx_read, mtx_close, NULL};
