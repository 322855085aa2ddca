/* The records are in RUNTIME_DIR.last-run, which leaves runtime_dir to the jobs. A hook of root's
 * leaves a link to its program. The TaskProlog runs as any user, so it touches a socket that the
 * prolog made: nobody can store anything in that. */
#include "mps/hooks/last_run.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mps/system/files.h"
#include "mps/system/text.h"
#include "mps/system/trust.h"

#define FOLDER "%s.last-run"

enum { RECORD_PATH_SIZE = PATH_SIZE + 32 };

static const char *const names[HOOK_COUNT] = {"prolog", "epilog", "task-prolog"};

static void record_as_root(const struct config *config, enum hook hook)
{
    static const struct timespec never[2];
    const char *users = names[HOOK_TASK_PROLOG];
    char path[RECORD_PATH_SIZE], program[PATH_SIZE] = "", draft[32];
    TEXT_FORMAT(path, FOLDER, config->runtime_dir);
    TEXT_FORMAT(draft, "new-%d", getpid());
    int folder = trust_open_directory(path, &(struct cause){0});
    if (readlink("/proc/self/exe", program, sizeof program - 1) > 0 &&
        symlinkat(program, folder, draft) == 0)
        renameat(folder, draft, folder, names[hook]);
    mode_t mask = umask(0);
    if (mknodat(folder, users, S_IFSOCK | 0622, 0) == 0)
        utimensat(folder, users, never, 0);
    umask(mask);
    file_close(folder);
}

void last_run_record(const struct config *config, enum hook hook, bool names_job)
{
    char path[RECORD_PATH_SIZE];
    TEXT_FORMAT(path, FOLDER "/%s", config->runtime_dir, names[hook]);
    if (hook == HOOK_TASK_PROLOG)
        utimensat(AT_FDCWD, path, NULL, AT_SYMLINK_NOFOLLOW);
    else if (geteuid() == 0 && (!names_job || text_variable("SLURM_SCRIPT_CONTEXT")))
        record_as_root(config, hook);
}

bool last_run_read(const struct config *config, enum hook hook, struct last_run *run)
{
    char path[RECORD_PATH_SIZE];
    struct stat status;
    *run = (struct last_run){0};
    TEXT_FORMAT(path, FOLDER "/%s", config->runtime_dir, names[hook]);
    if (lstat(path, &status) != 0 ||
        (S_ISLNK(status.st_mode) && readlink(path, run->program, sizeof run->program - 1) < 0))
        return false;
    run->time = status.st_mtime;
    return run->time != 0;
}
