#include "io/number.h"

#include <endian.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "io/lines.h"

__extension__ typedef unsigned __int128 uint128;

enum {
    MAX_EXACT_DIGITS = 19, /* fit 64 bits */
    MAX_EXACT_POWER = 27,  /* of five, likewise */
    DECIDING_DIGITS = 800  /* no halfway point between doubles has more */
};

/* Powers of five, and 2^127 over each of them once it is shifted up to fill 64 bits. */
#define FIVE(power)                                                                                \
    {                                                                                              \
        power, (uint64_t)(((uint128)1 << 127) / ((power) << __builtin_clzll(power)))               \
    }
#define SEVEN_FIVES(p)                                                                             \
    FIVE(p), FIVE((p)*5), FIVE((p)*25), FIVE((p)*125), FIVE((p)*625), FIVE((p)*3125),              \
        FIVE((p)*15625)
__extension__ static const struct {
    uint64_t power, reciprocal;
} fives[MAX_EXACT_POWER + 1] = {SEVEN_FIVES(UINT64_C(1)), SEVEN_FIVES(UINT64_C(78125)),
                                SEVEN_FIVES(UINT64_C(6103515625)),
                                SEVEN_FIVES(UINT64_C(476837158203125))};

static double power_of_two(int64_t exponent)
{
    uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

/* digits x 10^exponent. The integer arithmetic is exact, or keeps 63 bits and a sticky bit, so
 * the one rounding is the conversion to double. */
static inline double scale_exactly(uint64_t digits, int64_t exponent)
{
    if (exponent >= 0)
        return (double)((uint128)digits * fives[exponent].power) * power_of_two(exponent);

    uint64_t divisor = fives[-exponent].power;
    int up = __builtin_clzll(digits) + 63;
    int down = __builtin_clzll(divisor);
    /* Half the quotient, too low by less than 2. That rounds alike unless a halfway point between
     * doubles is that near, and those are multiples of 256. */
    int64_t half = (int64_t)((uint128)(digits << (up - 63)) * fives[-exponent].reciprocal >> 65);
    if (((half + 1) & 255) > 1)
        return (double)half * power_of_two(exponent + down - up + 1);

    uint128 dividend = (uint128)digits << up;
    divisor <<= down;
    uint64_t quotient = (uint64_t)(dividend / divisor);
    quotient |= (uint128)quotient * divisor != dividend;
    return (double)quotient * power_of_two(exponent + down - up);
}

/* The same for any run of digits, in which a decimal mark is ignored. strtod gets no mark, so
 * the locale has no say. */
static double scale_slowly(const char *digits, const char *end, int64_t exponent)
{
    char text[DECIDING_DIGITS + 32];
    size_t used = 0;
    bool sticky = false;
    for (; digits < end; digits++) {
        if (!is_digit(*digits) || (used == 0 && *digits == '0'))
            continue;
        if (used < DECIDING_DIGITS) {
            text[used++] = *digits;
        } else {
            sticky |= *digits != '0';
            exponent++;
        }
    }
    (void)snprintf(text + used, sizeof text - used, "%de%lld", sticky, (long long)exponent - 1);
    return strtod(text, NULL);
}

static double scale(uint64_t value, int64_t significant, const char *digits, const char *end,
                    int64_t exponent)
{
    if (significant > MAX_EXACT_DIGITS || llabs(exponent) > MAX_EXACT_POWER)
        return scale_slowly(digits, end, exponent);
    return value == 0 ? 0 : scale_exactly(value, exponent);
}

const char *number_scan_count(const char *text, int64_t *count)
{
    if (!is_digit(*text))
        return NULL;
    int64_t value = 0;
    for (; is_digit(*text); text++)
        value = value < INT64_MAX / 10 ? value * 10 + (*text - '0') : INT64_MAX;
    *count = value;
    return text;
}

/* Past 1e99 Fortran drops the letter, as in 0.1250-100. In 0.125-100j that is no exponent. */
static bool is_bare_exponent(const char *text)
{
    return (*text == '+' || *text == '-') && text[1] >= '1' && text[1] <= '3' &&
           is_digit(text[2]) && is_digit(text[3]) && strchr(" \t,;|)\"'", text[4]);
}

static const char *scan_exponent(const char *text, bool has_fraction, int64_t *exponent,
                                 unsigned *traits)
{
    const int64_t beyond_any_line = 1000000000;
    bool has_letter = *text == 'e' || *text == 'E' || *text == 'd' || *text == 'D';
    if (!has_letter && !(has_fraction && is_bare_exponent(text)))
        return text;
    const char *sign = text + has_letter;
    bool negative = *sign == '-';
    int64_t size = 0;
    const char *end = number_scan_count(sign + (negative || *sign == '+'), &size);
    if (!end)
        return text;
    if (size > beyond_any_line)
        size = beyond_any_line;
    *exponent += negative ? -size : size;
    *traits |= NUMBER_EXPONENT;
    return end;
}

static const char *scan_word(const char *text, double *value)
{
    bool is_nan = strncasecmp(text, "nan", 3) == 0;
    if (!is_nan && strncasecmp(text, "inf", 3) != 0)
        return NULL;
    *value = is_nan ? NAN : INFINITY;
    return text + (strncasecmp(text, "infinity", 8) == 0 ? 8 : 3);
}

static const char *scan_digits(const char *text, uint64_t *value)
{
    uint64_t sum = *value;
    for (; is_digit(*text); text++)
        sum = sum * 10 + (uint64_t)(*text - '0');
    *value = sum;
    return text;
}

static const char *scan_unsigned(const char *text, bool comma, double *value, unsigned *traits)
{
    uint64_t digits = 0;
    const char *end = scan_digits(text, &digits);
    int64_t whole = end - text;
    int64_t fraction = 0;
    if (*end == '.' || (comma && *end == ',' && whole > 0 && is_digit(end[1]))) {
        *traits |= *end == '.' ? NUMBER_POINT : NUMBER_COMMA;
        end = scan_digits(end + 1, &digits);
        fraction = end - text - whole - 1;
    }
    if (whole + fraction == 0)
        return scan_word(text, value);

    int64_t significant = whole + fraction;
    for (const char *at = text;
         significant > MAX_EXACT_DIGITS && at < end && (*at == '0' || !is_digit(*at)); at++)
        significant -= *at == '0';
    int64_t exponent = -fraction;
    const char *after = scan_exponent(end, fraction > 0, &exponent, traits);
    if (fraction == 3 && whole >= 1 && whole <= 3 && *text != '0' && after == end)
        *traits |= NUMBER_LIKE_THOUSANDS;
    *value = scale(digits, significant, text, end, exponent);
    return after;
}

static const char *scan_signed(const char *text, bool comma, double *value, unsigned *traits)
{
    bool negative = *text == '-';
    const char *end = scan_unsigned(text + (negative || *text == '+'), comma, value, traits);
    if (end && negative)
        *value = -*value;
    return end;
}

const char *number_scan(const char *text, double *value)
{
    unsigned traits = 0;
    return scan_signed(text, false, value, &traits);
}

/* Adds up to eight digits to `sum` without a branch, and returns how many there were. */
static inline int scan_eight(const char *text, uint64_t *sum)
{
    static const uint64_t tens[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
    const uint64_t ones = 0x0101010101010101;
    uint64_t bytes;
    memcpy(&bytes, text, sizeof bytes);
    bytes = le64toh(bytes) ^ ones * '0';
    uint64_t others = (bytes | (bytes + ones * 6)) & ones * 0xf0;
    int count = others ? __builtin_ctzll(others) / 8 : 8;
    /* With zeros in front, neighbours merge into pairs, fours and the whole. */
    bytes = bytes << (32 - 4 * count) << (32 - 4 * count);
    bytes = (bytes * 10 + (bytes >> 8)) & 0x00ff00ff00ff00ff;
    bytes = (bytes * 100 + (bytes >> 16)) & 0x0000ffff0000ffff;
    *sum = *sum * tens[count] + (uint32_t)(bytes * 10000 + (bytes >> 32));
    return count;
}

const char *number_scan_usual(const char *text, double *value)
{
    static const double signs[] = {1, -1};
    bool negative = *text == '-';
    text += negative;
    uint64_t digits = 0;
    int whole = 0, fraction = 0;
    for (; whole <= MAX_EXACT_DIGITS && is_digit(*text); whole++)
        digits = digits * 10 + (uint64_t)(*text++ - '0');
    if (*text == '.') {
        fraction = scan_eight(++text, &digits);
        if (fraction == 8)
            fraction += scan_eight(text + 8, &digits);
        if (fraction == 16)
            fraction += scan_eight(text + 16, &digits);
        text += fraction;
    }
    int exponent = -fraction;
    if ((*text | 0x20) == 'e') {
        int sign = 1 - 2 * (text[1] == '-');
        text += 1 + (text[1] == '-' || text[1] == '+');
        if (!is_digit(*text))
            return NULL;
        int size = *text++ - '0';
        if (is_digit(*text))
            size = size * 10 + (*text++ - '0');
        exponent += sign * size;
    }
    if (whole == 0 || whole + fraction > MAX_EXACT_DIGITS || abs(exponent) > MAX_EXACT_POWER ||
        (unsigned char)*text > ' ')
        return NULL;
    *value = signs[negative] * (digits ? scale_exactly(digits, exponent) : 0);
    return text;
}

static const char *scan_imaginary_unit(const char *text)
{
    if (text[0] == 'i' && text[1] == 'm')
        return text + 2;
    return *text == 'i' || *text == 'j' || *text == 'I' || *text == 'J' ? text + 1 : NULL;
}

/* What follows the first number of 2j, 1+2j or 1 - 2i. */
static const char *scan_complex_tail(const char *text, bool comma, struct number *number)
{
    const char *end = scan_imaginary_unit(text);
    if (end) {
        number->imaginary = number->real;
        number->real = 0;
        return end;
    }
    const char *sign = skip_blanks(text);
    if (*sign != '+' && *sign != '-')
        return NULL;
    /* The part may have a sign of its own: older NumPy writes 1+-2j. */
    end = scan_signed(skip_blanks(sign + 1), comma, &number->imaginary, &number->traits);
    if (*sign == '-')
        number->imaginary = -number->imaginary;
    return end ? scan_imaginary_unit(end) : NULL;
}

/* (1+2j) or (1,2), but not (1), which accountants mean as -1. */
static const char *scan_parenthesised(const char *text, struct number *number)
{
    const char *end = scan_signed(skip_blanks(text + 1), false, &number->real, &number->traits);
    if (!end)
        return NULL;
    const char *next = skip_blanks(end);
    end = *next == ','
              ? scan_signed(skip_blanks(next + 1), false, &number->imaginary, &number->traits)
              : scan_complex_tail(end, false, number);
    if (!end)
        return NULL;
    end = skip_blanks(end);
    return *end == ')' ? end + 1 : NULL;
}

bool number_parse(const char *text, size_t length, struct number *number)
{
    *number = (struct number){0};
    const char *end;
    if (*text == '(') {
        end = scan_parenthesised(text, number);
    } else {
        /* A comma just past the end is a delimiter, so it counts only where one lies inside. */
        bool comma = text[length] != ',' || memchr(text, ',', length);
        end = scan_signed(text, comma, &number->real, &number->traits);
        if (end == text + length)
            return true;
        end = end ? scan_complex_tail(end, comma, number) : NULL;
    }
    number->traits |= NUMBER_COMPLEX;
    return end == text + length;
}

static int put_digits(char *text, uint64_t value)
{
    int count = 1;
    for (uint64_t rest = value; rest >= 10; rest /= 10)
        count++;
    for (int i = count - 1; i >= 0; i--, value /= 10)
        text[i] = (char)('0' + value % 10);
    return count;
}

/* Finds digits x 10^exponent that reads as a positive value: 15 digits, or 16, or else 17. */
static uint64_t short_decimal(double value, int *exponent)
{
    char text[48];
    (void)snprintf(text, sizeof text, "%.16e", value);
    const char *mark = strrchr(text, 'e');
    uint64_t full = (uint64_t)(text[0] - '0');
    scan_digits(mark - 16, &full);
    *exponent = (int)strtol(mark + 1, NULL, 10) - 16;

    for (int dropped = 2; dropped > 0; dropped--) {
        uint64_t unit = dropped == 2 ? 100 : 10;
        uint64_t rounded = (full + unit / 2) / unit;
        int count = put_digits(text, rounded);
        if (scale(rounded, count, text, text + count, *exponent + dropped) == value) {
            *exponent += dropped;
            return rounded;
        }
    }
    return full;
}

static char *put_positive(char *to, double value)
{
    int exponent = 0;
    uint64_t decimal = short_decimal(value, &exponent);
    for (; decimal % 10 == 0; decimal /= 10)
        exponent++;
    char digits[20];
    int count = put_digits(digits, decimal);
    int leading = exponent + count - 1; /* the first digit's power of ten */
    int shown = leading < -4 || leading > 15 ? leading : 0;
    leading -= shown;
    exponent -= shown;

    for (int place = leading > 0 ? leading : 0; place >= 0 || place >= exponent; place--) {
        if (place == -1)
            *to++ = '.';
        int index = leading - place;
        *to++ = (char)(index >= 0 && index < count ? digits[index] : '0');
    }
    return shown ? to + snprintf(to, sizeof "e+308", "e%+03d", shown % 1000) : to;
}

size_t number_format(char text[NUMBER_MAX_TEXT], double value)
{
    char *to = text;
    if (signbit(value) && !isnan(value))
        *to++ = '-';
    if (value == 0)
        *to++ = '0';
    else if (isfinite(value))
        to = put_positive(to, fabs(value));
    else
        to = mempcpy(to, isnan(value) ? "nan" : "inf", 3);
    return (size_t)(to - text);
}
