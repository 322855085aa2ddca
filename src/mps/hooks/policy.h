/* Whether a job gets MPS. Each answer against it comes with the reason. */
#ifndef GPUSOLVE_MPS_HOOKS_POLICY_H
#define GPUSOLVE_MPS_HOOKS_POLICY_H

#include "mps/job.h"

/* `comment` and `constraints` are the user's text, or NULL. */
bool policy_wants_mps(enum mode mode, const char *comment, const char *constraints,
                      struct cause *reason);

/* Whether `exec --start` may start a daemon. It counts as opting in. `record` is the hooks', or
 * NULL. */
bool policy_lets_ranks_start(const struct config *config, const struct job *record,
                             struct cause *reason);

enum sharing { SHARING_NONE, SHARING_CERTAIN, SHARING_UNKNOWN };

/* Whether the job has only a part of its GPUs; from the prolog's variables, or else scontrol. */
enum sharing policy_sharing(const struct config *config, const struct job *job,
                            struct cause *reason);

/* The same from a task's variables, for a job of which the hooks have no record. */
bool policy_task_shares_gpus(struct cause *reason);

/* Whether Slurm may hand out shards, which only scontrol can tell from whole GPUs. */
bool policy_cluster_has_shards(void);

#endif
