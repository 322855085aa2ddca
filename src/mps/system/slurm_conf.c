#include "mps/system/slurm_conf.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "mps/system/files.h"
#include "mps/system/text.h"

enum { LARGEST_FILE = 16 << 20, MOST_FILES = 1024, DEEPEST_INCLUDE = 8 };

bool slurm_conf_path(const char *file, char path[PATH_SIZE])
{
    static const char *const usual[] = {"/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf",
                                        "/usr/local/etc/slurm.conf", "/run/slurm/conf/slurm.conf"};
    const char *main_file = text_variable("SLURM_CONF");
    for (size_t i = 0; i < sizeof usual / sizeof *usual && !main_file; i++)
        main_file = access(usual[i], F_OK) == 0 ? usual[i] : NULL;
    if (!main_file)
        return false;
    return file ? text_path_beside(path, PATH_SIZE, main_file, file)
                : text_format(path, PATH_SIZE, "%s", main_file);
}

struct reading {
    FILE *out;
    char cluster[256];
    int files;
};

static bool append_file(struct reading *reading, const char *path, int depth);

static bool append_included(struct reading *reading, const char *including, const char *name,
                            int depth)
{
    char expanded[PATH_SIZE], pattern[PATH_SIZE];
    const char *cluster = strstr(name, "%c");
    if (cluster && TEXT_FORMAT(expanded, "%.*s%s%s", (int)(cluster - name), name, reading->cluster,
                               cluster + 2))
        name = expanded;
    glob_t found;
    if (!text_path_beside(pattern, sizeof pattern, including, name) ||
        glob(pattern, GLOB_NOCHECK, NULL, &found) != 0)
        return false;
    bool ok = true;
    for (size_t i = 0; i < found.gl_pathc && ok; i++)
        ok = append_file(reading, found.gl_pathv[i], depth + 1);
    globfree(&found);
    return ok;
}

static bool append_file(struct reading *reading, const char *path, int depth)
{
    static const char include[] = "include";
    if (depth > DEEPEST_INCLUDE || ++reading->files > MOST_FILES)
        return false;
    char *text = file_read(AT_FDCWD, path, LARGEST_FILE, NULL);
    bool ok = text != NULL;
    for (char *rest = text; rest && ok;) {
        char *line = strsep(&rest, "\n");
        line = text_trim(strsep(&line, "#"));
        size_t length = strlen(line), word = strcspn(line, WHITE_SPACE);
        if (word == strlen(include) && strncasecmp(line, include, word) == 0)
            ok = append_included(reading, path, text_trim(line + word), depth);
        else if (length > 0 && line[length - 1] == '\\')
            fprintf(reading->out, "%.*s", (int)length - 1, line);
        else
            fprintf(reading->out, "%s\n", line);
        slurm_conf_value(line, "ClusterName", reading->cluster, sizeof reading->cluster);
    }
    free(text);
    return ok;
}

char *slurm_conf_read(void)
{
    char path[PATH_SIZE], *text = NULL;
    size_t length = 0;
    struct reading reading = {0};
    if (!slurm_conf_path(NULL, path) || !(reading.out = open_memstream(&text, &length)))
        return NULL;
    const char *cluster = text_variable("SLURM_CLUSTER_NAME");
    TEXT_FORMAT(reading.cluster, "%s", cluster ? cluster : "");
    bool ok = append_file(&reading, path, 0);
    if (fclose(reading.out) == 0 && ok)
        return text;
    free(text);
    return NULL;
}

bool slurm_conf_next(const char **text, const char *key, char *value, size_t size)
{
    for (const char *at = *text; *(at += strspn(at, WHITE_SPACE));) {
        size_t key_length = strcspn(at, "=" WHITE_SPACE);
        bool matches = key_length == strlen(key) && strncasecmp(at, key, key_length) == 0;
        at += key_length;
        at += strspn(at, " \t");
        if (*at != '=')
            continue;
        at += 1 + strspn(at + 1, " \t");
        bool is_quoted = *at == '"';
        const char *start = at + is_quoted;
        size_t length = strcspn(start, is_quoted ? "\"\n" : WHITE_SPACE);
        at = start + length + (is_quoted && start[length] == '"');
        if (matches) {
            *text = at;
            text_format(value, size, "%.*s", (int)length, start);
            return true;
        }
    }
    return false;
}

bool slurm_conf_value(const char *text, const char *key, char *value, size_t size)
{
    bool found = false;
    while (slurm_conf_next(&text, key, value, size))
        found = true;
    return found;
}
