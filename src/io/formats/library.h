/* A format's shared library, opened at first use. HDF5 alone may bring dozens of others, which
 * would slow every start, and a command that links none of them runs where they are missing. */
#ifndef GPUSOLVE_IO_FORMATS_LIBRARY_H
#define GPUSOLVE_IO_FORMATS_LIBRARY_H

#include "io/io.h"

/* For a list of symbols, each a member of a struct and a name in the same order. A header may
 * define a symbol as a macro for a versioned one, which both then follow. */
#define LIBRARY_MEMBER(symbol) __typeof__(symbol) *(symbol);
#define LIBRARY_NAME(symbol) LIBRARY_QUOTE(symbol),
#define LIBRARY_QUOTE(symbol) #symbol

struct library {
    const char *folder, *soname; /* where the build found it */
    const char *const *names;    /* ends in NULL */
    void *members;
    bool is_loaded;
};

/* Loads the library and takes the one lock of all of them: HDF5 is often built without thread
 * safety, and matio calls it. After a failure the lock is not held. */
bool library_enter(struct library *library, const char *path, struct io_error *error);
void library_leave(void);

#endif
