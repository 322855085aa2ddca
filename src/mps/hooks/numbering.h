/* Which GPU a Slurm index means. */
#ifndef GPUSOLVE_MPS_HOOKS_NUMBERING_H
#define GPUSOLVE_MPS_HOOKS_NUMBERING_H

#include "mps/job.h"

/* Puts the inventory's GPUs at their indices; an index without a GPU gets an empty UUID. `gres` is
 * the text of gres.conf, which is overwritten, or NULL. Fails where the order cannot be told. */
bool numbering_apply(enum numbering numbering, char *gres, const char *node,
                     const struct gpu_list *inventory, struct gpu_list *ordered,
                     struct cause *cause);

/* The same, with this node's name and gres.conf. */
bool numbering_read(const struct config *config, const struct gpu_list *inventory,
                    struct gpu_list *ordered, struct cause *cause);

/* Whether a list of indices and UUIDs is well formed. */
bool numbering_check_list(const char *list, struct cause *cause);

/* Sets the job's GPUs, and the node's minors, from such a list. Where `hints`, the prolog's
 * CUDA_VISIBLE_DEVICES or NULL, has a UUID in the same position, that wins. */
bool numbering_resolve(const struct config *config, const char *list, const char *hints,
                       struct job *job, struct cause *cause);

#endif
