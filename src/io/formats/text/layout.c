#include "io/formats/text/layout.h"

#include <string.h>
#include <strings.h>

#include "io/formats/text/fields.h"
#include "io/lines.h"

/* In the order in which they are tried. A label could hide any of them, so the others come before
 * the comma, which may be decimal. */
static const char COMMA_THEN_SPACE[] = ";|\t, ", SPACE_THEN_COMMA[] = ";|\t ,";

/* What the fields of a line are, under one delimiter. */
struct census {
    struct field first;
    int64_t indent; /* empty cells before it */
    int64_t fields, quoted;
    int64_t numbers;    /* after the first */
    int64_t numberlike; /* numbers, and what may be a mistyped or missing one */
    bool has_spaced_thousands;
};

static bool is_numberlike(const struct field *field)
{
    return is_digit(field->text[strspn(field->text, "+-.([")]) || field_is_number(field) ||
           field_is_missing_mark(field);
}

static struct census take_census(const char *line, char delimiter)
{
    struct census census = {.first.text = ""};
    struct fields fields = fields_of(line, delimiter);
    for (struct field field; fields_next(&fields, &field); census.fields++) {
        struct number number;
        if (census.fields == 0) {
            census.first = field;
            census.indent = fields.column - 1;
        }
        census.quoted += field.quoted;
        census.numbers += census.fields > 0 && field_is_number(&field);
        census.numberlike += field.length > 0 && is_numberlike(&field);
        census.has_spaced_thousands |= field_parse_grouped(&field, ' ', &number);
    }
    return census;
}

/* True if the line is numbers under some delimiter, apart from a first cell of any kind if `label`.
 * Spaces and tabs may be mixed, unless that would split the 1 200 of a row with tabs. */
static bool fits(const char *line, const char *delimiters, bool label, struct text_layout *layout,
                 struct census *census)
{
    for (const char *delimiter = delimiters; *delimiter; delimiter++) {
        if (*delimiter != ' ' && !strchr(line, *delimiter))
            continue;
        *census = take_census(line, *delimiter);
        if (census->numbers == census->fields - 1 &&
            (label ? census->numbers > 0 : field_is_number(&census->first))) {
            *layout = (struct text_layout){*delimiter, census->fields - label, label, 0, false};
            return true;
        }
        if (*delimiter == '\t' && census->fields > 1 && census->has_spaced_thousands)
            return false;
    }
    return false;
}

bool text_is_plain_row(const char *line)
{
    struct text_layout layout;
    struct census census;
    return fits(line, COMMA_THEN_SPACE, false, &layout, &census);
}

bool text_counts_from(const char *line, char delimiter, int64_t first)
{
    struct fields fields = fields_of(line, delimiter);
    for (struct field field; fields_next(&fields, &field); first++)
        if (field_count(&field) != first)
            return false;
    return true;
}

static bool is_index_name(const struct field *field)
{
    static const char *const names[] = {"index", "idx", "id", "row", "Unnamed: 0"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strlen(names[i]) == field->length &&
            strncasecmp(field->text, names[i], field->length) == 0)
            return true;
    return false;
}

/* R quotes the labels, and no number. Others quote a number for its decimal comma. */
static bool has_quoted_label(const struct census *row)
{
    return row->first.quoted && row->quoted == 1 &&
           !memchr(row->first.text, ',', row->first.length);
}

/* Whether line i is a row that its header marks as labelled, as pandas and R do. A header
 * of other numbers than the columns' own could be a row that lacks its first. */
static bool header_marks_labels(const struct text_line *head, int i, struct text_hints hints,
                                struct text_layout *layout)
{
    struct census row;
    const char *line = i > 0 ? head[i - 1].text : NULL;
    if (!line ||
        !fits(head[i].text, strchr(line, ',') ? COMMA_THEN_SPACE : SPACE_THEN_COMMA, true, layout,
              &row) ||
        row.indent > 0)
        return false;
    char delimiter = layout->delimiter;
    struct census header = take_census(line, delimiter);
    if (is_index_name(&header.first))
        return header.fields == row.fields && field_count(&row.first) >= 0;
    if (header.fields != row.numbers)
        return false;
    if (header.quoted == header.fields && has_quoted_label(&row))
        return true;
    if (delimiter == ' ')
        return is_blank(*line) && text_counts_from(line, ' ', 0);
    return header.indent == 1 &&
           (header.numberlike == 0 || hints.labels == IO_LABELS_YES ||
            text_counts_from(line, delimiter, 0) || field_is_name(&row.first) ||
            (text_counts_from(line, delimiter, 1) && field_count(&row.first) == 1));
}

static bool find_first_row(const struct text_line *head, int count, struct text_hints hints,
                           struct text_layout *layout)
{
    struct census census;
    for (int i = 0; i < count; i++) {
        struct text_layout next;
        bool marked = header_marks_labels(head, i, hints, layout) ||
                      (fits(head[i].text, SPACE_THEN_COMMA, true, layout, &census) &&
                       has_quoted_label(&census) && field_count(&census.first) >= 0);
        if (marked && hints.labels == IO_LABELS_NO &&
            fits(head[i].text, (char[]){layout->delimiter, 0}, false, &next, &census))
            *layout = next;
        if (marked ||
            (fits(head[i].text, hints.decimal_commas ? SPACE_THEN_COMMA : COMMA_THEN_SPACE, false,
                  layout, &census) &&
             !(i + 1 < count && header_marks_labels(head, i + 1, hints, &next)))) {
            layout->first_row = i;
            return true;
        }
    }
    return false;
}

static bool fits_named(const char *line, struct text_hints hints, struct text_layout *layout)
{
    struct census census;
    return fits(line, hints.decimal_commas ? SPACE_THEN_COMMA : COMMA_THEN_SPACE, true, layout,
                &census) &&
           field_is_name(&census.first);
}

/* Titles such as "Run 7" look like labelled rows too, so the last lines decide. */
static bool find_named_rows(const struct text_line *head, int count, struct text_hints hints,
                            struct text_layout *layout)
{
    while (count > 0 && !fits_named(head[count - 1].text, hints, layout))
        count--;
    if (count-- == 0)
        return false;
    struct text_layout above;
    while (count > 0 && fits_named(head[count - 1].text, hints, &above) &&
           above.delimiter == layout->delimiter && above.columns == layout->columns)
        count--;
    layout->first_row = count;
    return true;
}

/* With no row of numbers in sight, the likeliest delimiter gives the most useful message. */
static void guess(const struct text_line *head, int count, struct text_layout *layout)
{
    const char *line = head[count - 1].text, *delimiter = ";\t,| ";
    while (delimiter[1] && !strchr(line, *delimiter))
        delimiter++;
    *layout = (struct text_layout){*delimiter, take_census(line, *delimiter).fields, false,
                                   count - 1, false};
}

void text_layout_find(const struct text_line *head, int count, struct text_hints hints,
                      struct text_layout *layout)
{
    if (!find_first_row(head, count, hints, layout) && !find_named_rows(head, count, hints, layout))
        guess(head, count, layout);
    struct text_layout same;
    int titles = layout->first_row - header_marks_labels(head, layout->first_row, hints, &same);
    int64_t width = layout->columns + layout->has_labels;
    for (int i = 0; i < titles; i++) {
        struct census line = take_census(head[i].text, layout->delimiter);
        if (line.fields == width
                ? 2 * line.numberlike >= width
                : 2 * line.numberlike > line.fields && is_numberlike(&line.first)) {
            layout->first_row = i;
            return;
        }
    }
    if (layout->first_row > 0) {
        int64_t cells = take_census(head[layout->first_row - 1].text, layout->delimiter).fields;
        layout->has_header = cells == width || (cells == width - 1 && layout->delimiter != ',');
    }
}
