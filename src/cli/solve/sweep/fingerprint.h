/* Tells the versions of a file apart, alike on every node, without reading it. */
#ifndef GPUSOLVE_CLI_SOLVE_SWEEP_FINGERPRINT_H
#define GPUSOLVE_CLI_SOLVE_SWEEP_FINGERPRINT_H

#include <stdint.h>

/* These fold a file into `hash`. The result is 0, for a version that cannot be known again, if the
 * file is missing or not regular, and if `hash` is 0. */
uint64_t fingerprint_input(uint64_t hash, const char *path);
uint64_t fingerprint_output(uint64_t hash, const char *path);

#endif
