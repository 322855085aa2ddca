#include "prune/library.h"

#include <ar.h>
#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/hash.h"
#include "prune/cache.h"
#include "prune/merged.h"
#include "prune/system.h"

bool library_open(struct library *library, const char *path, const struct request *request)
{
    /* NVIDIA's programs would take a leading dash for an option. */
    *library = (struct library){.request = request,
                                .path = text_format("%s%s", *path == '-' ? "./" : "", path)};
    FILE *file = fopen(path, "re");
    if (!file)
        return complain("cannot read %s: %s", path, strerror(errno));
    Elf64_Ehdr header = {0};
    size_t size = fread(&header, 1, sizeof header, file);
    fclose(file);
    bool is_object = memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_type == ET_REL;
    return is_object || (size >= SARMAG && memcmp(header.e_ident, ARMAG, SARMAG) == 0) ||
           complain("%s is not a static library or an object file; only those can be pruned", path);
}

void library_release(struct library *library)
{
    free(library->path);
    free(library->pruned);
}

static bool make_listing(const char *output, void *context)
{
    const struct library *library = context;
    char *listing = toolkit_list(&library->request->toolkit, library->path);
    if (!listing)
        return false;
    FILE *file = fopen(output, "we");
    bool ok = file && fputs(listing, file) >= 0;
    ok = file && fclose(file) == 0 && ok;
    free(listing);
    return ok || complain("cannot write %s: %s", output, strerror(errno));
}

static bool make_pruned(const char *output, void *context)
{
    struct library *library = context;
    library->was_pruned_now = true;
    return toolkit_prune(&library->request->toolkit, library->path, &library->plan.kept, output);
}

static bool read_plan(struct library *library, const char *entry)
{
    struct plan *plan = &library->plan;
    char *path = text_format("%s/listing", entry), *listing = file_read(path);
    bool ok = listing ? plan_make(plan, listing, has_merged_objects(library->path),
                                  &library->request->targets) ||
                            complain("%s has a kind of device code that this version does not "
                                     "know; see %s",
                                     library->path, path)
                      : complain("cannot read %s: %s", path, strerror(errno));
    free(listing);
    free(path);
    if (!ok || plan->unserved.count == 0)
        return ok;
    char unserved[CODES_TEXT_SIZE], held[CODES_TEXT_SIZE];
    codes_text(&plan->unserved, ',', unserved);
    codes_text(&plan->held, ',', held);
    return complain("%s has no device code for %s; it has %s. Choose another --arch or --cuda",
                    library->path, unserved, held);
}

static bool provide_pruned(struct library *library, const char *entry, const char *name)
{
    char kept[CODES_TEXT_SIZE];
    codes_text(&library->plan.kept, '-', kept);
    char *folder = text_format("%s/%.100s-%016" PRIx64, entry, kept, hash_text(HASH_START, kept));
    library->pruned = text_format("%s/%s", folder, name);
    bool ok = cache_provide(folder, name, make_pruned, library);
    free(folder);
    return ok;
}

bool library_serve(struct library *library)
{
    const struct request *request = library->request;
    const char *name = basename(library->path);
    uint64_t key = file_fingerprint(HASH_START, library->path);
    key = file_fingerprint(key, request->toolkit.cuobjdump);
    key = file_fingerprint(key, request->toolkit.nvprune);
    char *entry = text_format("%s/%s-%016" PRIx64, request->cache, name, key);
    bool ok = cache_provide(entry, "listing", make_listing, library) && read_plan(library, entry);
    if (ok && !request->plan_only && library->plan.kept.count < library->plan.held.count)
        ok = provide_pruned(library, entry, name);
    free(entry);
    return ok;
}
