#include "support.h"

#include <fcntl.h>
#include <stdlib.h>

#include "mps/job.h"
#include "mps/pipe_dirs.h"
#include "mps/runtime.h"
#include "mps/system/files.h"

static struct job job, loaded;
static struct cause cause;
static char directory[] = "/tmp/gpusolve-test-XXXXXX";

#define ESSENTIALS "phase = running\nuid = 1000\ngid = 65529\n"

static bool parse(const char *text)
{
    char copy[512];
    TEXT_FORMAT(copy, "%s", text);
    job_init(&job, "/r", "1");
    return job_parse(&job, copy, &cause);
}

TEST(a_state_reads_back_as_it_was_saved)
{
    job_init(&job, directory, "42");
    job.phase = PHASE_FAILED;
    job.account = (struct account){.uid = 4000000000U, .gid = 65529};
    job.tag = INT64_MAX - 200;
    job.restarts = 3;
    job.shares_gpus = true;
    job.node_gpu_count = 2;
    job.node_minors[0] = UNKNOWN;
    job.node_minors[1] = 5;
    cause_set(&job.reason, "a = b # c\nuid = 0");
    gpu_add(&job.gpus,
            &(struct gpu){.uuid = "MIG-1", .cpus = "0-3,8", .index = UNKNOWN, .minor = 5});
    assert_true(pipe_dirs_plan(&job, &cause));
    assert_true(job_save(&job, &cause));
    assert_int_equal(job_load(&loaded, directory, "42", &cause), JOB_LOADED);
    assert_string_equal(loaded.reason.text, job.reason.text);
    assert_true(loaded.phase == job.phase && loaded.tag == job.tag && loaded.restarts == 3);
    assert_true(loaded.account.uid == job.account.uid && loaded.shares_gpus);
    assert_memory_equal(loaded.node_minors, job.node_minors, sizeof job.node_minors);
    assert_string_equal(loaded.gpus.at[0].cpus, "0-3,8");
    assert_true(loaded.gpus.at[0].index == UNKNOWN && loaded.gpus.at[0].minor == 5);
    assert_string_equal(loaded.daemons[0].pipe_directory, job.daemons[0].pipe_directory);
    assert_true(runtime_remove(&job, &cause));
    assert_int_equal(job_load(&loaded, directory, "42", &cause), JOB_ABSENT);
}

TEST(a_newer_state_is_read_unless_it_says_otherwise)
{
    assert_true(parse("version = 7\noldest_reader = 1\n" ESSENTIALS
                      "new = x\ngpu.count = 1\ngpu.0.uuid = GPU-1\ngpu.0.new = y\n"));
    assert_int_equal(job.gpus.count, 1);
    assert_false(parse("version = 7\noldest_reader = 2\nphase = unheard-of\n"));
    assert_cause_has(&cause, "newer gpusolve-mps");
}

TEST(a_damaged_state_is_not_taken_for_a_job_of_root)
{
    assert_false(parse(""));
    assert_false(parse("version = 1\noldest_reader = 1\nphase = running\ngid = 1\n"));
    assert_false(parse("version = 1\noldest_reader = 1\n" ESSENTIALS "tag = -1\n"));
    assert_false(parse("version = 1\noldest_reader = 1\n" ESSENTIALS "gpu.1.uuid = GPU-1\n"));
}

TEST(the_pipe_directory_may_have_87_bytes_and_no_more)
{
    for (int length = 87; length <= 88; length++) {
        char runtime_dir[128];
        TEXT_FORMAT(runtime_dir, "/%0*d", length - (int)strlen("//1/mps/pipe0"), 0);
        job_init(&job, runtime_dir, "1");
        job.gpus.count = 1;
        assert_int_equal(pipe_dirs_plan(&job, &cause), length == 87);
        assert_int_equal(strlen(job.daemons[0].pipe_directory), length == 87 ? 87 : 0);
    }
}

TEST(a_lock_has_one_holder_and_leaves_no_file)
{
    struct job_lock first, second;
    assert_true(runtime_lock(&first, directory, "7", 0, &cause));
    assert_false(runtime_lock(&second, directory, "7", 0.01, &cause));
    struct job_names names = runtime_list(directory);
    assert_int_equal(names.count, 1);
    assert_string_equal(names.at[0], "7");
    free(names.at);
    runtime_unlock(&first);
    assert_int_equal(runtime_list(directory).count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_state_reads_back_as_it_was_saved),
        cmocka_unit_test(a_newer_state_is_read_unless_it_says_otherwise),
        cmocka_unit_test(a_damaged_state_is_not_taken_for_a_job_of_root),
        cmocka_unit_test(the_pipe_directory_may_have_87_bytes_and_no_more),
        cmocka_unit_test(a_lock_has_one_holder_and_leaves_no_file),
    };
    if (!mkdtemp(directory))
        return 1;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    return !tree_remove(AT_FDCWD, directory) || failed;
}
