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
static const char *order(enum numbering numbering, const char *gres)
{
    static char letters[MOST_GPUS + 1];
    char copy[512];
    struct gpu_list ordered;
    TEXT_FORMAT(copy, "%s", gres ? gres : "");
    if (!numbering_apply(numbering, gres ? copy : NULL, "n07", &inventory, &ordered, &cause))
        return "refused";
    for (int i = 0; i < ordered.count; i++) {
        assert_int_equal(ordered.at[i].index, i);
        letters[i] = (char)(ordered.at[i].uuid[0] ? ordered.at[i].uuid[4] : '-');
    }
    letters[ordered.count] = '\0';
    return letters;
}

TEST(the_admin_s_choice_overrides_gres_conf)
{
    set_inventory("2031");
    assert_string_equal(order(NUMBERING_PCI, "Name=gpu File=/dev/nvidia[0-1]"), "abcd");
    assert_string_equal(order(NUMBERING_MINOR, "AutoDetect=nvml"), "bdac");
    set_inventory("31");
    assert_string_equal(order(NUMBERING_MINOR, NULL), "-b-a");
}

TEST(auto_follows_this_node_s_lines)
{
    const char *cases[][2] = {
        {"AutoDetect=nvml", "abcd"},
        {"Name=gpu File=/dev/nvidia[0-3]", "bdac"},
        {"Name=gpu File=/dev/nvidia[1,3]\nname=GPU Type=x file=/dev/nvidia2", "dca"},
        {"AutoDetect=nvml\nName=gpu File=/dev/nvidia[1-2]", "ad"},
        {"AutoDetect=nvml\nNodeName=n[01-09] AutoDetect=off Name=gpu File=/dev/nvidia[0-1]", "bd"},
        {"NodeName=n7 Name=gpu File=/dev/nvidia0\nNodeName=n07 Name=gpu File=/dev/nvidia3", "c"},
        {"Name=mps File=/dev/nvidia2\nName=gpu File=/dev/nvidia[0,9]", "b-"},
        {"NodeName=other AutoDetect=nvml", "refused"},
        {"Name=gpu Count=4", "refused"},
        {"Name=gpu File=/dev/card[0-3]", "refused"},
        {"AutoDetect=nvidia\nName=gpu File=/dev/nvidia[0-3]", "refused"},
        {NULL, "refused"},
    };
    set_inventory("2031");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_string_equal(order(NUMBERING_AUTO, cases[i][0]), cases[i][1]);
    assert_cause_has(&cause, "set gpu_numbering");
    set_inventory("0123");
    assert_string_equal(order(NUMBERING_AUTO, NULL), "abcd");
}

TEST(a_split_card_counts_as_its_instances)
{
    set_inventory("01++2");
    assert_string_equal(order(NUMBERING_AUTO, "AutoDetect=nvml"), "acde");
    assert_string_equal(order(NUMBERING_AUTO, NULL), "refused");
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
        cmocka_unit_test(the_admin_s_choice_overrides_gres_conf),
        cmocka_unit_test(auto_follows_this_node_s_lines),
        cmocka_unit_test(a_split_card_counts_as_its_instances),
        cmocka_unit_test(lists_hold_indices_ranges_and_uuids),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
