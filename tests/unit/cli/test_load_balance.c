#include "support.h"

#include <math.h>

#include "cli/solve/load_balance.h"

static void the_dearest_goes_first_to_the_least_loaded(void **state)
{
    (void)state;
    struct load entries[] = {{.cost = 2}, {.cost = 9}, {.cost = 3}, {.cost = 3}, {.cost = 2}};
    static const int owners[] = {1, 0, 1, 1, 1};
    assert_true(load_balance(entries, COUNT(entries), 2));
    for (size_t i = 0; i < COUNT(entries); i++)
        assert_int_equal(entries[i].owner, owners[i]);
}

static void only_a_batch_above_a_fair_share_is_split(void **state)
{
    (void)state;
    struct load entries[] = {{.cost = 40, .can_split = true},
                             {.cost = 40, .can_split = false},
                             {.cost = 20, .can_split = true}};
    assert_true(load_balance(entries, COUNT(entries), 3));
    assert_int_equal(entries[0].owner, OWNER_ALL);
    assert_int_equal(entries[1].owner, 0);
    assert_int_equal(entries[2].owner, 1);

    assert_true(load_balance(entries, 1, 1));
    assert_int_equal(entries[0].owner, 0);
}

static void loads_differ_by_no_more_than_one_entry(void **state)
{
    (void)state;
    enum { ENTRIES = 200, MOST_RANKS = 17, DEAREST = 1000 };
    uint32_t random = 1;
    for (int ranks = 1; ranks <= MOST_RANKS; ranks++) {
        struct load entries[ENTRIES];
        for (int i = 0; i < ENTRIES; i++) {
            random = random * 1664525 + 1013904223;
            entries[i] = (struct load){.cost = 1 + (random >> 8) % DEAREST};
        }
        assert_true(load_balance(entries, ENTRIES, ranks));
        double loads[MOST_RANKS] = {0};
        for (int i = 0; i < ENTRIES; i++) {
            assert_in_range(entries[i].owner, 0, ranks - 1);
            loads[entries[i].owner] += entries[i].cost;
        }
        for (int rank = 1; rank < ranks; rank++)
            assert_true(fabs(loads[rank] - loads[0]) <= DEAREST);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_dearest_goes_first_to_the_least_loaded),
        cmocka_unit_test(only_a_batch_above_a_fair_share_is_split),
        cmocka_unit_test(loads_differ_by_no_more_than_one_entry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
