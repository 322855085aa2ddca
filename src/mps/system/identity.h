/* Who this process is. In a user's own user namespace, as in a container, uid 0 is not root, and
 * root's files seem to be nobody's. */
#ifndef GPUSOLVE_MPS_SYSTEM_IDENTITY_H
#define GPUSOLVE_MPS_SYSTEM_IDENTITY_H

#include <stdbool.h>
#include <sys/types.h>

/* Looks for such a namespace. The hooks do not, so they take ids as they find them. */
void identity_read_namespace(void);

bool identity_is_root(void);

/* Our uid outside the namespace. */
uid_t identity_node_uid(void);

/* Whether a file of this owner may be root's. */
bool identity_may_be_root(uid_t owner);

#endif
