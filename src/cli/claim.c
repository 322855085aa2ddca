#include "cli/claim.h"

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

static struct claim {
    char path[IO_PATH_SIZE];  /* without the name of an array; empty if no claim is held */
    char writer[WRITER_SIZE]; /* the launch in hexadecimal, a space, the task; or empty */
    char lock_path[PATH_MAX + 64];
    int lock;
    atomic_bool locked;
} claims[CLAIM_KINDS];

static void name_lock(struct claim *claim, uint64_t launch)
{
    char resolved[PATH_MAX];
    const char *path = realpath(claim->path, resolved) ? resolved : claim->path;
    const char *slash = strrchr(path, '/');
    int folder = slash ? (int)(slash + 1 - path) : 0;
    uint64_t key = hash_text(hash_bytes(HASH_START, &launch, sizeof launch), path + folder);
    snprintf(claim->lock_path, sizeof claim->lock_path, "%.*s.gpusolve-%016" PRIx64 ".lock", folder,
             path, key);
}

/* False only if another process holds the lock. */
static bool lock(struct claim *claim)
{
    for (;;) {
        int file = open(claim->lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
        if (file < 0)
            return true;
        if (flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
            close(file);
            return false;
        }
        /* The last holder may have removed the file between our opening and locking it. */
        struct stat status;
        if (fstat(file, &status) != 0 || status.st_nlink > 0) {
            claim->lock = file;
            claim->locked = true;
            return true;
        }
        close(file);
    }
}

static bool written_by_sibling(const struct claim *claim)
{
    char writer[WRITER_SIZE] = "";
    return getxattr(claim->path, WRITER_ATTRIBUTE, writer, sizeof writer - 1) > 0 &&
           strncmp(writer, claim->writer, LAUNCH_DIGITS) == 0 && strcmp(writer, claim->writer) != 0;
}

bool claim_take(enum claim_kind kind, const char *path, const struct launch *launch,
                struct failure *failure)
{
    struct stat status;
    struct claim *claim = &claims[kind];
    if (path)
        io_path_split(path, claim->path);
    if (!path || (stat(claim->path, &status) == 0 && !S_ISREG(status.st_mode))) {
        claim->path[0] = '\0';
        return true;
    }
    claim->writer[0] = '\0';
    if (launch->identity != 0)
        snprintf(claim->writer, sizeof claim->writer, "%016" PRIx64 " %d", launch->identity,
                 launch->task);
    name_lock(claim, launch->identity);
    if (lock(claim) && !written_by_sibling(claim))
        return true;
    claim_release(kind, false);
    return fail(failure, EXIT_USAGE,
                "%s: another task of this launch also writes this file; with --mpi off give each "
                "task files of its own, or drop --mpi off and share the work with srun --mpi=pmix "
                "or mpirun",
                path);
}

void claim_release(enum claim_kind kind, bool written)
{
    struct claim *claim = &claims[kind];
    if (claim->path[0] && written && claim->writer[0])
        setxattr(claim->path, WRITER_ATTRIBUTE, claim->writer, strlen(claim->writer), 0);
    if (claim->locked) {
        unlink(claim->lock_path);
        claim->locked = false;
        close(claim->lock);
    }
    claim->path[0] = '\0';
}

void claim_abandon_all(void)
{
    for (int kind = 0; kind < CLAIM_KINDS; kind++)
        if (claims[kind].locked)
            unlink(claims[kind].lock_path);
}
