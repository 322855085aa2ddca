#include "io/formats/text/layout.h"

#include <string.h>
#include <strings.h>

#include "io/formats/text/fields.h"
#include "io/lines.h"

/* What the fields of a line are, under one delimiter. */
struct census {
    struct field first;
    int64_t fields, empty, numbers, quoted;
    int64_t numberlike; /* numbers, and what may be a mistyped or missing one */
};

static bool has_digit(const struct field *field)
{
    for (size_t i = 0; i < field->length; i++)
        if (is_digit(field->text[i]))
            return true;
    return false;
}

static struct census take_census(const char *line, char delimiter)
{
    struct census census = {.first.text = ""};
    struct fields fields = fields_of(line, delimiter);
    for (struct field field; fields_next(&fields, &field); census.fields++) {
        if (census.fields == 0)
            census.first = field;
        bool number = field_is_number(&field);
        census.empty += field.length == 0;
        census.quoted += field.quoted;
        census.numbers += number;
        census.numberlike += number || field_is_missing_mark(&field) ||
                             (has_digit(&field) && !field_is_name(&field));
    }
    return census;
}

static bool fits_plain(const char *line, bool decimal_commas, struct text_layout *layout)
{
    for (const char *delimiter = decimal_commas ? "; ,|" : ",; |"; *delimiter; delimiter++) {
        if (*delimiter != ' ' && !strchr(line, *delimiter))
            continue;
        struct census census = take_census(line, *delimiter);
        if (census.fields > 0 && census.numbers == census.fields) {
            *layout = (struct text_layout){.delimiter = *delimiter, .columns = census.fields};
            return true;
        }
    }
    return false;
}

bool text_is_plain_row(const char *line, bool decimal_commas)
{
    struct text_layout layout;
    return fits_plain(line, decimal_commas, &layout);
}

static bool fits_labelled(const char *line, char delimiter, struct text_layout *layout)
{
    struct census census = take_census(line, delimiter);
    bool empty = census.first.length == 0;
    if (census.fields < 2 || census.numbers != census.fields - 1 ||
        !(empty || field_is_name(&census.first)))
        return false;
    *layout = (struct text_layout){.delimiter = delimiter,
                                   .columns = census.numbers,
                                   .labels = empty ? LABELS_EMPTY : LABELS_NAMES};
    return true;
}

bool text_counts_from(const char *line, char delimiter, int64_t first)
{
    struct fields fields = fields_of(line, delimiter);
    for (struct field field; fields_next(&fields, &field); first++)
        if (!field_is_count(&field, first))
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

/* The labels that a header vouches for in a table of `width` fields, as pandas and R write it. */
static enum text_labels labels_under(const char *header, char delimiter, int64_t width)
{
    if (delimiter == ' ' && *header == '\t')
        delimiter = '\t';
    struct fields rest = fields_of(header, delimiter);
    struct field corner;
    bool indented = delimiter == ' ' && is_blank(*header);
    if (!indented && (!fields_next(&rest, &corner) || (corner.length && !is_index_name(&corner))))
        return LABELS_NONE;

    struct census census = take_census(rest.next, delimiter);
    if (width < 2 || census.fields != width - 1 || census.empty > 0)
        return LABELS_NONE;
    if (text_counts_from(rest.next, delimiter, 0) ||
        (!indented && text_counts_from(rest.next, delimiter, 1)))
        return LABELS_COUNT;
    if (indented || census.numberlike > 0)
        return LABELS_NONE;
    return corner.length ? LABELS_COUNT : LABELS_ANY;
}

/* Turns the first column of a plain table into labels if the line above it says so. */
static bool find_index(const struct text_line *head, struct text_layout *layout)
{
    const char *header = head[layout->first_row - 1].text;
    struct census row = take_census(head[layout->first_row].text, layout->delimiter);
    enum text_labels labels = labels_under(header, layout->delimiter, row.fields);
    /* R's write.table quotes the row numbers, and gives them no column in the header. */
    if (row.first.quoted && row.quoted == 1 && row.fields > 1 &&
        take_census(header, layout->delimiter).quoted == row.fields - 1)
        labels = LABELS_COUNT;

    layout->first_count = field_is_count(&row.first, 1);
    if (labels == LABELS_NONE ||
        (labels == LABELS_COUNT && !field_is_count(&row.first, layout->first_count)))
        return false;
    layout->labels = labels;
    layout->columns--;
    return true;
}

static bool find_plain(const struct text_line *head, int count, bool decimal_commas,
                       struct text_layout *layout, bool *has_header)
{
    for (int i = 0; i < count; i++) {
        if (!fits_plain(head[i].text, decimal_commas, layout))
            continue;
        /* A header of numbers over an index looks like a row until the next line is seen. */
        struct text_layout next;
        if (i + 1 < count && fits_plain(head[i + 1].text, decimal_commas, &next)) {
            next.first_row = i + 1;
            *has_header = find_index(head, &next);
            if (*has_header) {
                *layout = next;
                return true;
            }
        }
        layout->first_row = i;
        *has_header = i > 0 && find_index(head, layout);
        return true;
    }
    return false;
}

/* Titles such as "Run 7" look like labelled rows too, so the last lines decide. */
static bool find_labelled(const struct text_line *head, int count, struct text_layout *layout,
                          bool *has_header)
{
    bool found = false;
    while (!found && count-- > 0)
        for (const char *delimiter = ";\t,| "; !found && *delimiter; delimiter++)
            found = fits_labelled(head[count].text, *delimiter, layout);
    if (!found)
        return false;

    struct text_layout above;
    while (count > 0 && fits_labelled(head[count - 1].text, layout->delimiter, &above) &&
           above.labels == layout->labels && above.columns == layout->columns)
        count--;
    layout->first_row = count;
    *has_header = count > 0 && labels_under(head[count - 1].text, layout->delimiter,
                                            layout->columns + 1) != LABELS_NONE;
    return true;
}

static bool may_be_damaged_row(const char *line, const struct text_layout *layout)
{
    struct census census = take_census(line, layout->delimiter);
    int64_t width = layout->columns + (layout->labels != LABELS_NONE);
    int64_t filled = census.fields - census.empty;
    bool named = field_is_name(&census.first);
    if (width > 1 && !line[strspn(line, "- \t,;|")]) /* a rule, or units left open */
        return false;
    if (census.fields == width)
        return 2 * census.numberlike >= filled;
    if (named && layout->labels == LABELS_NAMES)
        return census.numbers > 1;
    if (named && (width == 1 || census.numbers < width))
        return false;
    return 2 * census.numberlike > filled;
}

/* With no row of numbers in sight, the likeliest delimiter gives the most useful message. */
static void guess(const struct text_line *line, struct text_layout *layout)
{
    const char *delimiter = ";\t,| ";
    while (delimiter[1] && !strchr(line->text, *delimiter))
        delimiter++;
    *layout = (struct text_layout){.delimiter = *delimiter,
                                   .columns = take_census(line->text, *delimiter).fields};
}

void text_layout_find(const struct text_line *head, int count, bool decimal_commas,
                      struct text_layout *layout)
{
    bool has_header = false;
    if (!find_plain(head, count, decimal_commas, layout, &has_header) &&
        !find_labelled(head, count, layout, &has_header)) {
        guess(&head[count - 1], layout);
        layout->first_row = count - 1;
    }
    for (int i = 0; i < layout->first_row - has_header; i++) {
        if (may_be_damaged_row(head[i].text, layout)) {
            layout->first_row = i;
            break;
        }
    }
}
