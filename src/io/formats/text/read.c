/* Delimited text. It has no header to give its shape, so all of it is read at the start. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "io/error.h"
#include "io/formats/text/text.h"

bool text_shape_comment(const char *line, struct io_shape *shape)
{
    line = skip_blanks(line);
    if (*line != '#')
        return false;
    line = skip_blanks(line + 1);
    if (strncmp(line, "shape", 5) != 0)
        return false;

    struct io_shape found = {.type = GPUSOLVE_F64};
    bool is_empty = false;
    for (line += 5; line && *(line += strspn(line, " \t:=(),x")); found.axes++) {
        int64_t size = 0;
        line = number_scan_count(line, &size);
        is_empty = is_empty || size == 0;
        if (found.axes < IO_MAX_AXES)
            found.size[found.axes] = size;
    }
    /* Rows and columns show every other shape. */
    if (!line || (found.axes < 3 && !is_empty))
        return false;
    *shape = found;
    return true;
}

/* Tidies a line. Returns false if there is nothing on it to read. */
static bool prepare(struct text *text, const struct lines *lines)
{
    char *line = lines->text;
    simplify_typography(line);
    if (text_is_filler(line)) {
        if (text->head_count > 0 && !strpbrk(line, "#%`") && strpbrk(line, "\t,;|\"")) {
            text->empty_rows++;
            text->empty_line = lines->number;
        }
        return false;
    }
    text_cut_comment(line);
    return !text_is_filler(line);
}

/* The line with which MATLAB and Octave say that the numbers below are to be multiplied. */
static bool is_scale_factor(const char *line)
{
    static const char octave[] = "Common scale factor is";
    const char *star = strchr(line, '*');
    return strncmp(line, octave, strlen(octave)) == 0 ||
           (star && *skip_blanks(star + 1) == '\0' &&
            field_is_number(&(struct field){line, strcspn(line, " \t*"), false}));
}

static bool read_head(struct io_reader *reader, struct io_error *error)
{
    struct text *text = reader->state;
    struct lines *lines = &reader->lines;
    int plain_rows = 0;
    size_t held = 0;
    while (plain_rows < 2 && text->head_count < TEXT_HEAD_LINES && held < LINES_MAX_LENGTH &&
           lines_next(lines, error)) {
        const char *line = skip_blanks(lines->text);
        if (plain_rows == 0 && mtx_is_mentioned(line))
            reader->matrix_market_line = lines->number;
        if (octave_starts_variable(line))
            return io_fail(error, reader->path, lines->number,
                           "Octave's header must come first; remove the lines above it");
        if (is_scale_factor(line))
            return io_fail(error, reader->path, lines->number,
                           "'%.*s' scales the rounded numbers below it; save them whole, in MATLAB "
                           "with writematrix or save -ascii -double",
                           io_excerpt(strlen(line)), line);
        if (!text->declared_line && text_shape_comment(line, &text->declared))
            text->declared_line = lines->number;
        if (!prepare(text, lines))
            continue;
        char *copy = strdup(lines->text);
        if (!copy)
            return io_fail_system(error, reader->path, "read", ENOMEM);
        text->head[text->head_count++] = (struct text_line){copy, lines->number};
        held += strlen(copy);
        plain_rows += text_is_plain_row(copy);
    }
    if (lines->failed)
        return false;
    if (text->declared_line)
        return shape_check(&text->declared, SHAPE_MAX_TEXT_ELEMENTS, reader->path,
                           text->declared_line, error);
    return text->head_count > 0 ||
           io_fail(error, reader->path, 0, "the file has no numbers: it is empty but for comments");
}

/* Without its banner, the sizes and entries of a Matrix Market file would pass for a table. */
static bool check_not_matrix_market(const struct io_reader *reader, struct io_error *error)
{
    const struct text *text = reader->state;
    const char *row = text->head[text->layout.first_row].text;
    int64_t columns = text->layout.columns;
    return !reader->matrix_market_line || columns < 2 || columns > 3 ||
           row[strspn(row, "0123456789 \t")] ||
           io_fail(
               error, reader->path, reader->matrix_market_line,
               "this line speaks of Matrix Market, but the banner is missing or damaged; start "
               "the file with one such as '%%%%MatrixMarket matrix coordinate real general', or "
               "remove the line if the file is a plain table");
}

static bool append(struct io_reader *reader, const struct number *number, struct io_error *error)
{
    struct text *text = reader->state;
    struct doubles *values = &text->values;
    bool first_complex = (number->traits & NUMBER_COMPLEX) && !text->is_complex;
    if (!doubles_reserve(values, values->used * first_complex + 2, reader->path, error))
        return false;
    for (size_t i = values->used; first_complex && i-- > 0;) {
        values->at[2 * i] = values->at[i];
        values->at[2 * i + 1] = 0;
    }
    values->used <<= first_complex;
    text->is_complex |= first_complex;
    values->at[values->used++] = number->real;
    if (text->is_complex)
        values->at[values->used++] = number->imaginary;
    return true;
}

static bool fail_field(const struct io_reader *reader, int64_t line, int64_t column,
                       const struct field *field, struct io_error *error)
{
    const struct text *text = reader->state;
    if (field->length == 0)
        return io_fail(error, reader->path, line,
                       "column %" PRId64 " is empty; write a number in every cell, 0 too", column);
    struct number number;
    const char *remedy = "";
    if (field_is_missing_mark(field))
        remedy = "; fill in the missing value";
    else if (*field->text == '#' || *field->text == '%')
        remedy = "; a comment after data needs a space and a word after its mark";
    else if (memchr(field->text, '[', field->length) || memchr(field->text, ']', field->length))
        remedy = "; remove the brackets, or write the array with numpy.savetxt";
    else if (field_parse_grouped(field, ',', &number))
        remedy = "; if the commas separate thousands, give --decimal point";
    else if (field_parse_grouped(field, '.', &number))
        remedy = "; if the points separate thousands, give --decimal comma";
    else if (strspn(field->text, "+-0123456789.,' \u00a0\u202f") >= field->length)
        remedy = "; use one kind of delimiter and no thousands separators";
    else if (text->rows == 0)
        remedy = "; if the line is a title or a header, start it with #";
    return io_fail(error, reader->path, line, "'%.*s' in column %" PRId64 " is not a number%s",
                   io_excerpt(field->length), field->text, column, remedy);
}

static bool fail_width(const struct io_reader *reader, int64_t line, int64_t found,
                       struct io_error *error)
{
    const struct text *text = reader->state;
    int64_t columns = text->layout.columns;
    bool one_and_two = text->layout.delimiter == ',' && found + columns == 3 && text->rows &&
                       !text->layout.has_labels;
    const char *remedy =
        text->rows > 1 ? "" : "; if the first is a title or gives the sizes, start it with #";
    return io_fail(
        error, reader->path, line, "this row has %" PRId64 " value%s, but %s %" PRId64 "%s", found,
        found == 1 ? "" : "s", text->rows ? "the rows above have" : "the other lines have", columns,
        one_and_two ? "; if the commas are decimal, give --decimal comma" : remedy);
}

/* Text that has no end must not fill the memory. One row more may be a header of numbers. */
static bool check_length(const struct io_reader *reader, int64_t line, struct io_error *error)
{
    const struct text *text = reader->state;
    int64_t columns = text->layout.columns;
    int64_t limit = text->declared_line ? shape_elements(&text->declared) : SHAPE_MAX_TEXT_ELEMENTS;
    if (text->rows * columns > limit)
        return io_fail(error, reader->path, line,
                       "the table has more than the %" PRId64 " elements %s", limit,
                       text->declared_line ? "of its shape comment" : "that text may hold");
    if (text->declared_line || text->rows <= text_most_rows(reader) + 1)
        return true;
    return io_fail(error, reader->path, line,
                   "%s: this is row %" PRId64 ", and there is room for %" PRId64,
                   reader->matrix ? "B has too many rows for A" : "A must be square", text->rows,
                   text_most_rows(reader));
}

static bool read_row(struct io_reader *reader, const struct text_line *line, struct io_error *error)
{
    struct text *text = reader->state;
    struct fields fields = fields_of(line->text, text->layout.delimiter);
    struct field field;
    if (text->layout.has_labels)
        fields_next(&fields, &field);
    int64_t found = 0;
    for (struct number number; fields_next(&fields, &field); found++) {
        if (!text_parse_cell(reader, &field, line->number, &number))
            return fail_field(reader, line->number, fields.column, &field, error);
        bool *is_whole = found == 0 ? &text->first_is_whole : &text->rest_is_whole;
        *is_whole = *is_whole && !(number.traits & ~NUMBER_LIKE_THOUSANDS);
        if (!append(reader, &number, error))
            return false;
    }
    if (text->rows == 0)
        text->gaps = fields.gaps;
    if (fields.gaps != text->gaps)
        return io_fail(error, reader->path, line->number,
                       "this line or line %" PRId64 " has an empty cell where the other has none; "
                       "write a number in every cell, 0 too",
                       text->head[text->layout.first_row].number);
    if (found < text->layout.columns && line->text[strlen(line->text) - 1] == fields.delimiter &&
        fields.delimiter != ' ')
        return fail_field(reader, line->number, fields.column + 1, &(struct field){0}, error);
    if (found != text->layout.columns)
        return fail_width(reader, line->number, found, error);
    text->like_one_number = text->like_one_number && text_is_one_number(text, line->text);
    text->rows++;
    return check_length(reader, line->number, error);
}

static bool read_rows(struct io_reader *reader, struct io_error *error)
{
    struct text *text = reader->state;
    struct lines *lines = &reader->lines;
    text->first_is_whole = text->rest_is_whole = true;
    text->like_one_number = reader->matrix && (text->layout.columns > 1 || text->layout.has_labels);
    for (int i = text->layout.first_row; i < text->head_count; i++)
        if (!read_row(reader, &text->head[i], error))
            return false;
    while (lines_next(lines, error))
        if (prepare(text, lines) &&
            !read_row(reader, &(struct text_line){lines->text, lines->number}, error))
            return false;
    return !lines->failed;
}

static void note_skipped(struct io_reader *reader)
{
    const struct text *text = reader->state;
    const struct text_layout *layout = &text->layout;
    const struct text_line *top = &text->head[0];
    int length = io_excerpt(strlen(top->text));
    if (layout->first_row > 0)
        reader_note(reader, top->number, "skipped '%.*s'%s", length, top->text,
                    layout->first_row == 1 ? " as a title or header"
                                           : " and the other lines above the table");
    if (layout->has_labels)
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
        const int64_t *last = &declared->size[declared->axes - 1];
        int64_t width = declared->axes > 2 && columns == last[-1] * *last ? columns : *last;
        int64_t rows = width > 0 ? shape_elements(declared) / width : 0;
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

    text_find_layout(reader);
    if (!check_not_matrix_market(reader, error))
        return false;
    if (reader->purpose == READ_SHAPE_ONLY) {
        int64_t n = text->layout.columns;
        reader->shape = text->declared_line
                            ? text->declared
                            : (struct io_shape){.type = GPUSOLVE_F64, .axes = 2, .size = {n, n}};
        return true;
    }
    note_skipped(reader);
    return read_rows(reader, error) && text_settle(reader, error) && settle_shape(reader, error);
}

static bool text_read(struct io_reader *reader, int64_t first, int64_t count, gpusolve_type type,
                      void *data, struct io_error *error)
{
    (void)error;
    const struct text *text = reader->state;
    reader_copy_slices(reader, text->values.at, first, count, type, data);
    return true;
}

static void text_close(struct io_reader *reader)
{
    struct text *text = reader->state;
    for (int i = 0; i < text->head_count; i++)
        free(text->head[i].text);
    free(text->values.at);
}

const struct reader_format text_reader = {sizeof(struct text), text_open, text_read, text_close,
                                          NULL};
