#include "prune/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "prune/system.h"

#define REMEDY "GPUSOLVE_PRUNE_CACHE names another place"
#define PARTIAL ".partial-"

static char *default_folder(void)
{
    static const char *const places[][2] = {
        {"GPUSOLVE_PRUNE_CACHE", ""},
        {"XDG_CACHE_HOME", "/gpusolve/pruned"},
        {"HOME", "/.cache/gpusolve/pruned"},
    };
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        const char *value = getenv(places[i][0]);
        if (value && *value)
            return text_format("%s%s", value, places[i][1]);
    }
    complain("there is no HOME to hold the cache; " REMEDY);
    return NULL;
}

char *cache_open(const char *named)
{
    char *folder = named ? text_format("%s", named) : default_folder();
    if (!folder)
        return NULL;
    struct stat status;
    char *real = folder_make(folder) ? realpath(folder, NULL) : NULL;
    const char *fault = NULL;
    if (!real || stat(real, &status) != 0)
        fault = strerror(errno);
    else if (!S_ISDIR(status.st_mode))
        fault = "it is not a folder";
    /* What is in it becomes part of a program. */
    else if ((status.st_uid != geteuid() && status.st_uid != 0) || (status.st_mode & S_IWOTH))
        fault = "another user can write to it";
    if (fault) {
        complain("cannot use the cache %s: %s; " REMEDY, folder, fault);
        free(real);
        real = NULL;
    }
    free(folder);
    return real;
}

static void remove_partial_files(const char *folder)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (strncmp(entry->d_name, PARTIAL, strlen(PARTIAL)) == 0)
            (void)unlinkat(dirfd(entries), entry->d_name, 0);
    closedir(entries);
}

static bool cannot_write(const char *folder)
{
    return complain("cannot write in %s: %s; " REMEDY, folder, strerror(errno));
}

/* After a crash, a name must not stand for data that never reached the disk. */
static bool settle(const char *partial, const char *path)
{
    int file = open(partial, O_RDONLY | O_CLOEXEC);
    bool ok = file >= 0 && fchmod(file, 0644) == 0 && fsync(file) == 0;
    if (file >= 0)
        close(file);
    return ok && rename(partial, path) == 0;
}

static bool make_whole(const char *folder, const char *name, const char *path, cache_maker *make,
                       void *context)
{
    /* Its own name, because the nvprune of a run that was killed may still be writing. */
    char *partial = text_format("%s/" PARTIAL "XXXXXX-%s", folder, name);
    int file = mkostemps(partial, (int)strlen(name) + 1, O_CLOEXEC);
    bool ok = (file >= 0 && close(file) == 0) || cannot_write(folder);
    ok = ok && make(partial, context) && (settle(partial, path) || cannot_write(folder));
    if (!ok && file >= 0)
        (void)unlink(partial);
    free(partial);
    return ok;
}

bool cache_provide(const char *folder, const char *name, cache_maker *make, void *context)
{
    char *path = text_format("%s/%s", folder, name), *lock_path = text_format("%s/.lock", folder);
    bool ok = access(path, F_OK) == 0;
    if (!ok && (folder_make(folder) || cannot_write(folder))) {
        /* Where the file system has no locks, two runs both do the work, and either result stays.
         */
        int lock = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0664);
        if (lock >= 0 && flock(lock, LOCK_EX) == 0)
            remove_partial_files(folder);
        ok = access(path, F_OK) == 0 || make_whole(folder, name, path, make, context);
        if (lock >= 0)
            close(lock);
    }
    free(lock_path);
    free(path);
    return ok;
}
