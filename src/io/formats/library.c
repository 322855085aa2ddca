#include "io/formats/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "io/error.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool load(const struct library *library)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", library->folder, library->soname);
    void *handle = dlopen(path, RTLD_LAZY);
    if (!handle)
        handle = dlopen(library->soname, RTLD_LAZY);
    for (size_t i = 0; handle && library->names[i]; i++) {
        void *address = dlsym(handle, library->names[i]);
        if (!address)
            return false;
        memcpy((char *)library->members + i * sizeof address, &address, sizeof address);
    }
    return handle;
}

bool library_enter(struct library *library, const char *path, struct io_error *error)
{
    pthread_mutex_lock(&lock);
    library->is_loaded = library->is_loaded || load(library);
    if (library->is_loaded)
        return true;
    io_fail(error, path, 0,
            "this format needs %s, which cannot be loaded here (%s); install it or load its "
            "module, or use a .npy file",
            library->soname, dlerror());
    error->fault = IO_FAULT_MACHINE;
    library_leave();
    return false;
}

void library_leave(void)
{
    pthread_mutex_unlock(&lock);
}
