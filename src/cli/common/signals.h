/* How signals end the command: at once, unless that could harm a GPU's other users. A process that
 * dies in mid-kernel can wedge its MPS server. */
#ifndef GPUSOLVE_CLI_COMMON_SIGNALS_H
#define GPUSOLVE_CLI_COMMON_SIGNALS_H

#include "cli/common/failure.h"

/* From here on, a signal that ends the process first removes unfinished outputs and locks. */
void signals_catch(void);

/* Between these, such a signal waits: for a minute at most, or until a second Ctrl-C. They nest,
 * on any threads, and the last release ends the process if a signal has come. */
void signals_hold(void);
void signals_release(void);

/* Between these, a signal also waits for the caller to notice it and report. The caller may be
 * stuck in a write, so that wait is over a few seconds after the last hold. */
void signals_defer(void);
void signals_allow(void);

/* The signal that waits, or 0. */
int signals_pending(void);

/* Makes a signal that waits a failure. True if nothing has failed. */
bool signals_check(struct failure *failure);

#endif
