#include "prune/system.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/hash.h"

bool complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    flockfile(stderr);
    fputs("gpusolve-prune: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    funlockfile(stderr);
    va_end(arguments);
    return false;
}

char *text_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        complain("out of memory");
        _exit(EXIT_FAILURE);
    }
    return text;
}

/* Reads up to the end or the first zero byte, and closes the stream. */
static char *stream_read(FILE *stream)
{
    char *text = NULL;
    size_t size = 0;
    if (!stream)
        return NULL;
    if (getdelim(&text, &size, '\0', stream) < 0 || ferror(stream)) {
        free(text);
        text = feof(stream) ? text_format("%s", "") : NULL;
    }
    fclose(stream);
    return text;
}

char *file_read(const char *path)
{
    return stream_read(fopen(path, "re"));
}

uint64_t file_fingerprint(uint64_t hash, const char *path)
{
    struct stat file = {0};
    char *real = realpath(path, NULL);
    (void)stat(path, &file);
    /* The time of the last change, which unlike that of modification cannot be set back. */
    char *facts = text_format("%ju %jd %jd.%ld", (uintmax_t)file.st_ino, (intmax_t)file.st_size,
                              (intmax_t)file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
    hash = hash_text(hash_text(hash, real), facts);
    free(facts);
    free(real);
    return hash;
}

bool folder_make(const char *path)
{
    char *above = text_format("%s/", path);
    int error = 0;
    for (char *slash = above; !error && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (access(above, F_OK) != 0 && mkdir(above, 0775) != 0 && errno != EEXIST)
            error = errno;
    }
    free(above);
    errno = error;
    return !error;
}

static int spawn(pid_t *child, const char *const *arguments, int output)
{
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error)
        return error;
    error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!error)
        error = posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    if (!error)
        error = posix_spawnp(child, arguments[0], &actions, NULL, (char **)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

bool program_run(const char *const *arguments, char **said)
{
    int ends[2], status = -1;
    pid_t child = 0;
    int error = pipe2(ends, O_CLOEXEC) == 0 ? 0 : errno;
    *said = NULL;
    if (!error) {
        error = spawn(&child, arguments, ends[1]);
        close(ends[1]);
        FILE *stream = error ? NULL : fdopen(ends[0], "r");
        if (!stream)
            close(ends[0]);
        *said = stream_read(stream);
    }
    if (!error && waitpid(child, &status, 0) != child)
        error = errno;
    if (error || !*said) {
        free(*said);
        *said = text_format("%s: %s", arguments[0], strerror(error ? error : EIO));
        return false;
    }
    if (WIFSIGNALED(status)) {
        free(*said);
        *said = text_format("it ended by signal %d", WTERMSIG(status));
    }
    return status == 0;
}
