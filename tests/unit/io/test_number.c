#include "support.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "io/number.h"

static void assert_scans_as_strtod(const char *text)
{
    double value = 0;
    double expected = strtod(text, NULL);
    assert_ptr_equal(number_scan(text, &value), text + strlen(text));
    if (value != expected || !signbit(value) != !signbit(expected))
        fail_msg("%s gave %a, not %a", text, value, expected);

    char padded[1200 + NUMBER_LOOKAHEAD];
    memset(padded, '7', sizeof padded);
    *stpcpy(padded, text) = '\n';
    const char *end = number_scan_usual(padded, &value);
    if (end && (*end != '\n' || value != expected || !signbit(value) != !signbit(expected)))
        fail_msg("%s gave %a the fast way, not %a", text, value, expected);
}

static void the_fast_way_takes_usual_numbers_and_no_damaged_one(void **state)
{
    (void)state;
    static const char usual[][NUMBER_LOOKAHEAD] = {
        "-3.45584192064786E-1", "0.000000000000000000e+00", "12", "1.", "-0.0", "0.12345678 9"};
    static const char other[][NUMBER_LOOKAHEAD] = {
        "", "-", ".", "1e", "1e+", "1.2.3", "1.5x", "1.25:", "1.5\xfa", "1e100", "1,5"};
    double value = 0;
    for (size_t i = 0; i < COUNT(usual); i++) {
        assert_ptr_equal(number_scan_usual(usual[i], &value), usual[i] + strcspn(usual[i], " "));
        assert_true(value == strtod(usual[i], NULL));
    }
    for (size_t i = 0; i < COUNT(other); i++)
        assert_null(number_scan_usual(other[i], &value));
}

static void hard_cases_round_correctly(void **state)
{
    (void)state;
    static const char *const texts[] = {"9007199254740993",
                                        "9007199254740993.0000000000000000001",
                                        "9007199254740995",
                                        "1e23",
                                        "4503599627370496.5",
                                        "4503599627370497.5",
                                        "18446744073709551616",
                                        "9999999999999999999e27",
                                        "1e-27",
                                        "2.4703282292062327e-324",
                                        "2.4703282292062328e-324",
                                        "1.7976931348623158e308",
                                        "1.7976931348623159e308",
                                        "-0",
                                        "0e999999999999999999999",
                                        "1e-999999999999999999999",
                                        "0.000000000000000000000000000000000001e36"};
    for (size_t i = 0; i < COUNT(texts); i++)
        assert_scans_as_strtod(texts[i]);

    char long_tie[1200];
    snprintf(long_tie, sizeof long_tie, "9007199254740993.%01000d", 1);
    assert_scans_as_strtod(long_tie);
}

static void fortran_exponents_without_a_letter_are_read(void **state)
{
    (void)state;
    struct number number;
    assert_true(number_parse("-0.1250-100", 11, &number));
    assert_true(number.real == -0.125e-100 && number.imaginary == 0);
    assert_true(number_parse("0.5+300", 7, &number));
    assert_true(number.real == 0.5e300);
    assert_true(number_parse("0.125-100j", 10, &number));
    assert_true(number.real == 0.125 && number.imaginary == -100);
    assert_false(number_parse("12-100", 6, &number));
    assert_false(number_parse("1.5-10", 6, &number));
}

static void random_decimals_round_correctly(void **state)
{
    (void)state;
    for (int i = 0; i < 200000; i++) {
        char text[64];
        uint64_t digits = random_bits();
        digits >>= random_below(64);
        snprintf(text, sizeof text, "%" PRIu64 "e%" PRId64, digits, random_below(71) - 35);
        assert_scans_as_strtod(text);

        /* The decimals of 19 digits that are nearest to a tie. */
        double below = ldexp((double)(digits | 1), (int)random_below(80) - 70);
        snprintf(text, sizeof text, "%.18Le", ((long double)below + nextafter(below, DBL_MAX)) / 2);
        assert_scans_as_strtod(text);
    }
}

static void near_misses_are_no_numbers(void **state)
{
    (void)state;
    static const char *const texts[] = {"",      "-",   ".",    "e5",    "1e",   "1e+", "--1",
                                        "1.2.3", "1,",  "0x10", "1_000", "j",    "1+2", "1+j",
                                        "2j+1",  "(1)", "(1,2", "nano",  "info", "1 2"};
    struct number number;
    for (size_t i = 0; i < COUNT(texts); i++)
        if (number_parse(texts[i], strlen(texts[i]), &number))
            fail_msg("'%s' was taken for a number", texts[i]);
}

static void formatting_is_short(void **state)
{
    (void)state;
    static const struct {
        double value;
        const char *text;
    } cases[] = {{0.1, "0.1"},
                 {-0.0, "-0"},
                 {1200, "1200"},
                 {4.0 / 3, "1.3333333333333333"},
                 {0.1 + 0.2, "0.30000000000000004"},
                 {1e-4, "0.0001"},
                 {-1.5e-5, "-1.5e-05"},
                 {1e23, "1e+23"},
                 {DBL_MAX, "1.7976931348623157e+308"},
                 {-INFINITY, "-inf"},
                 {-NAN, "nan"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        char text[NUMBER_MAX_TEXT + 1] = "";
        number_format(text, cases[i].value);
        assert_string_equal(text, cases[i].text);
    }
}

static void strtod_reads_formatted_numbers_back(void **state)
{
    (void)state;
    for (int i = 0; i < 100000; i++) {
        double value = (double)random_bits();
        value = ldexp(value, i % 2 ? (int)random_below(2100) - 1140 : (int)random_below(90) - 90);
        char text[NUMBER_MAX_TEXT + 1] = "";
        number_format(text, value);
        if (strtod(text, NULL) != value)
            fail_msg("%a gave %s", value, text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IO_TEST(the_fast_way_takes_usual_numbers_and_no_damaged_one),
        IO_TEST(hard_cases_round_correctly),
        IO_TEST(fortran_exponents_without_a_letter_are_read),
        IO_TEST(random_decimals_round_correctly),
        IO_TEST(near_misses_are_no_numbers),
        IO_TEST(formatting_is_short),
        IO_TEST(strtod_reads_formatted_numbers_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
