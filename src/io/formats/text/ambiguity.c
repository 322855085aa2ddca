/* Text that can be read in two ways. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/error.h"
#include "io/formats/text/text.h"

enum mark { POINT, COMMA, NO_MARK };

static const char *const mark_names[] = {"point", "comma"};

static enum mark mark_asked_for(const struct io_reader *reader)
{
    if (reader->options.decimal == IO_DECIMAL_UNSET)
        return NO_MARK;
    return reader->options.decimal == IO_DECIMAL_COMMA ? COMMA : POINT;
}

/* The B of a batch has a column for each unknown. 0 if any number of columns would do. */
static int64_t wanted_columns(const struct io_reader *reader)
{
    const struct text *text = reader->state;
    if (reader->purpose == READ_MATRIX)
        return text->rows;
    const struct io_shape *a = reader->matrix ? &reader->matrix->shape : NULL;
    bool is_row = a && text->rows == 1 && a->size[0] > 1;
    return a && (a->axes == 3 || is_row) ? a->size[a->axes - 1] : 0;
}

bool text_expects_commas(const struct io_reader *reader)
{
    if (wanted_columns(reader) > 1)
        return false;
    return mark_asked_for(reader) == NO_MARK ? reader->matrix && reader->matrix->has_decimal_commas
                                             : mark_asked_for(reader) == COMMA;
}

int64_t text_wanted_rows(const struct io_reader *reader)
{
    const struct text *text = reader->state;
    if (reader->matrix)
        return reader->matrix->shape.size[0];
    return reader->purpose == READ_MATRIX ? text->layout.columns : INT64_MAX / 2;
}

bool text_parse_cell(const struct io_reader *reader, const struct field *field,
                     struct number *number)
{
    if (number_parse(field->text, field->length, number))
        return true;
    enum mark mark = mark_asked_for(reader);
    if (mark == NO_MARK || !field_parse_grouped(field, mark == POINT ? ',' : '.', number))
        return false;
    number->traits |= mark == POINT ? NUMBER_POINT : NUMBER_COMMA;
    return true;
}

bool text_watch_cell(struct io_reader *reader, const struct field *field, int64_t line,
                     unsigned traits, struct io_error *error)
{
    struct text *text = reader->state;
    if (!(traits & (NUMBER_POINT | NUMBER_COMMA)))
        return true;
    enum mark mark = traits & NUMBER_COMMA ? COMMA : POINT;
    bool is_doubtful = (traits & NUMBER_LIKE_THOUSANDS) && !(traits & NUMBER_COMPLEX) &&
                       (text->layout.delimiter != ',' || field->quoted);
    struct sighting *sighting = is_doubtful ? &text->doubtful[mark] : &text->sure[mark];
    if (!sighting->line) {
        sighting->line = line;
        memcpy(sighting->text, field->text, (size_t)io_excerpt(field->length));
    }
    if (!is_doubtful || mark_asked_for(reader) != !mark || text->sure[mark].line)
        return true;
    size_t count = text->grouped_count;
    if ((count & (count - 1)) == 0) { /* full at each power of two */
        size_t *grown = reallocarray(text->grouped, count ? 2 * count : 1, sizeof *grown);
        if (!grown)
            return io_fail_system(error, reader->path, "hold the table", ENOMEM);
        text->grouped = grown;
    }
    text->grouped[text->grouped_count++] = text->used >> text->is_complex;
    return true;
}

bool text_is_one_number(const struct text *text, const char *row)
{
    struct field whole = {skip_blanks(row), strlen(skip_blanks(row)), false};
    while (whole.length > 0 && is_blank(whole.text[whole.length - 1]))
        whole.length--;
    struct number number;
    char delimiter = text->layout.delimiter;
    if (text->layout.has_labels) { /* as in node 1,5 */
        const char *last = memrchr(whole.text, ' ', whole.length);
        if (delimiter != ',' || !last || strchr(row, ',') < last)
            return false;
        whole.length -= (size_t)(last + 1 - whole.text);
        whole.text = last + 1;
    }
    return (delimiter == ',' || delimiter == ' ') &&
           (field_is_number(&whole) || field_parse_grouped(&whole, delimiter, &number));
}

static const struct sighting *any_sighting(const struct text *text, enum mark mark)
{
    if (text->sure[mark].line)
        return &text->sure[mark];
    return text->doubtful[mark].line ? &text->doubtful[mark] : NULL;
}

static bool fail_thousands(const struct io_reader *reader, enum mark mark, struct io_error *error)
{
    const struct sighting *seen = &((const struct text *)reader->state)->doubtful[mark];
    int whole = (int)strcspn(seen->text, ".,");
    const char *rest = seen->text + whole + 1;
    return io_fail(
        error, reader->path, seen->line,
        "'%s' is ambiguous: it is %.*s.%s with --decimal %s, and %.*s%s with --decimal %s",
        seen->text, whole, seen->text, rest, mark_names[mark], whole, seen->text, rest,
        mark_names[!mark]);
}

static bool settle_marks(struct io_reader *reader, struct io_error *error)
{
    struct text *text = reader->state;
    enum mark asked = mark_asked_for(reader);
    const struct sighting *point = any_sighting(text, POINT), *comma = any_sighting(text, COMMA);
    bool follows_a = asked == NO_MARK && reader->matrix && reader->matrix->has_decimal_commas;
    if (asked != NO_MARK && text->grouped_count > 0 && !text->sure[!asked].line) {
        for (size_t i = 0; i < text->grouped_count; i++) {
            double *value = &text->values[text->grouped[i] << text->is_complex];
            *value = round(*value * 1000);
        }
        reader_note(reader, text->doubtful[!asked].line,
                    "took the %s in '%s' to separate thousands", mark_names[!asked],
                    text->doubtful[!asked].text);
        return true;
    }
    if (point && comma) {
        bool can_group = !text->sure[POINT].line || !text->sure[COMMA].line;
        return io_fail(error, reader->path, point->line > comma->line ? point->line : comma->line,
                       "the decimal mark is ambiguous: line %" PRId64 " has '%s' and line %" PRId64
                       " has '%s'; %s",
                       point->line, point->text, comma->line, comma->text,
                       can_group
                           ? "if one separates thousands, give --decimal point or --decimal comma"
                           : "use one mark");
    }
    if (asked == NO_MARK && comma && !text->sure[COMMA].line && !follows_a)
        return fail_thousands(reader, COMMA, error);
    if (asked == NO_MARK && point && !text->sure[POINT].line &&
        (text->layout.delimiter == ';' || follows_a))
        return fail_thousands(reader, POINT, error);
    if (follows_a && comma && (text->layout.columns == 1 || !text->sure[COMMA].line))
        reader_note(reader, comma->line, "took '%s' as one number with a decimal comma, to match A",
                    comma->text);
    reader->has_decimal_commas = comma || (text->layout.delimiter == ';' && !point);
    return true;
}

/* One column has no delimiter to show that its commas are something else. */
static bool settle_columns(const struct io_reader *reader, struct io_error *error)
{
    const struct text *text = reader->state;
    const struct text_layout *layout = &text->layout;
    const struct sighting *comma = any_sighting(text, COMMA);
    const struct text_line *row = &text->head[layout->first_row];
    if (comma && layout->columns == 1 && layout->delimiter == ' ' && !layout->has_labels &&
        !strchr(row->text, '"') && comma->line > row->number && !text_expects_commas(reader))
        return io_fail(error, reader->path, comma->line,
                       "'%s' is two values under rows of one; if the comma is decimal, give "
                       "--decimal comma",
                       comma->text);
    if (!text->like_one_number || wanted_columns(reader) == layout->columns ||
        (layout->has_header && layout->delimiter == ',' && !strstr(row[-1].text, ", ")) ||
        mark_asked_for(reader) == POINT || reader->options.labels == IO_LABELS_YES)
        return true;
    const char *start = skip_blanks(row->text);
    int64_t cells = layout->columns + layout->has_labels;
    bool is_decimal = layout->delimiter == ',' && cells == 2 && !any_sighting(text, POINT);
    return io_fail(error, reader->path, row->number,
                   "'%.*s' is ambiguous: it is %" PRId64 " columns with --decimal point, and one "
                   "number %s",
                   io_excerpt(strlen(start)), start, cells,
                   is_decimal ? "with --decimal comma"
                              : "if you write it without spaces and thousands separators");
}

/* pandas heads unnamed columns 0, 1, 2. */
static bool drop_column_numbers(struct io_reader *reader)
{
    struct text *text = reader->state;
    const struct text_layout *layout = &text->layout;
    const struct text_line *row = &text->head[layout->first_row];
    if (layout->has_labels || text->rows < 2 || !text_counts_from(row->text, layout->delimiter, 0))
        return false;
    bool surplus = text->rows == text_wanted_rows(reader) + 1;
    bool unlike = !text->first_is_whole || !text->rest_is_whole;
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
    return surplus && unlike;
}

static bool resembles_labels(const struct text *text)
{
    size_t width = (size_t)text->layout.columns << text->is_complex;
    const double *value = text->values;
    bool counts = text->rows > 2 && (*value == 0 || *value == 1), rises = true;
    for (int64_t row = 1; row < text->rows; row++, value += width) {
        counts = counts && value[width] == *value + 1;
        rises = rises && value[width] > *value;
    }
    return text->first_is_whole && *text->values >= 0 &&
           (counts || (text->layout.has_header && (rises || !text->rest_is_whole)));
}

static bool settle_labels(struct io_reader *reader, struct io_error *error)
{
    struct text *text = reader->state;
    struct text_layout *layout = &text->layout;
    enum io_labels asked = reader->options.labels;
    int64_t wanted = wanted_columns(reader), line = text->head[layout->first_row].number;
    if (layout->has_labels || layout->columns < 2 || asked == IO_LABELS_NO ||
        (wanted && layout->columns != wanted + 1))
        return true;
    if (asked == IO_LABELS_UNSET && (reader->purpose == READ_ANY || !resembles_labels(text)))
        return true;
    if (asked == IO_LABELS_UNSET && !(wanted && layout->has_header))
        return io_fail(error, reader->path, line,
                       "the first column is ambiguous: it is row labels, beside %" PRId64
                       " column%s of numbers, with --labels yes, and one of %" PRId64
                       " columns with --labels no",
                       layout->columns - 1, layout->columns == 2 ? "" : "s", layout->columns);

    size_t skip = (size_t)1 << text->is_complex, width = skip * (size_t)--layout->columns;
    for (size_t row = 0; row < (size_t)text->rows; row++)
        memmove(text->values + row * width, text->values + row * (width + skip) + skip,
                width * sizeof *text->values);
    reader_note(reader, line, "skipped the first column as row labels");
    return true;
}

bool text_settle(struct io_reader *reader, struct io_error *error)
{
    const struct text *text = reader->state;
    if (text->declared_line)
        return settle_marks(reader, error);
    return settle_columns(reader, error) && settle_marks(reader, error) &&
           (drop_column_numbers(reader) || settle_labels(reader, error));
}
