#include "support.h"

#include <stdlib.h>

#include "cli/common/options.h"

static void sizes_expand_in_order_and_replace_the_list(void **state)
{
    (void)state;
    static const int64_t expected[] = {7, 1, 2, 3, 10, 20, 1000000};
    struct failure failure = {0};
    struct size_list list = {0};
    assert_true(parse_sizes("1-32", LARGEST_SYSTEM, &list, &failure));
    assert_true(parse_sizes("7,1-3,10-29:10,1000000", LARGEST_SYSTEM, &list, &failure));
    assert_int_equal(list.count, COUNT(expected));
    assert_memory_equal(list.sizes, expected, sizeof expected);
    free(list.sizes);
}

static void bad_sizes_are_usage_errors(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "",    "0",     "-4",      "4,",       ",4",
        "4-",  "5-2",   "1-9:0",   "4:2",      "4 8",
        "1e3", "1-9:x", "1000001", "1-100001", "99999999999999999999"};
    for (size_t i = 0; i < COUNT(texts); i++) {
        struct failure failure = {0};
        struct size_list list = {0};
        assert_false(parse_sizes(texts[i], LARGEST_SYSTEM, &list, &failure));
        assert_int_equal(failure.status, EXIT_USAGE);
        free(list.sizes);
    }
}

static void integers_are_plain_digits_within_their_range(void **state)
{
    (void)state;
    struct failure failure = {0};
    int64_t value = 0;
    assert_true(parse_integer("-n", "010", 10, 10, &value, &failure));
    assert_int_equal(value, 10);
    assert_true(parse_integer("-n", "9223372036854775807", 0, INT64_MAX, &value, &failure));
    assert_int_equal(value, INT64_MAX);

    assert_false(parse_integer("-n", "11", 1, 10, &value, &failure));
    assert_string_equal(failure.message, "-n takes a whole number from 1 to 10, not '11'");
    static const char *const texts[] = {"", "0", " 1", "+1", "1.0", "0x1", "9223372036854775808"};
    for (size_t i = 0; i < COUNT(texts); i++)
        assert_false(parse_integer("-n", texts[i], 1, INT64_MAX, &value, &failure));
}

static void names_match_the_enums_of_the_library(void **state)
{
    (void)state;
    struct failure failure = {0};
    for (gpusolve_type type = GPUSOLVE_F32; type <= GPUSOLVE_C128; type++) {
        assert_int_equal(parse_type(gpusolve_type_name(type), &failure), type);
        assert_int_equal(failure.status, 0);
    }
    assert_string_equal(engine_name(GPUSOLVE_ENGINE_AUTO), "auto");
    assert_string_equal(engine_name(GPUSOLVE_ENGINE_NATIVE), "native");
    assert_string_equal(engine_name(GPUSOLVE_ENGINE_VENDOR), "vendor");
    assert_string_equal(backend_name(GPUSOLVE_BACKEND_AUTO), "auto");
    assert_string_equal(backend_name(GPUSOLVE_BACKEND_CPU), "cpu");
    assert_string_equal(backend_name(GPUSOLVE_BACKEND_CUDA), "cuda");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_expand_in_order_and_replace_the_list),
        cmocka_unit_test(bad_sizes_are_usage_errors),
        cmocka_unit_test(integers_are_plain_digits_within_their_range),
        cmocka_unit_test(names_match_the_enums_of_the_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
