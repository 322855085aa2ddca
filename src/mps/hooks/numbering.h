/* Which GPU a Slurm index means. */
#ifndef GPUSOLVE_MPS_HOOKS_NUMBERING_H
#define GPUSOLVE_MPS_HOOKS_NUMBERING_H

#include "mps/job.h"

/* Puts the inventory's GPUs at their indices, by PCI order or by minor. An index without a GPU gets
 * an empty UUID. NUMBERING_AUTO fails where the two orders differ. */
bool numbering_apply(enum numbering numbering, const struct gpu_list *inventory,
                     struct gpu_list *ordered, struct cause *cause);

/* The same by what `slurmd -G` printed, which it overwrites. */
bool numbering_parse(char *listing, const struct gpu_list *inventory, struct gpu_list *ordered,
                     struct cause *cause);

/* As the config says, or else as Slurm does. Fails where the order is not certain. */
bool numbering_read(const struct config *config, const struct gpu_list *inventory,
                    struct gpu_list *ordered, struct cause *cause);

/* Whether a list of indices and UUIDs is well formed. */
bool numbering_check_list(const char *list, struct cause *cause);

/* Sets the job's GPUs, and the node's minors, from such a list. Where `hints`, the prolog's
 * CUDA_VISIBLE_DEVICES or NULL, has a UUID in the same position, that wins. */
bool numbering_resolve(const struct config *config, const char *list, const char *hints,
                       struct job *job, struct cause *cause);

#endif
