#include "io/formats/catalog.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "io/error.h"

static void add(struct catalog *catalog, const char *name, const char *detail)
{
    size_t used = strlen(catalog->listing);
    catalog->entries++;
    catalog->matches += catalog->wanted && strcmp(name, catalog->wanted) == 0;
    if (used + strlen(name) + strlen(detail) + sizeof ", " > sizeof catalog->listing)
        return;
    (void)snprintf(catalog->listing + used, sizeof catalog->listing - used, "%s%s%s",
                   used ? ", " : "", name, detail);
    catalog->listed++;
}

void catalog_add_array(struct catalog *catalog, const char *name, int axes, const int64_t *size)
{
    char detail[128] = "";
    size_t used = 0;
    for (int axis = 0; axis < axes && used + 32 < sizeof detail; axis++)
        used += (size_t)snprintf(detail + used, sizeof detail - used, "%s%" PRId64 "%s",
                                 axis ? " x " : " (", size[axis], axis + 1 == axes ? ")" : "");
    if (catalog->arrays++ == 0)
        (void)snprintf(catalog->first_array, sizeof catalog->first_array, "%s", name);
    add(catalog, name, detail);
}

void catalog_add_other(struct catalog *catalog, const char *name)
{
    add(catalog, name, " (not an array of numbers)");
}

const char *catalog_choose(struct catalog *catalog, const char *path, const char *name,
                           struct io_error *error)
{
    catalog->is_whole = true;
    if (!name && catalog->arrays == 1)
        return catalog->first_array;
    char more[48] = "";
    if (catalog->listed < catalog->entries)
        (void)snprintf(more, sizeof more, " and %" PRId64 " more",
                       catalog->entries - catalog->listed);
    const char *listing = catalog->entries ? catalog->listing : "nothing";
    if (name)
        io_fail(error, path, 0, "no array of numbers has that name; the file holds %s%s", listing,
                more);
    else if (catalog->arrays == 0)
        io_fail(error, path, 0, "the file has no array of numbers; it holds %s%s", listing, more);
    else
        io_fail(error, path, 0, "the file holds several arrays: %s%s; name one, as in %s:%s",
                listing, more, path, catalog->first_array);
    return NULL;
}
