#include "support.h"

#include "mps/exec/mapping.h"

static struct job job;
static struct cause cause;

static bool is_among(int minor, const void *minors)
{
    return strchr(minors, '0' + minor) != NULL;
}

/* Indices 1 and 2 of a node with four GPUs, one on each socket. */
static int make_job(__attribute__((unused)) void **state)
{
    job_init(&job, "/r", "1");
    gpu_add(&job.gpus, &(struct gpu){.uuid = "GPU-a", .cpus = "0-7", .index = 1, .minor = 1});
    gpu_add(&job.gpus, &(struct gpu){.uuid = "GPU-b", .cpus = "8-15", .index = 2, .minor = 2});
    for (job.node_gpu_count = 0; job.node_gpu_count < 4; job.node_gpu_count++)
        job.node_minors[job.node_gpu_count] = job.node_gpu_count;
    return 0;
}

static const char *letters(const struct slots *slots)
{
    static char text[MOST_GPUS + 1];
    for (int i = 0; i < slots->count; i++)
        text[i] = (char)('a' + slots->at[i]);
    text[slots->count] = '\0';
    return text;
}

TEST(device_numbers_mean_the_right_gpu_with_and_without_constraints)
{
    /* What the task can open, its CUDA_VISIBLE_DEVICES, and what that means. */
    const char *cases[][3] = {
        {"0123", "1,2", "ab"},
        {"0123", "2", "b"},
        {"0123", "1", "a"},
        {"0123", "2,1,2", "ba"},
        {"0123", "0,1", "refused"},
        {"0123", "0", "refused"},
        {"0123", "GPU-", "refused"},
        {"0123", "3", "refused"},
        {"12", "0,1", "ab"},
        {"12", "1", "b"},
        {"2", "0", "b"},
        {"2", "0,1", "refused"},
        {"2", NULL, "b"},
        {"03", NULL, "refused"},
        {"0123", "GPU-b", "b"},
        {"0123", "GPU-z", "refused"},
        {"0123", "1,", "refused"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct slots slots;
        bool ok = mapping_visible(&job, cases[i][1], is_among, cases[i][0], &slots, &cause);
        assert_string_equal(ok ? letters(&slots) : "refused", cases[i][2]);
    }
}

TEST(a_bound_rank_keeps_the_gpus_near_it)
{
    const struct {
        size_t first, second;
        const char *kept;
    } cases[] = {{0, 1, "a"}, {9, 9, "b"}, {7, 8, "ab"}, {20, 21, "ab"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct slots slots = {2, {0, 1}};
        cpu_set_t cpus;
        CPU_ZERO(&cpus);
        CPU_SET(cases[i].first, &cpus);
        CPU_SET(cases[i].second, &cpus);
        mapping_keep_nearest(&job, &cpus, &slots);
        assert_string_equal(letters(&slots), cases[i].kept);
    }
}

static void check_balance(enum map map, int ranks, int gpus)
{
    int load[8] = {0}, previous = 0;
    for (int rank = 0; rank < ranks; rank++) {
        int gpu = mapping_choose(map, rank, ranks, gpus, gpus);
        if (map == MAP_CYCLIC)
            assert_int_equal(gpu, rank % gpus);
        else
            assert_in_range(gpu, previous, previous + 1);
        load[previous = gpu]++;
    }
    for (int gpu = 0; gpu < gpus; gpu++)
        assert_in_range(load[gpu], ranks / gpus, (ranks + gpus - 1) / gpus);
    for (int rank = 0; rank < ranks; rank++)
        assert_int_equal(mapping_sharers(map, rank, ranks, gpus, gpus),
                         load[mapping_choose(map, rank, ranks, gpus, gpus)]);
}

TEST(every_count_of_ranks_is_balanced_and_knows_its_sharers)
{
    for (int gpus = 1; gpus <= 8; gpus++) {
        for (int ranks = 1; ranks <= 70; ranks++) {
            check_balance(MAP_CYCLIC, ranks, gpus);
            check_balance(MAP_BLOCK, ranks, gpus);
        }
    }
}

static void check_groups(int groups, int each, int per_gpu, bool is_dealt_in_turn)
{
    int load[4][4] = {{0}}, ranks = groups * each * per_gpu;
    for (int rank = 0; rank < ranks; rank++) {
        int group = is_dealt_in_turn ? rank % groups : rank / (each * per_gpu);
        load[group][mapping_choose(MAP_NUMA, rank, ranks, each, groups * each)]++;
    }
    for (int group = 0; group < groups; group++)
        for (int gpu = 0; gpu < each; gpu++)
            assert_int_equal(load[group][gpu], per_gpu);
}

TEST(sockets_use_all_their_gpus_however_ranks_are_dealt_to_them)
{
    for (int groups = 1; groups <= 4; groups++) {
        for (int each = 1; each <= 4; each++) {
            for (int per_gpu = 1; per_gpu <= 5; per_gpu++) {
                check_groups(groups, each, per_gpu, true);
                check_groups(groups, each, per_gpu, false);
            }
        }
    }
}

TEST(so_does_the_larger_of_two_unequal_sockets)
{
    for (int each = 2; each <= 4; each++) {
        for (int fewer = 1; fewer < each; fewer++) {
            int load[4] = {0};
            for (int rank = 0; rank < 2 * 3 * each; rank += 2)
                load[mapping_choose(MAP_NUMA, rank, 2 * 3 * each, each, each + fewer)]++;
            for (int gpu = 0; gpu < each; gpu++)
                assert_int_equal(load[gpu], 3);
        }
    }
}

TEST(a_uuid_may_be_cut_short_while_it_names_one_gpu)
{
    struct gpu_list gpus = {2, {{.uuid = "GPU-ab12"}, {.uuid = "GPU-ab34"}}};
    assert_int_equal(mapping_find_uuid(&gpus, "GPU-AB3"), 1);
    assert_int_equal(mapping_find_uuid(&gpus, "GPU-ab12"), 0);
    assert_int_equal(mapping_find_uuid(&gpus, "GPU-ab"), UNKNOWN);
    assert_int_equal(mapping_find_uuid(&gpus, "GPU-ab123"), UNKNOWN);
}

TEST(a_binding_tells_the_sharers_or_nothing)
{
    const struct {
        const char *binding;
        int rank, ranks, gpus, sharers;
    } cases[] = {
        {"gpu:map_gpu:0,0", 1, 2, 2, 2},
        {"gres/gpu:verbose,map_gpu:0*3,1", 0, 5, 2, 4},
        {"gres/gpu:map_gpu:0*3,0x1+gres/nic:closest", 3, 5, 2, 1},
        {"gpu:map_gpu:0,2", 0, 2, 2, 0},
        {"gpu:map_gpu:", 0, 2, 2, 0},
        {"gpu:map_gpu:0*0", 0, 2, 2, 0},
        {"gpu:per_task:2", 1, 2, 4, 1},
        {"gpu:per_task:1", 1, 4, 2, 0},
        {"gpu:single:3", 1, 6, 2, 3},
        {"gpu:single:3", 1, 4, 2, 0},
        {"gpu:closest", 0, 4, 2, 0},
        {"gpu:mask_gpu:0x1,0x3", 0, 2, 2, 0},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_int_equal(
            mapping_bound_sharers(cases[i].binding, cases[i].rank, cases[i].ranks, cases[i].gpus),
            cases[i].sharers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(device_numbers_mean_the_right_gpu_with_and_without_constraints),
        cmocka_unit_test(a_uuid_may_be_cut_short_while_it_names_one_gpu),
        cmocka_unit_test(a_binding_tells_the_sharers_or_nothing),
        cmocka_unit_test(a_bound_rank_keeps_the_gpus_near_it),
        cmocka_unit_test(every_count_of_ranks_is_balanced_and_knows_its_sharers),
        cmocka_unit_test(sockets_use_all_their_gpus_however_ranks_are_dealt_to_them),
        cmocka_unit_test(so_does_the_larger_of_two_unequal_sockets),
    };
    return cmocka_run_group_tests(tests, make_job, NULL);
}
