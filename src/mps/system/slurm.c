#include "mps/system/slurm.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mps/system/child.h"
#include "mps/system/process.h"
#include "mps/system/programs.h"
#include "mps/system/slurm_conf.h"
#include "mps/system/text.h"
#include "mps/system/trust.h"

static bool name_beside(const char *neighbour, const char *name, char *path)
{
    return text_path_beside(path, PATH_SIZE, neighbour, name) && access(path, X_OK) == 0;
}

/* Hooks have no PATH, and many sites keep Slurm in a prefix of its own. */
static bool find_beside_daemon(const struct process *daemon, const char *name, char *path)
{
    char link[32], program[PATH_SIZE] = "", in_bin[32];
    TEXT_FORMAT(link, "/proc/%d/exe", daemon->pid);
    TEXT_FORMAT(in_bin, "../bin/%s", name);
    return daemon->uid == 0 && text_has_word("slurmd slurmstepd", " ", daemon->name) &&
           readlink(link, program, sizeof program - 1) > 0 &&
           (name_beside(program, name, path) || name_beside(program, in_bin, path));
}

static bool find_beside_ancestor(const char *name, char *path)
{
    struct process process = {.parent = getppid()};
    while (process_read_parent(&process))
        if (find_beside_daemon(&process, name, path))
            return true;
    return false;
}

static bool find_beside_any_daemon(const char *name, char *path)
{
    struct process_list list;
    bool found = false;
    process_list_group(0, &list);
    for (int i = 0; i < list.count && !found; i++)
        found = find_beside_daemon(&list.at[i], name, path);
    free(list.at);
    return found;
}

bool slurm_find(const struct config *config, const char *name, char *path, struct cause *cause)
{
    bool is_slurmd = strcmp(name, "slurmd") == 0;
    const char *named = is_slurmd ? config->slurmd_program : config->scontrol_program;
    bool found = false;
    if (named[0] && strcmp(name, "squeue") != 0) {
        found = program_find(config, named, path, cause) == PROGRAM_FOUND;
    } else if ((named[0] == '/' && name_beside(named, name, path)) ||
               find_beside_ancestor(name, path)) {
        /* Root runs that slurmd already, whoever owns it. */
        found = is_slurmd || trust_if_root(path, cause);
    } else {
        found = program_find(config, name, path, cause) == PROGRAM_FOUND ||
                (find_beside_any_daemon(name, path) && (is_slurmd || trust_if_root(path, cause)));
    }
    return found || FAIL(cause, "%s; set %s_program", cause->text, is_slurmd ? name : "scontrol");
}

char *slurm_run(const struct config *config, const char **arguments, double seconds,
                struct cause *cause)
{
    char path[PATH_SIZE], slurm_conf[PATH_SIZE], variable[PATH_SIZE + 16];
    const char *name = arguments[0];
    /* Without it, the program would search the network for one. */
    if (!slurm_conf_path(NULL, slurm_conf)) {
        cause_set(cause, "there is no slurm.conf; set SLURM_CONF");
        return NULL;
    }
    if (!slurm_find(config, name, path, cause))
        return NULL;
    TEXT_FORMAT(variable, "SLURM_CONF=%s", slurm_conf);
    arguments[0] = path;
    char *output = child_run(&(struct command){.arguments = arguments, .variables = {variable}},
                             seconds, cause);
    arguments[0] = name;
    return output;
}

const char *slurm_node_name(void)
{
    return text_variable("SLURMD_NODENAME");
}
