/* The command line of `gpusolve solve`, `inv` and `logdet`. */
#ifndef GPUSOLVE_CLI_SOLVE_REQUEST_H
#define GPUSOLVE_CLI_SOLVE_REQUEST_H

#include "cli/solve/shapes.h"

enum mpi_mode { MPI_MODE_AUTO, MPI_MODE_ON, MPI_MODE_OFF };

enum { MOST_PARTS = 1000000 };

struct request {
    const char *a, *b, *x, *logdets, *list, *report, *results, *journal; /* NULL if not given */
    gpusolve_backend backend;
    gpusolve_engine engine;
    gpusolve_factor_type factor_type;
    struct goal goal;
    uint64_t flags; /* the library's */
    struct io_options reading;
    enum mpi_mode mpi;
    int part, parts; /* from 1; 0 if not given */
    int64_t grid[2]; /* rows and columns; 0 if not given */
    enum { STRICT_BY_DEFAULT, STRICT_ON, STRICT_OFF } strictness;
    bool distribute, rowsum, resume, quiet, help;
};

/* Those of the commands, and of --assume and --triangle in the order of the library's enums. */
extern const char *const task_names[], *const assumption_names[], *const triangle_names[];

void request_print_help(enum task task);

/* `mpi` is set even on failure, because the ranks need MPI to fail together. */
bool request_parse(enum task task, int argc, char **argv, struct request *request,
                   struct failure *failure);

#endif
