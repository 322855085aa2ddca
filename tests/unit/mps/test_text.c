#include "support.h"

#include <stdlib.h>

#include "mps/hooks/policy.h"
#include "mps/system/ranges.h"
#include "mps/system/slurm_conf.h"

TEST(numbers_are_digits_alone_and_never_wrap)
{
    uint64_t number = 0;
    assert_true(text_to_number("18446744073709551615", UINT64_MAX, &number));
    assert_true(number == UINT64_MAX);
    assert_true(text_to_number("007", 7, &number));
    assert_int_equal(number, 7);
    assert_false(text_to_number("8", 7, &number));
    const char *bad[] = {NULL, "", "-1", "+1", " 1", "1 ", "0x1", "1.0", "18446744073709551616"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_false(text_to_number(bad[i], UINT64_MAX, &number));
}

TEST(words_keep_what_is_quoted_together)
{
    char text[] = "  check 'a b' c\"d 'e\"f '' $(x);", unclosed[] = "a 'b", many[] = "a b c";
    const char *words[6];
    assert_int_equal(text_split_words(text, words, 6), 5);
    assert_string_equal(words[1], "a b");
    assert_string_equal(words[2], "cd 'ef");
    assert_string_equal(words[3], "");
    assert_string_equal(words[4], "$(x);");
    assert_null(words[5]);
    assert_int_equal(text_split_words(unclosed, words, 6), -1);
    assert_int_equal(text_split_words(many, words, 3), -1);
}

TEST(a_cause_is_one_printable_line)
{
    struct cause cause;
    cause_set(&cause, "%s", "a\nphase = running\x1b[2J\xc2\x9b \xc3\xa9");
    cause_set(&cause, "<%s>", cause.text);
    assert_string_equal(cause.text, "<a phase = running?[2J?\? \xc3\xa9>");
}

TEST(comments_and_constraints_match_by_whole_word)
{
    const struct {
        const char *comment, *constraints;
        enum mode mode;
        bool wanted;
    } cases[] = {
        {NULL, NULL, MODE_ALWAYS, true},        {"run 7,nomps;x", NULL, MODE_ALWAYS, false},
        {"a\nnomps", NULL, MODE_ALWAYS, false}, {"nompsx no-mps", NULL, MODE_ALWAYS, true},
        {"lammps", "amps", MODE_OPT_IN, false}, {"no-mps mps=0", NULL, MODE_OPT_IN, false},
        {"x mps", NULL, MODE_OPT_IN, true},     {NULL, "[a100&mps*2]", MODE_OPT_IN, true},
        {"nomps", "mps", MODE_OPT_IN, false},   {"mps", "mps", MODE_NEVER, false},
    };
    struct cause reason;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_int_equal(
            policy_wants_mps(cases[i].mode, cases[i].comment, cases[i].constraints, &reason),
            cases[i].wanted);
}

enum { JOINED_SIZE = 256 };

static bool join(const char *name, void *joined)
{
    size_t used = strlen(joined);
    return text_format((char *)joined + used, JOINED_SIZE - used, "%s ", name);
}

struct search {
    const char *wanted;
    bool found;
};

static bool keep_searching(const char *name, void *context)
{
    struct search *search = context;
    search->found = strcmp(name, search->wanted) == 0;
    return !search->found;
}

static bool holds_name(const char *list, const char *name)
{
    struct search search = {name, false};
    ranges_expand(list, keep_searching, &search);
    return search.found;
}

TEST(host_lists_expand_in_the_order_written)
{
    char joined[JOINED_SIZE] = "";
    assert_true(ranges_expand("n[09-10,3],login,r[1-2]x[5,4]", join, joined));
    assert_string_equal(joined, "n09 n10 n3 login r1x5 r1x4 r2x5 r2x4 ");
    assert_true(holds_name("gpu[001-128]", "gpu017"));
    assert_false(holds_name("gpu[001-128]", "gpu17"));
    assert_false(holds_name("n[0-999999][0-999999]", "other"));
    const char *bad[] = {"n[1", "n[]", "n[2-1]", "n[a]", "n[1,]", "n[1-]"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_false(ranges_expand(bad[i], join, joined));
}

TEST(cpu_lists_become_sets)
{
    cpu_set_t cpus;
    assert_true(ranges_to_cpus("0-3,64", &cpus));
    assert_int_equal(CPU_COUNT(&cpus), 5);
    assert_true(CPU_ISSET(64, &cpus));
    assert_false(ranges_to_cpus("", &cpus));
    assert_false(ranges_to_cpus("0-3x", &cpus));
}

TEST(slurm_keys_match_whole_and_in_any_case)
{
    static const char text[] = "TaskProlog=/a\nprolog = /b PrologFlags=Alloc\nEpilog=\n"
                               "Comment=\"Prolog=/c\" Prolog=\"/d e\"\n";
    const char *rest = text;
    char value[16];
    assert_true(slurm_conf_next(&rest, "Prolog", value, sizeof value));
    assert_string_equal(value, "/b");
    assert_true(slurm_conf_next(&rest, "Prolog", value, sizeof value));
    assert_string_equal(value, "/d e");
    assert_false(slurm_conf_next(&rest, "Prolog", value, sizeof value));
    assert_true(slurm_conf_value(text, "Epilog", value, sizeof value));
    assert_string_equal(value, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_digits_alone_and_never_wrap),
        cmocka_unit_test(words_keep_what_is_quoted_together),
        cmocka_unit_test(a_cause_is_one_printable_line),
        cmocka_unit_test(comments_and_constraints_match_by_whole_word),
        cmocka_unit_test(host_lists_expand_in_the_order_written),
        cmocka_unit_test(cpu_lists_become_sets),
        cmocka_unit_test(slurm_keys_match_whole_and_in_any_case),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
