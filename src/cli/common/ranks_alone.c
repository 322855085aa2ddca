/* The one rank of a build without MPI. */
#include "cli/common/ranks.h"

#include <stdlib.h>

#include "cli/solve/distribute/distribute.h"

const char *ranks_library(void)
{
    return NULL;
}

bool ranks_join(struct launch *launch, bool has_streams, struct failure *failure)
{
    return fail(failure, EXIT_USAGE, "this gpusolve was built without MPI; %s",
                has_streams          ? "install it without --no-mpi"
                : launch->tasks == 1 ? "leave out --mpi on"
                                     : "start one task, or add --mpi off if each task has files of "
                                       "its own");
}

void ranks_leave(void)
{
}

bool ranks_have_joined(void)
{
    return false;
}

void ranks_abort(const struct failure *failure)
{
    exit(failure_print(failure));
}

void ranks_before_abort(void (*clean_up)(void))
{
    (void)clean_up;
}

int ranks_self(void)
{
    return 0;
}

int ranks_count(void)
{
    return 1;
}

bool ranks_agree(struct failure *failure)
{
    return failure->status == 0;
}

bool ranks_same(uint64_t value)
{
    (void)value;
    return true;
}

void ranks_sum(int64_t *values, int64_t count) // NOLINT(readability-non-const-parameter)
{
    (void)values, (void)count;
}

int64_t ranks_node_sum(int64_t value)
{
    return value;
}

bool ranks_pulse(const struct pulse *mine, struct pulse *sum)
{
    *sum = *mine;
    return true;
}

/* A lone rank has nobody to exchange with, so reaching these is a bug. */
void ranks_send_to_first(const void *bytes, size_t size)
{
    (void)bytes, (void)size;
    abort();
}

void ranks_receive(int rank, void *bytes, size_t size)
{
    (void)rank, (void)bytes, (void)size;
    abort();
}

bool distribute_solve(struct run *run, const struct request *request, struct failure *failure)
{
    (void)run, (void)request, (void)failure;
    abort();
}

const char *distribute_find_library(int which, const char **reason)
{
    (void)which;
    *reason = "this build has no MPI";
    return NULL;
}
