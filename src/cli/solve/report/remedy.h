/* Advice that is known to help: a flagged system is read and solved again under other options. */
#ifndef GPUSOLVE_CLI_SOLVE_REPORT_REMEDY_H
#define GPUSOLVE_CLI_SOLVE_REPORT_REMEDY_H

#include "cli/solve/report/report.h"

/* Options under which the system ends ok, such as "with --equilibrate". NULL if none does, and if
 * trying would take long or need a pipe's data again. It writes no file and prints nothing. */
const char *remedy_find(const struct outcome *outcome, const struct flagged *system);

#endif
