#include "mps/exec/container.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mps/system/text.h"

/* Apptainer reads both families, and warns if they differ. */
static const char *const families[] = {"APPTAINER", "SINGULARITY"};
enum { FAMILY_COUNT = sizeof families / sizeof *families, NAME_SIZE = 80 };

void container_set(setter *set, const char *name, const char *value)
{
    set(name, value);
    for (int i = 0; i < FAMILY_COUNT; i++) {
        char inner[NAME_SIZE];
        TEXT_FORMAT(inner, "%sENV_%s", families[i], name);
        set(inner, value);
    }
}

void container_take_back(setter *set, const char *name, const char *value)
{
    for (int i = 0; value && i < FAMILY_COUNT; i++) {
        char inner[NAME_SIZE];
        TEXT_FORMAT(inner, "%sENV_%s", families[i], name);
        const char *copy = getenv(inner);
        if (copy && strcmp(copy, value) == 0)
            set(inner, NULL);
    }
}

/* The list without `directory`, and with it at the end if it is wanted; to be freed. */
static char *edit_list(const char *list, const char *directory, bool is_wanted)
{
    char *edited = malloc(strlen(list) + strlen(directory) + 3), *end = edited;
    if (!edited)
        return NULL;
    while (*list) {
        int length = (int)strcspn(list, ",");
        if (length != (int)strlen(directory) || !text_starts_with(list, directory))
            end += sprintf(end, "%s%.*s", end > edited ? "," : "", length, list);
        list += length + (list[length] == ',');
    }
    sprintf(end, "%s%s", is_wanted && end > edited ? "," : "", is_wanted ? directory : "");
    return edited;
}

static void edit_binds(setter *set, const char *directory, bool is_wanted)
{
    char names[FAMILY_COUNT][NAME_SIZE], *lists[FAMILY_COUNT];
    for (int i = 0; i < FAMILY_COUNT; i++)
        TEXT_FORMAT(names[i], "%s_BIND", families[i]);
    /* What the user has set in one family must not be hidden by the other. */
    for (int i = 0; i < FAMILY_COUNT; i++) {
        const char *own = text_variable(names[i]), *other = text_variable(names[1 - i]);
        lists[i] = edit_list(own ? own : other ? other : "", directory, is_wanted);
    }
    for (int i = 0; i < FAMILY_COUNT; i++) {
        if (lists[i])
            set(names[i], lists[i][0] ? lists[i] : NULL);
        free(lists[i]);
    }
}

void container_bind(setter *set, const char *directory)
{
    /* The list cannot spell these. */
    if (!strpbrk(directory, ",:"))
        edit_binds(set, directory, true);
}

void container_unbind(setter *set, const char *directory)
{
    edit_binds(set, directory, false);
}

void container_give_driver(setter *set)
{
    if (getenv("APPTAINER_NV") || getenv("SINGULARITY_NV"))
        return;
    set("APPTAINER_NV", "1");
    set("SINGULARITY_NV", "1");
}
