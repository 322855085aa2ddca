#include "support.h"

#include <math.h>

#include "common/json.h"

static void strings_are_valid_whatever_their_bytes(void **state)
{
    (void)state;
    static const char *const examples[][2] = {
        {NULL, "null"},
        {"", "\"\""},
        {"a\"b\\c/", "\"a\\\"b\\\\c/\""},
        {"\n\x1b\x7f", "\"\\u000a\\u001b\\u007f\""},
        {"\u00e9\u20ac\U0010ffff", "\"\u00e9\u20ac\U0010ffff\""},
        {"\xe9!", "\"\\ufffd!\""},                                /* Latin-1 */
        {"\xe2\x82", "\"\\ufffd\\ufffd\""},                       /* cut short */
        {"\xc0\xa2", "\"\\ufffd\\ufffd\""},                       /* an overlong quote */
        {"\xed\xa0\x80", "\"\\ufffd\\ufffd\\ufffd\""},            /* a surrogate */
        {"\xf4\x90\x80\x80", "\"\\ufffd\\ufffd\\ufffd\\ufffd\""}, /* past U+10FFFF */
    };
    for (size_t i = 0; i < COUNT(examples); i++) {
        char text[64] = "";
        FILE *out = fmemopen(text, sizeof text, "w");
        json_string(out, examples[i][0]);
        assert_int_equal(fclose(out), 0);
        assert_string_equal(text, examples[i][1]);
    }
}

static void numbers_are_short_exact_or_null(void **state)
{
    (void)state;
    static const struct {
        double value;
        const char *text;
    } examples[] = {{0, "0"},
                    {0.1, "0.1"},
                    {-1e300, "-1e+300"},
                    {0x1p-52, "2.220446049250313e-16"},
                    {0.1 + 0.2, "0.30000000000000004"},
                    {NAN, "null"},
                    {-INFINITY, "null"}};
    for (size_t i = 0; i < COUNT(examples); i++) {
        char text[64] = "";
        FILE *out = fmemopen(text, sizeof text, "w");
        json_number(out, examples[i].value);
        assert_int_equal(fclose(out), 0);
        assert_string_equal(text, examples[i].text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(strings_are_valid_whatever_their_bytes),
        cmocka_unit_test(numbers_are_short_exact_or_null),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
