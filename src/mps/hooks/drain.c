#include "mps/hooks/drain.h"

#include <stdlib.h>
#include <string.h>

#include "mps/system/slurm.h"
#include "mps/system/text.h"

void drain_with_reason(const struct config *config, const char *job, const char *reason)
{
    const char *node = slurm_node_name(), *running_for = text_variable("SLURM_JOB_ID");
    if (!node || !running_for || strcmp(running_for, job) != 0)
        return;
    char name[PATH_SIZE], text[320];
    struct cause cause;
    TEXT_FORMAT(name, "NodeName=%s", node);
    TEXT_FORMAT(text, "Reason=gpusolve-mps: job %s: %s", job, reason);
    const char *show[] = {"scontrol", "show", "node", node, NULL};
    const char *update[] = {"scontrol", "update", name, "State=DRAIN", text, NULL};
    char *output = slurm_run(config, show, DRAIN_SECONDS / 2.0, &cause);
    if (output && !strstr(output, "\n   Reason=")) {
        free(output);
        output = slurm_run(config, update, DRAIN_SECONDS / 2.0, &cause);
    }
    if (!output)
        say(LOG_WARNING, "job %s: cannot give Slurm the reason for the drain: %s", job, cause.text);
    free(output);
}
