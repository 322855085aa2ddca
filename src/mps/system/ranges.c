#include "mps/system/ranges.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "mps/system/text.h"

enum { LONGEST_NAME = 256, MOST_NAMES = 1000000 };

struct expansion {
    bool (*visit)(const char *name, void *context);
    void *context;
    long count;
    char name[LONGEST_NAME];
};

/* Reads "7" or "07-12", and returns what follows, or NULL. */
static const char *read_range(const char *text, long *first, long *last, int *width)
{
    char *end = NULL;
    if (!isdigit((unsigned char)*text))
        return NULL;
    *first = *last = strtol(text, &end, 10);
    *width = (int)(end - text);
    if (end[0] == '-' && isdigit((unsigned char)end[1]))
        *last = strtol(end + 1, &end, 10);
    return *first <= *last && *last < 1000000000 ? end : NULL;
}

/* The name so far has `used` bytes, and `pattern` runs to a comma outside brackets. */
static bool expand(struct expansion *expansion, size_t used, const char *pattern)
{
    size_t plain = strcspn(pattern, "[,");
    if (!text_format(expansion->name + used, LONGEST_NAME - used, "%.*s", (int)plain, pattern))
        return false;
    if (pattern[plain] != '[')
        return ++expansion->count <= MOST_NAMES &&
               expansion->visit(expansion->name, expansion->context);
    used += plain;
    const char *next = pattern + plain, *closing = strchr(next, ']');
    while (closing && next != closing) {
        long first = 0, last = 0;
        int width = 0;
        next = read_range(next + 1, &first, &last, &width);
        if (!next || (*next != ',' && next != closing))
            return false;
        for (long number = first; number <= last; number++)
            if (!text_format(expansion->name + used, LONGEST_NAME - used, "%0*ld", width, number) ||
                !expand(expansion, strlen(expansion->name), closing + 1))
                return false;
    }
    return closing != NULL;
}

bool ranges_expand(const char *list, bool (*visit)(const char *name, void *context), void *context)
{
    struct expansion expansion = {.visit = visit, .context = context};
    while (*list) {
        if (*list != ',' && !expand(&expansion, 0, list))
            return false;
        for (bool in_brackets = false; *list && (in_brackets || *list != ','); list++)
            in_brackets = *list == '[' || (in_brackets && *list != ']');
        list += *list == ',';
    }
    return true;
}

bool ranges_to_cpus(const char *list, cpu_set_t *cpus)
{
    CPU_ZERO(cpus);
    do {
        long first = 0, last = 0;
        int width = 0;
        list = read_range(list, &first, &last, &width);
        if (!list)
            return false;
        for (long cpu = first; cpu <= last && cpu < CPU_SETSIZE; cpu++)
            CPU_SET((size_t)cpu, cpus);
    } while (*list++ == ',');
    return list[-1] == '\0' && CPU_COUNT(cpus) > 0;
}
