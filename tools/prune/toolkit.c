#include "prune/toolkit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "prune/system.h"

/* Takes `path`, and gives it back if it is a program. */
static char *if_program(char *path)
{
    if (access(path, X_OK) == 0)
        return path;
    free(path);
    return NULL;
}

static char *nvcc_under(const char *root)
{
    return root && *root ? if_program(text_format("%s/bin/nvcc", root)) : NULL;
}

static char *search_nvcc(void)
{
    char *nvcc = nvcc_under(getenv("CUDA_HOME"));
    if (!nvcc)
        nvcc = nvcc_under(getenv("CUDA_PATH"));
    for (const char *path = getenv("PATH"); !nvcc && path && *path; path += *path == ':') {
        int length = (int)strcspn(path, ":");
        nvcc = if_program(text_format("%.*s/nvcc", length, path));
        path += length;
    }
    return nvcc ? nvcc : nvcc_under("/usr/local/cuda");
}

static char *in_folder_of(const char *file, const char *name)
{
    return if_program(text_format("%.*s/%s", (int)(strrchr(file, '/') - file), file, name));
}

/* nvcc may be a link into the toolkit. */
static char *beside(const char *nvcc, const char *name)
{
    char *program = in_folder_of(nvcc, name), *real = realpath(nvcc, NULL);
    if (!program && real)
        program = in_folder_of(real, name);
    if (!program)
        complain("the toolkit of %s has no %s; name a whole one with --cuda", nvcc, name);
    free(real);
    return program;
}

bool toolkit_find(struct toolkit *toolkit, const char *root)
{
    *toolkit = (struct toolkit){.nvcc = root ? nvcc_under(root) : search_nvcc()};
    if (!toolkit->nvcc)
        return root ? complain("%s is not a CUDA toolkit: it has no bin/nvcc", root)
                    : complain("no CUDA toolkit was found; name one with --cuda");
    toolkit->cuobjdump = beside(toolkit->nvcc, "cuobjdump");
    toolkit->nvprune = beside(toolkit->nvcc, "nvprune");
    return toolkit->cuobjdump && toolkit->nvprune;
}

void toolkit_release(struct toolkit *toolkit)
{
    free(toolkit->nvcc);
    free(toolkit->cuobjdump);
    free(toolkit->nvprune);
}

bool targets_parse(struct codes *targets, const char *list)
{
    for (struct code code; (list = code_parse(list, &code)); list++) {
        if (code.variant || !codes_add(targets, code))
            return false;
        if (*list != ',')
            return *list == '\0';
    }
    return false;
}

void targets_default(struct codes *targets)
{
    const char *query[] = {"nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader", NULL};
    char *said = NULL, *rest = NULL;
    char *line = program_run(query, &said) ? strtok_r(said, "\n", &rest) : NULL;
    for (; line; line = strtok_r(NULL, "\n", &rest)) {
        char *end = NULL;
        long major = strtol(line, &end, 10);
        if (major > 0 && major < 1000 && end[0] == '.' && end[1] >= '0' && end[1] <= '9')
            codes_add(targets, (struct code){.number = (int)major * 10 + end[1] - '0'});
    }
    free(said);
    if (targets->count == 0) {
        complain("no GPU here, so pruning for %s; --arch names others", ARCH_WITHOUT_GPU);
        targets_parse(targets, ARCH_WITHOUT_GPU);
    }
}

bool toolkit_has_targets(const struct toolkit *toolkit, const struct codes *targets)
{
    struct codes known = {0};
    char *said = NULL, text[CODES_TEXT_SIZE];
    bool ok = program_run((const char *[]){toolkit->nvcc, "--list-gpu-code", NULL}, &said) ||
              complain("%s failed: %s", toolkit->nvcc, said);
    for (const char *next = said; (next = strstr(next, "sm_")); next++) {
        struct code code;
        if (code_parse(next, &code))
            codes_add(&known, code);
    }
    free(said);
    codes_text(&known, ',', text);
    for (int i = 0; ok && i < targets->count; i++)
        ok = codes_images(&known, &targets->items[i]) > 0 ||
             complain("this toolkit has no architecture 'sm_%d'; it has %s",
                      targets->items[i].number, text);
    return ok;
}

/* Where a listing fails, the reason comes last. */
static const char *ending(const char *text)
{
    enum { SHOWN = 400 };
    size_t length = strlen(text);
    return length > SHOWN ? text + length - SHOWN : text;
}

char *toolkit_list(const struct toolkit *toolkit, const char *library)
{
    char *said = NULL;
    if (program_run((const char *[]){toolkit->cuobjdump, "--all-fatbin", library, NULL}, &said) ||
        (strstr(said, "does not contain device code") && !strstr(said, "\nFatbin ")))
        return said;
    complain("cuobjdump failed on %s: %s", library, ending(said));
    free(said);
    return NULL;
}

static bool has_kept(const struct toolkit *toolkit, const char *library, const struct codes *kept,
                     const char *output)
{
    struct plan left;
    char *listing = toolkit_list(toolkit, output), name[CODE_NAME_SIZE];
    bool ok = listing && (plan_make(&left, listing, false, &(struct codes){0}) ||
                          complain("cuobjdump's listing of the pruned %s is unreadable", library));
    free(listing);
    for (int i = 0; ok && i < kept->count; i++) {
        long images = codes_images(&left.held, &kept->items[i]);
        code_name(&kept->items[i], name);
        ok = images >= kept->items[i].images ||
             complain("nvprune left %ld of the %ld images of %s in %s", images,
                      kept->items[i].images, name, library);
    }
    return ok;
}

bool toolkit_prune(const struct toolkit *toolkit, const char *library, const struct codes *kept,
                   const char *output)
{
    char options[MOST_CODES][3 * CODE_NAME_SIZE], *said = NULL;
    const char *arguments[2 * MOST_CODES + 5] = {toolkit->nvprune}, **next = arguments + 1;
    for (int i = 0; i < kept->count; i++) {
        char name[CODE_NAME_SIZE];
        code_name(&kept->items[i], name);
        snprintf(options[i], sizeof options[i], "arch=compute%s,code=%s", name + strcspn(name, "_"),
                 name);
        *next++ = "-gencode";
        *next++ = options[i];
    }
    *next++ = library;
    *next++ = "-o";
    *next = output;
    bool ok = program_run(arguments, &said) ||
              complain("nvprune failed on %s, writing %s: %s", library, output, ending(said));
    free(said);
    return ok && has_kept(toolkit, library, kept, output);
}
