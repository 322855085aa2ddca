#include "cli/solve/distribute/tiles.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "cli/common/memory.h"
#include "cli/common/ranks.h"
#include "cli/common/threads.h"
#include "cli/solve/distribute/axis.h"
#include "cli/solve/narrowing.h"
#include "common/element.h"
#include "common/integer.h"

enum { SLAB_BYTES = 8 << 20 };

/* Where this rank's stop being neighbours in the whole. */
static int64_t end_of_run(struct axis axis, int64_t own)
{
    return axis.places == 1 ? axis.own : smaller((own / axis.block + 1) * axis.block, axis.own);
}

int64_t tiles_bytes(const gpusolve_distributed *system)
{
    return axis_of(system, true).own * axis_of(system, false).own *
           (int64_t)gpusolve_type_size(system->type);
}

struct reading {
    struct problem *problem;
    gpusolve_type type;
    int64_t n, element, slab_rows;
    struct axis rows, columns;
    char *a;
    struct failure *failure;
    atomic_bool has_failed;
};

/* Its own of these rows, from `whole_rows` or, if that is NULL, from the file. */
static bool take_tiles(struct reading *r, int64_t top, int64_t rows, const char *whole_rows,
                       struct io_error *error)
{
    int64_t end = own_before(r->rows, top + rows), width = r->columns.own;
    for (int64_t i = own_before(r->rows, top); i < end; i = end_of_run(r->rows, i))
        for (int64_t j = 0; j < width; j = end_of_run(r->columns, j)) {
            struct io_window window = {
                in_whole(r->rows, i), smaller(end_of_run(r->rows, i), end) - i,
                in_whole(r->columns, j), end_of_run(r->columns, j) - j, width};
            char *to = r->a + (i * width + j) * r->element;
            for (int64_t k = 0; whole_rows && k < window.rows; k++)
                memcpy(to + k * width * r->element,
                       whole_rows + ((window.top - top + k) * r->n + window.left) * r->element,
                       (size_t)(window.columns * r->element));
            if (!whole_rows &&
                !io_reader_read_window(r->problem->readers[OPERAND_A], &window, r->type, to, error))
                return false;
        }
    return true;
}

static void read_slab(void *argument, int64_t slab)
{
    struct reading *r = argument;
    int64_t top = slab * r->slab_rows;
    struct io_error error;
    if (!r->has_failed && !take_tiles(r, top, smaller(r->slab_rows, r->n - top), NULL, &error) &&
        !atomic_exchange(&r->has_failed, true))
        fail_io(r->failure, &error);
}

static void read_whole_rows(struct reading *r, int64_t first, int64_t end)
{
    struct io_error error;
    char *slab = memory_allocate(larger(smaller(r->slab_rows, r->n) * r->n * r->element, 1),
                                 "reading A", r->failure);
    for (int64_t top = first; r->failure->status == 0 && top < end; top += r->slab_rows) {
        int64_t rows = smaller(r->slab_rows, end - top);
        if (problem_read_slices(r->problem, OPERAND_A, top, rows, slab, r->failure) &&
            !take_tiles(r, top, rows, slab, &error))
            fail_io(r->failure, &error);
    }
    free(slab);
}

static bool holds_much_of(const struct reading *r, int64_t row)
{
    int64_t own = own_before(r->rows, row), width = r->columns.own * type_parts(r->type);
    return own < own_before(r->rows, row + 1) &&
           !narrowing_is_faint((const float *)r->a + own * width, width, 1);
}

/* Collective. A row that is faint on every rank is read again whole, which tells if it was lost. */
static void check_narrowed_rows(struct reading *r)
{
    for (int64_t top = 0; top < r->n; top += IO_WINDOW_ROWS) {
        int64_t rows = smaller(IO_WINDOW_ROWS, r->n - top), holders[IO_WINDOW_ROWS];
        for (int64_t i = 0; i < rows; i++)
            holders[i] = r->failure->status != 0 || holds_much_of(r, top + i);
        ranks_sum(holders, rows);
        int64_t first = 0;
        while (first < rows && holders[first] > 0)
            first++;
        if (first < rows && top / IO_WINDOW_ROWS % ranks_count() == ranks_self())
            read_whole_rows(r, top + first, top + rows);
    }
}

void tiles_read(struct problem *problem, const gpusolve_distributed *system, int threads, void *a,
                struct failure *failure)
{
    struct reading r = {.problem = problem,
                        .type = system->type,
                        .n = system->n,
                        .element = (int64_t)gpusolve_type_size(system->type),
                        .rows = axis_of(system, true),
                        .columns = axis_of(system, false),
                        .a = a,
                        .failure = failure};
    r.slab_rows = divide_up(SLAB_BYTES, larger(r.n, 1) * r.element);
    if (!io_reader_has_windows(problem->readers[OPERAND_A])) {
        read_whole_rows(&r, 0, r.n);
        return;
    }
    r.slab_rows = larger(r.slab_rows, IO_WINDOW_ROWS);
    parallel_for(threads, divide_up(r.n, r.slab_rows), read_slab, &r);
    if (narrowing_is_needed(problem, OPERAND_A))
        check_narrowed_rows(&r);
}

static void add_to(void *sums, gpusolve_type type, int64_t index, struct element term)
{
    struct element sum = element_load(sums, type, index);
    element_store(sums, type, index, (struct element){sum.re + term.re, sum.im + term.im});
}

void tiles_sum_rows(const gpusolve_distributed *system, gpusolve_triangle triangle, void *sums)
{
    struct axis rows = axis_of(system, true), columns = axis_of(system, false);
    int64_t element = (int64_t)gpusolve_type_size(system->type);
    memset(sums, 0, (size_t)(system->n * element));
    for (int64_t own = 0; own < rows.own; own++) {
        const char *row = (const char *)system->a + own * columns.own * element;
        int64_t i = in_whole(rows, own);
        if (triangle == GPUSOLVE_WHOLE)
            sum_rows(system->type, 1, columns.own, row, (char *)sums + i * element);
        for (int64_t k = 0; triangle != GPUSOLVE_WHOLE && k < columns.own; k++) {
            int64_t j = in_whole(columns, k);
            struct element value = element_load(row, system->type, k);
            if (j == i) {
                add_to(sums, system->type, i, (struct element){value.re, 0});
            } else if ((j < i) == (triangle == GPUSOLVE_LOWER)) {
                add_to(sums, system->type, i, value);
                add_to(sums, system->type, j, (struct element){value.re, -value.im});
            }
        }
    }
}
