#include "mps/system/identity.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "mps/system/files.h"

enum { SMALL_FILE = 1 << 16, USUAL_OVERFLOW_UID = 65534 };

static bool is_remapped;
static uid_t node_uid, overflow_uid;

/* Without privilege, a process can map its own uid and no more, so that uid has a line to itself.
 * A system container has one long range, and a root that can act for its users. */
void identity_read_namespace(void)
{
    char *map = file_read(AT_FDCWD, "/proc/self/uid_map", SMALL_FILE, NULL);
    for (char *at = map; at && !is_remapped;) {
        unsigned long inside = strtoul(at, &at, 10), outside = strtoul(at, &at, 10);
        unsigned long count = strtoul(at, &at, 10);
        is_remapped = count == 1 && inside == geteuid();
        node_uid = (uid_t)outside;
        at = count > 0 ? at : NULL;
    }
    free(map);
    char *text = is_remapped ? file_read(AT_FDCWD, "/proc/sys/kernel/overflowuid", 64, NULL) : NULL;
    overflow_uid = text ? (uid_t)strtoul(text, NULL, 10) : USUAL_OVERFLOW_UID;
    free(text);
}

bool identity_is_root(void)
{
    return geteuid() == 0 && !is_remapped;
}

uid_t identity_node_uid(void)
{
    return is_remapped ? node_uid : geteuid();
}

bool identity_may_be_root(uid_t owner)
{
    return owner == 0 || (is_remapped && owner == overflow_uid);
}
