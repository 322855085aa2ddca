/* The banner and the sizes of a Matrix Market file. */
#include <inttypes.h>
#include <strings.h>

#include "io/error.h"
#include "io/formats/mtx/mtx.h"
#include "io/number.h"
#include "io/shape.h"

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

bool mtx_is_mentioned(const char *line)
{
    if (strcasestr(line, "MatrixMarket") || strcasestr(line, "Matrix Market"))
        return true;
    bool has_symmetry = false;
    for (const struct keyword *symmetry = symmetries; symmetry->word; symmetry++)
        has_symmetry = has_symmetry || strcasestr(line, symmetry->word);
    return has_symmetry && (strcasestr(line, "coordinate ") || strcasestr(line, "array "));
}

const char *mtx_symmetry_name(enum symmetry symmetry)
{
    return symmetries[symmetry].word;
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

const char *mtx_next_content(struct lines *lines, struct io_error *error)
{
    while (lines_next(lines, error)) {
        simplify_typography(lines->text);
        if (!at_line_end(lines->text))
            return skip_blanks(lines->text);
    }
    return NULL;
}

const char *mtx_scan_whole(const char *text, int64_t *whole)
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
    const char *line = mtx_next_content(&reader->lines, error);
    mtx->size_line = reader->lines.number;
    if (!line)
        return !reader->lines.failed && io_fail(error, reader->path, mtx->size_line,
                                                "the file is cut short before its line of sizes");
    int64_t sizes[3] = {0};
    const char *text = line;
    for (int i = 0; text && i < axes + coordinate; i++)
        text = mtx_scan_whole(skip_blanks(text), &sizes[i]);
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

bool mtx_read_header(struct io_reader *reader, struct io_error *error)
{
    return read_banner(reader, error) && read_sizes(reader, error);
}
