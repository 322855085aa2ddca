#include "mps/config.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "mps/system/files.h"
#include "mps/system/text.h"
#include "mps/system/trust.h"

enum { LARGEST_CONFIG = 1 << 20, LONGEST_TIMEOUT = 3600, MOST_CLIENTS = 4096 };

enum kind { CHOICE, COUNT, SECONDS, PATH, PROGRAM, COMMAND, NAME };

static const struct key {
    const char *name;
    enum kind kind;
    size_t offset;
    const char *choices[4];
} keys[] = {
    {"mode", CHOICE, offsetof(struct config, mode), {"always", "opt-in", "never"}},
    {"gpu_numbering", CHOICE, offsetof(struct config, numbering), {"auto", "pci", "minor"}},
    {"drain_on_failure", CHOICE, offsetof(struct config, drains_on_failure), {"no", "yes"}},
    {"cgroup", CHOICE, offsetof(struct config, uses_cgroup), {"no", "yes"}},
    {"max_clients", COUNT, offsetof(struct config, max_clients), {NULL}},
    {"start_timeout", SECONDS, offsetof(struct config, start_timeout), {NULL}},
    {"stop_timeout", SECONDS, offsetof(struct config, stop_timeout), {NULL}},
    {"health_timeout", SECONDS, offsetof(struct config, health_timeout), {NULL}},
    {"runtime_dir", PATH, offsetof(struct config, runtime_dir), {NULL}},
    {"log_dir", PATH, offsetof(struct config, log_dir), {NULL}},
    {"system_root", PATH, offsetof(struct config, system_root), {NULL}},
    {"control_program", PROGRAM, offsetof(struct config, control_program), {NULL}},
    {"scontrol_program", PROGRAM, offsetof(struct config, scontrol_program), {NULL}},
    {"slurmd_program", PROGRAM, offsetof(struct config, slurmd_program), {NULL}},
    {"health_command", COMMAND, offsetof(struct config, health_command), {NULL}},
    {"daemon_group", NAME, offsetof(struct config, daemon_group), {NULL}},
};

static bool set_choice(int *field, const char *const *choices, const char *value,
                       struct cause *cause)
{
    for (int i = 0; choices[i]; i++) {
        if (strcasecmp(value, choices[i]) == 0) {
            *field = i;
            return true;
        }
    }
    return choices[2] ? FAIL(cause, "%s, %s or %s", choices[0], choices[1], choices[2])
                      : FAIL(cause, "%s or %s", choices[1], choices[0]);
}

static bool set_count(int *field, const char *value, struct cause *cause)
{
    uint64_t count = 0;
    if (!text_to_number(value, MOST_CLIENTS, &count) || count == 0)
        return FAIL(cause, "a whole number from 1 to %d", MOST_CLIENTS);
    *field = (int)count;
    return true;
}

static bool set_seconds(double *field, const char *value, struct cause *cause)
{
    char *end = NULL;
    double seconds = strtod(value, &end);
    if (*end || value[strspn(value, "0123456789.")] || seconds <= 0 || seconds > LONGEST_TIMEOUT)
        return FAIL(cause, "a number of seconds above 0 and up to %d", LONGEST_TIMEOUT);
    *field = seconds;
    return true;
}

static bool is_program(const char *name)
{
    return name[0] == '/' || (name[0] && !strchr(name, '/'));
}

static bool set_text(char *field, enum kind kind, char *value, struct cause *cause)
{
    char copy[PATH_SIZE];
    const char *words[MOST_HEALTH_WORDS];
    if (!TEXT_FORMAT(copy, "%s", value))
        return FAIL(cause, "at most %d bytes", PATH_SIZE - 1);
    if (kind == PATH && value[0] != '/')
        return FAIL(cause, "an absolute path");
    if (kind == PROGRAM && !is_program(value))
        return FAIL(cause, "an absolute path or a program's name");
    if (kind == COMMAND &&
        (text_split_words(copy, words, MOST_HEALTH_WORDS) < 1 || !is_program(words[0])))
        return FAIL(cause,
                    "none, or a program's name or absolute path with at most %d arguments "
                    "and no open quote",
                    MOST_HEALTH_WORDS - 2);
    if (!value[0])
        return FAIL(cause, "a name or number");
    size_t length = strlen(value);
    while (kind == PATH && length > 1 && value[length - 1] == '/')
        length--;
    return text_format(field, PATH_SIZE, "%.*s", (int)length, value);
}

static char *unquote(char *value)
{
    char *end = value[0] == '"' || value[0] == '\'' ? strchr(value + 1, value[0]) : NULL;
    if (!end || end[1])
        return value;
    *end = '\0';
    return value + 1;
}

static bool set_value(struct config *config, const struct key *key, char *value,
                      struct cause *cause)
{
    void *field = (char *)config + key->offset;
    /* In a command, quotes hold one word together. */
    value = key->kind == COMMAND ? value : unquote(value);
    bool ok = key->kind == CHOICE    ? set_choice(field, key->choices, value, cause)
              : key->kind == COUNT   ? set_count(field, value, cause)
              : key->kind == SECONDS ? set_seconds(field, value, cause)
                                     : set_text(field, key->kind, value, cause);
    return ok || FAIL(cause, "%s must be %s, not '%.80s'", key->name, cause->text, value);
}

/* A comment starts with a # that starts a word, outside quotes. */
static void cut_comment(char *line)
{
    char quote = '\0';
    for (char *c = line; *c; c++) {
        if (*c == quote) {
            quote = '\0';
        } else if (!quote && (*c == '"' || *c == '\'')) {
            quote = *c;
        } else if (!quote && *c == '#' && (c == line || strchr(WHITE_SPACE, c[-1]))) {
            *c = '\0';
            return;
        }
    }
}

static enum config_result parse_line(struct config *config, char *line, struct cause *cause)
{
    char *name = NULL, *value = NULL;
    cut_comment(line);
    line = text_trim(line);
    if (!*line)
        return CONFIG_GOOD;
    if (!text_split_pair(line, &name, &value)) {
        cause_set(cause, "expected key = value, not '%.80s'", line);
        return CONFIG_BAD_LINE;
    }
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        if (strcasecmp(name, keys[i].name) == 0)
            return set_value(config, &keys[i], value, cause) ? CONFIG_GOOD : CONFIG_BAD_LINE;
    cause_set(cause, "unknown key '%.80s'; docs/mps-admin.md lists the keys", name);
    return CONFIG_UNKNOWN_KEY;
}

enum config_result config_parse(struct config *config, char *text, size_t length,
                                struct cause *cause)
{
    *config = (struct config){.uses_cgroup = true,
                              .max_clients = 48,
                              .start_timeout = 10,
                              .stop_timeout = 10,
                              .runtime_dir = "/run/gpusolve",
                              .log_dir = "/var/log/gpusolve",
                              .system_root = "/"};
    if (strlen(text) != length) {
        cause_set(cause, "it holds a NUL byte; save it as UTF-8 text");
        return CONFIG_REFUSED;
    }
    text += text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
    const char *line_end = strchr(text, '\n') ? "\n" : "\r";
    enum config_result worst = CONFIG_GOOD;
    for (int number = 1; text; number++) {
        struct cause fault;
        enum config_result result = parse_line(config, strsep(&text, line_end), &fault);
        if (result > worst) {
            worst = result;
            cause_set(cause, "line %d: %s", number, fault.text);
        }
    }
    if (config->health_timeout == 0)
        config->health_timeout = 3 * config->stop_timeout;
    return worst;
}

enum config_result config_load(struct config *config, const char *path, struct cause *cause)
{
    struct stat status;
    char nothing[] = "";
    config_parse(config, nothing, 0, cause);
    if (!path && lstat(CONFIG_DEFAULT_PATH, &status) != 0 && errno == ENOENT)
        return CONFIG_GOOD;
    path = path ? path : CONFIG_DEFAULT_PATH;
    if (stat(path, &status) != 0) {
        cause_set(cause, "cannot read the config %s: %s", path, strerror(errno));
        return CONFIG_REFUSED;
    }
    if (!trust_if_root(path, cause))
        return CONFIG_REFUSED;
    size_t length = 0;
    char *text = file_read(AT_FDCWD, path, LARGEST_CONFIG, &length);
    if (!text) {
        cause_set(cause, "cannot read the config %s: %s", path,
                  errno == EINVAL ? "not a regular file" : strerror(errno));
        return CONFIG_REFUSED;
    }
    enum config_result result = config_parse(config, text, length, cause);
    free(text);
    if (result != CONFIG_GOOD)
        cause_set(cause, "%s: %s", path, cause->text);
    TEXT_FORMAT(config->path, "%s", path);
    return result;
}

double config_longest_operation(const struct config *config)
{
    return 4 * config->start_timeout + 8 * config->stop_timeout + config->health_timeout + 20;
}
