/* A process holds a read lock on one byte of a directory, within its GPU's range. The kernel drops
 * it however the process ends, so there is nothing to store and nothing goes stale. */
#include "mps/exec/load.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/random.h>

#include "common/hash.h"
#include "mps/exec/rootless.h"
#include "mps/pipe_dirs.h"
#include "mps/system/files.h"
#include "mps/system/waiting.h"

/* The descriptor is kept above those that a shell script names. */
enum { RANGE_BITS = 31, LOWEST_DESCRIPTOR = 100 };

static const off_t range_size = (off_t)1 << RANGE_BITS;

static off_t range_start(const struct gpu *gpu)
{
    return (off_t)(hash_text(HASH_START, gpu->uuid) % (uint64_t)range_size) << RANGE_BITS;
}

static int count_locks(int directory, off_t start, off_t end)
{
    struct flock found = {.l_type = F_WRLCK, .l_start = start, .l_len = end - start};
    if (start >= end || fcntl(directory, F_OFD_GETLK, &found) != 0 || found.l_type == F_UNLCK ||
        found.l_len != 1)
        return 0;
    return 1 + count_locks(directory, start, found.l_start) +
           count_locks(directory, found.l_start + 1, end);
}

static int find_least_loaded(int directory, const struct job *job, const struct slots *choices)
{
    int best = choices->at[0], least = INT32_MAX;
    for (int i = 0; i < choices->count; i++) {
        off_t start = range_start(&job->gpus.at[choices->at[i]]);
        int load = count_locks(directory, start, start + range_size);
        if (load < least) {
            least = load;
            best = choices->at[i];
        }
    }
    return best;
}

static bool hold(int directory, const struct gpu *gpu)
{
    uint32_t byte = 0;
    if (getrandom(&byte, sizeof byte, 0) != sizeof byte)
        return false;
    struct flock mark = {
        .l_type = F_RDLCK, .l_start = range_start(gpu) + byte % range_size, .l_len = 1};
    return fcntl(directory, F_OFD_SETLK, &mark) == 0 &&
           fcntl(directory, F_DUPFD, LOWEST_DESCRIPTOR) >= 0;
}

static bool take_turn(int directory, double seconds)
{
    struct waiting waiting = waiting_for(seconds);
    while (flock(directory, LOCK_EX | LOCK_NB) != 0)
        if (errno != EWOULDBLOCK || !waiting_goes_on(&waiting))
            return false;
    return true;
}

bool load_add(const struct config *config, const struct job *job, const struct slots *choices,
              int *slot, struct cause *cause)
{
    char path[sizeof job->directory + 8];
    *slot = choices->at[0];
    /* Either is closed to other users, who could otherwise hold the turn. */
    if (job->phase == PHASE_RUNNING)
        pipe_dirs_name_gate(job, path, sizeof path);
    else if (!rootless_make_runtime_dir(path, cause))
        return false;
    int directory = directory_open(AT_FDCWD, path);
    bool ok =
        directory >= 0 && (choices->count == 1 || take_turn(directory, config->start_timeout));
    if (ok && choices->count > 1)
        *slot = find_least_loaded(directory, job, choices);
    ok = (ok && hold(directory, &job->gpus.at[*slot])) ||
         FAIL(cause, "cannot lock %s: %s", path, strerror(errno));
    flock(directory, LOCK_UN);
    file_close(directory);
    return ok;
}
