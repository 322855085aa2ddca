#include "mps/doctor/slurm.h"

#include <stdlib.h>

#include "mps/doctor/hooks.h"
#include "mps/hooks/policy.h"
#include "mps/system/slurm.h"
#include "mps/system/slurm_conf.h"
#include "mps/system/text.h"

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
    char *conf = slurm_conf_read();
    slurm_conf_path(NULL, path);
    if (!conf) {
        finding_add(findings, PROBLEM, "slurm.conf", "set SLURM_CONF to its path",
                    "cannot read %s, or a file that it includes", path);
        return;
    }
    finding_add(findings, FINE, "slurm.conf", NULL, "%s", path);
    doctor_check_hooks(findings, config, conf);
    check_flags(findings, config, conf);
    if (policy_cluster_has_shards() && !slurm_find(config, "scontrol", path, &cause))
        finding_add(findings, PROBLEM, "shards", "set scontrol_program to its absolute path",
                    "no job gets MPS, since shards cannot be told from whole GPUs: %s", cause.text);
    free(conf);
}
