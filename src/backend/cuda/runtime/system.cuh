// One system of a piece of work, strided or mixed: the caller's arrays and its parts of the
// workspace. A kernel pays only for the fields that it uses.
#pragma once

#include "backend/cuda/runtime/view.cuh"
#include "backend/cuda/runtime/work.h"

template <class T>
struct System {
    int n, nrhs;
    int carried;     // columns that are solved for
    View<T> a;       // op(A), but for the conjugation
    View<T> given_a; // the same, unless the checks read a copy
    View<T> b, x, kept;
    int32_t *kept_pivots;
    outputs verdicts;
    int64_t place; // among those

    View<T> factors;
    View<T> sides; // the right-hand sides of those, before any scaling
    View<T> y;     // the answer, until it is written to x
    View<T> residual, step;
    T *vectors, *spare; // with checks: three of n, and one for each block that refines
    column_state *columns;
    double *row_scale, *row_unit, *row_size, *balanced_size, *column_weight;
    int32_t *row_words; // the method's
    int32_t *counters;  // likewise
    stage_record *record;

    DEVICE System(const work &w, int64_t index)
    {
        size_t offset = 0;
        if (w.members)
            offset = take_member(w.members[index], w.arrays);
        else if (w.control)
            take_strided(w.control->arrays, w.batch, index);
        else
            take_strided(w.arrays, w.batch, index);
        given_a = a.transposed_if(w.batch.transpose != GPUSOLVE_NO_TRANSPOSE);

        const parts p = parts_of(&w.batch, &w.storage, sizeof(T), n, nrhs);
        char *const base = w.memory + (w.members ? offset : index * p.size);
        auto matrix = [&](size_t part) { return View<T>{(T *)(base + part), 1, p.ld}; };
        a = w.storage.has_whole_a ? matrix(p.whole_a) : given_a;
        // Each column of the identity is a window on a band that holds a single one.
        if (w.batch.inverts)
            b = {(T *)(base + p.identity) + n, 1, -1};
        factors = w.storage.home == HOME_GIVEN ? kept
                  : w.storage.home == HOME_IN_PLACE
                      ? make_view<T>({(T *)w.in_place.data + index * w.in_place.stride,
                                      w.in_place.ld, w.in_place.is_row_major})
                      : matrix(p.factors).transposed_if(w.storage.is_row_major);
        y = matrix(w.batch.is_correction ? p.step : p.y);
        residual = matrix(p.residual);
        step = matrix(p.step);
        carried = nrhs + work_carried(&w) - w.batch.nrhs;
        sides = w.storage.probes ? matrix(w.batch.is_correction ? p.residual : p.step) : b;
        vectors = (T *)(base + p.vectors);
        spare = (T *)(base + p.spare);
        columns = (column_state *)(base + p.columns);
        row_scale = (double *)(base + p.row_scale);
        row_unit = (double *)(base + p.row_unit);
        row_size = (double *)(base + p.row_size);
        balanced_size = w.batch.equilibrate ? (double *)(base + p.balanced_size) : row_size;
        column_weight = (double *)(base + p.column_weight);
        row_words = (int32_t *)(base + p.row_words);
        counters = (int32_t *)(base + p.counters);
        record = w.records + index;
    }

    DEVICE void report(verdict outcome) const
    {
        rule_report(outcome, verdicts, place);
    }

  private:
    DEVICE size_t take_member(const member &m, const arrays &layouts)
    {
        n = m.n;
        nrhs = m.nrhs;
        a = make_view<T>({m.a, m.lda, layouts.a.is_row_major});
        b = make_view<T>({m.b, m.ldb, layouts.b.is_row_major});
        x = make_view<T>({m.x, m.ldx, layouts.x.is_row_major});
        kept = {};
        kept_pivots = nullptr;
        verdicts = m.outputs;
        place = 0;
        return m.offset;
    }

    DEVICE void take_strided(const arrays &given, const batch &shape, int64_t index)
    {
        n = shape.n;
        nrhs = shape.nrhs;
        a = Members<T>(given.a).of(index);
        b = Members<T>(given.b).of(index);
        x = Members<T>(given.x).of(index);
        kept = Members<T>(given.factors).of(index);
        kept_pivots = static_cast<int32_t *>(given.pivots.data) + index * given.pivots.stride;
        verdicts = given.outputs;
        place = index;
    }
};

// Where row `row` stands after the swap of step `k` with row `other`.
DEVICE int follow_swap(int row, int k, int other)
{
    return row == k ? other : row == other ? k : row;
}

// Of the elimination. A Hermitian factor holds its root.
template <class T>
DEVICE T pivot_of(const batch &options, T diagonal)
{
    return options.is_hermitian ? from_real<T>(1) * (real_part(diagonal) * real_part(diagonal))
                                : diagonal;
}

DEVICE void list_for_examination(const work &w, int64_t system)
{
    w.records[atomicAdd(&w.control->listed, 1u)].listed = int32_t(system);
}

// Whether an earlier kernel has done all for a system. It reads memory only where one may have.
DEVICE bool is_settled_already(const work &w, int64_t system)
{
    return (w.batch.follows_attempt || w.batch.is_correction) && w.records[system].is_settled;
}
