#include "io/formats/text/fields.h"

#include <string.h>
#include <strings.h>

#include "io/lines.h"

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c & 0x80);
}

static const char *skip_padding(const char *text, char delimiter)
{
    while (is_blank(*text) && (delimiter == ' ' || *text != delimiter))
        text++;
    return text;
}

static bool ends_field(char c, char delimiter)
{
    return c == '\0' || (delimiter == ' ' ? is_blank(c) : c == delimiter);
}

/* The quote that closes a field, or NULL if the field is not simply quoted. */
static const char *closing_quote(const char *open, char delimiter)
{
    const char *close = strchr(open + 1, *open);
    while (close && close[1] == *open)
        close = strchr(close + 2, *open);
    if (!close)
        return NULL;
    const char *after = delimiter == ' ' ? close + 1 : skip_padding(close + 1, delimiter);
    return ends_field(*after, delimiter) ? close : NULL;
}

static const char *end_of_bare_field(const char *text, char delimiter)
{
    if (*text == '(') { /* (1, 2) is one number */
        const char *close = text + 1 + strcspn(text + 1, "()");
        text = *close == ')' ? close : text;
    }
    if (delimiter != ' ')
        return strchrnul(text, delimiter);
    for (;;) {
        text += strcspn(text, " \t\f\v");
        const char *sign = skip_blanks(text);
        if ((*sign != '+' && *sign != '-') || sign[1] != ' ') /* and so is 1 + 2i */
            return text;
        text = skip_blanks(sign + 1);
    }
}

static void take_field(struct fields *fields, struct field *field)
{
    char delimiter = fields->delimiter;
    const char *start = skip_padding(fields->next, delimiter);
    const char *end = *start == '"' || *start == '\'' ? closing_quote(start, delimiter) : NULL;
    const char *after;
    field->quoted = end;
    if (end) {
        start = skip_blanks(start + 1);
        after = skip_padding(end + 1, delimiter);
    } else {
        after = end = end_of_bare_field(start, delimiter);
    }
    while (end > start && is_blank(end[-1]))
        end--;
    field->text = start;
    field->length = (size_t)(end - start);
    fields->next = after + (*after == delimiter);
}

bool fields_next(struct fields *fields, struct field *field)
{
    int64_t before = fields->column;
    const char *start;
    do {
        start = fields->next;
        if (!*start)
            return false;
        take_field(fields, field);
        fields->column++;
    } while (field->length == 0);

    if (fields->column == before + 1)
        return true;
    if (before == 0 || fields->delimiter == '\t') {
        fields->gaps =
            (fields->gaps * 1000003 + (uint64_t)before) * 1000003 + (uint64_t)fields->column;
    } else {
        *field = (struct field){"", 0, false};
        fields->next = start;
        fields->column--;
    }
    return true;
}

bool field_is_number(const struct field *field)
{
    struct number number;
    return number_parse(field->text, field->length, &number);
}

/* In any language these end in ! or ?, but for the short ones such as #N/A and #NV. */
static bool is_spreadsheet_error(const char *text)
{
    size_t length = strcspn(text, " \t,;|\"");
    if (*text != '#' || length < 3 || strcspn(text, "abcdefghijklmnopqrstuvwxyz") < length)
        return false;
    return strchr("!?", text[length - 1]) || (text[1] == 'N' && length <= 4);
}

bool field_is_among(const struct field *field, const char *words)
{
    for (; *words; words = strchr(words, '|') + 1)
        if (strcspn(words, "|") == field->length && !strncasecmp(field->text, words, field->length))
            return true;
    return false;
}

bool field_is_missing_mark(const struct field *field)
{
    return field_is_among(field, "NA|N/A|null|None|missing|?|") ||
           is_spreadsheet_error(field->text);
}

bool field_is_name(const struct field *field)
{
    return field->length > 0 && (is_letter(*field->text) || *field->text == '_') &&
           !field_is_number(field) && !field_is_missing_mark(field);
}

int64_t field_count(const struct field *field)
{
    int64_t count = -1;
    return number_scan_count(field->text, &count) == field->text + field->length ? count : -1;
}

bool text_counts_from(const char *line, char delimiter, int64_t first)
{
    struct fields fields = fields_of(line, delimiter);
    for (struct field field; fields_next(&fields, &field); first++)
        if (field_count(&field) != first)
            return false;
    return true;
}

bool field_parse_grouped(const struct field *field, char separator, struct number *number)
{
    static const char digits[] = "0123456789";
    char plain[64];
    const char *text = field->text, *end = text + field->length;
    size_t sign = *text == '+' || *text == '-', lead = strspn(text + sign, digits);
    if (field->length >= sizeof plain || lead < 1 || lead > 3 || text[sign] == '0' ||
        sign + lead >= field->length || text[sign + lead] != separator)
        return false;
    char *to = mempcpy(plain, text, sign + lead);
    for (text += sign + lead;
         end - text >= 4 && *text == separator && strspn(text + 1, digits) == 3; text += 4)
        to = mempcpy(to, text + 1, 3);
    if (text < end && (*text == separator || (*text != '.' && *text != ',')))
        return false;
    to = mempcpy(to, text, (size_t)(end - text));
    *to = '\0';
    return number_parse(plain, (size_t)(to - plain), number);
}

bool text_is_filler(const char *line)
{
    line = skip_blanks(line);
    if (*line == '%' || (*line == '#' && !is_spreadsheet_error(line)) ||
        strncmp(line, "```", 3) == 0)
        return true;
    return line[strspn(line, " \t\f\v,;|\"")] == '\0';
}

/* Anything less could be a cell: #NV, a row of #### or the sign of 5 %. */
void text_cut_comment(char *line)
{
    for (char *mark = line; (mark = strpbrk(mark, "#%")); mark++) {
        if (mark == line || !is_blank(mark[-1]) || mark[1] != ' ')
            continue;
        const char *next = skip_blanks(mark + 1);
        struct field word = {next, strcspn(next, " \t,;|"), false};
        if (field_is_name(&word)) {
            *mark = '\0';
            break;
        }
    }
}
