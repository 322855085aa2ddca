#include "problem/problem.h"

#include <inttypes.h>

#include "problem/message.h"

enum {
    SHAPE_BYTES = offsetof(struct problem, is_planned),
    SHAPE_WORDS = SHAPE_BYTES / sizeof(int64_t)
};
_Static_assert(SHAPE_BYTES % sizeof(int64_t) == 0, "the shape is hashed in whole words");

const char *role_name(enum role role)
{
    static const char *const names[ROLES] = {
        "a",    "b",       "x",           "factors", "pivots", "results", "error_estimates",
        "info", "logdets", "factors_used"};
    return names[role];
}

void problem_place(struct problem *problem, enum role role, const void *data, int64_t ld,
                   int64_t stride)
{
    static const int32_t own_bytes[ROLES] = {[ROLE_PIVOTS] = sizeof(int32_t),
                                             [ROLE_RESULTS] = sizeof(gpusolve_result),
                                             [ROLE_ERRORS] = sizeof(double),
                                             [ROLE_INFO] = sizeof(int32_t),
                                             [ROLE_FACTORS_USED] = sizeof(int32_t)};
    struct operand *operand = &problem->operands[role];
    bool is_square = role == ROLE_A || role == ROLE_FACTORS;
    operand->rows = role < ROLE_RESULTS ? problem->n : role == ROLE_LOGDETS ? 2 : 1;
    operand->columns = is_square ? problem->n : role < ROLE_PIVOTS ? problem->nrhs : 1;
    operand->element_bytes = own_bytes[role] ? own_bytes[role] : (int32_t)type_size(problem->type);
    /* Without right-hand sides, b and x are ignored. */
    bool is_ignored =
        (!is_square && operand->columns == 0) || (role == ROLE_B && problem_inverts(problem));
    operand_place(operand, is_ignored ? NULL : data, ld, stride);
}

const struct operand *problem_workable(const struct problem *problem)
{
    const struct operand *target = problem->overwrite ? &problem->a : &problem->factors;
    bool is_still_read = target->data == problem->a.data && problem->check &&
                         (problem->nrhs > 0 || problem->logdets.data);
    return target->data && target->lookup != LOOKUP_POINTER && !is_still_read &&
                   !problem->is_planned
               ? target
               : NULL;
}

/* The layout of an operand that is not there means nothing. */
static int form_of(const struct problem *problem, enum role role)
{
    const struct operand *operand = &problem->operands[role];
    bool is_there = operand->data || (problem->systems && role <= ROLE_X);
    return is_there ? 1 + (operand->triangle << 3 | operand->lookup << 1 | operand->is_row_major)
                    : 0;
}

bool problem_same_shape(const struct problem *one, const struct problem *other)
{
    bool is_same = memcmp(one, other, SHAPE_BYTES) == 0 && !one->systems == !other->systems;
    for (enum role role = 0; is_same && role < ROLES; role++)
        is_same = form_of(one, role) == form_of(other, role);
    for (int64_t i = 0; is_same && one->systems && other->systems && i < one->count; i++)
        is_same = one->systems[i].n == other->systems[i].n &&
                  one->systems[i].nrhs == other->systems[i].nrhs;
    return is_same;
}

static uint64_t mix(uint64_t hash, int64_t value)
{
    hash = (hash ^ (uint64_t)value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

uint64_t problem_shape_hash(const struct problem *problem)
{
    int64_t words[SHAPE_WORDS];
    memcpy(words, problem, sizeof words);
    uint64_t hash = 1;
    for (int i = 0; i < SHAPE_WORDS; i++)
        hash = mix(hash, words[i]);
    for (enum role role = 0; role < ROLES; role++)
        hash = mix(hash, form_of(problem, role));
    for (int64_t i = 0; problem->systems && i < problem->count; i++)
        hash = mix(mix(hash, problem->systems[i].n), problem->systems[i].nrhs);
    return hash;
}

bool problem_same_arrays(const struct problem *one, const struct problem *other)
{
    for (enum role role = 0; role < ROLES; role++) {
        if (!operand_is_same(&one->operands[role], &other->operands[role]))
            return false;
    }
    return !one->systems ||
           memcmp(one->systems, other->systems, (size_t)one->count * sizeof *one->systems) == 0;
}

struct problem problem_slice(const struct problem *problem, int64_t first, int64_t count)
{
    struct problem slice = *problem;
    for (struct operand *operand = slice.operands; operand < slice.operands + ROLES; operand++) {
        if (operand->data)
            operand->data =
                (char *)operand->data + (operand->lookup == LOOKUP_POINTER
                                             ? first * (int64_t)sizeof(void *)
                                             : first * operand->stride * operand->element_bytes);
    }
    slice.count = count;
    return slice;
}

struct problem problem_member(const struct problem *problem, int64_t index)
{
    struct problem member = problem_slice(problem, index, 1);
    if (!problem->systems)
        return member;
    const gpusolve_system *system = &problem->systems[index];
    member.systems = NULL;
    member.n = system->n;
    member.nrhs = system->nrhs;
    if (member.nrhs == 0)
        member.factor_type = GPUSOLVE_FACTOR_SAME;
    problem_place(&member, ROLE_A, system->a, system->lda, 0);
    problem_place(&member, ROLE_B, system->b, system->ldb, 0);
    problem_place(&member, ROLE_X, system->x, system->ldx, 0);
    return member;
}

struct problem problem_host_member(const struct problem *problem, int64_t index)
{
    struct problem member = problem_member(problem, index);
    for (struct operand *operand = member.operands; operand < member.operands + ROLE_PIVOTS;
         operand++) {
        if (operand->lookup == LOOKUP_POINTER && operand->data && member.n > 0) {
            operand->lookup = LOOKUP_STRIDE;
            operand_place(operand, *(void **)operand->data, operand->ld, 0);
        }
    }
    return member;
}

gpusolve_error problem_check_host_pointers(const struct problem *problem)
{
    for (enum role role = 0; problem->n > 0 && role < ROLES; role++) {
        void *const *pointers = problem->operands[role].data;
        bool is_followed = pointers && problem->operands[role].lookup == LOOKUP_POINTER;
        for (int64_t i = 0; is_followed && i < problem->count; i++) {
            if (!pointers[i])
                return message_set(GPUSOLVE_ERROR_ARGUMENT, "pointer %" PRId64 " of %s is NULL", i,
                                   role_name(role));
        }
    }
    return GPUSOLVE_SUCCESS;
}
