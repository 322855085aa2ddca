/* Text that can be read in two ways. */
#include <inttypes.h>
#include <string.h>

#include "io/error.h"
#include "io/formats/text/text.h"

enum { POINT, COMMA };

static const int64_t ANY_ROWS = INT64_MAX / 2;

static int64_t unknowns(const struct io_reader *reader)
{
    const struct io_shape *a = &reader->matrix->shape;
    return a->size[a->axes - 1];
}

/* One more may be a header, or labels. */
static bool is_about(int64_t found, int64_t wanted)
{
    return found == wanted || found == wanted + 1;
}

/* The B of a batch has a row for each system or, if all systems share it, for each unknown. */
static bool has_row_for_each_system(const struct io_reader *reader)
{
    const struct text *text = reader->state;
    const struct io_shape *a = &reader->matrix->shape;
    int64_t n = unknowns(reader);
    return a->axes == 3 && (!is_about(text->rows, n) || (is_about(text->rows, a->size[0]) &&
                                                         is_about(text->layout.columns, n)));
}

/* 0 if any number of columns would do. */
static int64_t wanted_columns(const struct io_reader *reader)
{
    const struct text *text = reader->state;
    if (!reader->matrix)
        return reader->purpose == READ_MATRIX ? text->rows : 0;
    bool is_row = text->rows == 1 && unknowns(reader) > 1;
    return is_row || has_row_for_each_system(reader) ? unknowns(reader) : 0;
}

static bool follows_matrix(const struct io_reader *reader)
{
    return !reader->options.decimal && reader->matrix && reader->matrix->has_decimal_commas;
}

bool text_expects_commas(const struct io_reader *reader)
{
    /* An A has no more rows than columns, and 1,5 is a row of B in a batch of two unknowns. */
    bool needs_columns = reader->matrix ? reader->matrix->shape.axes == 3 && unknowns(reader) == 2
                                        : reader->purpose == READ_MATRIX &&
                                              ((const struct text *)reader->state)->head_count > 1;
    return !needs_columns &&
           (reader->options.decimal == IO_DECIMAL_COMMA || follows_matrix(reader));
}

int64_t text_wanted_rows(const struct io_reader *reader)
{
    const struct text *text = reader->state;
    if (reader->matrix)
        return has_row_for_each_system(reader) ? reader->matrix->shape.size[0] : unknowns(reader);
    return reader->purpose == READ_MATRIX ? text->layout.columns : ANY_ROWS;
}

int64_t text_most_rows(const struct io_reader *reader)
{
    const struct io_shape *a = reader->matrix ? &reader->matrix->shape : NULL;
    if (!a || a->axes != 3)
        return text_wanted_rows(reader);
    return a->size[0] == 1 ? ANY_ROWS : larger(a->size[0], unknowns(reader));
}

bool text_parse_cell(struct io_reader *reader, const struct field *field, int64_t line,
                     struct number *number)
{
    struct text *text = reader->state;
    bool may_group = text->layout.delimiter != ',' || field->quoted;
    bool asks_comma = reader->options.decimal == IO_DECIMAL_COMMA;
    if (reader->options.decimal && may_group &&
        field_parse_grouped(field, ",."[asks_comma], number)) {
        number->traits |= asks_comma ? NUMBER_COMMA : NUMBER_POINT;
        if (!text->has_thousands)
            reader_note(reader, line, "took '%.*s' to have a thousands separator",
                        io_excerpt(field->length), field->text);
        text->has_thousands = true;
    } else if (!number_parse(field->text, field->length, number)) {
        return false;
    }
    if (!(number->traits & (NUMBER_POINT | NUMBER_COMMA)))
        return true;
    struct sighting *seen = &text->marks[number->traits & NUMBER_COMMA ? COMMA : POINT];
    seen->is_decimal |= !may_group || (number->traits & (NUMBER_LIKE_THOUSANDS | NUMBER_COMPLEX)) !=
                                          NUMBER_LIKE_THOUSANDS;
    if (!seen->line) {
        seen->line = line;
        memcpy(seen->text, field->text, (size_t)io_excerpt(field->length));
    }
    return true;
}

bool text_is_one_number(const struct text *text, const char *row)
{
    char delimiter = text->layout.delimiter;
    const char *start = skip_blanks(row), *end = start + strlen(start);
    while (end > start && is_blank(end[-1]))
        end--;
    if (text->layout.has_labels) /* a label may seem to end in the first digits, as in node 1,5 */
        start = delimiter == ',' ? memrchr(start, ' ', strcspn(start, ",")) : NULL;
    if (!start || (delimiter != ',' && delimiter != ' '))
        return false;
    struct field whole = {skip_blanks(start), (size_t)(end - skip_blanks(start)), false};
    struct number number;
    return field_is_number(&whole) || field_parse_grouped(&whole, delimiter, &number);
}

static bool settle_marks(struct io_reader *reader, struct io_error *error)
{
    static const char *const names[] = {"point", "comma"};
    const struct text *text = reader->state;
    const struct sighting *point = &text->marks[POINT], *comma = &text->marks[COMMA];
    if (point->line && comma->line)
        return io_fail(
            error, reader->path, point->line > comma->line ? point->line : comma->line,
            "the decimal mark is ambiguous: line %" PRId64 " has '%s' and line %" PRId64
            " has '%s'; use one mark, and give --decimal if the other separates thousands",
            point->line, point->text, comma->line, comma->text);
    int mark = comma->line ? COMMA : POINT;
    const struct sighting *seen = &text->marks[mark];
    bool is_usual = mark == COMMA ? follows_matrix(reader)
                                  : !follows_matrix(reader) && text->layout.delimiter != ';';
    int whole = (int)strcspn(seen->text, ".,");
    if (seen->line && !seen->is_decimal && !is_usual && !reader->options.decimal)
        return io_fail(
            error, reader->path, seen->line,
            "'%s' is ambiguous: it is %.*s.%s with --decimal %s, and %.*s%s with --decimal %s",
            seen->text, whole, seen->text, seen->text + whole + 1, names[mark], whole, seen->text,
            seen->text + whole + 1, names[!mark]);
    if (mark == COMMA && is_usual && (text->layout.columns == 1 || !seen->is_decimal))
        reader_note(reader, comma->line, "took '%s' as one number with a decimal comma, to match A",
                    comma->text);
    reader->has_decimal_commas = comma->line || (text->layout.delimiter == ';' && !point->line);
    return true;
}

static bool settle_columns(const struct io_reader *reader, struct io_error *error)
{
    const struct text *text = reader->state;
    const struct text_layout *layout = &text->layout;
    const struct text_line *row = &text->head[layout->first_row];
    int64_t cells = layout->columns + layout->has_labels;
    if (!text->like_one_number || wanted_columns(reader) == layout->columns ||
        (layout->header == cells && layout->delimiter == ',' && !strstr(row[-1].text, ", ")) ||
        reader->options.decimal == IO_DECIMAL_POINT || reader->options.labels == IO_LABELS_YES)
        return true;
    bool is_decimal = layout->delimiter == ',' && cells == 2 && !text->marks[POINT].line;
    return io_fail(error, reader->path, row->number,
                   "'%.*s' is ambiguous: it is %" PRId64 " columns with --decimal point, and one "
                   "number %s",
                   io_excerpt(strlen(row->text)), row->text, cells,
                   is_decimal ? "with --decimal comma" : "if you write it without separators");
}

/* pandas heads unnamed columns 0, 1, 2. */
static bool may_number_columns(const struct text *text)
{
    const struct text_layout *layout = &text->layout;
    return !layout->has_labels && text->rows > 1 &&
           text_counts_from(text->head[layout->first_row].text, layout->delimiter, 0);
}

/* It writes a row of NaN as empty cells, and that header would then make up the count. */
static bool check_no_row_is_missing(const struct io_reader *reader, struct io_error *error)
{
    const struct text *text = reader->state;
    const char *first = text->head[text->layout.first_row].text;
    return text->empty_rows != 1 || text->rows != text_wanted_rows(reader) ||
           (text->first_is_whole && text->rest_is_whole) || !may_number_columns(text) ||
           io_fail(error, reader->path, text->empty_line,
                   "this row is empty; if '%.*s' numbers the columns, fill in the missing values, "
                   "and otherwise remove the row",
                   io_excerpt(strlen(first)), first);
}

static bool drop_column_numbers(struct io_reader *reader)
{
    struct text *text = reader->state;
    const struct text_layout *layout = &text->layout;
    const struct text_line *row = &text->head[layout->first_row];
    if (!may_number_columns(text))
        return false;
    bool surplus = text->rows == text_wanted_rows(reader) + 1;
    bool unlike = !text->first_is_whole || !text->rest_is_whole;
    int length = io_excerpt(strlen(row->text));
    if (surplus && unlike) {
        size_t width = (size_t)layout->columns << text->is_complex;
        text->values.used -= width;
        text->rows--;
        memmove(text->values.at, text->values.at + width,
                text->values.used * sizeof *text->values.at);
        reader_note(reader, row->number, "skipped '%.*s' as a header of column numbers", length,
                    row->text);
    } else if (surplus || (unlike && layout->columns > 2)) {
        reader_note(reader, row->number,
                    "took '%.*s' as data; if it numbers the columns, start the line with #", length,
                    row->text);
    }
    return surplus && unlike;
}

static bool resembles_labels(const struct text *text)
{
    size_t width = (size_t)text->layout.columns << text->is_complex;
    const double *value = text->values.at;
    bool counts = text->rows > 2 && (*value == 0 || *value == 1), rises = true;
    for (int64_t row = 1; row < text->rows; row++, value += width) {
        counts = counts && value[width] == *value + 1;
        rises = rises && value[width] > *value;
    }
    return text->first_is_whole && *text->values.at >= 0 &&
           (counts || (text->layout.header > 0 && (rises || !text->rest_is_whole)));
}

static bool settle_labels(struct io_reader *reader, struct io_error *error)
{
    struct text *text = reader->state;
    struct text_layout *layout = &text->layout;
    enum io_labels asked = reader->options.labels;
    int64_t wanted = wanted_columns(reader), line = text->head[layout->first_row].number;
    if (text->has_label_levels && asked != IO_LABELS_NO)
        return io_fail(error, reader->path, text->head[layout->first_row - 1].number,
                       "this header marks several columns as row labels; write the table with at "
                       "most one, or give --labels no if they are numbers");
    if (layout->has_labels || layout->columns < 2 || asked == IO_LABELS_NO ||
        (wanted && layout->columns != wanted + 1))
        return true;
    if (asked == IO_LABELS_UNSET && (reader->purpose == READ_ANY || !resembles_labels(text)))
        return true;
    if (asked == IO_LABELS_UNSET && !(wanted && layout->header > 0))
        return io_fail(error, reader->path, line,
                       "the first column is ambiguous: it is row labels with --labels yes, and "
                       "numbers with --labels no");

    size_t skip = (size_t)1 << text->is_complex, width = skip * (size_t)--layout->columns;
    for (size_t row = 0; row < (size_t)text->rows; row++)
        memmove(text->values.at + row * width, text->values.at + row * (width + skip) + skip,
                width * sizeof *text->values.at);
    reader_note(reader, line, "skipped the first column as row labels");
    return true;
}

bool text_settle(struct io_reader *reader, struct io_error *error)
{
    const struct text *text = reader->state;
    if (text->declared_line)
        return settle_marks(reader, error);
    return settle_columns(reader, error) && settle_marks(reader, error) &&
           check_no_row_is_missing(reader, error) &&
           (drop_column_numbers(reader) || settle_labels(reader, error));
}
