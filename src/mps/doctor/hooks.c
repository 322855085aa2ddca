#include "mps/doctor/hooks.h"

#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mps/hooks/last_run.h"
#include "mps/system/slurm_conf.h"
#include "mps/system/text.h"
#include "mps/system/trust.h"

#define PROGRAM "/bin/gpusolve-mps"
#define HOOKS "/libexec/gpusolve/"

enum { MOST_PREFIXES = 8 };

static const struct {
    const char *key, *file;
} kinds[HOOK_COUNT] = {
    {"Prolog", "prolog.sh"}, {"Epilog", "epilog.sh"}, {"TaskProlog", "task-prolog.sh"}};

/* The installed trees whose files Slurm may run. */
struct prefixes {
    int count;
    char at[MOST_PREFIXES][PATH_SIZE];
};

/* False unless the path is PREFIX followed by `ending`. */
static bool add_prefix(struct prefixes *prefixes, const char *path, const char *ending)
{
    char prefix[PATH_SIZE];
    int length = (int)strlen(path) - (int)strlen(ending);
    if (length < 0 || strcmp(path + length, ending) != 0)
        return false;
    TEXT_FORMAT(prefix, "%.*s", length, path);
    for (int i = 0; i < prefixes->count; i++)
        if (strcmp(prefixes->at[i], prefix) == 0)
            return true;
    if (prefixes->count < MOST_PREFIXES)
        text_format(prefixes->at[prefixes->count++], PATH_SIZE, "%s", prefix);
    return true;
}

static bool check_file(struct findings *findings, const char *topic, const char *path)
{
    struct cause cause;
    if (access(path, X_OK) != 0)
        finding_add(findings, PROBLEM, topic, "correct the path, or chmod 755 the file",
                    "%s is missing or not executable", path);
    else if (!trust_path(path, 0, &cause))
        finding_add(findings, PROBLEM, topic, OWNERSHIP_FIX, "%s", cause.text);
    else
        return true;
    return false;
}

/* Returns whether the script is our hook of that kind, or a link to it. */
static bool check_script(struct findings *findings, enum hook hook, const char *path,
                         struct prefixes *prefixes)
{
    char real[PATH_MAX], ending[64], fix[64];
    const char *key = kinds[hook].key;
    bool is_sound = check_file(findings, key, path);
    if (hook == HOOK_TASK_PROLOG)
        finding_add_if_closed(findings, key, path, S_IROTH | S_IXOTH, "steps");
    enum hook shipped = realpath(path, real) ? HOOK_PROLOG : HOOK_COUNT;
    while (shipped < HOOK_COUNT && TEXT_FORMAT(ending, HOOKS "%s", kinds[shipped].file) &&
           !add_prefix(prefixes, real, ending))
        shipped++;
    TEXT_FORMAT(fix, "use %s there", kinds[hook].file);
    if (shipped != HOOK_COUNT && shipped != hook)
        finding_add(findings, PROBLEM, key, fix, "%s is another of the hooks", path);
    else if (is_sound)
        finding_add(findings, FINE, key, NULL, "%s is root's", path);
    return shipped == hook;
}

struct setting {
    bool is_set, names_ours, last_line_names_ours;
};

static struct setting check_setting(struct findings *findings, const char *conf, enum hook hook,
                                    struct prefixes *prefixes)
{
    struct setting setting = {0};
    char value[PATH_SIZE], pattern[PATH_SIZE];
    while (slurm_conf_next(&conf, kinds[hook].key, value, sizeof value)) {
        glob_t found;
        setting.is_set = true;
        setting.last_line_names_ours = false;
        /* A relative path is beside slurm.conf, which on a configless node is slurmd's copy. */
        if (!slurm_conf_path(value, pattern) || glob(pattern, GLOB_NOCHECK, NULL, &found) != 0)
            continue;
        for (size_t i = 0; i < found.gl_pathc; i++)
            setting.last_line_names_ours |=
                check_script(findings, hook, found.gl_pathv[i], prefixes);
        setting.names_ours |= setting.last_line_names_ours;
        globfree(&found);
    }
    return setting;
}

static void tell_last_run(struct findings *findings, const char *key, time_t then)
{
    char stamp[64];
    struct tm calendar;
    strftime(stamp, sizeof stamp, "%Y-%m-%d %H:%M:%S %Z", localtime_r(&then, &calendar));
    finding_add(findings, FINE, key, NULL, "gpusolve's last ran at %s", stamp);
}

static void check_hook(struct findings *findings, const struct config *config, const char *conf,
                       enum hook hook, struct prefixes *prefixes)
{
    const char *key = kinds[hook].key;
    char fix[256];
    struct last_run run;
    struct setting setting = check_setting(findings, conf, hook, prefixes);
    bool has_run = last_run_read(config, hook, &run), is_required = hook != HOOK_TASK_PROLOG;
    TEXT_FORMAT(fix, "%sset %s=PREFIX" HOOKS "%s in slurm.conf, or call that from the site's own",
                setting.is_set ? "run a job on this node; if this stays, " : "", key,
                kinds[hook].file);
    if (!setting.is_set) {
        if (is_required)
            finding_add(findings, PROBLEM, key, fix, "it is not set");
        return;
    }
    add_prefix(prefixes, run.program, PROGRAM);
    if (has_run)
        tell_last_run(findings, key, run.time);
    else if (setting.names_ours || !is_required)
        finding_add(findings, FINE, key, NULL, "gpusolve's has not run on this node yet");
    else
        finding_add(findings, WARNING, key, fix, "gpusolve's has not run on this node yet");
    if (!has_run && setting.names_ours && !setting.last_line_names_ours)
        finding_add(findings, WARNING, key, "see man slurm.conf, or name all in one line",
                    "a later line sets it again, and Slurm 22.05, for one, keeps only the last");
}

/* Returns whether the prefix has hooks. A module's tree may have the program alone. */
static bool check_installed_hooks(struct findings *findings, const char *prefix, bool *is_sound)
{
    char path[PATH_SIZE + 64];
    bool has_hooks = false;
    for (int hook = 0; hook < HOOK_COUNT; hook++) {
        TEXT_FORMAT(path, "%s" HOOKS "%s", prefix, kinds[hook].file);
        if (access(path, F_OK) != 0)
            continue;
        has_hooks = true;
        *is_sound &= check_file(findings, "installed hooks", path);
    }
    return has_hooks;
}

static void check_installed(struct findings *findings, const char *prefix, bool is_used)
{
    static const char topic[] = "installed hooks";
    char program[PATH_SIZE + sizeof PROGRAM];
    bool is_sound = true;
    if (!check_installed_hooks(findings, prefix, &is_sound) && !is_used)
        return;
    TEXT_FORMAT(program, "%s" PROGRAM, prefix);
    if (check_file(findings, topic, program) && is_sound)
        finding_add(findings, FINE, topic, NULL, "those in %s/ are root's", prefix);
    finding_add_if_closed(findings, topic, program, S_IXOTH, "steps");
}

void doctor_check_hooks(struct findings *findings, const struct config *config, const char *conf)
{
    struct prefixes prefixes = {0};
    char self[PATH_MAX];
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++)
        check_hook(findings, config, conf, hook, &prefixes);
    int used = prefixes.count;
    if (realpath("/proc/self/exe", self))
        add_prefix(&prefixes, self, PROGRAM);
    for (int i = 0; i < prefixes.count; i++)
        check_installed(findings, prefixes.at[i], i < used);
}
