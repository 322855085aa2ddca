#include "support.h"

#include "mps/hooks/numbering.h"

static struct gpu_list inventory;
static struct cause cause;

/* A digit for each card in PCI order: its minor. A + after it adds a MIG instance. */
static void set_inventory(const char *layout)
{
    inventory.count = 0;
    for (int card = 0, minor = 0; *layout; layout++) {
        bool is_instance = *layout == '+';
        minor = is_instance ? minor : *layout - '0';
        struct gpu gpu = {.minor = minor, .is_split = !is_instance && layout[1] == '+'};
        TEXT_FORMAT(gpu.uuid, is_instance ? "MIG-%c" : "GPU-%c", 'a' + card++);
        gpu_add(&inventory, &gpu);
    }
}

/* The last letters of the UUIDs by index, or "refused". */
static const char *spell(bool ok, const struct gpu_list *ordered)
{
    static char letters[MOST_GPUS + 1];
    if (!ok)
        return "refused";
    for (int i = 0; i < ordered->count; i++) {
        assert_int_equal(ordered->at[i].index, i);
        letters[i] = (char)(ordered->at[i].uuid[0] ? ordered->at[i].uuid[4] : '-');
    }
    letters[ordered->count] = '\0';
    return letters;
}

static const char *order(enum numbering numbering)
{
    struct gpu_list ordered;
    return spell(numbering_apply(numbering, &inventory, &ordered, &cause), &ordered);
}

static const char *listed(const char *listing)
{
    char copy[1024];
    struct gpu_list ordered;
    TEXT_FORMAT(copy, "%s", listing);
    return spell(numbering_parse(copy, &inventory, &ordered, &cause), &ordered);
}

TEST(the_admin_s_choice_is_pci_order_or_the_minors)
{
    set_inventory("2031");
    assert_string_equal(order(NUMBERING_PCI), "abcd");
    assert_string_equal(order(NUMBERING_MINOR), "bdac");
    assert_string_equal(order(NUMBERING_AUTO), "refused");
    assert_cause_has(&cause, "set gpu_numbering");
    set_inventory("31");
    assert_string_equal(order(NUMBERING_MINOR), "-b-a");
    set_inventory("0123");
    assert_string_equal(order(NUMBERING_AUTO), "abcd");
}

#define GPU(count, files)                                                                          \
    "slurmd: Gres Name=gpu Type=h100 Count=" #count " Index=0 ID=7696487 File=/nowhere/" files     \
    " Links=(null) Flags=HAS_FILE\n"

TEST(indices_follow_the_lines_of_slurmd)
{
    const char *cases[][2] = {
        {GPU(4, "nvidia[0-3]"), "bdac"},
        {GPU(2, "nvidia[2-3]") GPU(2, "nvidia[0-1]"), "acbd"},
        {"slurmd: warning: The following autodetected GPUs are being ignored:\n"
         "slurmd:     GRES[gpu] Type:t400 Count:1 File:/dev/nvidia0\n" GPU(1, "nvidia2")
             GPU(1, "nvidia3") GPU(1, "nvidia1"),
         "acd"},
        {"Gres Name=shard Count=8 File=/nowhere/nvidia2\n" GPU(2, "nvidia[0,9]"), "b-"},
        {GPU(1, "nvidia2,/dev/nvidia-caps/nvidia-cap21") GPU(1, "nvidia0"), "-b"},
        {GPU(2, "card[0-1]"), "--"},
        {GPU(2, "nvidia[0-"), "refused"},
        {"error: Discarding the following config-only GPU due to lack of File specification:\n" GPU(
             1, "nvidia0"),
         "refused"},
        {"slurmd: Gres Name=gpu Type=(null) Count=4 ID=7696487 Flags=CountOnly\n", "refused"},
        {"", "refused"},
    };
    set_inventory("2031");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_string_equal(listed(cases[i][0]), cases[i][1]);
}

TEST(a_split_card_counts_as_its_instances)
{
    set_inventory("01++2");
    assert_string_equal(order(NUMBERING_PCI), "acde");
    assert_string_equal(order(NUMBERING_AUTO), "refused");
}

TEST(lists_hold_indices_ranges_and_uuids)
{
    assert_true(numbering_check_list("0,2-3,GPU-1f,MIG-GPU-1f/1/0", &cause));
    const char *bad[] = {"", "0,", "-1", "3-2", "0-999999999", "GPU-", "GPU-a b", "a", "1\n"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_false(numbering_check_list(bad[i], &cause));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_admin_s_choice_is_pci_order_or_the_minors),
        cmocka_unit_test(indices_follow_the_lines_of_slurmd),
        cmocka_unit_test(a_split_card_counts_as_its_instances),
        cmocka_unit_test(lists_hold_indices_ranges_and_uuids),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
