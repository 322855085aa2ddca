/* Keeps the tasks of a farm, which do not talk to each other, from writing one file.
 *
 * A lock file beside the output shows a task that is at work on it, and an extended attribute on
 * the output one that has finished. Where the file system lacks either, that part is skipped. */
#ifndef GPUSOLVE_CLI_COMMON_OUTPUT_LOCK_H
#define GPUSOLVE_CLI_COMMON_OUTPUT_LOCK_H

#include "cli/common/failure.h"
#include "common/launch.h"

/* A process holds at most one lock of each kind. */
enum output_lock_kind { LOCK_OF_X, LOCK_OF_LOGDETS, LOCK_OF_REPORT, LOCK_OF_RESULTS, LOCK_KINDS };

/* Standard output (NULL) and devices need no lock. */
bool output_lock_take(enum output_lock_kind kind, const char *path, const struct launch *launch,
                      struct failure *failure);

/* Marks the file as this task's if it was `written`. Does nothing if no lock is held. */
void output_lock_release(enum output_lock_kind kind, bool written);

/* Removes the lock files. Safe in a signal handler. */
void output_lock_abandon_all(void);

#endif
