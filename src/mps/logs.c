#include "mps/logs.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "mps/pipe_dirs.h"
#include "mps/system/files.h"
#include "mps/system/text.h"
#include "mps/system/trust.h"

enum { KEPT_BYTES = 64 << 10, KEPT_FILES = 100 };

#define KEPT_PATTERN "job-[0-9]*-[0-9]*.log"
#define DRAIN_MARK ".drain"

/* `text` has KEPT_BYTES + 1 bytes. */
static void read_end(const struct job *job, int slot, const char *file, char *text)
{
    int log = pipe_dirs_open_log(job, slot, file);
    off_t size = log >= 0 ? lseek(log, 0, SEEK_END) : 0;
    ssize_t got =
        size > 0 ? pread(log, text, KEPT_BYTES, size > KEPT_BYTES ? size - KEPT_BYTES : 0) : 0;
    file_close(log);
    size_t length = got > 0 ? (size_t)got : 0;
    /* Clients' names get into the logs, and an admin will read these on a terminal. */
    text[length] = '\0';
    text_make_lines_printable(text, length);
}

bool logs_show_failed_server(const struct job *job)
{
    static const char phrase[] = "exited with status ";
    char text[KEPT_BYTES + 1];
    for (int slot = 0; slot < job->gpus.count; slot++) {
        read_end(job, slot, "control.log", text);
        for (const char *at = text; (at = strstr(at, phrase)); at++)
            if (at[strlen(phrase)] != '0')
                return true;
        read_end(job, slot, "server.log", text);
        if (strcasestr(text, "fatal"))
            return true;
    }
    return false;
}

static bool is_before(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec < b.tv_sec : a.tv_nsec < b.tv_nsec;
}

/* False once there are few enough. */
static bool drop_oldest(DIR *listing, bool of_drains)
{
    char oldest[NAME_MAX + 1] = "";
    struct timespec oldest_time = {0};
    int count = 0;
    rewinddir(listing);
    for (const char *name; (name = directory_next(listing));) {
        struct stat status;
        if (fnmatch(KEPT_PATTERN, name, 0) != 0 ||
            (strstr(name, DRAIN_MARK) != NULL) != of_drains ||
            fstatat(dirfd(listing), name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (count++ == 0 || is_before(status.st_mtim, oldest_time)) {
            oldest_time = status.st_mtim;
            TEXT_FORMAT(oldest, "%s", name);
        }
    }
    return count > KEPT_FILES && (unlinkat(dirfd(listing), oldest, 0) == 0 || errno == ENOENT);
}

static bool write_logs(int file, const struct job *job, const char *summary)
{
    char text[KEPT_BYTES + 1];
    bool ok = dprintf(file, "job %s of uid %u: %s\n", job->name, job->account.uid, summary) > 0;
    for (int slot = 0; slot < job->gpus.count; slot++) {
        for (int i = 0; i < LOG_FILE_COUNT && ok; i++) {
            read_end(job, slot, pipe_dirs_log_files[i], text);
            ok = dprintf(file, "\n== %s of %s\n%s", pipe_dirs_log_files[i], job->gpus.at[slot].uuid,
                         text) > 0;
        }
    }
    return ok;
}

void logs_keep(const struct config *config, const struct job *job, const char *summary, bool drains)
{
    struct cause cause;
    int directory = trust_open_directory(config->log_dir, &cause);
    if (directory < 0) {
        say(LOG_WARNING, "job %s: cannot keep the logs: %s", job->name, cause.text);
        return;
    }
    char stamp[32], name[NAME_MAX + 1];
    struct timespec now;
    struct tm calendar;
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%S", gmtime_r(&now.tv_sec, &calendar));
    TEXT_FORMAT(name, "job-%s-%s.%06ldZ%s.log", job->name, stamp, now.tv_nsec / 1000,
                drains ? DRAIN_MARK : "");
    int file = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file >= 0 && write_logs(file, job, summary)) {
        file_grant(file, job->account.uid, R_OK);
        say(LOG_NOTICE, "job %s: the logs are in %s/%s", job->name, config->log_dir, name);
    } else {
        say(LOG_WARNING, "job %s: cannot write %s/%s: %s", job->name, config->log_dir, name,
            strerror(errno));
    }
    file_close(file);

    DIR *listing = directory_list(directory, ".");
    file_close(directory);
    while (listing && drop_oldest(listing, drains))
        ;
    directory_close(listing);
}
