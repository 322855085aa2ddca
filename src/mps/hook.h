/* Running as a Slurm hook, for which slurmd would wait for ever. */
#ifndef GPUSOLVE_MPS_HOOK_H
#define GPUSOLVE_MPS_HOOK_H

/* Sets up syslog, a known umask, and no death by a closed pipe. It returns in a child: the process
 * that called it only keeps the time, and exits as the child does. Until a limit is set, which
 * takes the config, a hang ends after a minute as a refusal. */
void hook_begin(void);

/* From now, end with `status` if the work takes longer than this. */
void hook_limit_time(double seconds, int status);

#endif
