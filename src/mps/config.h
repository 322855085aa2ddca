#ifndef GPUSOLVE_MPS_CONFIG_H
#define GPUSOLVE_MPS_CONFIG_H

#include <stddef.h>

#include "mps/system/message.h"

#define CONFIG_DEFAULT_PATH "/etc/gpusolve/mps.conf"

enum { PATH_SIZE = 1024, MOST_HEALTH_WORDS = 64 };

enum mode { MODE_ALWAYS, MODE_OPT_IN, MODE_NEVER };
enum numbering { NUMBERING_AUTO, NUMBERING_PCI, NUMBERING_MINOR };

/* An empty text stands for a default that has to be looked for. */
struct config {
    int mode, numbering, drains_on_failure, uses_cgroup, max_clients;
    double start_timeout, stop_timeout, health_timeout;
    char runtime_dir[PATH_SIZE], log_dir[PATH_SIZE], system_root[PATH_SIZE];
    char control_program[PATH_SIZE], scontrol_program[PATH_SIZE], slurmd_program[PATH_SIZE];
    char health_command[PATH_SIZE], daemon_group[PATH_SIZE];
    char path[PATH_SIZE]; /* empty if there was no file */
};

/* From best to worst. After the middle two, every good line has been applied. */
enum config_result { CONFIG_GOOD, CONFIG_UNKNOWN_KEY, CONFIG_BAD_LINE, CONFIG_REFUSED };

/* Reads `path`, or if that is NULL the default file, which may be missing. The cause is that of the
 * first of the worst faults. */
enum config_result config_load(struct config *config, const char *path, struct cause *cause);

/* The same for a file's contents, which it overwrites. */
enum config_result config_parse(struct config *config, char *text, size_t length,
                                struct cause *cause);

/* Seconds that no start or stop of one job should outlast. */
double config_longest_operation(const struct config *config);

#endif
