/* Option values that several subcommands take. A bad one is an EXIT_USAGE failure that names the
 * option and what it accepts. */
#ifndef GPUSOLVE_CLI_COMMON_OPTIONS_H
#define GPUSOLVE_CLI_COMMON_OPTIONS_H

#include <getopt.h>
#include <stdint.h>

#include "cli/common/failure.h"

/* getopt_long, with our messages. `letters` must start with ':'. Returns -1 after the last option
 * and after a bad one, which is then in `failure`. argv[0] is the subcommand. */
int option_next(int argc, char **argv, const char *letters, const struct option *options,
                struct failure *failure);

/* The position of `text` among `choices`, which end with NULL; 0 after a failure. */
int parse_choice(const char *option, const char *text, const char *const *choices,
                 struct failure *failure);
bool parse_integer(const char *option, const char *text, int64_t least, int64_t most,
                   int64_t *value, struct failure *failure);
gpusolve_type parse_type(const char *text, struct failure *failure);
gpusolve_engine parse_engine(const char *text, struct failure *failure);
gpusolve_factor_type parse_factor_type(const char *text, struct failure *failure);
gpusolve_backend parse_backend(const char *text, struct failure *failure);
/* GPUSOLVE_GRAPHS_ON, GPUSOLVE_GRAPHS_OFF or, for auto, 0. */
uint64_t parse_graphs(const char *text, struct failure *failure);

const char *engine_name(gpusolve_engine engine);
const char *factor_type_name(gpusolve_factor_type factor_type);
const char *backend_name(gpusolve_backend backend);

enum { LARGEST_SYSTEM = 1000000 };

struct size_list {
    int64_t *sizes; /* the caller frees it */
    int64_t count;
};

/* Items N, FIRST-LAST or FIRST-LAST:STEP, separated by commas. They replace what `list` held, so
 * it must start zeroed. */
bool parse_sizes(const char *text, int largest, struct size_list *list, struct failure *failure);

#endif
