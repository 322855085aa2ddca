/* Progress on stderr: a bar on a terminal, sparse lines in a log, nothing for quick work. A thread
 * of its own draws it, so the clock runs on through one long call. Use it from one thread. */
#ifndef GPUSOLVE_CLI_COMMON_PROGRESS_H
#define GPUSOLVE_CLI_COMMON_PROGRESS_H

#include <stdint.h>

void progress_show(void);

/* As in "solving", 120, 1000, "systems". The strings must outlive the display. A total of 0 is
 * unknown. It has no effect unless the display was started. */
void progress_set(const char *stage, int64_t done, int64_t total, const char *unit);

/* message_print that does not run into the bar. Any thread may call it, started or not. */
void progress_print(const char *message);

/* Takes the bar off the screen. Safe to repeat. */
void progress_hide(void);

#endif
