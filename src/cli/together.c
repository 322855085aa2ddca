#include "cli/together.h"

#include "cli/team.h"

bool problem_open_together(struct problem *problem, struct failure *failure)
{
    problem->is_muted = team_rank() != 0;
    problem_open(problem, failure);
    if (!team_agree(failure))
        return false;
    /* A file that was renamed into place while they opened it would give them different data. */
    problem_check_unchanged(problem, failure);
    if (!team_agree(failure))
        return false;
    const struct geometry *geometry = &problem->geometry;
    return (team_same(geometry->type) && team_same((uint64_t)geometry->n) &&
            team_same((uint64_t)geometry->nrhs) && team_same((uint64_t)geometry->count)) ||
           fail(failure, EXIT_USAGE,
                "%s: the ranks see different files under this name; put it on a shared file "
                "system, or add --mpi off if each task has files of its own",
                problem->paths[OPERAND_A]);
}
