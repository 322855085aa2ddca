#include "mps/system/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mps/system/files.h"
#include "mps/system/text.h"

/* The same on every architecture, and newer than the oldest headers that we build with. */
#ifndef SYS_pidfd_send_signal
#define SYS_pidfd_send_signal 424
#endif

enum { SMALL_FILE = 1 << 16, LARGEST_ENVIRONMENT = 8 << 20, READING_SECONDS = 2 };

static bool parse_stat(char *text, struct process *process)
{
    enum { STATE = 3, PARENT = 4, THREADS = 20, STARTED = 22 };
    char *name = strchr(text, '('), *rest = strrchr(text, ')');
    if (!name || !rest || rest[1] != ' ')
        return false;
    TEXT_FORMAT(process->name, "%.*s", (int)(rest - name - 1), name + 1);
    text_make_printable(process->name);
    rest += 2;
    const char *fields[STARTED + 1] = {NULL};
    for (int i = STATE; i <= STARTED; i++)
        if (!(fields[i] = strsep(&rest, " ")))
            return false;
    process->parent = (pid_t)strtol(fields[PARENT], NULL, 10);
    process->started = strtoull(fields[STARTED], NULL, 10);
    process->is_zombie = fields[STATE][0] == 'Z' || fields[STATE][0] == 'X';
    process->is_alive = !process->is_zombie || strtol(fields[THREADS], NULL, 10) > 1;
    return true;
}

/* Linux has ignored this limit since 2.4.25, but children inherit it and anyone can read it. */
static uint64_t parse_tag(const char *limits)
{
    static const char label[] = "\nMax file locks";
    const char *line = strstr(limits, label);
    return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

static int open_process(pid_t pid)
{
    char path[32];
    TEXT_FORMAT(path, "/proc/%d", pid);
    return directory_open(AT_FDCWD, path);
}

static bool read_process(int directory, pid_t pid, struct process *process)
{
    struct stat status;
    if (directory < 0 || fstat(directory, &status) != 0)
        return false;
    *process = (struct process){.pid = pid, .uid = status.st_uid, .gid = status.st_gid};
    char *stat_text = file_read(directory, "stat", SMALL_FILE, NULL);
    char *limits = stat_text ? file_read(directory, "limits", SMALL_FILE, NULL) : NULL;
    bool ok = limits && parse_stat(stat_text, process);
    if (ok)
        process->tag = parse_tag(limits);
    free(stat_text);
    free(limits);
    return ok;
}

bool process_read(pid_t pid, struct process *process)
{
    int directory = open_process(pid);
    bool ok = read_process(directory, pid, process);
    file_close(directory);
    return ok;
}

bool process_read_parent(struct process *process)
{
    return process->parent > 0 && process_read(process->parent, process);
}

/* The descriptor stays with the process, even when its pid is used again. */
static int open_same(const struct process *process)
{
    struct process now;
    int directory = open_process(process->pid);
    if (read_process(directory, process->pid, &now) && now.started == process->started &&
        now.is_alive)
        return directory;
    file_close(directory);
    return -1;
}

bool process_still_lives(const struct process *process)
{
    int directory = open_same(process);
    file_close(directory);
    return directory >= 0;
}

void process_signal(const struct process *process, int signal_number)
{
    int directory = open_same(process);
    if (directory >= 0 && syscall(SYS_pidfd_send_signal, directory, signal_number, NULL, 0) != 0 &&
        errno != ESRCH)
        kill(process->pid, signal_number);
    file_close(directory);
}

bool process_set_tag(uint64_t tag)
{
    return setrlimit(RLIMIT_LOCKS, &(struct rlimit){tag, tag}) == 0;
}

/* Any thread that has not ended can show them; a zombie leader cannot. */
static char *read_strings(const struct process *process, const char *file, size_t *length)
{
    int directory = open_same(process);
    DIR *threads = directory >= 0 ? directory_list(directory, "task") : NULL;
    char *strings = NULL;
    *length = 0;
    for (const char *thread; threads && *length == 0 && (thread = directory_next(threads));) {
        char path[64];
        TEXT_FORMAT(path, "%s/%s", thread, file);
        free(strings);
        strings = file_read(dirfd(threads), path, LARGEST_ENVIRONMENT, length);
    }
    directory_close(threads);
    file_close(directory);
    return strings;
}

static bool send_variable(const struct process *process, const char *name, size_t size, int out)
{
    size_t length = 0, name_length = strlen(name);
    char *strings = read_strings(process, "environ", &length);
    const char *value = NULL;
    for (size_t at = 0; strings && at < length && !value; at += strlen(strings + at) + 1)
        if (text_starts_with(strings + at, name) && strings[at + name_length] == '=')
            value = strings + at + name_length + 1;
    bool sent = value && strlen(value) < size && dprintf(out, "%s%c", value, '\0') > 0;
    free(strings);
    return sent;
}

/* The read waits for a lock that a process stuck in the driver may hold for ever. Only a fatal
 * signal ends that wait, so a child does the reading. */
bool process_get_variable(const struct process *process, const char *name, char *value, size_t size)
{
    int status = 0, ends[2] = {-1, -1};
    pid_t reader = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (reader == 0) {
        descriptors_close_except(ends[1]);
        close(STDOUT_FILENO);
        close(STDERR_FILENO);
        signal(SIGALRM, SIG_DFL);
        alarm(READING_SECONDS);
        _exit(!send_variable(process, name, size, ends[1]));
    }
    file_close(ends[1]);
    bool ok = reader > 0 && waitpid(reader, &status, 0) == reader && status == 0 &&
              read(ends[0], value, size) > 0;
    file_close(ends[0]);
    return ok;
}

char *process_get_title(const struct process *process)
{
    size_t length = 0;
    return read_strings(process, "cmdline", &length);
}

bool process_list_add(struct process_list *list, const struct process *process)
{
    struct process *grown = realloc(list->at, (size_t)(list->count + 1) * sizeof *grown);
    if (!grown)
        return false;
    grown[list->count++] = *process;
    list->at = grown;
    return true;
}

bool process_list_group(gid_t gid, struct process_list *list)
{
    *list = (struct process_list){0};
    DIR *listing = directory_list(AT_FDCWD, "/proc");
    bool ok = listing != NULL;
    for (const char *name; ok && (name = directory_next(listing));) {
        uint64_t pid = 0;
        struct stat status;
        struct process process;
        if (!text_to_number(name, INT_MAX, &pid) ||
            fstatat(dirfd(listing), name, &status, 0) != 0 || status.st_gid != gid)
            continue;
        errno = 0;
        if (process_read((pid_t)pid, &process))
            ok = process.gid != gid || process_list_add(list, &process);
        else
            ok = errno != ENOMEM && errno != EMFILE && errno != ENFILE;
    }
    directory_close(listing);
    return ok;
}
