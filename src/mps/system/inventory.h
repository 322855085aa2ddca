/* The GPUs of this node. */
#ifndef GPUSOLVE_MPS_SYSTEM_INVENTORY_H
#define GPUSOLVE_MPS_SYSTEM_INVENTORY_H

#include "mps/config.h"
#include "mps/gpu.h"

/* In PCI order, each split card followed by its MIG instances. The UUID of a card that the driver
 * cannot bring up is empty. Fails if there is no GPU. */
bool inventory_read(const struct config *config, struct gpu_list *gpus, struct cause *cause);

/* Whether there is any sign of an NVIDIA GPU, with a driver or without. */
bool inventory_has_hardware(const struct config *config);

/* Whether this process may open the device; true if the minor is UNKNOWN. It is not opened, since
 * that would wake the card. */
bool inventory_can_open(const struct config *config, int minor);

/* The group that a user needs for the devices, or 0 if they are open to all. */
unsigned inventory_device_group(const struct config *config, const struct gpu_list *gpus);

#endif
