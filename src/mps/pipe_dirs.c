#include "mps/pipe_dirs.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mps/runtime.h"
#include "mps/system/files.h"
#include "mps/system/identity.h"
#include "mps/system/text.h"

const char *const pipe_dirs_log_files[LOG_FILE_COUNT] = {"control.log", "server.log"};

bool pipe_dirs_plan(struct job *job, struct cause *cause)
{
    for (int slot = 0; slot < job->gpus.count; slot++) {
        struct daemon *daemon = &job->daemons[slot];
        if (!TEXT_FORMAT(daemon->pipe_directory, "%s/mps/pipe%d", job->directory, slot) ||
            !TEXT_FORMAT(daemon->log_directory, "%s/mps/log%d", job->directory, slot)) {
            *daemon = (struct daemon){0};
            return FAIL(cause,
                        "the pipe directory %s/mps/pipe%d is too long: MPS allows %d bytes; "
                        "choose a shorter %s",
                        job->directory, slot, LONGEST_PIPE_DIRECTORY,
                        text_starts_with(job->name, OWN_JOB_PREFIX) ? "GPUSOLVE_MPS_TMPDIR"
                                                                    : "runtime_dir");
        }
    }
    return true;
}

void pipe_dirs_name_gate(const struct job *job, char *gate, size_t size)
{
    text_format(gate, size, "%s/mps", job->directory);
}

static bool give_to_group(const struct job *job, int directory, const char *name, mode_t mode)
{
    return fchownat(directory, name, geteuid(), job->account.gid, AT_SYMLINK_NOFOLLOW) == 0 &&
           fchmodat(directory, name, mode, 0) == 0;
}

static bool make_directory(const struct job *job, const char *path, mode_t mode)
{
    return mkdir(path, 0700) == 0 && give_to_group(job, AT_FDCWD, path, mode);
}

/* Made beforehand, since the user would own a log that the daemon or a later server made. */
static bool make_logs(const struct job *job, const char *directory)
{
    for (int i = 0; i < LOG_FILE_COUNT; i++) {
        char path[PATH_SIZE];
        TEXT_FORMAT(path, "%s/%s", directory, pipe_dirs_log_files[i]);
        int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        file_close(file);
        if (file < 0 || !give_to_group(job, AT_FDCWD, path, 0664))
            return false;
    }
    return true;
}

bool pipe_dirs_make(const struct job *job, struct cause *cause)
{
    char gate[sizeof job->directory + 8];
    pipe_dirs_name_gate(job, gate, sizeof gate);
    bool ok = make_directory(job, gate, identity_is_root() ? 0750 : 0700);
    for (int slot = 0; slot < job->gpus.count && ok; slot++) {
        const struct daemon *daemon = &job->daemons[slot];
        ok = make_directory(job, daemon->pipe_directory, 0775) &&
             make_directory(job, daemon->log_directory, 0775) &&
             make_logs(job, daemon->log_directory);
    }
    return ok || FAIL(cause, "cannot make the directories in %s: %s", gate, strerror(errno));
}

/* The daemon leaves files that anyone may write, and so fill. It keeps its access by its group. */
static bool seal(const struct job *job, const char *directory)
{
    DIR *listing = directory_list(AT_FDCWD, directory);
    bool ok = listing != NULL;
    for (const char *name; ok && (name = directory_next(listing));) {
        struct stat status;
        int file =
            fstatat(dirfd(listing), name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                    S_ISREG(status.st_mode)
                ? openat(dirfd(listing), name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
                : -1;
        if (file >= 0 && fstat(file, &status) == 0 && status.st_nlink == 1)
            ok = fchown(file, 0, job->account.gid) == 0 && fchmod(file, 0664) == 0;
        file_close(file);
    }
    directory_close(listing);
    return ok;
}

bool pipe_dirs_open_gate(const struct job *job, struct cause *cause)
{
    if (!identity_is_root())
        return true;
    char path[sizeof job->directory + 8];
    pipe_dirs_name_gate(job, path, sizeof path);
    bool ok = true;
    for (int slot = 0; slot < job->gpus.count && ok; slot++)
        ok = seal(job, job->daemons[slot].pipe_directory) &&
             seal(job, job->daemons[slot].log_directory);
    int gate = ok ? directory_open(AT_FDCWD, path) : -1;
    ok = gate >= 0 && (file_grant(gate, job->account.uid, R_OK | X_OK) ||
                       (errno == EOPNOTSUPP && fchown(gate, job->account.uid, (gid_t)-1) == 0 &&
                        fchmod(gate, 0500) == 0));
    file_close(gate);
    return ok || FAIL(cause, "cannot give the user access to %s: %s", path, strerror(errno));
}

int pipe_dirs_open_log(const struct job *job, int slot, const char *file)
{
    struct stat status;
    int directory = directory_open(AT_FDCWD, job->daemons[slot].log_directory);
    bool is_ours = directory >= 0 && fstat(directory, &status) == 0 && status.st_uid == geteuid();
    int log =
        is_ours ? openat(directory, file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
    file_close(directory);
    if (log >= 0 && fstat(log, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1)
        return log;
    file_close(log);
    return -1;
}
