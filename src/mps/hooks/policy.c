#include "mps/hooks/policy.h"

#include <stdlib.h>

#include "mps/control.h"
#include "mps/system/slurm.h"
#include "mps/system/slurm_conf.h"
#include "mps/system/text.h"

#define SHARDS_VARIABLE "SLURM_SHARDS_ON_NODE"
#define SHARED_THROUGH "the GPU is shared with other jobs through gres/"
#define OPTED_OUT "the job opted out with nomps in its comment"
#define COMMENT_SEPARATORS WHITE_SPACE ",;"
#define CONSTRAINT_SEPARATORS WHITE_SPACE ",&|*[]()"

bool policy_wants_mps(enum mode mode, const char *comment, const char *constraints,
                      struct cause *reason)
{
    if (mode == MODE_NEVER)
        return FAIL(reason, "the site has set mode = never");
    if (text_has_word(comment, COMMENT_SEPARATORS, "nomps"))
        return FAIL(reason, OPTED_OUT);
    if (mode == MODE_OPT_IN && !text_has_word(comment, COMMENT_SEPARATORS, "mps") &&
        !text_has_word(constraints, CONSTRAINT_SEPARATORS, "mps"))
        return FAIL(reason, "MPS is opt-in at this site; submit with --comment=mps");
    return true;
}

/* Slurm tells a task nothing of the comment. */
static char *ask_for_comment(const struct config *config)
{
    enum { SECONDS = 2 };
    char name[JOB_NAME_SIZE], filter[JOB_NAME_SIZE + 8];
    struct cause unwanted;
    if (!job_take_name(NULL, name, &unwanted))
        return NULL;
    TEXT_FORMAT(filter, "--jobs=%s", name);
    const char *arguments[] = {"squeue", "--all", "--noheader", "--format=%k", filter, NULL};
    return slurm_run(config, arguments, SECONDS, &unwanted);
}

bool policy_lets_ranks_start(const struct config *config, const struct job *record,
                             struct cause *reason)
{
    if (record && strcmp(record->reason.text, OPTED_OUT) == 0)
        return FAIL(reason, OPTED_OUT);
    enum mode mode = config->mode == MODE_NEVER ? MODE_NEVER : MODE_ALWAYS;
    char *comment = record || mode == MODE_NEVER ? NULL : ask_for_comment(config);
    bool may_start = policy_wants_mps(mode, comment, NULL, reason);
    free(comment);
    return may_start;
}

static bool cluster_has_gres(const char *type)
{
    char types[PATH_SIZE], *text = slurm_conf_read();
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
        const char *arguments[] = {"scontrol", "--details", "show", "job", job->name, NULL};
        char *description = slurm_run(config, arguments, config->start_timeout, reason);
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
