/* Moves matrices between the caller's arrays and the lanes. */
#ifndef GPUSOLVE_BACKEND_CPU_SMALL_OPERANDS_H
#define GPUSOLVE_BACKEND_CPU_SMALL_OPERANDS_H

#include "backend/cpu/small/kernel.h"
#include "backend/cpu/small/lanes.h"
#include "common/element.h"

/* An operand's matrix for each lane. */
struct members {
    const struct operand *operand;
    bool single;
    char *data[LANES];
    int64_t pitch[LANES]; /* bytes from a line to the next */
};

/* The part of a line that may be touched. */
struct span {
    int first, end;
};

/* Spare lanes repeat the first system. */
INLINE int64_t system_in(const struct small_group *group, int lane)
{
    return group->systems[lane < group->count ? lane : 0];
}

INLINE struct members members_of(const struct problem *problem, const struct small_group *group,
                                 enum role role)
{
    struct members members;
    members.operand = &problem->operands[role];
    members.single = type_is_single(problem->type);
    for (int lane = 0; lane < LANES; lane++) {
        struct matrix matrix = problem_host_matrix(problem, role, system_in(group, lane));
        members.data[lane] = matrix.data;
        members.pitch[lane] = matrix.ld * PARTS * (members.single ? 4 : 8);
    }
    return members;
}

INLINE struct span span_of(const struct operand *operand, int line, int length)
{
    if (operand->triangle == GPUSOLVE_WHOLE)
        return (struct span){0, length};
    return operand_lines_end_at_diagonal(operand) ? (struct span){0, line + 1}
                                                  : (struct span){line, length};
}

INLINE void gather_as(bool single, number *to, const struct members *from, int n, int columns)
{
    bool by_rows = from->operand->is_row_major;
    int ld = small_ld(n), length = by_rows ? columns : n, step = by_rows ? ld : 1;
    for (int line = 0; line < (by_rows ? n : columns); line++, to += by_rows ? 1 : ld) {
        const char *lines[LANES];
        for (int lane = 0; lane < LANES; lane++)
            lines[lane] = from->data[lane] + line * from->pitch[lane];
        struct span span = span_of(from->operand, line, length);
        for (int i = span.first; i < span.end; i++) {
            for (int p = 0; p < PARTS; p++) {
                real value = {0};
                for (int lane = 0; lane < LANES; lane++)
                    value[lane] = real_load(lines[lane], single, i * PARTS + p);
                to[i * step].part[p] = value;
            }
        }
    }
}

/* Into a column-major matrix of n rows. A constant type keeps its test out of the loops. */
static void gather(number *to, const struct members *from, int n, int columns)
{
    if (from->single)
        gather_as(true, to, from, n, columns);
    else
        gather_as(false, to, from, n, columns);
}

static void mirror(number *matrix, int n, gpusolve_triangle given)
{
    int down = given == GPUSOLVE_LOWER ? 1 : small_ld(n),
        across = given == GPUSOLVE_LOWER ? small_ld(n) : 1;
    for (int j = 0; j < n; j++) {
        matrix[j * (down + across)] = from_real(RE(matrix[j * (down + across)]));
        for (int i = j + 1; i < n; i++)
            matrix[j * down + i * across] = conjugate(matrix[i * down + j * across]);
    }
}

/* One triangle gives the Hermitian matrix that it is a part of. */
INLINE void gather_square(number *to, const struct problem *problem,
                          const struct small_group *group, enum role role)
{
    struct members given = members_of(problem, group, role);
    gather(to, &given, group->n, group->n);
    if (given.operand->triangle != GPUSOLVE_WHOLE)
        mirror(to, group->n, given.operand->triangle);
}

INLINE void scatter_as(bool single, const struct members *to, unsigned lanes, const number *from,
                       int n, int columns)
{
    bool by_rows = to->operand->is_row_major;
    int ld = small_ld(n), length = by_rows ? columns : n, step = by_rows ? ld : 1;
    double discarded[SMALL_MAX_B_ELEMENTS * PARTS];
    for (int line = 0; line < (by_rows ? n : columns); line++, from += by_rows ? 1 : ld) {
        void *lines[LANES];
        for (int lane = 0; lane < LANES; lane++)
            lines[lane] =
                lanes >> lane & 1 ? (void *)(to->data[lane] + line * to->pitch[lane]) : discarded;
        struct span span = span_of(to->operand, line, length);
        for (int i = span.first; i < span.end; i++) {
            number value = from[i * step];
            for (int lane = 0; lane < LANES; lane++)
                for (int p = 0; p < PARTS; p++)
                    real_store(lines[lane], single, i * PARTS + p, value.part[p][lane]);
        }
    }
}

/* Only the lanes whose bits are set. */
static void scatter(const struct members *to, unsigned lanes, const number *from, int n,
                    int columns)
{
    if (to->single)
        scatter_as(true, to, lanes, from, n, columns);
    else
        scatter_as(false, to, lanes, from, n, columns);
}

#endif
