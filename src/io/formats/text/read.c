/* Delimited text. It has no header to give its shape, so all of it is read at the start. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "io/error.h"
#include "io/formats/text/fields.h"
#include "io/formats/text/layout.h"
#include "io/reader.h"
#include "io/shape.h"

/* The first number seen of some spelling. */
struct sighting {
    int64_t line;
    char text[64];
};

struct text {
    struct text_line head[TEXT_HEAD_LINES];
    int head_count;
    struct text_layout layout;
    struct io_shape declared; /* by a "# shape" comment */
    int64_t declared_line;
    int64_t empty_cell_line; /* the first that is "", as pandas writes NaN in a single column */

    double *values;
    size_t used, capacity; /* in doubles */
    bool is_complex;
    int64_t rows;

    unsigned traits;      /* of all the numbers */
    unsigned sure_traits; /* of those whose mark cannot be a thousands separator */
    struct sighting point, comma;
    bool like_decimals; /* every row is two fields that would also read as one number */
    /* In a B of several columns: */
    bool like_one_number; /* every row would, with thousands separators or as a complex number */
    bool like_labels;     /* the first column counts the rows */
};

bool text_shape_comment(const char *line, struct io_shape *shape)
{
    line = skip_blanks(line);
    if (*line != '#')
        return false;
    line = skip_blanks(line + 1);
    if (strncmp(line, "shape", 5) != 0)
        return false;

    struct io_shape found = {.type = GPUSOLVE_F64};
    for (line += 5; line && *(line += strspn(line, " \t:=(),x")); found.axes++)
        line = found.axes < 3 ? number_scan_count(line, &found.size[found.axes]) : NULL;
    /* Rows and columns show every other shape. */
    if (!line || !(found.axes == 3 || (found.axes == 2 && found.size[0] == 0)))
        return false;
    *shape = found;
    return true;
}

static bool has_decimal_matrix(const struct io_reader *reader)
{
    return reader->matrix && reader->matrix->commas == COMMAS_DECIMAL;
}

/* Tidies a line. Returns false if there is nothing on it to read. */
static bool prepare(struct text *text, const struct lines *lines)
{
    char *line = lines->text;
    simplify_typography(line);
    if (!text->empty_cell_line && strcmp(line, "\"\"") == 0)
        text->empty_cell_line = lines->number;
    if (text_is_filler(line))
        return false;
    text_cut_comment(line);
    return !text_is_filler(line);
}

static bool read_head(struct io_reader *reader, struct io_error *error)
{
    struct text *text = reader->state;
    struct lines *lines = &reader->lines;
    int plain_rows = 0;
    size_t held = 0;
    while (plain_rows < 2 && text->head_count < TEXT_HEAD_LINES && held < LINES_MAX_LENGTH &&
           lines_next(lines, error)) {
        if (plain_rows == 0 && mtx_resembles_banner(lines->text))
            return io_fail(error, reader->path, lines->number,
                           "this Matrix Market banner is damaged or misplaced; the file must start "
                           "with %%%%MatrixMarket");
        if (!text->declared_line && text_shape_comment(lines->text, &text->declared))
            text->declared_line = lines->number;
        if (!prepare(text, lines))
            continue;
        char *copy = strdup(lines->text);
        if (!copy)
            return io_fail_system(error, reader->path, "read", ENOMEM);
        text->head[text->head_count++] = (struct text_line){copy, lines->number};
        held += strlen(copy);
        plain_rows += text_is_plain_row(copy, has_decimal_matrix(reader));
    }
    if (lines->failed)
        return false;
    if (text->declared_line)
        return shape_check(&text->declared, SHAPE_MAX_TEXT_ELEMENTS, reader->path,
                           text->declared_line, error);
    return text->head_count > 0 ||
           io_fail(error, reader->path, 0, "the file has no numbers: it is empty but for comments");
}

static bool reserve(struct io_reader *reader, size_t needed, struct io_error *error)
{
    struct text *text = reader->state;
    if (needed <= text->capacity)
        return true;
    size_t capacity = needed + needed / 4 + 256;
    double *values = grow_within_memory(text->values, text->capacity * sizeof *values,
                                        capacity * sizeof *values);
    if (!values)
        return io_fail_system(error, reader->path, "hold the table", ENOMEM);
    text->values = values;
    text->capacity = capacity;
    return true;
}

static bool append(struct io_reader *reader, const struct number *number, struct io_error *error)
{
    struct text *text = reader->state;
    bool first_complex = (number->traits & NUMBER_COMPLEX) && !text->is_complex;
    if (!reserve(reader, (text->used << first_complex) + 2, error))
        return false;
    if (first_complex) {
        for (size_t i = text->used; i-- > 0;) {
            text->values[2 * i] = text->values[i];
            text->values[2 * i + 1] = 0;
        }
        text->used *= 2;
        text->is_complex = true;
    }
    text->values[text->used++] = number->real;
    if (text->is_complex)
        text->values[text->used++] = number->imaginary;
    return true;
}

static void record_spelling(struct text *text, unsigned traits, const struct field *field,
                            int64_t line)
{
    unsigned fresh = traits & ~text->traits;
    if (fresh & (NUMBER_POINT | NUMBER_COMMA)) {
        struct sighting *sighting = fresh & NUMBER_COMMA ? &text->comma : &text->point;
        sighting->line = line;
        memcpy(sighting->text, field->text, (size_t)io_excerpt(field->length));
    }
    text->traits |= traits;
    if (!(traits & NUMBER_LIKE_THOUSANDS))
        text->sure_traits |= traits;
}

static bool fail_field(const struct io_reader *reader, int64_t line, int64_t column,
                       const struct field *field, struct io_error *error)
{
    const struct text *text = reader->state;
    if (field->length == 0)
        return io_fail(error, reader->path, line,
                       "column %" PRId64 " is empty; write a number in every cell, 0 too", column);
    const char *remedy = "";
    if (field_is_missing_mark(field))
        remedy = "; fill in the missing value";
    else if (memchr(field->text, '[', field->length) || memchr(field->text, ']', field->length))
        remedy = "; remove the brackets, or write the array with numpy.savetxt";
    else if (strspn(field->text, "+-0123456789.,' ") >= field->length)
        remedy = "; use one kind of delimiter and no thousands separators";
    else if (text->rows == 0)
        remedy = "; if the line is a title or a header, start it with #";
    return io_fail(error, reader->path, line, "'%.*s' in column %" PRId64 " is not a number%s",
                   io_excerpt(field->length), field->text, column, remedy);
}

static bool is_label(const struct text *text, const struct field *field)
{
    switch (text->layout.labels) {
    case LABELS_EMPTY:
        return field->length == 0;
    case LABELS_NAMES:
        return field->length > 0 && !field_is_number(field);
    case LABELS_COUNT:
        return field_is_count(field, text->layout.first_count + text->rows);
    default:
        return true;
    }
}

static bool fail_width(const struct io_reader *reader, int64_t line, int64_t found,
                       struct io_error *error)
{
    const struct text *text = reader->state;
    int64_t columns = text->layout.columns;
    bool one_and_two = text->layout.delimiter == ',' && found + columns == 3;
    const char *remedy =
        text->rows > 1 ? "" : "; if the first is a title or gives the sizes, start it with #";
    return io_fail(error, reader->path, line,
                   "this row has %" PRId64 " value%s, but %s %" PRId64 "%s", found,
                   found == 1 ? "" : "s", text->rows ? "the rows above have" : "later rows have",
                   columns, one_and_two ? "; if the commas are decimal, write points" : remedy);
}

static bool check_tabs(const struct io_reader *reader, const struct text_line *line,
                       struct io_error *error)
{
    const struct text *text = reader->state;
    const struct text_line *first = &text->head[text->layout.first_row];
    if (text_has_spaced_thousands(line->text))
        return io_fail(error, reader->path, line->number,
                       "a space between tabs is ambiguous: it may separate thousands or values; "
                       "use one kind of delimiter and no thousands separators");
    if (text_gaps_differ(line->text, first->text))
        return io_fail(error, reader->path, line->number,
                       "this line or line %" PRId64 " has an empty cell between its tabs; write a "
                       "number in every cell, 0 too",
                       first->number);
    return true;
}

static void watch_for_one_column(struct text *text, const char *row)
{
    char delimiter = text->layout.delimiter;
    text->like_one_number =
        text->like_one_number && (text_is_grouped_number(row, delimiter) ||
                                  (delimiter == ' ' && text_is_spaced_complex(row)));
    struct fields fields = fields_of(row, delimiter);
    struct field first;
    text->like_labels = text->like_labels && fields_next(&fields, &first);
    if (text->like_labels && text->rows == 0)
        text->layout.first_count = field_is_count(&first, 1);
    text->like_labels =
        text->like_labels && field_is_count(&first, text->layout.first_count + text->rows);
}

static bool read_row(struct io_reader *reader, const struct text_line *line, struct io_error *error)
{
    struct text *text = reader->state;
    const struct text_layout *layout = &text->layout;
    struct fields fields = fields_of(line->text, layout->delimiter);
    struct field field;
    bool labelled = layout->labels != LABELS_NONE;
    if (labelled && fields_next(&fields, &field) && !is_label(text, &field))
        return io_fail(error, reader->path, line->number,
                       "the first column seems to hold row labels, but '%.*s' does not fit them; "
                       "save the table without labels, and with a number in every cell",
                       io_excerpt(field.length), field.text);

    if (layout->delimiter == ' ' && !check_tabs(reader, line, error))
        return false;

    int64_t found = 0;
    for (struct number number; fields_next(&fields, &field); found++) {
        if (!number_parse(field.text, field.length, &number))
            return fail_field(reader, line->number, found + 1 + labelled, &field, error);
        /* In one column, nothing shows that a bare comma is not a delimiter. */
        if ((number.traits & NUMBER_COMMA) && layout->columns == 1 && layout->delimiter == ' ' &&
            !labelled && !field.quoted && !has_decimal_matrix(reader))
            return io_fail(error, reader->path, line->number,
                           "'%.*s' is ambiguous: two values under rows of one, or a decimal comma; "
                           "write decimal points, or rows of one length",
                           io_excerpt(field.length), field.text);
        record_spelling(text, number.traits, &field, line->number);
        if (!append(reader, &number, error))
            return false;
    }
    if (found != layout->columns)
        return fail_width(reader, line->number, found, error);
    if (text->like_decimals)
        text->like_decimals = field_is_number(&(struct field){line->text, strlen(line->text), 0});
    watch_for_one_column(text, line->text);
    if (++text->rows * layout->columns > SHAPE_MAX_TEXT_ELEMENTS)
        return io_fail(error, reader->path, line->number,
                       "the table is too large: the limit is %" PRId64 " elements",
                       SHAPE_MAX_TEXT_ELEMENTS);
    return true;
}

static bool read_rows(struct io_reader *reader, struct io_error *error)
{
    struct text *text = reader->state;
    struct lines *lines = &reader->lines;
    text->like_decimals = text->layout.delimiter == ',' && text->layout.columns == 2;
    text->like_one_number = text->like_labels =
        reader->matrix && text->layout.columns > 1 && text->layout.labels == LABELS_NONE;
    for (int i = text->layout.first_row; i < text->head_count; i++)
        if (!read_row(reader, &text->head[i], error))
            return false;
    while (lines_next(lines, error))
        if (prepare(text, lines) &&
            !read_row(reader, &(struct text_line){lines->text, lines->number}, error))
            return false;
    return !lines->failed;
}

/* Only the whole file shows what its points and commas mean. */
static bool settle_marks(struct io_reader *reader, struct io_error *error)
{
    const struct text *text = reader->state;
    const struct sighting *point = &text->point;
    const struct sighting *comma = &text->comma;
    char delimiter = text->layout.delimiter;
    bool continental = delimiter == ';' || has_decimal_matrix(reader);
    if (point->line && comma->line)
        return io_fail(error, reader->path, point->line > comma->line ? point->line : comma->line,
                       "the decimal mark is ambiguous: line %" PRId64 " has '%s' and line %" PRId64
                       " has '%s'; use one mark and no thousands separators",
                       point->line, point->text, comma->line, comma->text);
    if (comma->line && !(text->sure_traits & NUMBER_COMMA) && !continental)
        return io_fail(error, reader->path, comma->line,
                       "'%s' is ambiguous: the comma may be decimal or separate thousands; write "
                       "decimal points and no thousands separators",
                       comma->text);

    if (point->line && !(text->sure_traits & NUMBER_POINT) && continental)
        reader_note(reader, point->line, "took the point in '%s' as decimal, not for thousands",
                    point->text);
    if (comma->line && delimiter == ' ' && text->layout.columns == 1 && has_decimal_matrix(reader))
        reader_note(reader, comma->line, "took '%s' as one number with a decimal comma, to match A",
                    comma->text);
    if (comma->line || (delimiter == ';' && !point->line))
        reader->commas = COMMAS_DECIMAL;
    else if (delimiter == ',')
        reader->commas = COMMAS_DELIMIT;
    return true;
}

/* A B with a column too many is still solved, so each way to get one has a notice. */
static void note_doubtful_columns(struct io_reader *reader)
{
    const struct text *text = reader->state;
    const struct text_line *row = &text->head[text->layout.first_row];
    int length = io_excerpt(strlen(row->text));
    if (!reader->matrix)
        return;
    bool has_commas_like_a =
        text->layout.delimiter == ',' && reader->matrix->commas == COMMAS_DELIMIT;
    if (text->like_decimals && reader->matrix->commas == COMMAS_UNKNOWN)
        reader_note(reader, row->number,
                    "took '%.*s' as two columns; if the comma is decimal, write a point", length,
                    row->text);
    else if (text->like_one_number && !has_commas_like_a)
        reader_note(reader, row->number,
                    "took '%.*s' as %" PRId64 " columns; if it is one number, write it without "
                    "spaces or thousands separators",
                    length, row->text, text->layout.columns);
    if (text->like_labels && text->rows > 2)
        reader_note(reader, row->number,
                    "took the first column as a right-hand side; if it numbers the rows, save B "
                    "without them");
}

/* pandas heads unnamed columns 0, 1, 2. That row is dropped only if it is one too many for the
 * system, and is spelled unlike the rest. */
static void settle_numeric_header(struct io_reader *reader)
{
    struct text *text = reader->state;
    const struct text_layout *layout = &text->layout;
    const struct text_line *row = &text->head[layout->first_row];
    if (layout->labels != LABELS_NONE || text->rows < 2 ||
        !text_counts_from(row->text, layout->delimiter, 0))
        return;

    int64_t expected = reader->purpose == READ_MATRIX ? layout->columns : text->rows;
    if (reader->matrix)
        expected = reader->matrix->shape.size[0];
    bool surplus = text->rows == expected + 1;
    bool unlike = text->traits & (NUMBER_POINT | NUMBER_COMMA | NUMBER_EXPONENT | NUMBER_COMPLEX);
    int length = io_excerpt(strlen(row->text));
    if (surplus && unlike) {
        size_t width = (size_t)layout->columns << text->is_complex;
        text->used -= width;
        text->rows--;
        memmove(text->values, text->values + width, text->used * sizeof *text->values);
        reader_note(reader, row->number, "skipped '%.*s' as a header of column numbers", length,
                    row->text);
    } else if (surplus || (unlike && layout->columns > 2)) {
        reader_note(reader, row->number,
                    "took '%.*s' as data; if it numbers the columns, start the line with #", length,
                    row->text);
    }
}

static bool check_unscaled(const struct io_reader *reader, struct io_error *error)
{
    const struct text *text = reader->state;
    for (const struct text_line *line = text->head; line <= text->head + text->layout.first_row;
         line++)
        if (text_is_scale_factor(line->text))
            return io_fail(error, reader->path, line->number,
                           "'%.*s' scales the rounded numbers below it; save them whole, in MATLAB "
                           "with writematrix or save -ascii -double",
                           io_excerpt(strlen(skip_blanks(line->text))), skip_blanks(line->text));
    return true;
}

static void note_skipped(struct io_reader *reader)
{
    const struct text *text = reader->state;
    const struct text_layout *layout = &text->layout;
    const struct text_line *top = &text->head[0];
    int length = io_excerpt(strlen(top->text));
    if (layout->first_row == 1)
        reader_note(reader, top->number, "skipped '%.*s' as a title or header", length, top->text);
    else if (layout->first_row > 1)
        reader_note(reader, top->number, "skipped %d lines from '%.*s' as titles and headers",
                    layout->first_row, length, top->text);
    if (layout->labels != LABELS_NONE && layout->labels != LABELS_EMPTY)
        reader_note(reader, text->head[layout->first_row].number,
                    "skipped the first column as row labels");
}

static bool settle_shape(struct io_reader *reader, struct io_error *error)
{
    const struct text *text = reader->state;
    const struct io_shape *declared = &text->declared;
    int64_t columns = text->layout.columns;
    if (!text->declared_line) {
        reader->shape = (struct io_shape){.axes = 1, .size = {text->rows}};
        if (columns > 1)
            reader->shape.size[reader->shape.axes++] = columns;
    } else {
        /* A row of the file is a row of a matrix, or a whole matrix. */
        int64_t width = columns == shape_slice_elements(declared)
                            ? columns
                            : declared->size[declared->axes - 1];
        int64_t rows = shape_elements(declared) / width;
        if (text->rows != rows || (rows > 0 && columns != width))
            return io_fail(error, reader->path, text->declared_line,
                           "the shape comment promises %" PRId64 " rows of %" PRId64
                           ", but the file has %" PRId64 " rows of %" PRId64,
                           rows, width, text->rows, columns);
        reader->shape = *declared;
    }
    reader->shape.type = text->is_complex ? GPUSOLVE_C128 : GPUSOLVE_F64;
    return true;
}

static bool text_open(struct io_reader *reader, struct io_error *error)
{
    struct text *text = reader->state;
    reader->random_access = true;
    if (!read_head(reader, error))
        return false;
    if (text->head_count == 0)
        return settle_shape(reader, error);

    text_layout_find(text->head, text->head_count, has_decimal_matrix(reader), &text->layout);
    if (!check_unscaled(reader, error))
        return false;
    if (reader->purpose == READ_SHAPE_ONLY) {
        int64_t n = text->layout.columns;
        reader->shape = text->declared_line ? text->declared
                                            : (struct io_shape){GPUSOLVE_F64, 2, {n, n}, false};
        return true;
    }
    note_skipped(reader);
    if (!read_rows(reader, error) || !settle_marks(reader, error))
        return false;
    note_doubtful_columns(reader);
    if (text->empty_cell_line && text->layout.columns == 1)
        reader_note(reader, text->empty_cell_line, "skipped an empty cell");
    if (!text->declared_line)
        settle_numeric_header(reader);
    return settle_shape(reader, error);
}

static bool text_read(struct io_reader *reader, int64_t first, int64_t count, gpusolve_type type,
                      void *data, struct io_error *error)
{
    (void)error;
    const struct text *text = reader->state;
    reader_copy_slices(reader, text->values, first, count, type, data);
    return true;
}

static void text_close(struct io_reader *reader)
{
    struct text *text = reader->state;
    for (int i = 0; i < text->head_count; i++)
        free(text->head[i].text);
    free(text->values);
}

const struct reader_format text_reader = {sizeof(struct text), text_open, text_read, text_close,
                                          NULL};
