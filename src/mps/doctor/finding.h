/* The lines that doctor prints. */
#ifndef GPUSOLVE_MPS_DOCTOR_FINDING_H
#define GPUSOLVE_MPS_DOCTOR_FINDING_H

#include <sys/types.h>

#define OWNERSHIP_FIX "chown it to root and chmod go-w it, and the directories above it"

struct findings {
    int warnings, problems;
};

enum level { FINE, WARNING, PROBLEM };

/* `fix` is NULL for what is fine. */
__attribute__((format(printf, 5, 6))) void finding_add(struct findings *findings, enum level level,
                                                       const char *topic, const char *fix,
                                                       const char *format, ...);

/* Warns if users cannot reach `path`, or lack the `needed` bits on it, for their `use` of it. */
void finding_add_if_closed(struct findings *findings, const char *topic, const char *path,
                           mode_t needed, const char *use);

#endif
