#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/launch.h"

#define SRUN "SLURM_JOB_ID=7 SLURM_STEP_NUM_TASKS=5 SLURM_PROCID=3 SLURM_LOCALID=1 "

/* Makes "NAME=VALUE ..." the whole environment. */
static void set_environment(const char *variables)
{
    char text[512];
    snprintf(text, sizeof text, "%s", variables);
    clearenv();
    char *rest = NULL;
    for (char *name = strtok_r(text, "=", &rest); name; name = strtok_r(NULL, "=", &rest))
        setenv(name, strtok_r(NULL, " ", &rest), 1);
}

static struct launch detect(const char *variables, bool has_terminal)
{
    set_environment(variables);
    return launch_detect(has_terminal);
}

static void each_launcher_gives_the_place_of_a_task(void **state)
{
    (void)state;
    static const char *const examples[][2] = {
        {"", "0/1 0/1"},
        {"SLURM_JOB_ID=7 SLURM_NTASKS=4 SLURM_PROCID=0", "0/1 0/1"}, /* a batch script */
        {SRUN "SLURM_STEP_ID=4294967290", "0/1 0/1"},                /* salloc's shell */
        {SRUN "SLURM_STEP_ID=0 SLURM_STEP_TASKS_PER_NODE=2(x2),1 SLURM_NODEID=1", "3/5 1/2"},
        {SRUN "SLURM_STEP_ID=0 SLURM_STEP_TASKS_PER_NODE=1(x2),3 SLURM_NODEID=2", "3/5 1/3"},
        {SRUN "SLURM_STEP_ID=0 OMPI_COMM_WORLD_RANK=6 OMPI_COMM_WORLD_SIZE=8 "
              "OMPI_COMM_WORLD_LOCAL_RANK=2 OMPI_COMM_WORLD_LOCAL_SIZE=4",
         "6/8 2/4"},
        {"MV2_COMM_WORLD_RANK=6 MV2_COMM_WORLD_SIZE=8 MV2_COMM_WORLD_LOCAL_RANK=2 "
         "MV2_COMM_WORLD_LOCAL_SIZE=4",
         "6/8 2/4"},
        {"PMI_RANK=6 PMI_SIZE=8 MPI_LOCALRANKID=2 MPI_LOCALNRANKS=4", "6/8 2/4"},
        {"PALS_RANKID=6 PMI_SIZE=8 PALS_LOCAL_RANKID=2 PALS_LOCAL_SIZE=4", "6/8 2/4"},
        {"PALS_RANKID=6 PMI_SIZE=8 PALS_LOCAL_RANKID=2 PMI_LOCAL_SIZE=4", "6/8 2/4"},
        {"PMI_RANK=6 PMI_SIZE=8", "6/8 0/1"},
        {"PMIX_RANK=6", "6/0 0/1"},
        {"PMI_RANK=-1 PMI_SIZE=8x", "0/0 0/1"},
    };
    for (size_t i = 0; i < COUNT(examples); i++) {
        struct launch launch = detect(examples[i][0], false);
        char place[64];
        snprintf(place, sizeof place, "%d/%d %d/%d", launch.task, launch.tasks, launch.local_task,
                 launch.local_tasks);
        assert_string_equal(place, examples[i][1]);
    }
}

static void the_shell_of_srun_pty_is_alone(void **state)
{
    (void)state;
    assert_int_equal(detect(SRUN "SLURM_STEP_ID=0 SLURM_PTY_PORT=1", true).tasks, 1);
    /* The tasks of an srun typed in that shell inherit the variable, but have no terminal. */
    assert_int_equal(detect(SRUN "SLURM_STEP_ID=1 SLURM_PTY_PORT=1", false).tasks, 5);
}

static void identity_is_shared_by_one_launch_alone(void **state)
{
    (void)state;
    uint64_t first = detect(SRUN "SLURM_STEP_ID=0", false).identity;
    assert_int_not_equal(first, 0);
    assert_int_equal(detect(SRUN "SLURM_STEP_ID=0 SLURM_PROCID=4", false).identity, first);
    assert_int_not_equal(detect(SRUN "SLURM_STEP_ID=1", false).identity, first);
    assert_int_not_equal(detect(SRUN "SLURM_STEP_ID=0 SLURM_RESTART_COUNT=1", false).identity,
                         first);
    assert_int_equal(detect("PMI_RANK=0 PMI_SIZE=2", false).identity, 0);
}

static void tasks_divide_only_the_cores_that_they_share(void **state)
{
    (void)state;
    struct launch launch = {.local_tasks = 4};
    set_environment("");
    assert_int_equal(launch_core_share(&launch, 16, 16, 16), 4);
    assert_int_equal(launch_core_share(&launch, 2, 16, 16), 1);
    assert_int_equal(launch_core_share(&launch, 8, 8, 16), 8);
    launch.core_sharers = 2;
    assert_int_equal(launch_core_share(&launch, 8, 8, 16), 4);
    set_environment("OMP_NUM_THREADS=3");
    assert_int_equal(launch_core_share(&launch, 3, 8, 16), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_launcher_gives_the_place_of_a_task),
        cmocka_unit_test(the_shell_of_srun_pty_is_alone),
        cmocka_unit_test(identity_is_shared_by_one_launch_alone),
        cmocka_unit_test(tasks_divide_only_the_cores_that_they_share),
    };
    /* cmocka reads its output format from the environment, which these tests clear. */
    const char *format = getenv("CMOCKA_MESSAGE_OUTPUT");
    if (format && strcmp(format, "TAP") == 0)
        cmocka_set_message_output(CM_OUTPUT_TAP);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
