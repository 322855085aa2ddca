#include "cli/solve/open_collective.h"

#include "cli/common/ranks.h"

bool problem_open_collective(struct problem *problem, struct failure *failure)
{
    problem->is_muted = ranks_self() != 0;
    problem_open(problem, failure);
    if (!ranks_agree(failure))
        return false;
    /* A file that was renamed into place while they opened it would give them different data. */
    problem_check_unchanged(problem, failure);
    if (!ranks_agree(failure))
        return false;
    const struct shapes *shapes = &problem->shapes;
    return (ranks_same(shapes->type) && ranks_same((uint64_t)shapes->n) &&
            ranks_same((uint64_t)shapes->nrhs) && ranks_same((uint64_t)shapes->count)) ||
           fail(failure, EXIT_USAGE,
                "%s: the ranks see different files under this name; put it on a shared file "
                "system, or add --mpi off if each task has files of its own",
                problem->paths[OPERAND_A]);
}
