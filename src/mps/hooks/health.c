#include "mps/hooks/health.h"

#include <stdlib.h>
#include <string.h>

#include "mps/system/child.h"
#include "mps/system/programs.h"
#include "mps/system/text.h"

enum health health_check(const struct config *config, struct cause *cause)
{
    char text[PATH_SIZE], path[PATH_SIZE];
    const char *words[MOST_HEALTH_WORDS];
    bool is_default = !config->health_command[0];
    TEXT_FORMAT(text, "%s", is_default ? SMI_PROGRAM : config->health_command);
    if (text_split_words(text, words, MOST_HEALTH_WORDS) < 1 || strcmp(words[0], "none") == 0) {
        cause_set(cause, "health_command is none");
        return HEALTH_UNCHECKED;
    }
    enum lookup lookup = program_find(config, words[0], path, cause);
    if (lookup != PROGRAM_FOUND) {
        cause_set(cause, "health_command: %s", cause->text);
        return lookup == PROGRAM_MISSING && is_default ? HEALTH_UNCHECKED : HEALTH_MISCONFIGURED;
    }
    words[0] = path;
    char *output = child_run(&(struct command){.arguments = words}, config->health_timeout, cause);
    if (!output) {
        cause_set(cause, "the health command failed: %s", cause->text);
        return HEALTH_BAD;
    }
    free(output);
    return HEALTH_GOOD;
}
