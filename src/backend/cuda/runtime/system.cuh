// One system of a piece of work, strided or mixed: the caller's arrays and its parts of the
// workspace. A kernel pays only for the fields that it uses.
#pragma once

#include "backend/cuda/runtime/view.cuh"
#include "backend/cuda/runtime/work.h"

template <class T>
struct System {
    int n, nrhs;
    View<T> a; // op(A), but for the conjugation
    View<T> b, x, kept;
    int32_t *kept_pivots;
    gpusolve_result *result;
    double *error;

    View<T> lu;
    View<T> y; // the answer, until it is written to x
    View<T> residual, step;
    T *vectors, *spare; // with checks: three of n, and one for each block that refines
    column_state *columns;
    double *row_scale, *row_unit, *row_size, *column_weight;
    int32_t *pivots;
    int32_t *positions; // where each row of A stands in the factors
    row_move *moves;
    stage_record *record;

    DEVICE System(const work &w, int64_t index)
    {
        size_t offset = 0;
        if (w.members)
            offset = take_member(w.members[index], w.job.row_major);
        else if (w.board)
            take_strided(w.board->job, w.job, index);
        else
            take_strided(w.job, w.job, index);
        a = a.transposed_if(w.job.transpose != GPUSOLVE_NO_TRANSPOSE);

        // The native kernels read given factors where they are.
        const bool reads_kept = w.is_native && w.job.factored;
        const parts p =
            parts_of(&w.job, sizeof(T), n, nrhs, w.is_native, !reads_kept && !w.in_place.data);
        char *const base = w.memory + (w.members ? offset : index * p.size);
        auto matrix = [&](size_t part) { return View<T>{(T *)(base + part), 1, p.ld, 0}; };
        lu = reads_kept        ? kept
             : w.in_place.data ? make_view<T>(w.in_place, false).of(index)
                               : matrix(p.lu);
        lu = lu.transposed_if(w.factors_are_row_major);
        y = matrix(p.y);
        residual = matrix(p.residual);
        step = matrix(p.step);
        vectors = (T *)(base + p.vectors);
        spare = (T *)(base + p.spare);
        columns = (column_state *)(base + p.columns);
        row_scale = (double *)(base + p.row_scale);
        row_unit = (double *)(base + p.row_unit);
        row_size = (double *)(base + p.row_size);
        column_weight = (double *)(base + p.column_weight);
        pivots = (int32_t *)(base + p.pivots);
        positions = (int32_t *)(base + p.positions);
        moves = (row_move *)(base + p.moves);
        record = w.records + index;
    }

    DEVICE int find_position(int row) const
    {
#pragma unroll 8
        for (int k = 0; k < n; k++)
            row = follow_swap(row, k, pivots[k] - 1);
        return row;
    }

  private:
    DEVICE size_t take_member(const member &m, bool row_major)
    {
        n = m.n;
        nrhs = m.nrhs;
        a = make_view<T>({m.a, m.lda, 0}, row_major);
        b = make_view<T>({m.b, m.ldb, 0}, row_major);
        x = make_view<T>({m.x, m.ldx, 0}, row_major);
        kept = {};
        kept_pivots = nullptr;
        result = m.result;
        error = m.error;
        return m.offset;
    }

    DEVICE void take_strided(const job &arrays, const job &shape, int64_t index)
    {
        n = int(shape.n);
        nrhs = int(shape.nrhs);
        a = make_view<T>(arrays.a, shape.row_major).of(index);
        b = make_view<T>(arrays.b, shape.row_major).of(index);
        x = make_view<T>(arrays.x, shape.row_major).of(index);
        kept = make_view<T>(arrays.lu, shape.row_major).of(index);
        kept_pivots = arrays.pivots + index * n;
        result = arrays.results + index;
        error = arrays.errors ? arrays.errors + index : nullptr;
    }
};
