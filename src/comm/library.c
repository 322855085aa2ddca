#include "comm/library.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *choose_file(const struct library *library)
{
    const char *named = secure_getenv(library->variable);
    if (named && *named)
        return named;
    return access(library->built_with, F_OK) == 0 ? library->built_with : library->soname;
}

static gpusolve_error open_library(struct library *library)
{
    const gpusolve_error absent = GPUSOLVE_ERROR_UNSUPPORTED;
    const char *file = choose_file(library);
    void *handle = file ? dlopen(file, RTLD_NOW | RTLD_LOCAL) : NULL;
    struct link_map *map = NULL;
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, (void *)&map) != 0)
        return message_set(absent, "%s was not found (%s); %s can name its file", library->title,
                           file ? dlerror() : "the build has none", library->variable);
    const char *flaw = library->find_flaw ? library->find_flaw(handle) : NULL;
    if (flaw)
        return message_set(absent, "%s %s", map->l_name, flaw);
    for (const struct library_symbol *symbol = library->symbols; symbol->name; symbol++) {
        void *address = dlsym(handle, symbol->name);
        if (!address)
            return message_set(absent, "%s has no %s, so it is not %s or is too old", map->l_name,
                               symbol->name, library->title);
        memcpy(symbol->pointer, (void *)&address, sizeof address);
    }
    library->path = map->l_name;
    return GPUSOLVE_SUCCESS;
}

gpusolve_error library_load(struct library *library)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (!library->is_tried && open_library(library))
        (void)snprintf(library->failure, sizeof library->failure, "%s", gpusolve_last_message());
    library->is_tried = true;
    pthread_mutex_unlock(&lock);
    return library->path ? GPUSOLVE_SUCCESS
                         : message_set(GPUSOLVE_ERROR_UNSUPPORTED, "%s", library->failure);
}
