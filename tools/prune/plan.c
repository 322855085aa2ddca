#include "prune/plan.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

enum { FIRST_WITH_VARIANTS = 90, LARGEST_NUMBER = 9999 };

const char *code_parse(const char *text, struct code *code)
{
    if (!text_starts_with(text, "sm_") || !isdigit((unsigned char)text[3]))
        return NULL;
    char *end = NULL;
    long number = strtol(text + 3, &end, 10);
    if (number > LARGEST_NUMBER)
        return NULL;
    *code = (struct code){.number = (int)number, .images = 1};
    if (*end == 'a' || *end == 'f')
        code->variant = *end++;
    return isalnum((unsigned char)*end) ? NULL : end;
}

void code_name(const struct code *code, char name[CODE_NAME_SIZE])
{
    snprintf(name, CODE_NAME_SIZE, "%s_%d%.1s", code->is_ptx ? "compute" : "sm", code->number,
             &code->variant);
}

bool code_runs_on(const struct code *code, int target)
{
    if (code->variant == 'a')
        return code->number == target;
    bool crosses_majors = code->is_ptx && !code->variant;
    return code->number <= target && (crosses_majors || code->number / 10 == target / 10);
}

static int compare(const struct code *a, const struct code *b)
{
    return a->is_ptx != b->is_ptx   ? a->is_ptx - b->is_ptx
           : a->number != b->number ? a->number - b->number
                                    : a->variant - b->variant;
}

bool codes_add(struct codes *codes, struct code code)
{
    int place = 0;
    while (place < codes->count && compare(&codes->items[place], &code) < 0)
        place++;
    struct code *item = &codes->items[place];
    if (place < codes->count && compare(item, &code) == 0) {
        item->images += code.images;
        return true;
    }
    if (codes->count == MOST_CODES)
        return false;
    memmove(item + 1, item, (size_t)(codes->count++ - place) * sizeof *item);
    *item = code;
    return true;
}

long codes_images(const struct codes *codes, const struct code *kind)
{
    for (int i = 0; i < codes->count; i++)
        if (compare(&codes->items[i], kind) == 0)
            return codes->items[i].images;
    return 0;
}

void codes_text(const struct codes *codes, char separator, char text[CODES_TEXT_SIZE])
{
    *text = '\0';
    for (int i = 0; i < codes->count; i++) {
        if (i > 0)
            *text++ = separator;
        code_name(&codes->items[i], text);
        text += strlen(text);
    }
}

static bool serves(const struct codes *codes, int target)
{
    for (int i = 0; i < codes->count; i++)
        if (code_runs_on(&codes->items[i], target))
            return true;
    return false;
}

struct member {
    struct codes codes;
    bool has_link_time_code;
};

/* The driver chooses for each source file by itself, so one with no machine code for the target
 * needs its PTX even where its neighbours have plenty. In a merged object, any PTX may be all that
 * one of its files has. More images of some PTX than of any machine code show the same. */
static void plan_member(struct plan *plan, const struct member *member, bool is_merged, int target)
{
    long machine_images = 0;
    const struct code *ptx = NULL;
    for (int i = 0; i < member->codes.count; i++) {
        const struct code *code = &member->codes.items[i];
        if (!code_runs_on(code, target))
            continue;
        if (!code->is_ptx || is_merged)
            codes_add(&plan->kept, *code);
        if (!code->is_ptx)
            machine_images = code->images > machine_images ? code->images : machine_images;
        else if (code->images > machine_images && (!ptx || code->images >= ptx->images))
            ptx = code;
    }
    if (ptx)
        codes_add(&plan->kept, *ptx);
    plan->needs_link_time_code |=
        member->has_link_time_code && (is_merged || !serves(&member->codes, target));
}

static void end_member(struct plan *plan, struct member *member, bool is_merged,
                       const struct codes *targets)
{
    for (int i = 0; i < targets->count; i++)
        plan_member(plan, member, is_merged, targets->items[i].number);
    member->codes.count = 0;
    member->has_link_time_code = false;
}

bool plan_make(struct plan *plan, const char *listing, bool is_merged, const struct codes *targets)
{
    *plan = (struct plan){0};
    struct member member = {0};
    bool is_ptx = false, is_loadable = false;
    for (const char *line = listing; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        if (text_starts_with(line, "member ")) {
            end_member(plan, &member, is_merged, targets);
        } else if (text_starts_with(line, "Fatbin ")) {
            is_ptx = text_starts_with(line, "Fatbin ptx ");
            is_loadable = is_ptx || text_starts_with(line, "Fatbin elf ");
            member.has_link_time_code |= text_starts_with(line, "Fatbin nvvm ");
        } else if (is_loadable && text_starts_with(line, "arch = ")) {
            struct code code;
            if (!code_parse(line + strlen("arch = "), &code))
                return false;
            code.is_ptx = is_ptx;
            /* cuBLAS 12 has some "sm_60a", which nvprune takes for sm_60. */
            if (code.number < FIRST_WITH_VARIANTS)
                code.variant = 0;
            if (!codes_add(&plan->held, code) || !codes_add(&member.codes, code))
                return false;
        }
    }
    end_member(plan, &member, is_merged, targets);
    /* nvprune keeps a kind of code in every object or in none. */
    for (int i = 0; i < plan->kept.count; i++)
        plan->kept.items[i].images = codes_images(&plan->held, &plan->kept.items[i]);
    for (int i = 0; i < targets->count && plan->held.count > 0; i++)
        if (!serves(&plan->kept, targets->items[i].number))
            codes_add(&plan->unserved, targets->items[i]);
    if (plan->needs_link_time_code)
        plan->kept = plan->held;
    return true;
}
