/* Finds the table in the first lines of a text file: its delimiter, titles, header and labels. */
#include <string.h>

#include "io/formats/text/text.h"

/* In the order in which they are tried. A label could hide any of them, so the others come before
 * the comma, which may be decimal. */
static const char COMMA_THEN_SPACE[] = ";|\t, ", SPACE_THEN_COMMA[] = ";|\t ,";

static const char LABEL_HEADS[] = "index|idx|id|row|Unnamed: 0|";

/* What the fields of a line are, under one delimiter. */
struct census {
    struct field first;
    int64_t indent;      /* empty cells before it */
    int64_t last, cells; /* the column of the last field, and of the last cell if that is empty */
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
        census.last = fields.column;
        census.quoted += field.quoted;
        census.numbers += census.fields > 0 && field_is_number(&field);
        census.numberlike += field.length > 0 && is_numberlike(&field);
        census.has_spaced_thousands |= field_parse_grouped(&field, ' ', &number);
    }
    census.cells = fields.column + (*line && line[strlen(line) - 1] == delimiter);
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
            *layout = (struct text_layout){*delimiter, census->fields - label, label, 0, 0};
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

/* R quotes the labels, and no number. Others quote a number for its decimal comma. */
static bool has_quoted_label(const struct census *row)
{
    return row->first.quoted && row->quoted == 1 &&
           !memchr(row->first.text, ',', row->first.length);
}

/* Whether line i is a row that its header marks as labelled, as pandas and R do. A header
 * of other numbers than the columns' own could be a row that lacks its first. */
static bool header_marks_labels(const struct text_line *head, int i, enum io_labels labels,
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
    if (field_is_among(&header.first, LABEL_HEADS))
        return header.fields == row.fields && field_count(&row.first) >= 0;
    if (header.fields != row.numbers)
        return false;
    if (header.quoted == header.fields && has_quoted_label(&row))
        return true;
    if (delimiter == ' ')
        return is_blank(*line) && text_counts_from(line, ' ', 0);
    return header.indent == 1 &&
           (header.numberlike == 0 || labels == IO_LABELS_YES ||
            text_counts_from(line, delimiter, 0) || field_is_name(&row.first) ||
            (text_counts_from(line, delimiter, 1) && field_count(&row.first) == 1));
}

static bool find_first_row(struct text *text, const char *delimiters, enum io_labels labels)
{
    const struct text_line *head = text->head;
    struct text_layout *layout = &text->layout, next;
    struct census row;
    for (int i = 0; i < text->head_count; i++) {
        bool marked = header_marks_labels(head, i, labels, layout) ||
                      (fits(head[i].text, SPACE_THEN_COMMA, true, layout, &row) &&
                       has_quoted_label(&row) && field_count(&row.first) >= 0);
        if (marked && labels == IO_LABELS_NO) /* names stay labels */
            fits(head[i].text, (char[]){layout->delimiter, 0}, false, layout, &row);
        if (marked ||
            (fits(head[i].text, delimiters, false, layout, &row) &&
             !(i + 1 < text->head_count && header_marks_labels(head, i + 1, labels, &next)))) {
            layout->first_row = i;
            return true;
        }
    }
    return false;
}

/* Titles such as "Run 7" look like named rows too, so the last lines decide. Without any row, the
 * likeliest delimiter of the last line gives the most useful message. */
static void find_named_rows(struct text *text, const char *delimiters)
{
    const char *last = text->head[text->head_count - 1].text, *likely = strpbrk(last, ";|\t");
    char delimiter = *(likely ? likely : strchr(last, ',') ? "," : " ");
    struct text_layout *layout = &text->layout, found;
    *layout = (struct text_layout){delimiter, take_census(last, delimiter).fields, false,
                                   text->head_count - 1, 0};
    for (int i = text->head_count - 1; i >= 0; i--) {
        struct census row;
        bool named =
            fits(text->head[i].text, delimiters, true, &found, &row) && field_is_name(&row.first);
        if (layout->has_labels &&
            !(named && found.delimiter == layout->delimiter && found.columns == layout->columns))
            return;
        if (named)
            *layout = (struct text_layout){found.delimiter, found.columns, true, i, 0};
    }
}

/* The cells at the start of a header that are empty or head labels. */
static int64_t count_label_heads(const char *header, char delimiter)
{
    struct fields fields = fields_of(header, delimiter);
    for (struct field field; fields_next(&fields, &field);)
        if (!field_is_among(&field, LABEL_HEADS))
            break;
    return fields.column - 1;
}

void text_find_layout(const struct io_reader *reader)
{
    struct text *text = reader->state;
    struct text_layout *layout = &text->layout, same;
    const char *delimiters = text_expects_commas(reader) ? SPACE_THEN_COMMA : COMMA_THEN_SPACE;
    enum io_labels labels = reader->options.labels;
    if (reader->purpose == READ_MATRIX && labels == IO_LABELS_NO) /* that is meant for B */
        labels = IO_LABELS_UNSET;
    if (!find_first_row(text, delimiters, labels))
        find_named_rows(text, delimiters);

    int titles =
        layout->first_row - header_marks_labels(text->head, layout->first_row, labels, &same);
    int64_t width = layout->columns + layout->has_labels;
    struct census line = {0};
    for (int i = 0; i < layout->first_row; i++) {
        line = take_census(text->head[i].text, layout->delimiter);
        if (i < titles && (line.fields == width
                               ? 2 * line.numberlike >= width
                               : 2 * line.numberlike > line.fields && is_numberlike(&line.first)))
            layout->first_row = i;
    }
    if (layout->first_row > 0 && (line.fields == width || line.fields == width - 1))
        layout->header = line.fields;
    /* A last column that has a header and no values would pass for a trailing delimiter. */
    struct census row = take_census(text->head[layout->first_row].text, layout->delimiter);
    if (layout->delimiter != ' ' && line.last > row.last && line.last == row.cells)
        layout->columns++;
    text->has_label_levels = layout->first_row > 0 && line.last == row.last &&
                             count_label_heads(text->head[layout->first_row - 1].text,
                                               layout->delimiter) > row.indent + 1;
}
