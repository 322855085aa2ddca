#include "cli/common/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SIZES = 100000 };

/* In the order of the library's enums. */
static const char *const type_names[] = {"f32", "f64", "c64", "c128", NULL};
static const char *const engine_names[] = {"auto", "native", "vendor", NULL};
static const char *const factor_type_names[] = {"auto", "same", "single", NULL};
static const char *const backend_names[] = {"auto", "cpu", "cuda", NULL};

int option_next(int argc, char **argv, const char *letters, const struct option *options,
                struct failure *failure)
{
    if (failure->status != 0)
        return -1;
    opterr = 0;
    int before = optind;
    int option = getopt_long(argc, argv, letters, options, NULL);
    if (option != '?' && option != ':')
        return option;

    char letter[] = {'-', (char)optopt, '\0'};
    bool is_long = optind > before && strncmp(argv[optind - 1], "--", 2) == 0;
    const char *name = is_long ? argv[optind - 1] : letter;
    const char *cause = "is not a known option";
    if (option == ':')
        cause = "needs a value";
    else if (is_long && optopt != 0)
        cause = "takes no value";
    fail(failure, EXIT_USAGE, "'%s' %s; see 'gpusolve %s --help'", name, cause, argv[0]);
    return -1;
}

int parse_choice(const char *option, const char *text, const char *const *choices,
                 struct failure *failure)
{
    char known[256] = "";
    for (int i = 0; choices[i]; i++) {
        if (strcmp(text, choices[i]) == 0)
            return i;
        const char *separator = choices[i + 1] ? ", " : " or ";
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", i ? separator : "", choices[i]);
    }
    fail(failure, EXIT_USAGE, "%s takes %s, not '%s'", option, known, text);
    return 0;
}

/* Reads digits and moves `*text` past them. */
static bool scan_integer(const char **text, int64_t least, int64_t most, int64_t *value)
{
    if (!isdigit((unsigned char)**text))
        return false;
    char *end = NULL;
    errno = 0;
    *value = strtoll(*text, &end, 10);
    *text = end;
    return errno == 0 && *value >= least && *value <= most;
}

bool parse_integer(const char *option, const char *text, int64_t least, int64_t most,
                   int64_t *value, struct failure *failure)
{
    const char *rest = text;
    if (scan_integer(&rest, least, most, value) && *rest == '\0')
        return true;
    return fail(failure, EXIT_USAGE,
                "%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'", option, least,
                most, text);
}

gpusolve_type parse_type(const char *text, struct failure *failure)
{
    return (gpusolve_type)(GPUSOLVE_F32 + parse_choice("--type", text, type_names, failure));
}

gpusolve_engine parse_engine(const char *text, struct failure *failure)
{
    return (gpusolve_engine)parse_choice("--engine", text, engine_names, failure);
}

gpusolve_factor_type parse_factor_type(const char *text, struct failure *failure)
{
    return (gpusolve_factor_type)parse_choice("--factor-type", text, factor_type_names, failure);
}

gpusolve_backend parse_backend(const char *text, struct failure *failure)
{
    return (gpusolve_backend)parse_choice("--backend", text, backend_names, failure);
}

uint64_t parse_graphs(const char *text, struct failure *failure)
{
    static const char *const names[] = {"auto", "on", "off", NULL};
    static const uint64_t flags[] = {0, GPUSOLVE_GRAPHS_ON, GPUSOLVE_GRAPHS_OFF};
    return flags[parse_choice("--graphs", text, names, failure)];
}

const char *engine_name(gpusolve_engine engine)
{
    return engine_names[engine];
}

const char *factor_type_name(gpusolve_factor_type factor_type)
{
    return factor_type_names[factor_type];
}

const char *backend_name(gpusolve_backend backend)
{
    return backend_names[backend];
}

static bool scan_range(const char **text, int largest, int64_t *first, int64_t *last, int64_t *step)
{
    if (!scan_integer(text, 1, largest, first))
        return false;
    *last = *first;
    *step = 1;
    if (**text != '-')
        return true;
    ++*text;
    if (!scan_integer(text, *first, largest, last))
        return false;
    if (**text != ':')
        return true;
    ++*text;
    return scan_integer(text, 1, largest, step);
}

bool parse_sizes(const char *text, int largest, struct size_list *list, struct failure *failure)
{
    list->count = 0;
    const char *rest = text;
    do {
        int64_t first = 0;
        int64_t last = 0;
        int64_t step = 0;
        if (!scan_range(&rest, largest, &first, &last, &step) || (*rest != ',' && *rest != '\0'))
            return fail(failure, EXIT_USAGE,
                        "--sizes takes sizes from 1 to %d, as in 4,8-32,100-1000:100, not '%s'",
                        largest, text);
        int64_t count = list->count + (last - first) / step + 1;
        if (count > MOST_SIZES)
            return fail(failure, EXIT_USAGE, "--sizes takes at most %d sizes", MOST_SIZES);
        int64_t *sizes = realloc(list->sizes, (size_t)count * sizeof *sizes);
        if (!sizes)
            return fail_memory(failure);
        list->sizes = sizes;
        for (int64_t n = first; n <= last; n += step)
            sizes[list->count++] = n;
    } while (*rest++ == ',');
    return true;
}
