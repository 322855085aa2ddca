/* A program's own LAPACK comes after us in the loader's order. One that came with a plugin, as in
 * Python, R or Octave, is only among that plugin's libraries, and each plugin may have another. */
#include "next.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "report.h"

/* Under --as-needed, ld drops the program's LAPACK if we define all that the program calls. This
 * undefined symbol keeps it. No code refers to the symbol, so the loader never looks for it. */
__asm__(".globl dgetri_");

/* Bindings are only ever added, so readers need no lock. */
struct binding {
    const void *caller;
    lapack_function function;
    uint64_t loads; /* unless 0, it holds only until another library is loaded */
    struct binding *earlier;
};

static struct bindings {
    _Atomic(struct binding *) of_plugins;
    _Atomic(lapack_function) of_program;
} known[ROUTINES][GPUSOLVE_C128 + 1];

/* Keeps the library that holds an address loaded, and returns its handle or NULL. */
static void *pin(const void *address)
{
    Dl_info place;
    return dladdr(address, &place) ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

static lapack_function find_in(void *scope, const struct call *call)
{
    union {
        void *address;
        lapack_function function;
    } found = {scope ? dlsym(scope, call_symbol(call->routine, call->type)) : NULL};
    Dl_info theirs, ours;
    if (!found.address || !dladdr(found.address, &theirs) || !dladdr(known, &ours) ||
        theirs.dli_fbase == ours.dli_fbase)
        return NULL;
    (void)pin(found.address);
    return found.function;
}

/* The walk holds a lock of the loader's, which a child would inherit. So a fork waits for it. */
static pthread_mutex_t walking = PTHREAD_MUTEX_INITIALIZER;

static void begin_walk(void)
{
    pthread_mutex_lock(&walking);
}

static void end_walk(void)
{
    pthread_mutex_unlock(&walking);
}

__attribute__((constructor)) static void watch_forks(void)
{
    (void)pthread_atfork(begin_walk, end_walk, end_walk);
}

struct library {
    int index;
    uint64_t loads; /* of any library, since the process began */
    char name[PATH_MAX];
};

static int visit(struct dl_phdr_info *info, size_t size, void *wanted)
{
    struct library *library = wanted;
    (void)size;
    library->loads = info->dlpi_adds;
    if (library->index-- > 0)
        return 0;
    (void)snprintf(library->name, sizeof library->name, "%s", info->dlpi_name);
    return 1;
}

/* One at a time, for none can be opened during the walk. Returns whether there is such a one. */
static bool describe_library(int index, struct library *library)
{
    library->index = index;
    begin_walk();
    bool is_found = dl_iterate_phdr(visit, library);
    end_walk();
    return is_found;
}

static uint64_t count_loads(void)
{
    struct library program;
    return describe_library(0, &program) ? program.loads : 0;
}

/* For a caller that does not name its LAPACK, or that jumped to us and so left no address. */
static lapack_function find_anywhere(const struct call *call)
{
    const char *symbol = call_symbol(call->routine, call->type);
    lapack_function first = NULL;
    struct library library;
    for (int i = 0; describe_library(i, &library); i++) {
        void *handle = dlopen(library.name, RTLD_LAZY | RTLD_NOLOAD);
        lapack_function function = find_in(handle, call);
        if (handle)
            (void)dlclose(handle);
        first = first ? first : function;
        if (function && function != first &&
            call_has_narrow_integers(call, function) != call_has_narrow_integers(call, first))
            report_fatal(symbol, "LAPACKs with 32-bit and with 64-bit integers are loaded, and the "
                                 "caller is linked to neither; run it without the drop-in");
    }
    if (!first)
        report_fatal(symbol, "no LAPACK is loaded to pass calls on to; link a shared one after "
                             "-lgpusolve_lapack, with -Wl,--no-as-needed");
    return first;
}

static void remember(struct bindings *bindings, struct binding found)
{
    struct binding *binding = malloc(sizeof *binding);
    if (!binding)
        return;
    *binding = found;
    binding->earlier = bindings->of_plugins;
    while (!atomic_compare_exchange_weak(&bindings->of_plugins, &binding->earlier, binding))
        continue;
}

lapack_function next_lapack(const struct call *call, const void *caller)
{
    struct bindings *bindings = &known[call->routine][call->type];
    for (const struct binding *b = bindings->of_plugins; b; b = b->earlier) {
        if (b->caller == caller && (!b->loads || b->loads == count_loads()))
            return b->function;
    }
    lapack_function function = bindings->of_program;
    if (function)
        return function;
    function = find_in(RTLD_NEXT, call);
    if (function) {
        bindings->of_program = function;
        return function;
    }
    struct binding found = {.caller = caller, .function = find_in(pin(caller), call)};
    if (!found.function) {
        found.loads = count_loads();
        found.function = find_anywhere(call);
    }
    remember(bindings, found);
    return found.function;
}
