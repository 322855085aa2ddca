#include "mps/exec/inherited_env.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

void heritage_mark(void (*set)(const char *name, const char *value))
{
    const char *job = text_variable("SLURM_JOB_ID");
    set(JOB_VARIABLE, job ? job : "none");
}

void heritage_set_limit(const char *name, const char *value)
{
    setenv(name, value, true);
    for (int i = 0; i < LIMIT_COUNT; i++)
        if (strcmp(name, limits[i].name) == 0)
            setenv(limits[i].record, value, true);
}

bool heritage_is_of_other_job(void)
{
    return getenv(JOB_VARIABLE) && text_variable("SLURM_JOB_ID") &&
           !have_one_value(JOB_VARIABLE, "SLURM_JOB_ID");
}

static bool has_pipe_below(const char *directory)
{
    const char *pipe = getenv(PIPE_VARIABLE);
    return pipe && text_starts_with(pipe, directory) && pipe[strlen(directory)] == '/';
}

void heritage_drop_daemon(const struct config *config, void (*unset)(const char *name))
{
    char own[PATH_SIZE];
    if (has_pipe_below(config->runtime_dir) ||
        (own_runtime_dir(geteuid(), own) && has_pipe_below(own))) {
        unset(PIPE_VARIABLE);
        unset(LOG_VARIABLE);
    }
}

void heritage_drop_limits(void (*unset)(const char *name))
{
    for (int i = 0; i < LIMIT_COUNT && heritage_is_of_other_job(); i++) {
        if (have_one_value(limits[i].name, limits[i].record)) {
            unset(limits[i].name);
            unset(limits[i].record);
        }
    }
}
