#include "mps/exec/inherited_env.h"

#include <stdlib.h>
#include <string.h>

#include "mps/control.h"
#include "mps/exec/rootless.h"
#include "mps/system/text.h"

#define JOB_VARIABLE "GPUSOLVE_MPS_JOB"

static const struct {
    const char *name, *record;
} limits[] = {{THREADS_VARIABLE, "GPUSOLVE_MPS_SET_THREADS"},
              {MEMORY_VARIABLE, "GPUSOLVE_MPS_SET_MEMORY"}};
enum { LIMIT_COUNT = sizeof limits / sizeof *limits };

static bool have_one_value(const char *name, const char *other_name)
{
    const char *value = getenv(name), *other = getenv(other_name);
    return value && other && strcmp(value, other) == 0;
}

void inherited_mark(setter *set)
{
    const char *job = text_variable("SLURM_JOB_ID");
    set(JOB_VARIABLE, job ? job : "none");
}

void inherited_set_limit(setter *set, const char *name, const char *value)
{
    container_set(set, name, value);
    for (int i = 0; i < LIMIT_COUNT; i++)
        if (strcmp(name, limits[i].name) == 0)
            set(limits[i].record, value);
}

bool inherited_is_of_other_job(void)
{
    return getenv(JOB_VARIABLE) && text_variable("SLURM_JOB_ID") &&
           !have_one_value(JOB_VARIABLE, "SLURM_JOB_ID");
}

static bool has_pipe_below(const char *directory)
{
    const char *pipe = getenv(PIPE_VARIABLE);
    return pipe && text_starts_with(pipe, directory) && pipe[strlen(directory)] == '/';
}

void inherited_drop_daemon(const struct config *config, setter *set)
{
    char own[PATH_SIZE];
    const char *pipe = getenv(PIPE_VARIABLE);
    const char *directory = has_pipe_below(config->runtime_dir)                ? config->runtime_dir
                            : rootless_runtime_dir(own) && has_pipe_below(own) ? own
                                                                               : NULL;
    container_take_back(set, DEVICES_VARIABLE, getenv(GPU_VARIABLE));
    if (directory)
        container_unbind(set, directory);
    if (directory || (pipe && strcmp(pipe, NO_DAEMON) == 0)) {
        container_set(set, PIPE_VARIABLE, NULL);
        set(LOG_VARIABLE, NULL);
    }
}

void inherited_drop_limits(setter *set)
{
    for (int i = 0; i < LIMIT_COUNT && inherited_is_of_other_job(); i++) {
        if (have_one_value(limits[i].name, limits[i].record)) {
            container_set(set, limits[i].name, NULL);
            set(limits[i].record, NULL);
        }
    }
}
