#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "mps/commands.h"
#include "mps/daemons.h"
#include "mps/doctor/slurm.h"
#include "mps/hooks/account.h"
#include "mps/hooks/health.h"
#include "mps/hooks/numbering.h"
#include "mps/neighbours.h"
#include "mps/runtime.h"
#include "mps/system/files.h"
#include "mps/system/inventory.h"
#include "mps/system/programs.h"
#include "mps/system/text.h"
#include "mps/system/trust.h"

static void check_program(struct findings *findings, const char *topic, enum lookup lookup,
                          const char *path, struct cause *cause)
{
    if (lookup == PROGRAM_MISSING)
        finding_add(findings, PROBLEM, topic,
                    "install the driver's compute utilities, which hold both MPS programs, or set "
                    "control_program",
                    "%s", cause->text);
    else if (lookup == PROGRAM_REFUSED || !trust_path(path, 0, cause))
        finding_add(findings, PROBLEM, topic, OWNERSHIP_FIX, "%s", cause->text);
    else
        finding_add(findings, FINE, topic, NULL, "%s", path);
}

static void check_programs(struct findings *findings, const struct config *config)
{
    char path[PATH_SIZE];
    struct cause cause;
    check_program(findings, "control program", program_find_control(config, path, &cause), path,
                  &cause);
    check_program(findings, "server program", program_find(config, SERVER_PROGRAM, path, &cause),
                  path, &cause);
    enum health health = health_check(config, &cause);
    if (health == HEALTH_GOOD)
        finding_add(findings, FINE, "health", NULL, "the health command succeeds");
    else if (health == HEALTH_BAD)
        finding_add(findings, PROBLEM, "health",
                    "mend the GPU or the command; until then each epilog drains the node", "%s",
                    cause.text);
    else
        finding_add(findings, health == HEALTH_UNCHECKED ? WARNING : PROBLEM, "health",
                    "set health_command to a program that only root can change", "%s", cause.text);
}

static void check_gpus(struct findings *findings, const struct config *config)
{
    struct gpu_list inventory, ordered;
    struct cause cause;
    if (!inventory_read(config, &inventory, &cause)) {
        finding_add(findings, PROBLEM, "driver", "install and load the NVIDIA driver", "%s",
                    cause.text);
        return;
    }
    finding_add(findings, FINE, "driver", NULL, "it shows %d device%s", inventory.count,
                inventory.count == 1 ? "" : "s");
    if (!numbering_read(config, &inventory, &ordered, &cause)) {
        finding_add(findings, PROBLEM, "GPU numbering",
                    "make slurmd -G work on this node, or compare its order with nvidia-smi's and "
                    "set gpu_numbering",
                    "%s", cause.text);
        return;
    }
    for (int i = 0; i < ordered.count; i++) {
        if (ordered.at[i].uuid[0])
            finding_add(findings, FINE, "GPU numbering", NULL, "index %d is %s", i,
                        ordered.at[i].uuid);
        else
            finding_add(findings, WARNING, "GPU numbering",
                        "compare gres.conf and gpu_numbering with nvidia-smi",
                        "the driver shows no GPU for index %d", i);
    }
}

/* A directory that is missing is made on first use, so its nearest parent is what counts. */
static void find_existing(const char *path, char *existing)
{
    text_format(existing, PATH_SIZE, "%s", path);
    for (char *slash;
         existing[1] && access(existing, F_OK) != 0 && (slash = strrchr(existing, '/'));)
        slash[slash == existing] = '\0';
}

static void check_directory(struct findings *findings, const char *key, const char *path)
{
    char existing[PATH_SIZE];
    struct cause cause;
    find_existing(path, existing);
    if (strcmp(existing, path) == 0 ? trust_path(path, 0, &cause) : trust_passage(existing, &cause))
        finding_add(findings, FINE, key, NULL, "%s", path);
    else
        finding_add(findings, PROBLEM, key, OWNERSHIP_FIX, "%s", cause.text);
}

static void check_swappable_log_dir(struct findings *findings, const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0 ||
        (status.st_uid == 0 && (status.st_mode & (S_IFMT | S_IWGRP | S_IWOTH)) == S_IFDIR))
        finding_add(findings, FINE, "log_dir", NULL, "%s", path);
    else
        finding_add(findings, PROBLEM, "log_dir", "make it a directory of root's, mode 755",
                    "%s is a link, or others can write it", path);
}

static void check_directories(struct findings *findings, const struct config *config)
{
    enum { LONGEST = LONGEST_PIPE_DIRECTORY + 1 - sizeof "/4294967295/mps/pipe99" };
    char existing[PATH_SIZE];
    check_directory(findings, "runtime_dir", config->runtime_dir);
    finding_add_if_closed(findings, "runtime_dir", config->runtime_dir, S_IXOTH, "exec");
    if (trust_has_group_parent(config->log_dir))
        check_swappable_log_dir(findings, config->log_dir);
    else
        check_directory(findings, "log_dir", config->log_dir);
    if (strlen(config->runtime_dir) > LONGEST)
        finding_add(
            findings, PROBLEM, "path length", "choose a shorter runtime_dir",
            "runtime_dir has %zu bytes; over %d, a pipe directory can pass MPS's limit of %d",
            strlen(config->runtime_dir), LONGEST, LONGEST_PIPE_DIRECTORY);
    else
        finding_add(findings, FINE, "path length", NULL, "pipe directories fit in %d bytes",
                    LONGEST_PIPE_DIRECTORY);
    find_existing(config->runtime_dir, existing);
    if (getxattr(existing, "system.posix_acl_access", NULL, 0) < 0 && errno == EOPNOTSUPP)
        finding_add(findings, WARNING, "ACLs", "put runtime_dir on a file system with POSIX ACLs",
                    "%s has none, so a user can store files in their job's directory", existing);
}

static void check_group(struct findings *findings, const struct config *config)
{
    static const char fix[] = "set daemon_group to a group without members";
    struct cause cause;
    gid_t gid = 0;
    if (!account_daemon_group(config, &gid, &cause)) {
        finding_add(findings, PROBLEM, "daemon group", fix, "%s", cause.text);
        return;
    }
    const struct group *group = getgrgid(gid);
    if (group && group->gr_mem[0])
        finding_add(findings, PROBLEM, "daemon group", fix, "%s is in group %u", group->gr_mem[0],
                    gid);
    else
        finding_add(findings, FINE, "daemon group", NULL, "%u", gid);
}

/* The daemons inherit slurmd's hard limit; without a slurmd, ours is the best guess. */
static void check_file_limit(struct findings *findings)
{
    static const char label[] = "Max open files";
    struct process_list list;
    char path[64] = "/proc/self/limits";
    process_list_group(0, &list);
    for (int i = 0; i < list.count; i++)
        if (strcmp(list.at[i].name, "slurmd") == 0 && list.at[i].is_alive)
            TEXT_FORMAT(path, "/proc/%d/limits", list.at[i].pid);
    free(list.at);
    char *limits = file_read(AT_FDCWD, path, 1 << 16, NULL);
    char *at = limits ? strstr(limits, label) : NULL;
    unsigned long hard = at && strtoul(at + strlen(label), &at, 10) ? strtoul(at, NULL, 10) : 0;
    free(limits);
    if (hard >= WANTED_OPEN_FILES)
        finding_add(findings, FINE, "file limit", NULL, "%lu open files", hard);
    else
        finding_add(findings, WARNING, "file limit", "set LimitNOFILE=131072 for slurmd",
                    "the hard limit is %lu open files, and MPS wants %d", hard, WANTED_OPEN_FILES);
}

static void check_prelink(struct findings *findings, const struct config *config)
{
    static const char *const files[] = {"etc/sysconfig/prelink", "etc/default/prelink"};
    bool is_on = false;
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        char path[PATH_SIZE + 32], *key = NULL, *value = NULL;
        TEXT_FORMAT(path, "%s/%s", config->system_root, files[i]);
        char *text = file_read(AT_FDCWD, path, 1 << 16, NULL);
        for (char *rest = text; rest;)
            if (text_split_pair(strsep(&rest, "\n"), &key, &value) &&
                strcmp(key, "PRELINKING") == 0)
                is_on |= text_has_word(value, "\"' ", "yes");
        free(text);
    }
    if (is_on)
        finding_add(findings, WARNING, "prelink", "set PRELINKING=no, and run prelink -ua",
                    "it is on, so the MPS server may fail to reserve its memory");
    else
        finding_add(findings, FINE, "prelink", NULL, "it is off");
}

static void check_leftovers(struct findings *findings, const struct config *config)
{
    struct job_names names = runtime_list(config->runtime_dir);
    int found = 0;
    for (int i = 0; i < names.count; i++) {
        char fix[128];
        if (neighbour_is_live(config, names.at[i]) ||
            runtime_is_locked(config->runtime_dir, names.at[i]))
            continue;
        found++;
        TEXT_FORMAT(fix, "if squeue does not list it, run gpusolve-mps stop --job %s", names.at[i]);
        finding_add(findings, WARNING, "leftovers", fix,
                    "job %s has state here, and is not running", names.at[i]);
    }
    free(names.at);
    if (found == 0)
        finding_add(findings, FINE, "leftovers", NULL, "none");
}

static bool check_config(struct findings *findings, const char *path, struct config *config)
{
    struct cause cause;
    enum config_result loaded = config_load(config, path, &cause);
    if (loaded == CONFIG_REFUSED)
        finding_add(
            findings, PROBLEM, "config",
            "make it a text file that only root can change, and so the directories above it", "%s",
            cause.text);
    else if (loaded != CONFIG_GOOD)
        finding_add(findings, PROBLEM, "config", "correct that line; until then no job gets MPS",
                    "%s", cause.text);
    else if (config->path[0] && !trust_path(config->path, 0, &cause))
        finding_add(findings, PROBLEM, "config", OWNERSHIP_FIX, "%s", cause.text);
    else
        finding_add(findings, FINE, "config", NULL, "%s",
                    config->path[0] ? config->path : "no file, so the defaults hold");
    finding_add_if_closed(findings, "config", config->path, S_IROTH, "exec");
    return loaded != CONFIG_REFUSED;
}

int command_doctor(const struct request *request)
{
    struct findings findings = {0};
    struct config config;
    /* The hooks get none, so what is found only through it would be missing there. */
    unsetenv("PATH");
    if (check_config(&findings, request->config, &config)) {
        bool has_gpus = inventory_has_hardware(&config);
        if (has_gpus) {
            check_programs(&findings, &config);
            check_gpus(&findings, &config);
        } else {
            finding_add(&findings, FINE, "GPUs", NULL, "none, so the hooks have nothing to start");
        }
        doctor_check_slurm(&findings, &config);
        check_directories(&findings, &config);
        check_group(&findings, &config);
        if (has_gpus) {
            check_file_limit(&findings);
            check_prelink(&findings, &config);
        }
        check_leftovers(&findings, &config);
    }
    printf("%d problem%s, %d warning%s\n", findings.problems, findings.problems == 1 ? "" : "s",
           findings.warnings, findings.warnings == 1 ? "" : "s");
    return findings.problems ? STATUS_FAILED : STATUS_OK;
}
