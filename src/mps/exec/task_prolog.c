/* What Slurm's TaskProlog prints. It cannot stop a task, so all it does on failure is tell. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/launch.h"
#include "mps/commands.h"
#include "mps/control.h"
#include "mps/exec/inherited_env.h"
#include "mps/exec/task.h"
#include "mps/system/text.h"

static void print_export(const char *name, const char *value)
{
    /* Each line is an order to slurmstepd. */
    if (!strpbrk(value, "\r\n"))
        printf("export %s=%s\n", name, value);
}

static void print_unset(const char *name)
{
    printf("unset %s\n", name);
}

/* Special steps have ids near 2^32. */
static bool is_in_ordinary_step(void)
{
    uint64_t step = 0;
    return launch_has_step() && text_to_number(text_variable("SLURM_STEP_ID"), INT32_MAX, &step);
}

int command_task_prolog(const struct request *request)
{
    char name[JOB_NAME_SIZE];
    struct config config;
    struct cause cause;
    struct job job;
    struct task task;
    if (!job_take_name(NULL, name, &cause) ||
        config_load(&config, request->config, &cause) > CONFIG_UNKNOWN_KEY)
        return STATUS_OK;
    if (heritage_is_of_other_job())
        heritage_drop_daemon(&config, print_unset);
    heritage_drop_limits(print_unset);
    if (!is_in_ordinary_step() || text_has_word(getenv("GPUSOLVE_MPS"), "", "off") ||
        job_load(&job, config.runtime_dir, name, &cause) != JOB_LOADED ||
        job.phase != PHASE_RUNNING || job.account.uid != geteuid())
        return STATUS_OK;

    bool is_placed = task_place(&config, &job, MAP_CYCLIC, &task, &cause);
    if (is_placed ? task.ranks < task.spread : task.has_no_gpu)
        return STATUS_OK;
    if (is_placed && task_fits(&config, &task, &cause) &&
        (control_answers(&job, task.slot, config.start_timeout, &cause) ||
         FAIL(&cause, "the daemon does not answer: %s", cause.text)))
        task_export(&task, job.gpus.at[task.slot].uuid, &job.daemons[task.slot], print_export);
    else
        printf("print gpusolve-mps: warning: running without MPS: %s\n", cause.text);
    return STATUS_OK;
}
