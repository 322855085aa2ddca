/* The team of a build without MPI. */
#include "cli/team.h"

#include <stdlib.h>

#include "cli/distribute.h"

const char *team_library(void)
{
    return NULL;
}

bool team_join(struct launch *launch, bool has_streams, struct failure *failure)
{
    return fail(failure, EXIT_USAGE, "this gpusolve was built without MPI; %s",
                has_streams          ? "install it without --no-mpi"
                : launch->tasks == 1 ? "leave out --mpi on"
                                     : "start one task, or add --mpi off if each task has files of "
                                       "its own");
}

void team_leave(void)
{
}

bool team_has_joined(void)
{
    return false;
}

void team_abort(const struct failure *failure)
{
    exit(failure_print(failure));
}

int team_rank(void)
{
    return 0;
}

int team_size(void)
{
    return 1;
}

bool team_agree(struct failure *failure)
{
    return failure->status == 0;
}

bool team_same(uint64_t value)
{
    (void)value;
    return true;
}

void team_sum(int64_t *values, int64_t count) // NOLINT(readability-non-const-parameter)
{
    (void)values, (void)count;
}

int64_t team_node_sum(int64_t value)
{
    return value;
}

bool team_pulse(const struct pulse *mine, struct pulse *sum)
{
    *sum = *mine;
    return true;
}

/* A team of one has nobody to exchange with, so reaching these is a bug. */
void team_send_to_first(const void *bytes, size_t size)
{
    (void)bytes, (void)size;
    abort();
}

void team_receive(int rank, void *bytes, size_t size)
{
    (void)rank, (void)bytes, (void)size;
    abort();
}

bool distribute_solve(struct run *run, const struct request *request, struct failure *failure)
{
    (void)run, (void)request, (void)failure;
    abort();
}
