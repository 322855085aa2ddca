#include "mps/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mps/system/files.h"
#include "mps/system/text.h"
#include "mps/system/waiting.h"

/* A lock file is unlinked by its holder, so one that was waited for may no longer be the lock. */
static bool is_current(const struct job_lock *lock)
{
    struct stat held, named;
    return fstat(lock->file, &held) == 0 && lstat(lock->path, &named) == 0 &&
           held.st_ino == named.st_ino && held.st_dev == named.st_dev;
}

bool runtime_lock(struct job_lock *lock, const char *runtime_dir, const char *name, double seconds,
                  struct cause *cause)
{
    struct waiting waiting = waiting_for(seconds);
    TEXT_FORMAT(lock->path, "%s/%s.lock", runtime_dir, name);
    do {
        /* Whoever can open the file can hold the lock, hence the mode. */
        lock->file = open(lock->path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
        if (lock->file < 0)
            return FAIL(cause, "cannot open %s: %s", lock->path, strerror(errno));
        if (flock(lock->file, LOCK_EX | LOCK_NB) == 0 && is_current(lock))
            return true;
        close(lock->file);
    } while (waiting_goes_on(&waiting));
    lock->file = -1;
    return FAIL(cause, "another start or stop has held %s for %.0f s", lock->path, seconds);
}

void runtime_unlock(struct job_lock *lock)
{
    unlink(lock->path);
    close(lock->file);
    lock->file = -1;
}

bool runtime_is_locked(const char *runtime_dir, const char *name)
{
    struct job_lock lock;
    TEXT_FORMAT(lock.path, "%s/%s.lock", runtime_dir, name);
    return access(lock.path, F_OK) == 0;
}

static bool take_job_name(const char *entry, char *name)
{
    size_t length =
        text_starts_with(entry, OWN_JOB_PREFIX) ? strcspn(entry, ".") : strspn(entry, "0123456789");
    const char *suffix = entry + length;
    return length > 0 && (!*suffix || text_has_word(".lock .ranks", " ", suffix)) &&
           text_format(name, JOB_NAME_SIZE, "%.*s", (int)length, entry);
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(a, b);
}

struct job_names runtime_list(const char *runtime_dir)
{
    struct job_names names = {0};
    DIR *listing = opendir(runtime_dir);
    char name[JOB_NAME_SIZE];
    for (const char *entry; (entry = directory_next(listing));) {
        bool is_new = take_job_name(entry, name);
        for (int i = 0; i < names.count && is_new; i++)
            is_new = strcmp(names.at[i], name) != 0;
        void *grown = is_new ? realloc(names.at, (size_t)(names.count + 1) * sizeof name) : NULL;
        if (grown) {
            names.at = grown;
            memcpy(names.at[names.count++], name, sizeof name);
        }
    }
    directory_close(listing);
    if (names.at)
        qsort(names.at, (size_t)names.count, sizeof name, compare_names);
    return names;
}

bool runtime_remove(const struct job *job, struct cause *cause)
{
    int directory = directory_open(AT_FDCWD, job->directory);
    bool ok =
        (directory < 0 || tree_remove(directory, "mps")) && tree_remove(AT_FDCWD, job->directory);
    file_close(directory);
    return ok || FAIL(cause, "cannot remove %s: %s", job->directory, strerror(errno));
}
