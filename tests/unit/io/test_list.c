#include "support.h"

#include <stdio.h>
#include <sys/stat.h>

static void assert_entry(const struct io_list_entry *entry, const char *expected)
{
    char found[256];
    snprintf(found, sizeof found, "%d|%s|%s|%s", (int)entry->line, entry->a,
             entry->b ? entry->b : "-", entry->x);
    assert_string_equal(found, expected);
}

static void paths_are_unquoted_and_resolved(void **state)
{
    (void)state;
    static const char *const expected[] = {"3|d/a|d/../b|/x", "4|d/my a|d/b #1|d/x y",
                                           "5|d/euler's|d/q\"|d/x#2", "6|d/sub/a b|-|d/$x"};
    assert_int_equal(mkdir("d", 0700), 0);
    put_text("d/list", "\xef\xbb\xbf# systems\r\n\r\n  a\t../b /x # first\r\n"
                       "\"my a\" 'b #1' x\\ y\neuler's \"q\\\"\" x#2\nsub/\"a b\" $x");
    struct io_list list;
    struct io_error error;
    assert_true(io_list_read("d/list", IO_LIST_EITHER, &list, &error));
    assert_int_equal(list.count, COUNT(expected));
    for (size_t i = 0; i < COUNT(expected); i++)
        assert_entry(&list.entries[i], expected[i]);
    io_list_free(&list);

    assert_true(io_list_read(put_pipe("a b x\n", 6), IO_LIST_WITH_B, &list, &error));
    assert_entry(list.entries, "1|a|b|x");
    io_list_free(&list);
}

static void a_bad_line_is_kept_with_its_fault(void **state)
{
    (void)state;
    struct io_list list;
    struct io_error error;
    assert_true(io_list_read(put_text("f", "a b \"x\na b x\n"), IO_LIST_WITH_B, &list, &error));
    assert_int_equal(list.count, 2);
    assert_string_equal(list.entries[0].fault, "a quote is not closed");
    assert_null(list.entries[0].a);
    assert_null(list.entries[1].fault);
    assert_entry(&list.entries[1], "2|a|b|x");
    io_list_free(&list);
}

static void bad_lists_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\na x\nb\n", "f:2: expected the paths A B X, found 2"},
        {"my a b x\n", "f:1: expected the paths A B X, found 4; put quotes"},
        {"a b \"x\n", "f:1: a quote is not closed"},
        {"a '' x\n", "f:1: a path is empty"},
        {"# nothing\n", "f: the list is empty"},
        {"", "f: the list is empty"}};
    struct io_list list;
    struct io_error error;
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_false(io_list_read(put_text("f", cases[i][0]), IO_LIST_WITH_B, &list, &error));
        assert_error(&error, IO_FAULT_INPUT, cases[i][1]);
        assert_null(list.entries);
    }
    assert_false(io_list_read("absent", IO_LIST_WITH_B, &list, &error));
    assert_error(&error, IO_FAULT_INPUT, "absent: cannot open");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IO_TEST(paths_are_unquoted_and_resolved),
        IO_TEST(a_bad_line_is_kept_with_its_fault),
        IO_TEST(bad_lists_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
