#ifndef GPUSOLVE_MPS_HOOKS_ACCOUNT_H
#define GPUSOLVE_MPS_HOOKS_ACCOUNT_H

#include "mps/config.h"
#include "mps/system/child.h"

/* The group that root gives the daemons. */
bool account_daemon_group(const struct config *config, gid_t *gid, struct cause *cause);

/* Whether the user is outside that group; a member could trace the daemons. */
bool account_is_outsider(uid_t uid, gid_t daemon_gid, struct cause *cause);

#endif
