/* Files that appear whole or not at all: written without a name, or under a hidden one, and then
 * renamed over the target. */
#include "io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/descriptor.h"
#include "io/error.h"
#include "io/number.h"

enum { MAX_LINKS = 40, WRITEBACK_STEP = 8 << 20 };

/* A hidden name. These are reused and never freed, so a signal handler may walk the list. */
struct temporary {
    struct temporary *next;
    atomic_bool taken, exists;
    char path[PATH_MAX];
};

static _Atomic(struct temporary *) temporaries;

/* Where a path leads. */
struct target {
    char path[PATH_MAX]; /* past all symbolic links */
    int descriptor;      /* that it names, as /dev/stdout does, or -1 */
    bool exists, in_place;
    struct stat status;
};

struct io_output {
    char *name;
    struct target target;
    int fd;
    struct temporary *temporary; /* NULL for a target written in place */
    size_t unflushed;
    bool is_scratch, failed;
};

static struct temporary *take_temporary(void)
{
    for (struct temporary *old = atomic_load(&temporaries); old; old = old->next)
        if (!atomic_exchange(&old->taken, true))
            return old;
    struct temporary *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return NULL;
    atomic_store(&fresh->taken, true);
    do
        fresh->next = atomic_load(&temporaries);
    while (!atomic_compare_exchange_weak(&temporaries, &fresh->next, fresh));
    return fresh;
}

static void remove_temporary(struct temporary *temporary)
{
    if (atomic_load(&temporary->exists)) {
        unlink(temporary->path);
        atomic_store(&temporary->exists, false);
    }
}

void io_output_abandon_all(void)
{
    int saved = errno;
    for (struct temporary *each = atomic_load(&temporaries); each; each = each->next)
        remove_temporary(each);
    errno = saved;
}

/* Writes the path of `name` in the directory of `path`. Like the next few, sets errno on failure.
 */
static bool sibling(char result[PATH_MAX], const char *path, const char *name)
{
    const char *slash = *name == '/' ? NULL : strrchr(path, '/');
    size_t directory = slash ? (size_t)(slash - path) + 1 : 0;
    size_t size = strlen(name) + 1;
    if (directory + size > PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    memmove(result, path, directory);
    memcpy(result + directory, name, size);
    return true;
}

static int named_descriptor(const char *path)
{
    static const char *const directories[] = {"/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < sizeof directories / sizeof *directories; i++) {
        size_t length = strlen(directories[i]);
        int64_t number = 0;
        if (strncmp(path, directories[i], length) != 0)
            continue;
        const char *end = number_scan_count(path + length, &number);
        if (end && !*end && number <= INT_MAX)
            return (int)number;
    }
    return -1;
}

static bool find_target(const char *path, struct target *target)
{
    *target = (struct target){.descriptor = STDOUT_FILENO, .in_place = true};
    if (!path)
        return true;
    if (!sibling(target->path, "", path))
        return false;
    for (int links = 0; links < MAX_LINKS; links++) {
        /* Opening a descriptor's file again would lose its offset and its append mode. */
        target->descriptor = named_descriptor(target->path);
        if (target->descriptor >= 0)
            return true;
        char link[PATH_MAX];
        ssize_t length = readlink(target->path, link, sizeof link - 1);
        if (length < 0)
            break;
        link[length] = '\0';
        if (!sibling(target->path, target->path, link))
            return false;
    }
    target->exists = stat(path, &target->status) == 0;
    target->in_place = target->exists && !S_ISREG(target->status.st_mode);
    if (!target->exists)
        return errno == ENOENT && *path;
    if (S_ISDIR(target->status.st_mode)) {
        errno = EISDIR;
        return false;
    }
    return faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0;
}

char *io_output_destination(const char *path)
{
    struct target target;
    return strdup(find_target(path, &target) ? target.path : path);
}

bool output_is_in_place(const char *path)
{
    struct target target;
    return find_target(path, &target) && target.in_place;
}

const char *output_name(const char *path)
{
    return path ? path : "standard output";
}

static void descriptor_path(char path[32], int fd)
{
    (void)snprintf(path, 32, "/proc/self/fd/%d", fd);
}

/* Links the open file under a hidden name, or creates one there if none is open. */
static bool make_hidden(struct io_output *output)
{
    static atomic_uint serial;
    struct temporary *temporary = output->temporary;
    bool made = false;
    do {
        char name[64];
        (void)snprintf(name, sizeof name, ".gpusolve-%d-%u.tmp", (int)getpid(),
                       atomic_fetch_add(&serial, 1));
        if (!sibling(temporary->path, output->target.path, name))
            return false;
        if (output->fd >= 0) {
            descriptor_path(name, output->fd);
            made = linkat(AT_FDCWD, name, AT_FDCWD, temporary->path, AT_SYMLINK_FOLLOW) == 0;
        } else {
            output->fd = open(temporary->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
                              output->is_scratch ? 0600 : 0666);
            made = output->fd >= 0;
        }
    } while (!made && errno == EEXIST);
    atomic_store(&temporary->exists, made);
    return made;
}

/* Not every file system has O_TMPFILE, and naming such a file later takes /proc. */
static bool make_nameless(struct io_output *output)
{
    char path[PATH_MAX];
    if (!sibling(path, output->target.path, "."))
        return false;
    int fd = open(path, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    if (fd < 0)
        return false;
    descriptor_path(path, fd);
    if (access(path, F_OK) != 0) {
        close(fd);
        return false;
    }
    output->fd = fd;
    return true;
}

/* As far as this user and the file system allow: the data matters more. */
static void inherit_permissions(int fd, const struct stat *older)
{
    bool same_group =
        fchown(fd, older->st_uid, older->st_gid) == 0 || fchown(fd, (uid_t)-1, older->st_gid) == 0;
    mode_t mode = older->st_mode & 0777;
    if (!same_group) /* another group gets no more than everyone has */
        mode &= 0707 | (mode & 07) << 3;
    fchmod(fd, mode);
}

static bool start(struct io_output *output, const char *path)
{
    struct target *target = &output->target;
    output->name = strdup(output_name(path));
    if (!output->name || !find_target(path, target))
        return false;
    if (target->in_place) {
        output->fd = target->descriptor >= 0 ? fcntl(target->descriptor, F_DUPFD_CLOEXEC, 3)
                                             : open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
        return output->fd >= 0;
    }
    output->temporary = take_temporary();
    if (!output->temporary || !(make_nameless(output) || make_hidden(output)))
        return false;
    if (target->exists)
        inherit_permissions(output->fd, &target->status);
    return true;
}

struct io_output *io_output_open(const char *path, struct io_error *error)
{
    struct io_output *output = calloc(1, sizeof *output);
    if (output)
        output->fd = -1;
    if (output && start(output, path))
        return output;
    if (errno == ENOENT && path && *path)
        io_fail(error, path, 0, "cannot create: its directory does not exist");
    else
        io_fail_system(error, output_name(path), "create", errno);
    io_output_close(output);
    return NULL;
}

static bool start_scratch(struct io_output *scratch, const char *near)
{
    struct target *target = &scratch->target;
    const char *folder = getenv("TMPDIR");
    if (!near || !find_target(near, target) || target->in_place)
        (void)snprintf(target->path, sizeof target->path, "%s/",
                       folder && *folder ? folder : P_tmpdir);
    scratch->temporary = take_temporary();
    return scratch->temporary && make_hidden(scratch);
}

struct io_output *output_open_scratch(const char *near, const char *name, struct io_error *error)
{
    struct io_output *scratch = calloc(1, sizeof *scratch);
    if (scratch)
        *scratch = (struct io_output){.name = strdup(name), .fd = -1, .is_scratch = true};
    if (scratch && scratch->name && start_scratch(scratch, near))
        return scratch;
    io_fail_system(error, name, "create a temporary file", errno);
    error->fault = IO_FAULT_MACHINE;
    io_output_close(scratch);
    return NULL;
}

const char *output_scratch_path(const struct io_output *scratch)
{
    return scratch->temporary->path;
}

int output_scratch_descriptor(const struct io_output *scratch)
{
    return scratch->fd;
}

void output_unlink_scratch(struct io_output *scratch)
{
    remove_temporary(scratch->temporary);
}

bool io_output_check(const char *path, struct io_error *error)
{
    if (output_is_in_place(path))
        return true;
    struct io_output *output = io_output_open(path, error);
    bool ok = output;
    io_output_close(output);
    return ok;
}

static bool is_writable(const struct io_output *output, struct io_error *error)
{
    if (!output->failed && output->fd >= 0)
        return true;
    io_fail(error, output->name, 0, "cannot go on after a failed write or a commit");
    error->fault = IO_FAULT_MACHINE;
    return false;
}

static bool fail(struct io_output *output, struct io_error *error)
{
    output->failed = true;
    io_fail_system(error, output->name, "write", errno);
    error->fault = IO_FAULT_MACHINE;
    return false;
}

bool io_output_write(struct io_output *output, const void *bytes, size_t size,
                     struct io_error *error)
{
    if (!is_writable(output, error))
        return false;
    if (!descriptor_write(output->fd, bytes, size))
        return fail(output, error);
    /* Starting the disk early leaves little for the commit's fsync to wait for. */
    output->unflushed += size;
    if (output->temporary && !output->is_scratch && output->unflushed >= WRITEBACK_STEP) {
        sync_file_range(output->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
        output->unflushed = 0;
    }
    return true;
}

static bool publish(struct io_output *output)
{
    struct temporary *temporary = output->temporary;
    if (fsync(output->fd) != 0 && errno != EINVAL && errno != ENOTSUP)
        return false;
    if (!atomic_load(&temporary->exists) && !make_hidden(output))
        return false;
    if (rename(temporary->path, output->target.path) != 0)
        return false;
    atomic_store(&temporary->exists, false);
    return true;
}

bool io_output_commit(struct io_output *output, struct io_error *error)
{
    if (!is_writable(output, error))
        return false;
    if (output->temporary && !publish(output))
        return fail(output, error);
    int fd = output->fd;
    output->fd = -1;
    return close(fd) == 0 || fail(output, error);
}

void io_output_close(struct io_output *output)
{
    if (!output)
        return;
    if (output->fd >= 0)
        close(output->fd);
    if (output->temporary) {
        remove_temporary(output->temporary);
        atomic_store(&output->temporary->taken, false);
    }
    free(output->name);
    free(output);
}
