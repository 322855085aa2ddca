#include "mps/doctor_slurm.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mps/files.h"
#include "mps/policy.h"
#include "mps/slurm_conf.h"
#include "mps/text.h"
#include "mps/trust.h"

#define SHELL_SEPARATORS WHITE_SPACE "\"';&|()"

struct hook_kind {
    const char *key, *file, *verb;
    bool is_required;
};

static const struct hook_kind hook_kinds[] = {
    {"Prolog", "prolog.sh", "start", true},
    {"Epilog", "epilog.sh", "stop", true},
    {"TaskProlog", "task-prolog.sh", "task-prolog", false},
};

enum { HOOK_KINDS = sizeof hook_kinds / sizeof *hook_kinds };

/* To be freed; NULL if it cannot be read. */
static char *read_script(const char *path)
{
    return file_read(AT_FDCWD, path, 1 << 20, NULL);
}

/* The shipped hooks run the program at this place beside them. */
static const char shipped_program[] = "/../../bin/gpusolve-mps";

static bool is_shipped(const char *text)
{
    return text && text_starts_with(text, "#!") && strstr(text, shipped_program);
}

static bool runs_verb(const char *text, const char *verb)
{
    for (const char *call = text; (call = strstr(call, shipped_program)); call++) {
        char line[PATH_SIZE];
        TEXT_FORMAT(line, "%.*s", (int)strcspn(call, "\n"), call);
        if (text_has_word(line, SHELL_SEPARATORS, verb))
            return true;
    }
    return false;
}

/* Whether a shipped hook, which a site may have edited, does another's work and not its own. */
static bool is_other_hook(const char *text, const struct hook_kind *kind)
{
    bool runs_any = false;
    for (int i = 0; i < HOOK_KINDS; i++)
        runs_any |= runs_verb(text, hook_kinds[i].verb);
    return runs_any && !runs_verb(text, kind->verb);
}

static void check_shipped_program(struct findings *findings, const char *key, const char *hook)
{
    char real[PATH_MAX], program[PATH_MAX + sizeof shipped_program];
    struct cause cause;
    if (!realpath(hook, real))
        return;
    TEXT_FORMAT(program, "%.*s%s", (int)(strrchr(real, '/') - real), real, shipped_program);
    if (!trust_path(program, 0, &cause))
        finding_add(findings, PROBLEM, key,
                    "install the hooks again, as root, on a path that root owns",
                    "the program that %s runs: %s", hook, cause.text);
}

/* What a site's script names of ours. One script may serve several keys, so any hook will do. It
 * overwrites `text`. */
static void check_named_programs(struct findings *findings, const char *key, const char *script,
                                 char *text)
{
    while (text) {
        struct cause cause;
        struct stat status;
        const char *word = strsep(&text, SHELL_SEPARATORS "=");
        if (word[0] != '/' || !strstr(word, "gpusolve") || stat(word, &status) != 0 ||
            !S_ISREG(status.st_mode) || !(status.st_mode & S_IXUSR))
            continue;
        if (!trust_path(word, 0, &cause))
            finding_add(findings, PROBLEM, key, OWNERSHIP_FIX, "what %s runs: %s", script,
                        cause.text);
        char *named = read_script(word);
        if (is_shipped(named))
            check_shipped_program(findings, key, word);
        free(named);
    }
}

/* Returns whether it is our hook, or a site's script that calls it. */
static bool check_hook_file(struct findings *findings, const struct hook_kind *kind,
                            const char *path)
{
    const char *key = kind->key;
    char *text = read_script(path), fix[64];
    bool calls_us = text && strstr(text, "gpusolve");
    struct cause cause;
    if (access(path, X_OK) != 0)
        finding_add(findings, PROBLEM, key, "correct the path, or chmod 755 the file",
                    "%s is missing or not executable", path);
    else if (!trust_path(path, 0, &cause))
        finding_add(findings, PROBLEM, key, OWNERSHIP_FIX, "%s", cause.text);
    else if (calls_us)
        finding_add(findings, FINE, key, NULL, "%s", path);
    if (is_shipped(text)) {
        TEXT_FORMAT(fix, "use %s there", kind->file);
        if (is_other_hook(text, kind))
            finding_add(findings, PROBLEM, key, fix, "%s is another of the hooks", path);
        check_shipped_program(findings, key, path);
    }
    check_named_programs(findings, key, path, text);
    free(text);
    return calls_us;
}

static void check_hook(struct findings *findings, const char *conf, const struct hook_kind *kind)
{
    const char *key = kind->key;
    char pattern[PATH_SIZE], fix[256];
    bool is_set = false, is_called = false;
    while (slurm_conf_next(&conf, key, pattern, sizeof pattern)) {
        glob_t found;
        is_set = true;
        if (glob(pattern, GLOB_NOCHECK, NULL, &found) != 0)
            continue;
        for (size_t i = 0; i < found.gl_pathc; i++)
            is_called |= check_hook_file(findings, kind, found.gl_pathv[i]);
        globfree(&found);
    }
    if (is_called || !kind->is_required)
        return;
    TEXT_FORMAT(fix,
                "set %s=PREFIX/libexec/gpusolve/%s in slurm.conf, or call that from the site's own",
                key, kind->file);
    /* A site's script may run a directory of hooks, which cannot be seen from here. */
    finding_add(findings, is_set ? WARNING : PROBLEM, key, fix, "%s",
                is_set ? "no script that it names mentions gpusolve" : "it is not set");
}

static void check_flags(struct findings *findings, const struct config *config, const char *conf)
{
    char flags[PATH_SIZE] = "";
    slurm_conf_value(conf, "PrologFlags", flags, sizeof flags);
    bool runs_in_job = text_has_word(flags, ",", "RunInJob");
    /* Slurm sets Alloc along with each of the others. */
    if (text_has_word(flags, ",", "Alloc") || text_has_word(flags, ",", "Contain") ||
        text_has_word(flags, ",", "X11") || runs_in_job)
        finding_add(findings, FINE, "PrologFlags", NULL, "%s", flags);
    else
        finding_add(findings, PROBLEM, "PrologFlags", "add Alloc to PrologFlags in slurm.conf",
                    "without Alloc, a node has no daemon until its first step, so not under salloc "
                    "or a launcher that uses ssh");
    if (text_has_word(flags, ",", "NoHold"))
        finding_add(
            findings, WARNING, "PrologFlags", "remove NoHold",
            "with NoHold, ranks that srun does not start may run before the prolog has ended");
    if (runs_in_job)
        finding_add(findings, WARNING, "PrologFlags",
                    config->uses_cgroup ? "remove RunInJob if kept logs say that daemons had died"
                                        : "remove RunInJob, or set cgroup = yes",
                    "with RunInJob, Slurm may kill the daemons before the epilog");
}

void doctor_check_slurm(struct findings *findings, const struct config *config)
{
    char path[PATH_SIZE] = "slurm.conf";
    struct cause cause;
    char *conf = slurm_conf_read(NULL);
    slurm_conf_path(NULL, path);
    if (!conf) {
        finding_add(findings, PROBLEM, "slurm.conf", "set SLURM_CONF to its path",
                    "cannot read %s, or a file that it includes", path);
        return;
    }
    finding_add(findings, FINE, "slurm.conf", NULL, "%s", path);
    for (int i = 0; i < HOOK_KINDS; i++)
        check_hook(findings, conf, &hook_kinds[i]);
    check_flags(findings, config, conf);
    if (policy_cluster_has_shards() && !policy_find_scontrol(config, path, &cause))
        finding_add(findings, PROBLEM, "shards", "set scontrol_program to its absolute path",
                    "no job gets MPS, since shards cannot be told from whole GPUs: %s", cause.text);
    free(conf);
}
