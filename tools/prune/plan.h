/* What a library must keep to serve some GPUs. Pure: it runs no program and opens no file. */
#ifndef GPUSOLVE_PRUNE_PLAN_H
#define GPUSOLVE_PRUNE_PLAN_H

#include <stdbool.h>

enum { MOST_CODES = 128, CODE_NAME_SIZE = 24, CODES_TEXT_SIZE = MOST_CODES * CODE_NAME_SIZE };

/* A kind of device code, such as sm_90a or compute_80, and how many images there are of it. */
struct code {
    int number;
    char variant; /* 'a', 'f' or 0 */
    bool is_ptx;
    long images;
};

/* Sorted, each kind once. */
struct codes {
    int count;
    struct code items[MOST_CODES];
};

/* Reads "sm_90a" at the start of `text`. Returns where it ends, or NULL. */
const char *code_parse(const char *text, struct code *code);
void code_name(const struct code *code, char name[CODE_NAME_SIZE]);
bool code_runs_on(const struct code *code, int target);

/* False if there is no room. */
bool codes_add(struct codes *codes, struct code code);
long codes_images(const struct codes *codes, const struct code *kind);
/* The names, with `separator` between them. */
void codes_text(const struct codes *codes, char separator, char text[CODES_TEXT_SIZE]);

struct plan {
    struct codes held, kept;
    struct codes unserved;     /* the targets for which a library with device code has none */
    bool needs_link_time_code; /* which nvprune would remove, so everything is kept */
};

/* `listing` is what cuobjdump prints with no option but --all-fatbin. That form alone tells sm_120f
 * from sm_120. False if it names code in a way that is not known. `is_merged` is for a library with
 * objects that were linked from several. */
bool plan_make(struct plan *plan, const char *listing, bool is_merged, const struct codes *targets);

#endif
