#include "mps/hooks/policy.h"

#include <stdlib.h>

#include "mps/control.h"
#include "mps/system/programs.h"
#include "mps/system/slurm_conf.h"
#include "mps/system/text.h"

#define SHARDS_VARIABLE "SLURM_SHARDS_ON_NODE"
#define SHARED_THROUGH "the GPU is shared with other jobs through gres/"
#define COMMENT_SEPARATORS WHITE_SPACE ",;"
#define CONSTRAINT_SEPARATORS WHITE_SPACE ",&|*[]()"

bool policy_wants_mps(enum mode mode, const char *comment, const char *constraints,
                      struct cause *reason)
{
    if (mode == MODE_NEVER)
        return FAIL(reason, "the site has set mode = never");
    if (text_has_word(comment, COMMENT_SEPARATORS, "nomps"))
        return FAIL(reason, "the job opted out with nomps in its comment");
    if (mode == MODE_OPT_IN && !text_has_word(comment, COMMENT_SEPARATORS, "mps") &&
        !text_has_word(constraints, CONSTRAINT_SEPARATORS, "mps"))
        return FAIL(reason, "MPS is opt-in at this site; submit with --comment=mps");
    return true;
}

static bool cluster_has_gres(const char *type)
{
    char types[PATH_SIZE], *text = slurm_conf_read(NULL);
    bool found = text && slurm_conf_value(text, "GresTypes", types, sizeof types) &&
                 text_has_word(types, ",", type);
    free(text);
    return found;
}

bool policy_cluster_has_shards(void)
{
    return cluster_has_gres("shard");
}

bool policy_task_shares_gpus(struct cause *reason)
{
    if (text_variable(SHARDS_VARIABLE))
        cause_set(reason, SHARED_THROUGH "shard");
    else if (text_variable(THREADS_VARIABLE) && cluster_has_gres("mps"))
        cause_set(reason, SHARED_THROUGH "mps; if you set " THREADS_VARIABLE " yourself, use "
                                         "--threads instead");
    else
        return false;
    return true;
}

bool policy_find_scontrol(const struct config *config, char *path, struct cause *cause)
{
    const char *name = config->scontrol_program[0] ? config->scontrol_program : "scontrol";
    return program_find(config, name, path, cause) == PROGRAM_FOUND ||
           FAIL(cause, "%s; set scontrol_program", cause->text);
}

static char *describe_job(const struct config *config, const struct job *job, struct cause *cause)
{
    char path[PATH_SIZE], slurm_conf[PATH_SIZE], variable[PATH_SIZE + 16];
    if (!policy_find_scontrol(config, path, cause))
        return NULL;
    const char *arguments[] = {path, "--details", "show", "job", job->name, NULL};
    struct command command = {.arguments = arguments};
    if (slurm_conf_path(NULL, slurm_conf) && TEXT_FORMAT(variable, "SLURM_CONF=%s", slurm_conf))
        command.variables[0] = variable;
    return child_run(&command, config->start_timeout, cause);
}

/* The description holds the user's text too, which can add such a line but not hide one. */
static bool describes_shards(char *description)
{
    while (description) {
        const char *line = text_trim(strsep(&description, "\n"));
        if (text_starts_with(line, "JOB_GRES=") && text_has_word(line, "=,:/(", "shard"))
            return true;
    }
    return false;
}

enum sharing policy_sharing(const struct config *config, const struct job *job,
                            struct cause *reason)
{
    if (text_variable(THREADS_VARIABLE)) {
        cause_set(reason, SHARED_THROUGH "mps");
        return SHARING_CERTAIN;
    }
    bool has_shards = text_variable(SHARDS_VARIABLE) != NULL;
    if (!has_shards && policy_cluster_has_shards()) {
        char *description = describe_job(config, job, reason);
        if (!description) {
            cause_set(reason, "cannot tell whether the GPU is shared: %s", reason->text);
            return SHARING_UNKNOWN;
        }
        has_shards = describes_shards(description);
        free(description);
    }
    if (has_shards)
        cause_set(reason, SHARED_THROUGH "shard");
    return has_shards ? SHARING_CERTAIN : SHARING_NONE;
}
