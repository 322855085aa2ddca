/* Keeps the tasks of a farm, which do not talk to each other, from writing one file.
 *
 * A lock file beside the output shows a task that is at work on it, and an extended attribute on
 * the output one that has finished. Where the file system lacks either, that part is skipped. */
#ifndef GPUSOLVE_CLI_CLAIM_H
#define GPUSOLVE_CLI_CLAIM_H

#include "cli/failure.h"
#include "common/launch.h"

/* A process holds at most one claim of each kind. */
enum claim_kind { CLAIM_X, CLAIM_REPORT, CLAIM_RESULTS, CLAIM_KINDS };

/* Standard output (NULL) and devices need no claim. */
bool claim_take(enum claim_kind kind, const char *path, const struct launch *launch,
                struct failure *failure);

/* Marks the file as this task's if it was `written`. Does nothing if no claim is held. */
void claim_release(enum claim_kind kind, bool written);

/* Removes the lock files. Safe in a signal handler. */
void claim_abandon_all(void);

#endif
