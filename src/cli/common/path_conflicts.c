#include "cli/common/path_conflicts.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/common/progress.h"

/* A file that exists is its inode. One that does not is its folder's inode and its name. */
struct place {
    dev_t device;
    ino_t inode;
    const char *name;
    char *destination; /* which holds the name of a file that does not exist */
    const struct file_use *use;
};

/* False for devices and pipes, which are not replaced, and for paths that will fail to open. */
static bool locate(const struct file_use *use, struct place *place)
{
    struct stat status;
    *place = (struct place){.name = "", .use = use};
    char file[IO_PATH_SIZE];
    io_path_split(use->path, file);
    if (stat(file, &status) != 0) {
        char folder[PATH_MAX], *path = io_output_destination(file);
        if (!path)
            return false;
        const char *slash = strrchr(path, '/');
        place->name = slash ? slash + 1 : path;
        snprintf(folder, sizeof folder, "%.*s.", (int)(place->name - path), path);
        if (stat(folder, &status) != 0) {
            free(path);
            return false;
        }
        place->destination = path;
    } else if (!S_ISREG(status.st_mode)) {
        return false;
    }
    place->device = status.st_dev;
    place->inode = status.st_ino;
    return true;
}

static int compare_files(const struct place *a, const struct place *b)
{
    if (a->device != b->device)
        return a->device < b->device ? -1 : 1;
    if (a->inode != b->inode)
        return a->inode < b->inode ? -1 : 1;
    return strcmp(a->name, b->name);
}

/* The uses of one file end up together: inputs, then outputs, each in the order given. */
static int compare_places(const void *left, const void *right)
{
    const struct place *a = left;
    const struct place *b = right;
    int order = compare_files(a, b);
    if (order == 0)
        order = (int)a->use->is_output - (int)b->use->is_output;
    return order != 0 ? order : (a->use > b->use) - (a->use < b->use);
}

static const char *describe(const struct file_use *use, char *text, size_t size)
{
    if (use->line == 0)
        return use->role;
    snprintf(text, size, "%s on line %" PRId64 " of the list", use->role, use->line);
    return text;
}

/* While another part of the list replaces its X files, one inode can be seen under two names. */
static bool still_coincide(const struct file_use *a, const struct file_use *b)
{
    struct place first = {0}, second = {0};
    bool coincide = locate(a, &first) && locate(b, &second) && compare_files(&first, &second) == 0;
    free(first.destination);
    free(second.destination);
    return coincide;
}

bool path_conflicts_check(const struct file_use *uses, int64_t count, struct failure *failure)
{
    struct place *places = malloc((size_t)count * sizeof *places);
    if (!places)
        return fail_memory(failure);
    size_t located = 0;
    for (int64_t i = 0; i < count; i++)
        located += uses[i].path && locate(&uses[i], &places[located]);
    qsort(places, located, sizeof *places, compare_places);

    struct failure last = {0};
    for (size_t i = 1, first = 0; i < located; i++) {
        if (compare_files(&places[first], &places[i]) != 0)
            first = i;
        const struct file_use *use = places[i].use, *victim = places[first].use;
        if (first == i || !use->is_output || !still_coincide(use, victim))
            continue;
        if (last.status != 0)
            progress_print(last.message);
        char roles[2][96];
        last.status = 0;
        fail(&last, EXIT_USAGE, "%s: %s would overwrite %s; give it another name", use->path,
             describe(use, roles[0], sizeof roles[0]), describe(victim, roles[1], sizeof roles[1]));
    }
    for (size_t i = 0; i < located; i++)
        free(places[i].destination);
    free(places);
    return last.status == 0 || fail(failure, last.status, "%s", last.message);
}
