#include "mps/doctor/hooks.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mps/doctor/shell.h"
#include "mps/system/files.h"
#include "mps/system/slurm_conf.h"
#include "mps/system/text.h"
#include "mps/system/trust.h"

#define PROGRAM_NAME "gpusolve-mps"
#define RUNNABLE_FIX "correct the path, or chmod 755 the file"

struct hook_kind {
    const char *key, *file, *verb;
    bool is_required, runs_as_user;
};

static const struct hook_kind hook_kinds[] = {
    {"Prolog", "prolog.sh", "start", .is_required = true},
    {"Epilog", "epilog.sh", "stop", .is_required = true},
    {"TaskProlog", "task-prolog.sh", "task-prolog", .runs_as_user = true},
};

enum { HOOK_KINDS = sizeof hook_kinds / sizeof *hook_kinds };

/* The shipped hooks run the program at this place beside them. */
static const char shipped_program[] = "/../../bin/" PROGRAM_NAME;

enum use { EXECUTED, READ_BY_SHELL, SOURCED };

/* What is learnt of one script that slurm.conf names, and of the hooks that it calls. */
struct inspection {
    struct findings *findings;
    const struct hook_kind *kind;
    const char *script;
    bool runs_as_user, mentions_us, runs_own_verb, runs_other_verb;
    char unrunnable[PATH_SIZE];
};

static bool is_installed_name(const char *path)
{
    bool is_hook = false;
    for (int i = 0; i < HOOK_KINDS; i++)
        is_hook |= strcmp(text_last_name(path), hook_kinds[i].file) == 0;
    return is_hook ? strstr(path, "/libexec/gpusolve/") != NULL
                   : strcmp(text_last_name(path), PROGRAM_NAME) == 0 && strstr(path, "/bin/");
}

/* To be freed; NULL if it cannot be read. */
static char *read_script(const struct inspection *seen, const char *path)
{
    char *text = file_read(AT_FDCWD, path, 1 << 20, NULL);
    /* The carriage return becomes part of the interpreter's name. */
    if (text && text_starts_with(text, "#!/") && text[strcspn(text, WHITE_SPACE)] == '\r' &&
        strstr(text, "gpusolve"))
        finding_add(seen->findings, PROBLEM, seen->kind->key, "run dos2unix on it",
                    "%s has Windows line ends", path);
    return text;
}

static void check_users_can_run(const struct inspection *seen, const char *path, mode_t needed)
{
    if (seen->runs_as_user)
        finding_add_if_closed(seen->findings, seen->kind->key, path, needed, "steps");
}

static void check_shipped_program(const struct inspection *seen, const char *hook)
{
    char real[PATH_MAX], program[PATH_MAX + sizeof shipped_program];
    struct cause cause;
    if (!realpath(hook, real))
        return;
    TEXT_FORMAT(program, "%.*s%s", (int)(strrchr(real, '/') - real), real, shipped_program);
    if (!trust_path(program, 0, &cause))
        finding_add(seen->findings, PROBLEM, seen->kind->key,
                    "install the hooks again, as root, on a path that root owns",
                    "the program that %s runs: %s", hook, cause.text);
    else if (access(program, X_OK) != 0)
        finding_add(seen->findings, PROBLEM, seen->kind->key, "chmod 755 the file",
                    "%s is not executable", program);
    check_users_can_run(seen, program, S_IXOTH);
}

static bool is_run(const char *path, enum use use)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           (use != EXECUTED || status.st_mode & S_IXUSR);
}

/* Where a bare name or a site's variable leads is not known. */
static bool is_checked_program(const char *word)
{
    return strcmp(text_last_name(word), PROGRAM_NAME) == 0 &&
           (word[0] == '/' ? is_run(word, EXECUTED) : strstr(word, shipped_program) != NULL);
}

static void note_verbs(struct inspection *seen, const char *commands)
{
    char *copy = strdup(commands);
    for (char *lines = copy; lines;) {
        char *words = strsep(&lines, "\n");
        if (shell_runs_no_argument(words))
            continue;
        while (words && !is_checked_program(strsep(&words, "\t")))
            continue;
        for (const struct hook_kind *kind = hook_kinds; kind < hook_kinds + HOOK_KINDS; kind++) {
            if (text_has_word(words, "\t", kind->verb))
                *(kind == seen->kind ? &seen->runs_own_verb : &seen->runs_other_verb) = true;
        }
    }
    free(copy);
}

/* Returns whether the script is a shipped hook, which a site may have edited. */
static bool check_calls(struct inspection *seen, const char *path, const char *commands)
{
    bool is_shipped = strstr(commands, shipped_program);
    if (is_shipped)
        check_shipped_program(seen, path);
    note_verbs(seen, commands);
    return is_shipped;
}

/* A file that is neither executable nor read by a shell may be a log, which need not be root's. */
static void check_named_file(struct inspection *seen, const char *path, enum use use)
{
    struct cause cause;
    if (path[0] != '/' || !strstr(path, "gpusolve"))
        return;
    if (!is_run(path, use)) {
        if (is_installed_name(path) && !strpbrk(path, "$}*?"))
            TEXT_FORMAT(seen->unrunnable, "%s", path);
        return;
    }
    if (!trust_path(path, 0, &cause))
        finding_add(seen->findings, PROBLEM, seen->kind->key, OWNERSHIP_FIX, "what %s runs: %s",
                    seen->script, cause.text);
    char *text = read_script(seen, path), *commands = text ? shell_commands(text) : NULL;
    bool is_program = strcmp(text_last_name(path), PROGRAM_NAME) == 0;
    check_users_can_run(seen, path, (is_program ? 0 : S_IROTH) | (use == EXECUTED ? S_IXOTH : 0));
    /* It looks for the program beside $0, which is then the site's script. */
    if (commands && use == SOURCED && strstr(commands, shipped_program))
        finding_add(seen->findings, WARNING, seen->kind->key, "run it instead",
                    "%s sources %s, which then may not find its program", seen->script, path);
    else if (commands)
        check_calls(seen, path, commands);
    free(commands);
    free(text);
}

/* Takes each path in such a text as HOOK=${HOOK:-path}, and overwrites the text. */
static void check_paths_within(struct inspection *seen, char *text)
{
    while (text) {
        char *part = strsep(&text, WHITE_SPACE "=:,;&|()<>[]\"'`");
        size_t length = strlen(part);
        if (length > 0 && part[length - 1] == '}')
            part[length - 1] = '\0';
        check_named_file(seen, part + (part[0] == '-'), EXECUTED);
    }
}

/* It overwrites `words`. */
static void check_command(struct inspection *seen, char *words)
{
    if (shell_runs_no_argument(words))
        return;
    enum use use = EXECUTED;
    for (bool is_first = true, is_output = false; words;) {
        char *word = strsep(&words, "\t");
        if (!word[0] || (word[0] == '-' && !strchr(word, '/')))
            continue;
        if (is_output || word[0] == '>') {
            is_output = strcmp(word, ">") == 0;
            continue;
        }
        enum use next_use = EXECUTED;
        if (text_has_word("sh bash dash", " ", text_last_name(word)))
            next_use = READ_BY_SHELL;
        else if (is_first && text_has_word(". source", " ", word))
            next_use = SOURCED;
        is_first = strcmp(word, "`") == 0 || (is_first && shell_precedes_command(word));
        if (word[0] == '/' && access(word, F_OK) == 0)
            check_named_file(seen, word, use);
        else
            check_paths_within(seen, word);
        use = next_use;
    }
}

/* A log may be anyone's, whatever its mode. Perl's => redirects nothing. */
static void blank_outputs(char *line)
{
    for (char *at = line; (at = strchr(at, '>'));) {
        bool is_arrow = at > line && at[-1] == '=';
        at += strspn(at, "> \t");
        if (!is_arrow)
            memset(at, ' ', strcspn(at, WHITE_SPACE ";&|()<>`"));
    }
}

/* The script may be in another language, or its quotes misread. So every program in its raw text,
 * which this overwrites, must be root's, though none counts as called. */
static void check_raw_text(const struct inspection *seen, char *text)
{
    struct inspection unheeded = *seen;
    unheeded.runs_as_user = false;
    while (text) {
        char *line = strsep(&text, "\n");
        line += strspn(line, WHITE_SPACE);
        if (line[0] == '#' && line[1] != '!')
            continue;
        blank_outputs(line);
        check_paths_within(&unheeded, line);
    }
}

static struct inspection inspect(struct findings *findings, const struct hook_kind *kind,
                                 const char *path)
{
    struct inspection seen = {
        .findings = findings, .kind = kind, .script = path, .runs_as_user = kind->runs_as_user};
    const int problems_before = findings->problems;
    char *text = read_script(&seen, path), *commands = text ? shell_commands(text) : NULL, fix[64];
    struct cause cause;
    if (access(path, X_OK) != 0)
        finding_add(findings, PROBLEM, kind->key, RUNNABLE_FIX, "%s is missing or not executable",
                    path);
    else if (!trust_path(path, 0, &cause))
        finding_add(findings, PROBLEM, kind->key, OWNERSHIP_FIX, "%s", cause.text);
    if (!commands) {
        free(text);
        return seen;
    }
    seen.mentions_us = strstr(commands, "gpusolve");
    if (seen.mentions_us)
        check_users_can_run(&seen, path, S_IROTH | S_IXOTH);
    bool is_shipped = check_calls(&seen, path, commands);
    for (char *rest = commands; rest;)
        check_command(&seen, strsep(&rest, "\n"));
    if (findings->problems == problems_before)
        check_raw_text(&seen, text);
    free(commands);
    free(text);

    TEXT_FORMAT(fix, "use %s there", kind->file);
    if (is_shipped && seen.runs_other_verb && !seen.runs_own_verb)
        finding_add(findings, PROBLEM, kind->key, fix, "%s is another of the hooks", path);
    /* No more than a warning, since the script may test for it. */
    if (seen.unrunnable[0])
        finding_add(findings, WARNING, kind->key, RUNNABLE_FIX,
                    "%s names %s, which is missing or not executable", path, seen.unrunnable);
    if (seen.runs_own_verb && findings->problems == problems_before)
        finding_add(findings, FINE, kind->key, NULL, "%s", path);
    return seen;
}

static void check_hook(struct findings *findings, const char *conf, const struct hook_kind *kind)
{
    char pattern[PATH_SIZE], fix[256];
    bool is_set = false, is_wanted = kind->is_required, is_called = false, is_in_last_line = false;
    while (slurm_conf_next(&conf, kind->key, pattern, sizeof pattern)) {
        glob_t found;
        is_set = true;
        is_in_last_line = false;
        if (glob(pattern, GLOB_NOCHECK, NULL, &found) != 0)
            continue;
        for (size_t i = 0; i < found.gl_pathc; i++) {
            struct inspection seen = inspect(findings, kind, found.gl_pathv[i]);
            is_wanted |= seen.mentions_us;
            is_in_last_line |= seen.runs_own_verb;
        }
        is_called |= is_in_last_line;
        globfree(&found);
    }
    TEXT_FORMAT(fix,
                "set %s=PREFIX/libexec/gpusolve/%s in slurm.conf, or call that from the site's own",
                kind->key, kind->file);
    if (is_called && !is_in_last_line)
        finding_add(findings, WARNING, kind->key, "see man slurm.conf, or name all in one line",
                    "a later line sets it again, and Slurm 22.05, for one, keeps only the last");
    else if (is_wanted && !is_set)
        finding_add(findings, PROBLEM, kind->key, fix, "it is not set");
    /* A site's script may use variables or run a directory of hooks, and neither is followed. */
    else if (is_wanted && !is_called)
        finding_add(
            findings, WARNING, kind->key, fix,
            "no script that it names is seen to run gpusolve-mps %s; a call through PATH, a "
            "variable or a further script is not checked",
            kind->verb);
}

void doctor_check_hooks(struct findings *findings, const char *conf)
{
    for (int i = 0; i < HOOK_KINDS; i++)
        check_hook(findings, conf, &hook_kinds[i]);
}
