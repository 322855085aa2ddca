/* What Slurm's TaskProlog prints. It cannot stop a task, so all it does on failure is tell. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/launch.h"
#include "mps/commands.h"
#include "mps/control.h"
#include "mps/exec/inherited_env.h"
#include "mps/exec/record.h"
#include "mps/exec/task.h"
#include "mps/hooks/last_run.h"
#include "mps/system/slurm.h"
#include "mps/system/text.h"

/* Each line is an order to slurmstepd. Later orders build on earlier ones. */
static void order(const char *name, const char *value)
{
    if (!value && getenv(name)) {
        printf("unset %s\n", name);
        unsetenv(name);
    } else if (value && !strpbrk(value, "\r\n")) {
        printf("export %s=%s\n", name, value);
        setenv(name, value, true);
    }
}

/* Special steps have ids near 2^32. */
static bool is_in_ordinary_step(void)
{
    uint64_t step = 0;
    return launch_has_step() && text_to_number(text_variable("SLURM_STEP_ID"), INT32_MAX, &step);
}

/* Under --gres=none, Slurm sets neither. */
static bool step_has_gpus(void)
{
    return text_variable(DEVICES_VARIABLE) || text_variable("SLURM_STEP_GPUS");
}

/* The sum of a request such as "8" or "a100:2,h100:4". */
static long count_requested(const char *request)
{
    long total = 0;
    for (const char *at = request, *count = request;; at++) {
        if (*at == ',' || !*at)
            total += strtol(count, NULL, 10);
        if (!*at)
            return total;
        count = *at == ',' || *at == ':' ? at + 1 : count;
    }
}

/* No variable tells --gres from a --gpus or --gpus-per-task that gives the nodes unequally many. */
static bool step_asks_by_node(const struct config *config, const char *name)
{
    char filter[2 * JOB_NAME_SIZE + 16];
    struct cause cause;
    TEXT_FORMAT(filter, "--steps=%s.%s", name, text_variable("SLURM_STEP_ID"));
    const char *arguments[] = {"squeue", "--all", "--noheader", "--Format=tres-per-node:400",
                               filter,   NULL};
    char *request = slurm_run(config, arguments, config->start_timeout, &cause);
    if (!request)
        printf("print gpusolve-mps: warning: this task gets MPS only through exec, since the "
               "step's GPUs are not known: %s\n",
               cause.text);
    bool is_by_node = text_has_word(request, WHITE_SPACE ",:/=", "gpu");
    free(request);
    return is_by_node;
}

/* Ranks that see one GPU on one node and all on the next would not agree on their peers. So this
 * goes by what every node of the step is told alike, and is false where that leaves doubt. */
static bool tasks_outnumber_gpus(const struct config *config, const struct job *job,
                                 const struct task *task)
{
    int tasks = launch_detect(false).tasks, most = launch_most_local_tasks();
    const char *total = text_variable("SLURM_GPUS"), *binding = text_variable("SLURMD_TRES_BIND");
    if (binding && strstr(binding, "gpu:per_task:"))
        return false;
    if (tasks <= task->ranks)
        return task->ranks > task->spread;
    /* A node is told nothing of the other components' GPUs. */
    if (text_variable("SLURM_HET_SIZE"))
        return false;
    if (total)
        return tasks > count_requested(total);
    /* More tasks than a node has cards leave no doubt, and would crowd the controller. */
    return most > task->spread &&
           (most > job->node_gpu_count || step_asks_by_node(config, job->name));
}

static void warn(const char *text)
{
    printf("print gpusolve-mps: warning: running without MPS: %s\n", text);
    task_export_no_daemon(order);
}

static void map_task(const struct config *config, const struct job *job)
{
    struct task task;
    struct cause cause;
    bool is_placed = task_place(config, job, &(struct placement){0}, &task, &cause);
    if (is_placed ? !tasks_outnumber_gpus(config, job, &task) : task.has_no_gpu)
        return;
    if (job->phase == PHASE_FAILED) {
        warn(job->reason.text);
    } else if (is_placed && task_fits(config, &task, &cause) &&
               (control_answers(job, task.slot, config->start_timeout, &cause) ||
                FAIL(&cause, "the daemon does not answer: %s", cause.text))) {
        task_export_gpu(&task, job->gpus.at[task.slot].uuid, order);
        task_export_daemon(&job->daemons[task.slot], config->runtime_dir, order);
    } else {
        warn(cause.text);
    }
}

int command_task_prolog(const struct request *request)
{
    char name[JOB_NAME_SIZE];
    struct config config;
    struct cause cause;
    struct job job;
    if (!job_take_name(NULL, name, &cause) ||
        config_load(&config, request->config, &cause) == CONFIG_REFUSED)
        return STATUS_OK;
    last_run_record(&config, HOOK_TASK_PROLOG, false);
    if (inherited_is_of_other_job())
        inherited_drop_daemon(&config, order);
    inherited_drop_limits(order);
    if (is_in_ordinary_step() && step_has_gpus() &&
        !text_has_word(getenv("GPUSOLVE_MPS"), "", "off") &&
        record_load(&config, name, &job, &cause) == JOB_LOADED && job.account.uid == geteuid() &&
        (job.phase == PHASE_RUNNING || (job.phase == PHASE_FAILED && !job.shares_gpus)))
        map_task(&config, &job);
    return STATUS_OK;
}
