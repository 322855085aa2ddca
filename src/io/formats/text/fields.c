#include "io/formats/text/fields.h"

#include <string.h>
#include <strings.h>

#include "io/lines.h"

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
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

bool fields_next(struct fields *fields, struct field *field)
{
    char delimiter = fields->delimiter;
    const char *start = skip_padding(fields->next, delimiter);
    const char *rest = fields->ahead && fields->ahead > start ? fields->ahead : start;
    while (*rest == delimiter || is_blank(*rest))
        rest++;
    if (*rest == '\0')
        return false;
    fields->ahead = rest;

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
    return true;
}

bool field_is_number(const struct field *field)
{
    struct number number;
    return number_parse(field->text, field->length, &number);
}

static bool is_spreadsheet_error(const char *text)
{
    static const char *const errors[] = {"#N/A",   "#DIV/0!", "#VALUE!", "#REF!",
                                         "#NAME?", "#NUM!",   "#NULL!"};
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        if (strncmp(text, errors[i], strlen(errors[i])) == 0)
            return true;
    return false;
}

bool field_is_missing_mark(const struct field *field)
{
    static const char *const marks[] = {"NA", "N/A", "null", "None", "missing", "?", "-", "--"};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
        if (strlen(marks[i]) == field->length &&
            strncasecmp(field->text, marks[i], field->length) == 0)
            return true;
    return is_spreadsheet_error(field->text);
}

bool field_is_name(const struct field *field)
{
    char first = *field->text;
    return field->length > 0 && (is_letter(first) || first == '_' || (first & 0x80)) &&
           !field_is_number(field) && !field_is_missing_mark(field);
}

bool field_is_count(const struct field *field, int64_t expected)
{
    int64_t count = 0;
    return number_scan_count(field->text, &count) == field->text + field->length &&
           count == expected;
}

bool text_is_filler(const char *line)
{
    line = skip_blanks(line);
    if (*line == '%' || (*line == '#' && !is_spreadsheet_error(line)) ||
        strncmp(line, "```", 3) == 0)
        return true;
    return line[strspn(line, " \t\f\v,;|\"")] == '\0';
}

bool text_has_spaced_thousands(const char *row)
{
    static const char digits[] = "0123456789";
    if (!strchr(skip_blanks(row), '\t'))
        return false;
    for (const char *cell = row; *cell; cell += strcspn(cell, "\t")) {
        cell += strspn(cell, "\t +-");
        size_t lead = strspn(cell, digits);
        if (lead >= 1 && lead <= 3 && cell[lead] == ' ' && strspn(cell + lead + 1, digits) == 3)
            return true;
    }
    return false;
}

bool text_is_grouped_number(const char *row, char separator)
{
    static const char digits[] = "0123456789";
    row = skip_blanks(row);
    row += *row == '+' || *row == '-';
    size_t lead = strspn(row, digits);
    if (lead < 1 || lead > 3 || *row == '0')
        return false;
    for (row += lead; *row == separator && strspn(row + 1, digits) == 3;)
        row += 4;
    if (*row != separator && (*row == '.' || *row == ','))
        row += 1 + strspn(row + 1, digits);
    return *skip_blanks(row) == '\0';
}

bool text_is_spaced_complex(const char *row)
{
    struct fields fields = fields_of(row, ' ');
    struct field real, imaginary, more;
    struct number first, second;
    return fields_next(&fields, &real) && fields_next(&fields, &imaginary) &&
           !fields_next(&fields, &more) && (*imaginary.text == '+' || *imaginary.text == '-') &&
           number_parse(real.text, real.length, &first) && !(first.traits & NUMBER_COMPLEX) &&
           number_parse(imaginary.text, imaginary.length, &second) &&
           (second.traits & NUMBER_COMPLEX) && second.real == 0;
}

bool text_is_scale_factor(const char *line)
{
    static const char octave[] = "Common scale factor is";
    const char *start = skip_blanks(line), *star = strchr(start, '*');
    return strncmp(start, octave, strlen(octave)) == 0 ||
           (star && *skip_blanks(star + 1) == '\0' &&
            field_is_number(&(struct field){start, strcspn(start, " \t*"), false}));
}

bool text_gaps_differ(const char *row, const char *other)
{
    if (!strchr(row, '\t') || strchr(row, ' ') || strchr(other, ' '))
        return false;
    for (bool differ = false;; row++, other++) {
        size_t length = strcspn(row, "\t");
        size_t other_length = strcspn(other, "\t");
        differ |= (length == 0) != (other_length == 0);
        row += length;
        other += other_length;
        if (!*row || !*other)
            return differ && *row == *other;
    }
}

void text_cut_comment(char *line)
{
    for (char *mark = line; (mark = strpbrk(mark, "#%")); mark++) {
        if (mark == line || !is_blank(mark[-1]))
            continue;
        /* 5 % is a percentage unless words follow. */
        const char *next = *mark == '%' ? skip_blanks(mark + 1) : mark;
        if (*mark == '#' ? !is_spreadsheet_error(mark) : is_letter(*next)) {
            *mark = '\0';
            break;
        }
    }
}
