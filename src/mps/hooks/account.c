#include "mps/hooks/account.h"

#include <grp.h>
#include <pwd.h>
#include <string.h>

#include "mps/system/text.h"

/* Debian and systemd both keep this number out of their allocations. */
enum { FALLBACK_GID = 65529 };

bool account_daemon_group(const struct config *config, gid_t *gid, struct cause *cause)
{
    const char *name = config->daemon_group;
    uint64_t number = FALLBACK_GID;
    if (!text_to_number(name, UINT32_MAX - 1, &number)) {
        const struct group *group = getgrnam(name[0] ? name : "gpusolve-mps");
        if (!group && name[0])
            return FAIL(cause, "daemon_group: there is no group '%s'", name);
        number = group ? group->gr_gid : FALLBACK_GID;
    }
    *gid = (gid_t)number;
    return number != 0 || FAIL(cause, "daemon_group must not be root's group");
}

bool account_is_outsider(uid_t uid, gid_t daemon_gid, struct cause *cause)
{
    uint64_t job_gid = 0;
    bool is_member = text_to_number(text_variable("SLURM_JOB_GID"), UINT32_MAX, &job_gid) &&
                     job_gid == daemon_gid;
    const struct passwd *user = getpwuid(uid);
    const struct group *group = user ? getgrgid(daemon_gid) : NULL;
    is_member |= user && user->pw_gid == daemon_gid;
    for (int i = 0; group && group->gr_mem[i]; i++)
        is_member |= strcmp(group->gr_mem[i], user->pw_name) == 0;
    return !is_member || FAIL(cause,
                              "uid %u is in the daemons' group %u, and could take them over; "
                              "set daemon_group to a group without members",
                              uid, daemon_gid);
}
