#include "mps/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "mps/system/files.h"
#include "mps/system/text.h"
#include "mps/system/waiting.h"

#define MOUNTS "/sys/fs/cgroup"

/* The hierarchies by which systemd knows a service's processes: version 2, hybrid, version 1. */
static const char *const tracking[] = {MOUNTS, MOUNTS "/unified", MOUNTS "/systemd"};
enum { TRACKING_COUNT = sizeof tracking / sizeof *tracking };

static bool name_cgroup(const struct job *job, const char *mount, char *path)
{
    struct statfs status;
    return statfs(mount, &status) == 0 &&
           (status.f_type == CGROUP2_SUPER_MAGIC || status.f_type == CGROUP_SUPER_MAGIC) &&
           text_format(path, PATH_SIZE, "%s/gpusolve-mps-%s-%" PRIx64, mount, job->name, job->tag);
}

static void join(const char *cgroup)
{
    char path[PATH_SIZE];
    if (TEXT_FORMAT(path, "%s/cgroup.procs", cgroup))
        file_put(path, "0");
}

/* Under version 1, each controller that holds us in a cgroup of Slurm's is left for its root. */
static void leave_slurm_controllers(void)
{
    char *text = file_read(AT_FDCWD, "/proc/self/cgroup", 1 << 16, NULL);
    for (char *rest = text; rest;) {
        char *line = strsep(&rest, "\n"), mount[PATH_SIZE];
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && *controllers && !text_starts_with(controllers, "name=") &&
            strstr(line, "slurm") && TEXT_FORMAT(mount, MOUNTS "/%s", controllers))
            join(mount);
    }
    free(text);
}

void cgroup_enter(const struct job *job)
{
    char path[PATH_SIZE];
    for (int i = 0; i < TRACKING_COUNT; i++)
        if (name_cgroup(job, tracking[i], path) && (mkdir(path, 0755) == 0 || errno == EEXIST))
            join(path);
    leave_slurm_controllers();
}

void cgroup_remove(const struct job *job)
{
    char path[PATH_SIZE];
    /* A process that has just ended may be counted for a moment longer. */
    struct waiting waiting = waiting_for(1);
    for (int i = 0; i < TRACKING_COUNT; i++)
        while (name_cgroup(job, tracking[i], path) && rmdir(path) != 0 && errno == EBUSY &&
               waiting_goes_on(&waiting))
            ;
}
