#include "mps/system/trust.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mps/system/files.h"
#include "mps/system/identity.h"
#include "mps/system/text.h"

enum { MOST_LINKS = 40 };

enum purpose { TO_USE, TO_PASS, TO_MAKE };

static bool check_entry(const char *path, unsigned owner, bool is_last, struct stat *status,
                        struct cause *cause)
{
    if (lstat(path, status) != 0)
        return FAIL(cause, "%s: %s", path, strerror(errno));
    if (!identity_may_be_root(status->st_uid) && status->st_uid != owner)
        return FAIL(cause, "%s is owned by uid %u, who can rewrite it", path, status->st_uid);
    bool is_safe_passage = !is_last && S_ISDIR(status->st_mode) && (status->st_mode & S_ISVTX);
    if (!S_ISLNK(status->st_mode) && (status->st_mode & (S_IWGRP | S_IWOTH)) && !is_safe_passage)
        return FAIL(cause, "%s is writable by %s", path,
                    status->st_mode & S_IWOTH ? "other users" : "its group");
    return true;
}

/* Walks as the kernel does. `walked` never holds a link, so ".." in it means what it says. */
static bool walk(const char *path, unsigned owner, enum purpose purpose, struct cause *cause)
{
    char walked[PATH_MAX] = "", ahead[PATH_MAX], target[PATH_MAX];
    struct stat status;
    if (path[0] != '/' && !getcwd(walked, sizeof walked))
        return FAIL(cause, "%s: %s", path, strerror(errno));
    if (!TEXT_FORMAT(ahead, "%s/%s", walked, path))
        return FAIL(cause, "%s: the path is too long", path);
    walked[0] = '\0';
    if (!check_entry("/", owner, false, &status, cause))
        return false;

    int links = 0;
    bool makes = purpose == TO_MAKE;
    for (const char *rest = ahead + strspn(ahead, "/"); *rest; rest += strspn(rest, "/")) {
        size_t parent_length = strlen(walked), length = strcspn(rest, "/");
        if (!text_format(walked + parent_length, sizeof walked - parent_length, "/%.*s",
                         (int)length, rest))
            return FAIL(cause, "%s: the path is too long", path);
        rest += length;
        if (makes && lstat(walked, &status) != 0 && mkdir(walked, 0755) != 0 && errno != EEXIST)
            return FAIL(cause, "cannot make %s: %s", walked, strerror(errno));
        bool is_last = purpose != TO_PASS && rest[strspn(rest, "/")] == '\0';
        if (!check_entry(walked, owner, is_last, &status, cause))
            return false;
        if (!S_ISLNK(status.st_mode))
            continue;
        ssize_t used = readlink(walked, target, sizeof target - 1);
        if (used <= 0 || ++links > MOST_LINKS ||
            !text_format(target + used, sizeof target - (size_t)used, "%s", rest))
            return FAIL(cause, "%s: cannot follow the link %s", path, walked);
        walked[target[0] == '/' ? 0 : parent_length] = '\0';
        rest = memcpy(ahead, target, sizeof ahead);
    }
    return !makes || S_ISDIR(status.st_mode) || FAIL(cause, "%s is not a directory", path);
}

bool trust_path(const char *path, unsigned owner, struct cause *cause)
{
    return walk(path, owner, TO_USE, cause);
}

bool trust_passage(const char *path, struct cause *cause)
{
    return walk(path, 0, TO_PASS, cause);
}

bool trust_if_root(const char *path, struct cause *cause)
{
    return !identity_is_root() || trust_path(path, 0, cause) ||
           FAIL(cause, "refusing %s as root: %s", path, cause->text);
}

bool trust_make_directory(const char *path, struct cause *cause)
{
    return walk(path, geteuid(), TO_MAKE, cause);
}

static bool cut_last_name(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash)
        slash[slash == path] = '\0';
    return slash != NULL;
}

bool trust_has_group_parent(const char *path)
{
    char parent[PATH_MAX];
    struct stat status;
    struct cause unwanted;
    return TEXT_FORMAT(parent, "%s", path) && cut_last_name(parent) &&
           lstat(parent, &status) == 0 && status.st_uid == 0 &&
           (status.st_mode & (S_IFMT | S_IWGRP | S_IWOTH)) == (S_IFDIR | S_IWGRP) &&
           cut_last_name(parent) && trust_passage(parent, &unwanted);
}

int trust_open_directory(const char *path, struct cause *cause)
{
    struct stat status;
    bool may_be_swapped = trust_has_group_parent(path);
    if (!may_be_swapped && !trust_make_directory(path, cause))
        return -1;
    int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC | (may_be_swapped ? O_NOFOLLOW : 0);
    int directory = mkdir(path, 0755) == 0 || errno == EEXIST ? open(path, flags) : -1;
    if (directory < 0 || fstat(directory, &status) != 0)
        cause_set(cause, "%s: %s", path, strerror(errno));
    else if ((status.st_uid != 0 && status.st_uid != geteuid()) ||
             (status.st_mode & (S_IWGRP | S_IWOTH)))
        cause_set(cause, "%s is writable by other users", path);
    else
        return directory;
    file_close(directory);
    return -1;
}
