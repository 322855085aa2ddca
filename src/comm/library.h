/* Libraries that are loaded when they are first needed, and stay. */
#ifndef GPUSOLVE_COMM_LIBRARY_H
#define GPUSOLVE_COMM_LIBRARY_H

#include <stdbool.h>

#include <gpusolve_mpi.h>

#include "problem/message.h"

struct library_symbol {
    const char *name;
    void *pointer; /* the address of a pointer to a function */
};

struct library {
    const char *title;
    /* Where it is: as the variable says, or else where the build found it or the loader does. */
    const char *variable, *built_with, *soname;
    const struct library_symbol *symbols; /* up to one without a name */
    /* Says why a file that has loaded cannot be used, or returns NULL. May be NULL. */
    const char *(*find_flaw)(void *handle);

    bool is_tried;
    const char *path;
    char failure[MESSAGE_BYTES];
};

gpusolve_error library_load(struct library *library);

#endif
