#include "cli/common/output_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "common/hash.h"

static const char WRITER_ATTRIBUTE[] = "user.gpusolve.writer";

enum { LAUNCH_DIGITS = 16, WRITER_SIZE = 32 };

static struct output_lock {
    char path[IO_PATH_SIZE];  /* without the name of an array; empty if no lock is held */
    char writer[WRITER_SIZE]; /* the launch in hexadecimal, a space, the task; or empty */
    char lock_path[PATH_MAX + 64];
    int file;
    atomic_bool locked;
} locks[LOCK_KINDS];

static void name_lock(struct output_lock *lock, uint64_t launch)
{
    char resolved[PATH_MAX];
    const char *path = realpath(lock->path, resolved) ? resolved : lock->path;
    const char *slash = strrchr(path, '/');
    int folder = slash ? (int)(slash + 1 - path) : 0;
    uint64_t key = hash_text(hash_bytes(HASH_START, &launch, sizeof launch), path + folder);
    snprintf(lock->lock_path, sizeof lock->lock_path, "%.*s.gpusolve-%016" PRIx64 ".lock", folder,
             path, key);
}

/* False only if another process holds the lock. */
static bool acquire(struct output_lock *lock)
{
    for (;;) {
        int file = open(lock->lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
        if (file < 0)
            return true;
        if (flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
            close(file);
            return false;
        }
        /* The last holder may have removed the file between our opening and locking it. */
        struct stat status;
        if (fstat(file, &status) != 0 || status.st_nlink > 0) {
            lock->file = file;
            lock->locked = true;
            return true;
        }
        close(file);
    }
}

static bool written_by_sibling(const struct output_lock *lock)
{
    char writer[WRITER_SIZE] = "";
    return getxattr(lock->path, WRITER_ATTRIBUTE, writer, sizeof writer - 1) > 0 &&
           strncmp(writer, lock->writer, LAUNCH_DIGITS) == 0 && strcmp(writer, lock->writer) != 0;
}

bool output_lock_take(enum output_lock_kind kind, const char *path, const struct launch *launch,
                      struct failure *failure)
{
    struct stat status;
    struct output_lock *lock = &locks[kind];
    if (path)
        io_path_split(path, lock->path);
    if (!path || (stat(lock->path, &status) == 0 && !S_ISREG(status.st_mode))) {
        lock->path[0] = '\0';
        return true;
    }
    lock->writer[0] = '\0';
    if (launch->identity != 0)
        snprintf(lock->writer, sizeof lock->writer, "%016" PRIx64 " %d", launch->identity,
                 launch->task);
    name_lock(lock, launch->identity);
    if (acquire(lock) && !written_by_sibling(lock))
        return true;
    output_lock_release(kind, false);
    return fail(failure, EXIT_USAGE,
                "%s: another task of this launch also writes this file; with --mpi off give each "
                "task files of its own, or drop --mpi off and share the work with srun --mpi=pmix "
                "or mpirun",
                path);
}

void output_lock_release(enum output_lock_kind kind, bool written)
{
    struct output_lock *lock = &locks[kind];
    if (lock->path[0] && written && lock->writer[0])
        setxattr(lock->path, WRITER_ATTRIBUTE, lock->writer, strlen(lock->writer), 0);
    if (lock->locked) {
        unlink(lock->lock_path);
        lock->locked = false;
        close(lock->file);
    }
    lock->path[0] = '\0';
}

void output_lock_abandon_all(void)
{
    for (int kind = 0; kind < LOCK_KINDS; kind++)
        if (locks[kind].locked)
            unlink(locks[kind].lock_path);
}
