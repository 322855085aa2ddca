#include "common/launch.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/hash.h"
#include "common/integer.h"
#include "common/text.h"

enum { MOST_IDENTIFIERS = 3 };

/* Variables by launcher, the first match winning. mpirun comes before Slurm because its ranks
 * inherit the Slurm variables of the batch script or of mpirun's own helper step. */
static const struct launcher {
    const char *local_task, *local_tasks, *task, *tasks, *identifiers[MOST_IDENTIFIERS];
} mpi_launchers[] = {
    {"OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE",
     "OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE",
     {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"}},
    {"MV2_COMM_WORLD_LOCAL_RANK",
     "MV2_COMM_WORLD_LOCAL_SIZE",
     "MV2_COMM_WORLD_RANK",
     "MV2_COMM_WORLD_SIZE",
     {"MPIRUN_ID"}},
    {"MPI_LOCALRANKID", "MPI_LOCALNRANKS", "PMI_RANK", "PMI_SIZE", {"I_MPI_HYDRA_UUID"}},
    {"PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE", "PALS_RANKID", "PMI_SIZE", {"PALS_APID"}},
};

/* Cray's srun sets PALS's rank, and not its count. */
static const struct launcher cray_srun = {
    "PALS_LOCAL_RANKID", "PMI_LOCAL_SIZE", "PALS_RANKID", "PMI_SIZE", {"PALS_APID"}};
static const struct launcher srun = {"SLURM_LOCALID",
                                     NULL,
                                     "SLURM_PROCID",
                                     "SLURM_STEP_NUM_TASKS",
                                     {"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_SRUN_COMM_PORT"}};
static const struct launcher other_pmi = {NULL, NULL, "PMI_RANK", "PMI_SIZE", {"PMI_JOBID"}};
static const struct launcher other_pmix = {NULL, NULL, "PMIX_RANK", NULL, {"PMIX_NAMESPACE"}};

static int number(const char *name, int otherwise)
{
    const char *text = text_variable(name);
    if (!text)
        return otherwise;
    char *end = NULL;
    long value = strtol(text, &end, 10);
    return *end == '\0' && value >= 0 && value <= INT_MAX ? (int)value : otherwise;
}

/* Slurm writes the tasks on each node as in "2(x3),1". For a node below 0, this gives the most on
 * any. 0 if Slurm does not say. */
static int slurm_tasks_on(long node)
{
    long most = 0, passed = 0;
    for (const char *text = text_variable("SLURM_STEP_TASKS_PER_NODE"); text;) {
        char *end = NULL;
        long tasks = smaller(larger(strtol(text, &end, 10), 1), INT_MAX);
        long nodes = strncmp(end, "(x", 2) == 0 ? strtol(end + 2, &end, 10) : 1;
        passed += smaller(larger(nodes, 0), INT_MAX);
        if (node >= 0 && node < passed)
            return (int)tasks;
        most = larger(most, tasks);
        text = strchr(end, ',');
        text = text ? text + 1 : NULL;
    }
    return node < 0 ? (int)most : 0;
}

int launch_most_local_tasks(void)
{
    return slurm_tasks_on(-1);
}

/* 0 if the launcher does not say. */
static int count_local_tasks(const struct launcher *launcher)
{
    if (launcher == &srun)
        return slurm_tasks_on(number("SLURM_NODEID", 0));
    return number(launcher->local_tasks, 0);
}

/* The start of a file in /proc/PID, or nothing. */
static void read_process_file(long pid, const char *name, char *text, size_t size)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%ld/%s", pid, name);
    FILE *file = fopen(path, "re");
    text[file ? fread(text, 1, size - 1, file) : 0] = '\0';
    if (file)
        (void)fclose(file);
}

/* No variable tells, but the task's parent has a title such as "slurmstepd: [7.batch]". */
static bool is_batch_script(void)
{
    static const char title[] = "slurmstepd: [", parent[] = "\nPPid:";
    char text[512];
    read_process_file(number("SLURM_TASK_PID", 0), "status", text, sizeof text);
    const char *line = strstr(text, parent);
    if (!line)
        return false;
    read_process_file(strtol(line + strlen(parent), NULL, 10), "cmdline", text, sizeof text);
    return text_starts_with(text, title) && strstr(text, ".batch");
}

bool launch_has_step(void)
{
    return text_variable("SLURM_STEP_ID") && !is_batch_script();
}

static const struct launcher *find_launcher(bool has_terminal)
{
    for (size_t i = 0; i < sizeof mpi_launchers / sizeof *mpi_launchers; i++) {
        const struct launcher *launcher = &mpi_launchers[i];
        if (!text_variable(launcher->local_task))
            continue;
        bool is_cray = strcmp(launcher->local_task, cray_srun.local_task) == 0;
        return is_cray && !text_variable(launcher->local_tasks) ? &cray_srun : launcher;
    }
    if (text_variable("SLURM_STEP_ID")) {
        /* A shell of salloc or srun --pty is the only task that runs what the user types. Special
         * steps have numbers near 2^32. */
        bool is_shell =
            number("SLURM_STEP_ID", -1) < 0 || (has_terminal && text_variable("SLURM_PTY_PORT"));
        return is_shell || !text_variable(srun.tasks) || !launch_has_step() ? NULL : &srun;
    }
    if (text_variable(other_pmi.tasks))
        return &other_pmi;
    return text_variable(other_pmix.task) ? &other_pmix : NULL;
}

static uint64_t identify(const struct launcher *launcher)
{
    if (!text_variable(launcher->identifiers[0]))
        return 0;
    uint64_t identity = hash_text(HASH_START, text_variable("SLURM_RESTART_COUNT"));
    for (int i = 0; i < MOST_IDENTIFIERS; i++)
        identity = hash_text(identity, text_variable(launcher->identifiers[i]));
    return identity;
}

struct launch launch_detect(bool has_terminal)
{
    const struct launcher *launcher = find_launcher(has_terminal);
    struct launch launch = {
        .tasks = 1,
        .local_tasks = 1,
        .in_slurm_step = launcher && launcher != &cray_srun ? launcher == &srun : launch_has_step(),
    };
    if (launcher) {
        launch.task = number(launcher->task, 0);
        launch.tasks = number(launcher->tasks, 0);
        launch.local_task = number(launcher->local_task, 0);
        launch.local_tasks = (int)larger(count_local_tasks(launcher), 1);
        launch.knows_local_task = number(launcher->local_task, -1) >= 0;
        launch.knows_local_tasks = count_local_tasks(launcher) > launch.local_task;
        launch.has_pmix = text_variable("PMIX_RANK") != NULL;
        launch.has_pmi = text_variable("PMI_RANK") != NULL;
        launch.identity = identify(launcher);
    }
    return launch;
}

int launch_core_share(const struct launch *launch, int cores, int allowed, int online)
{
    int sharers = launch->core_sharers;
    if (sharers == 0)
        sharers = allowed < online ? 1 : launch->local_tasks;
    /* These two are counts for each task; any other limit is on the tasks together. */
    bool is_per_task = text_variable("SLURM_CPUS_PER_TASK") || text_variable("OMP_NUM_THREADS");
    return (int)larger(1, smaller(cores, (is_per_task ? allowed : cores) / sharers));
}
