/* What nvidia-smi knows. It is slow, so the driver's files come first wherever they tell. */
#ifndef GPUSOLVE_MPS_SYSTEM_SMI_H
#define GPUSOLVE_MPS_SYSTEM_SMI_H

#include "mps/control.h"

/* The node's GPUs in PCI order, each split one followed by its MIG instances. Only `uuid` and
 * `is_split` are known. */
bool smi_list_gpus(const struct config *config, struct gpu_list *gpus, struct cause *cause);

/* Fills in the UUIDs of GPUs whose bus is known. */
bool smi_name_gpus(const struct config *config, struct gpu_list *gpus, struct cause *cause);

/* The processes that use these GPUs, once for each GPU. None without nvidia-smi, and false if it
 * fails. */
bool smi_list_holders(const struct config *config, const struct gpu_list *gpus,
                      struct pids *holders, struct cause *cause);

bool smi_memory_mebibytes(const struct config *config, const char *uuid, uint64_t *mebibytes,
                          struct cause *cause);

#endif
