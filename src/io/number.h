/* Numbers to and from text, correctly rounded and whatever the locale. */
#ifndef GPUSOLVE_IO_NUMBER_H
#define GPUSOLVE_IO_NUMBER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { NUMBER_MAX_TEXT = 32 };

/* How a number was spelled. */
enum number_trait {
    NUMBER_POINT = 1,
    NUMBER_COMMA = 2,
    NUMBER_EXPONENT = 4,
    NUMBER_COMPLEX = 8,
    NUMBER_LIKE_THOUSANDS = 16 /* 1,234 or 12.500: the mark could also group digits */
};

struct number {
    double real, imaginary;
    unsigned traits;
};

/* Scans a real number at the start of a string. Returns its end, or NULL if there is none. */
const char *number_scan(const char *text, double *value);

/* The same, but faster, for a number as programs usually print it, with a blank or a line end after
 * it. NULL for any other. It may look at NUMBER_LOOKAHEAD bytes, whatever they hold. */
enum { NUMBER_LOOKAHEAD = 64 };
const char *number_scan_usual(const char *text, double *value);

/* Scans digits likewise. A count too large for int64_t becomes INT64_MAX. */
const char *number_scan_count(const char *text, int64_t *count);

/* True if `length` bytes of a string are one real or complex number, with a decimal point or a
 * decimal comma. */
bool number_parse(const char *text, size_t length, struct number *number);

/* Writes a short text that reads back as `value`, without a NUL. Returns its length. */
size_t number_format(char text[NUMBER_MAX_TEXT], double value);

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

#endif
