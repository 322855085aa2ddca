#ifndef GPUSOLVE_MPS_HOOK_H
#define GPUSOLVE_MPS_HOOK_H

/* Sets this process up as a Slurm hook: syslog, a known umask, and no death by a closed pipe. */
void hook_begin(void);

/* slurmd waits for a hook for ever, so exit with `status` if anything hangs for this long. */
void hook_limit_time(double seconds, int status);

#endif
