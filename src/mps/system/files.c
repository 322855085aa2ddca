#include "mps/system/files.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "mps/system/text.h"

/* The kernel's files do not tell their size, so the buffer grows. */
static char *read_to_end(int file, size_t limit, size_t *length)
{
    char *text = NULL;
    size_t used = 0;
    for (size_t size = 4096;; size *= used + 1 == size ? 4 : 1) {
        char *grown = realloc(text, size);
        if (!grown)
            break;
        text = grown;
        ssize_t got = read(file, text + used, size - 1 - used);
        if (got < 0)
            break;
        if (got == 0) {
            text[used] = '\0';
            *length = used;
            return text;
        }
        used += (size_t)got;
        if (used > limit) {
            errno = EFBIG;
            break;
        }
    }
    int error = errno;
    free(text);
    errno = error;
    return NULL;
}

char *file_read(int directory, const char *path, size_t limit, size_t *length)
{
    int file = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    size_t unwanted = 0;
    char *text = NULL;
    if (file >= 0 && fstat(file, &status) == 0) {
        if (S_ISREG(status.st_mode))
            text = read_to_end(file, limit, length ? length : &unwanted);
        else
            errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    }
    file_close(file);
    return text;
}

bool file_put(const char *path, const char *text)
{
    int file = open(path, O_WRONLY | O_CLOEXEC);
    bool ok = file >= 0 && write(file, text, strlen(text)) == (ssize_t)strlen(text);
    file_close(file);
    return ok;
}

void file_close(int file)
{
    int error = errno;
    if (file >= 0)
        close(file);
    errno = error;
}

/* The layout is the kernel's, from linux/posix_acl_xattr.h; it spares root a library. */
bool file_grant(int file, uid_t uid, unsigned access)
{
    enum { VERSION = 2, OWNER = 1, USER = 2, GROUP = 4, MASK = 16, OTHER = 32 };
    struct {
        uint32_t version;
        struct {
            uint16_t tag, access;
            uint32_t id;
        } entries[5];
    } acl = {htole32(VERSION),
             {{htole16(OWNER), htole16(access | 2U), UINT32_MAX},
              {htole16(USER), htole16(access), htole32(uid)},
              {htole16(GROUP), 0, UINT32_MAX},
              {htole16(MASK), htole16(access), UINT32_MAX},
              {htole16(OTHER), 0, UINT32_MAX}}};
    return fsetxattr(file, "system.posix_acl_access", &acl, sizeof acl, 0) == 0;
}

int directory_open(int directory, const char *path)
{
    return openat(directory, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

DIR *directory_list(int directory, const char *path)
{
    int file = directory_open(directory, path);
    DIR *listing = file >= 0 ? fdopendir(file) : NULL;
    if (!listing)
        file_close(file);
    return listing;
}

const char *directory_next(DIR *listing)
{
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    return NULL;
}

void directory_close(DIR *listing)
{
    int error = errno;
    if (listing)
        closedir(listing);
    errno = error;
}

static bool unlink_entry(int directory, const char *name)
{
    return unlinkat(directory, name, 0) == 0 || errno == ENOENT ||
           unlinkat(directory, name, AT_REMOVEDIR) == 0;
}

/* After a failed unlink_entry. A mount point gives EBUSY instead, even a bind mount. */
static bool was_full_directory(void)
{
    return errno == ENOTEMPTY || errno == EEXIST;
}

/* So that its owner cannot fill it as fast as it is emptied. */
static void confiscate(DIR *listing)
{
    if (geteuid() == 0 && fchown(dirfd(listing), 0, 0) == 0)
        fchmod(dirfd(listing), 0700);
}

/* Empties one directory of `top` by unlinking what it can and moving the rest up into `top`. So no
 * depth uses up descriptors or stack, and a mount, which cannot be moved, is never entered. */
static bool flatten(int top, const char *name, dev_t device, unsigned long *moved)
{
    DIR *listing = directory_list(top, name);
    struct stat status;
    bool progressed = false;
    if (listing && fstat(dirfd(listing), &status) == 0 && status.st_dev == device) {
        confiscate(listing);
        for (const char *entry; (entry = directory_next(listing));) {
            char spare[32];
            TEXT_FORMAT(spare, "removing-%ld-%lu", (long)getpid(), (*moved)++);
            progressed |= unlink_entry(dirfd(listing), entry) ||
                          renameat(dirfd(listing), entry, top, spare) == 0;
        }
    }
    directory_close(listing);
    return progressed;
}

bool tree_remove(int directory, const char *name)
{
    if (unlink_entry(directory, name))
        return true;
    DIR *top = was_full_directory() ? directory_list(directory, name) : NULL;
    if (!top)
        return false;
    confiscate(top);
    struct stat status;
    unsigned long moved = 0;
    for (bool progressed = fstat(dirfd(top), &status) == 0; progressed;) {
        progressed = false;
        rewinddir(top);
        for (const char *entry; (entry = directory_next(top));)
            progressed |=
                unlink_entry(dirfd(top), entry) ||
                (was_full_directory() && flatten(dirfd(top), entry, status.st_dev, &moved));
    }
    directory_close(top);
    return unlink_entry(directory, name);
}

void descriptors_close_except(int kept)
{
    DIR *listing = opendir("/proc/self/fd");
    if (!listing) {
        for (long file = sysconf(_SC_OPEN_MAX) - 1; file > 2; file--)
            if (file != kept)
                close((int)file);
        return;
    }
    uint64_t file = 0;
    for (const char *name; (name = directory_next(listing));)
        if (text_to_number(name, INT_MAX, &file) && file > 2 && (int)file != kept &&
            (int)file != dirfd(listing))
            close((int)file);
    closedir(listing);
}
