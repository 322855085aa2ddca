/* The text that Octave's save writes by default: variables under comments that give their name,
 * type and size. The values of the one that is wanted are held as the file lists them, so memory
 * grows with the file and not with what its header promises. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "io/error.h"
#include "io/formats/column_major.h"
#include "io/number.h"
#include "io/shape.h"

enum layout { OTHER, DENSE, SCALAR, DIAGONAL, PERMUTATION, SPARSE, RANGE };

struct header {
    char name[128];
    int64_t line;
    enum layout layout;
    bool is_complex, is_single, by_columns;
    int axes;
    int64_t size[COLUMN_MAJOR_MAX_AXES], entries;
    double range[3]; /* base, limit and increment */
};

struct octave {
    struct header header;
    struct doubles values; /* unless the layout is dense, each comes after its row and column */
};

/* What follows "# KEY:", or NULL. */
static const char *value_of(const char *line, const char *key)
{
    line = skip_blanks(line);
    if (*line != '#' && *line != '%')
        return NULL;
    line = skip_blanks(line + 1);
    size_t length = strlen(key);
    return strncmp(line, key, length) == 0 && line[length] == ':' ? skip_blanks(line + length + 1)
                                                                  : NULL;
}

static bool take_word(const char **text, const char *word)
{
    size_t length = strlen(word);
    if (strncmp(*text, word, length) != 0 || ((*text)[length] && !is_blank((*text)[length])))
        return false;
    *text = skip_blanks(*text + length);
    return true;
}

static void parse_type(const char *type, struct header *header)
{
    static const char *const integers[] = {"bool",  "int8",   "int16",  "int32", "int64",
                                           "uint8", "uint16", "uint32", "uint64"};
    take_word(&type, "global");
    enum layout layout = take_word(&type, "sparse") ? SPARSE : DENSE;
    header->is_single = take_word(&type, "float");
    header->is_complex = take_word(&type, "complex");
    bool is_integer = false;
    for (size_t i = 0; i < sizeof integers / sizeof *integers; i++)
        is_integer = is_integer || take_word(&type, integers[i]);
    if (take_word(&type, "diagonal"))
        layout = DIAGONAL;
    else if (take_word(&type, "permutation"))
        layout = PERMUTATION;

    if (take_word(&type, "range") || take_word(&type, "double_range"))
        layout = RANGE;
    else if (take_word(&type, "scalar") || (is_integer && !*type))
        layout = SCALAR;
    else if (!take_word(&type, "matrix"))
        layout = OTHER;
    header->layout = *type ? OTHER : layout;
}

bool octave_starts_variable(const char *line)
{
    struct header header = {0};
    const char *type = value_of(line, "type");
    if (type)
        parse_type(type, &header);
    return header.layout != OTHER || strncmp(line, "# Created by Octave", 19) == 0;
}

static bool fail_variable(const struct io_reader *reader, const char *cause, struct io_error *error)
{
    return !reader->lines.failed &&
           io_fail(
               error, reader->path, reader->lines.number,
               "%s; save the variable again, or remove its '# type:' line if it is a plain table",
               cause);
}

/* The next word of the data, which may be on a later line. NULL where the variable ends. */
static const char *next_word(struct lines *lines, const char *text, struct io_error *error)
{
    while (!*(text = skip_blanks(text))) {
        if (!lines_next(lines, error))
            return NULL;
        text = skip_blanks(lines->text);
        if (value_of(text, "name") || value_of(text, "type")) {
            lines_repeat(lines);
            return NULL;
        }
        if (*text == '#' || *text == '%')
            text = "";
    }
    return text;
}

static bool next_number(struct io_reader *reader, const char **text, struct number *number,
                        struct io_error *error)
{
    const char *word = next_word(&reader->lines, *text, error);
    if (!word)
        return fail_variable(reader, "there are fewer values than Octave's header promises", error);
    size_t length = strcspn(word, " \t");
    *text = word + length;
    return (number_parse(word, length, number) && !(number->traits & NUMBER_COMMA)) ||
           io_fail(error, reader->path, reader->lines.number, "'%.*s' is not a number",
                   io_excerpt(length), word);
}

/* A whole number from `least` to `most`. */
static bool next_index(struct io_reader *reader, const char **text, int64_t least, int64_t most,
                       int64_t *index, struct io_error *error)
{
    struct number number = {0};
    if (!next_number(reader, text, &number, error))
        return false;
    if (!(number.real >= (double)least && number.real <= (double)most))
        return fail_variable(reader, "a size or an index is out of range", error);
    *index = (int64_t)number.real;
    return true;
}

/* Reads the comments after the type, and whatever else gives the size. */
static bool read_size(struct io_reader *reader, struct header *header, struct io_error *error)
{
    struct lines *lines = &reader->lines;
    int64_t axes = 0;
    double *range = header->range;
    header->axes = 2;
    header->size[0] = header->size[1] = header->layout == SCALAR ? 1 : -1;
    while (lines_next(lines, error)) {
        const char *line = skip_blanks(lines->text), *value;
        if ((*line && *line != '#' && *line != '%') || value_of(line, "name")) {
            lines_repeat(lines);
            break;
        }
        if ((value = value_of(line, "rows")) || (value = value_of(line, "size")))
            number_scan_count(value, &header->size[0]);
        if ((value = value_of(line, "columns")) || (value = value_of(line, "size")))
            number_scan_count(value, &header->size[1]);
        if ((value = value_of(line, "nnz")))
            number_scan_count(value, &header->entries);
        if ((value = value_of(line, "ndims")))
            number_scan_count(value, &axes);
        if ((value = value_of(line, "orient")))
            header->by_columns = header->layout == PERMUTATION && *value == 'c';
    }
    const char *text = "";
    if (header->layout == DENSE && axes >= 2 && axes <= COLUMN_MAJOR_MAX_AXES) {
        header->axes = (int)axes;
        header->by_columns = true;
        for (int axis = 0; axis < axes; axis++)
            if (!next_index(reader, &text, 0, SHAPE_MAX_ELEMENTS, &header->size[axis], error))
                return false;
    }
    for (int i = 0; header->layout == RANGE && i < 3; i++) {
        struct number number = {0};
        if (!next_number(reader, &text, &number, error))
            return false;
        range[i] = number.real;
    }
    if (header->layout == RANGE) {
        /* The limit counts if only rounding misses it. */
        double steps = floor((range[1] - range[0]) / range[2] * (1 + 0x1p-50));
        header->size[0] = 1;
        header->size[1] = steps >= 0 && steps < 0x1p40 ? (int64_t)steps + 1 : 0;
    }
    return (!lines->failed && header->size[0] >= 0 && header->size[1] >= 0) ||
           fail_variable(reader, "Octave's header lacks the size", error);
}

static bool append(struct io_reader *reader, const double *values, size_t count,
                   struct io_error *error)
{
    struct octave *octave = reader->state;
    if (!doubles_reserve(&octave->values, count, reader->path, error))
        return false;
    memcpy(octave->values.at + octave->values.used, values, count * sizeof *values);
    octave->values.used += count;
    return true;
}

static bool read_entry(struct io_reader *reader, const char **text, int64_t i,
                       struct io_error *error)
{
    const struct header *header = &((const struct octave *)reader->state)->header;
    int64_t rows = header->size[0], columns = header->size[1], row = i + 1, column = i + 1;
    struct number number = {.real = 1};
    if (header->layout == SPARSE && (!next_index(reader, text, 1, rows, &row, error) ||
                                     !next_index(reader, text, 1, columns, &column, error)))
        return false;
    if (header->layout == PERMUTATION ? !next_index(reader, text, 1, smaller(rows, columns),
                                                    header->by_columns ? &row : &column, error)
                                      : !next_number(reader, text, &number, error))
        return false;
    if (!header->is_complex && (number.traits & NUMBER_COMPLEX))
        return fail_variable(reader, "a complex value is under a real type", error);
    const double entry[] = {(double)row - 1, (double)column - 1, number.real, number.imaginary};
    return header->layout == DENSE ? append(reader, entry + 2, 1 + header->is_complex, error)
                                   : append(reader, entry, 4, error);
}

static bool read_values(struct io_reader *reader, struct io_error *error)
{
    const struct header *header = &((const struct octave *)reader->state)->header;
    int64_t count = smaller(header->size[0], header->size[1]);
    if (header->layout == DENSE)
        count = shape_elements(&reader->shape);
    else if (header->layout == SPARSE || header->layout == RANGE)
        count = header->layout == SPARSE ? header->entries : 0;

    const char *text = "";
    for (int64_t i = 0; i < count; i++)
        if (!read_entry(reader, &text, i, error))
            return false;
    if (next_word(&reader->lines, text, error))
        return fail_variable(reader, "there are more values than Octave's header promises", error);
    return !reader->lines.failed;
}

static bool load(struct io_reader *reader, struct io_error *error)
{
    const struct header *header = &((const struct octave *)reader->state)->header;
    struct dtype dtype = {SCALAR_FLOAT, header->is_single ? 4 : 8, header->is_complex, false};
    if (!column_major_set_shape(reader, dtype_read_as(&dtype), header->axes, header->size, error) ||
        !shape_check(&reader->shape, SHAPE_MAX_TEXT_ELEMENTS, reader->path, header->line, error))
        return false;
    return reader->purpose == READ_SHAPE_ONLY || read_values(reader, error);
}

/* The members of a struct, a cell or an object look like variables, as do the values that a
 * function has captured. Only counting tells where they end. */
static int64_t members_declared(const char *line, bool in_cell, int64_t *rows)
{
    int64_t count = 0;
    const char *value = value_of(line, "rows");
    if (value)
        number_scan_count(value, rows);
    if ((value = value_of(line, in_cell ? "columns" : "length")))
        number_scan_count(value, &count);
    return smaller(count, INT32_MAX) * (in_cell ? smaller(*rows, INT32_MAX) : 1);
}

static bool octave_open(struct io_reader *reader, struct io_error *error)
{
    struct octave *octave = reader->state;
    struct lines *lines = &reader->lines;
    struct header header = {0};
    int64_t members = 0, rows = 0;
    bool in_struct = false, in_cell = false, found = false;
    reader->random_access = true;
    while (lines_next(lines, error)) {
        const char *name = value_of(lines->text, "name"), *type = value_of(lines->text, "type");
        if (name)
            (void)snprintf(header.name, sizeof header.name, "%.*s", (int)strcspn(name, " \t"),
                           name);
        if (in_struct || in_cell)
            members = smaller(members + members_declared(lines->text, in_cell, &rows), INT32_MAX);
        if (!type)
            continue;
        header.line = lines->number;
        parse_type(type, &header);
        in_struct =
            strstr(type, "struct") || strstr(type, "class") || strstr(type, "function handle");
        in_cell = strstr(type, "cell");
        if (members > 0 || header.name[0] == '<') {
            members -= members > 0;
        } else if (header.layout == OTHER) {
            catalog_add_other(reader->catalog, header.name);
        } else if (read_size(reader, &header, error)) {
            catalog_add_array(reader->catalog, header.name, header.axes, header.size);
            if (!found && reader->purpose != READ_NAMES &&
                (!reader->name || strcmp(reader->name, header.name) == 0)) {
                found = true;
                octave->header = header;
                if (!load(reader, error))
                    return false;
            }
        } else {
            return false;
        }
        header = (struct header){0};
    }
    return !lines->failed && ((found && reader->name) || reader_choose(reader, error));
}

static bool octave_read(struct io_reader *reader, int64_t first, int64_t count, gpusolve_type type,
                        void *data, struct io_error *error)
{
    (void)error;
    const struct octave *octave = reader->state;
    const struct header *header = &octave->header;
    struct io_shape shape = reader->shape;
    struct numbers numbers = {{SCALAR_FLOAT, sizeof(double), header->is_complex, false},
                              (const char *)octave->values.at,
                              NULL};
    if (header->layout == DENSE) {
        shape.batch_last ^= !header->by_columns; /* rows are the columns of the transpose */
        column_major_gather(&numbers, &shape, first, count, type, data);
        return true;
    }
    size_t each = gpusolve_type_size(type);
    memset(data, 0, (size_t)(count * shape.size[1]) * each);
    bool is_range = header->layout == RANGE;
    for (int64_t i = 0; i < (is_range ? header->size[1] : (int64_t)octave->values.used / 4); i++) {
        const double step[] = {0, (double)i, header->range[0] + (double)i * header->range[2], 0};
        const double *entry = is_range ? step : octave->values.at + 4 * i;
        int64_t slice = (int64_t)entry[shape.batch_last] - first;
        int64_t place = slice * shape.size[1] + (int64_t)entry[!shape.batch_last];
        if (slice >= 0 && slice < count)
            dtype_convert(&numbers.dtype, entry + 2, type, (char *)data + (size_t)place * each, 1);
    }
    return true;
}

static void octave_close(struct io_reader *reader)
{
    free(((struct octave *)reader->state)->values.at);
}

const struct reader_format octave_reader = {sizeof(struct octave), octave_open, octave_read,
                                            octave_close, NULL};
