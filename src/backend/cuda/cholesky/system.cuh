// A staged system, with its matrices seen as lower triangles.
#pragma once

#include "backend/cuda/cholesky/triangle.cuh"
#include "backend/cuda/runtime/system.cuh"

template <class T>
struct CholeskySystem : System<T> {
    Hermitian<T> hermitian;
    Factors<T> l, kept_l;

    DEVICE CholeskySystem(const work &w, int64_t index)
        : System<T>(w, index), hermitian(this->given_a, w.arrays.a.triangle),
          kept_l(lower_triangle(this->kept, w.arrays.factors.triangle))
    {
        l = w.storage.home == HOME_GIVEN ? kept_l : Factors<T>{this->factors, false};
    }

    // By a whole warp. What is not finite has a status already, or is about to get one.
    DEVICE void note_asymmetry(float asymmetry) const
    {
        keep_larger(this->record->asymmetry, asymmetry > 0 ? asymmetry : 0);
        if (asymmetry > rule_asymmetry_limit(IS_SINGLE<T>))
            atomicCAS(&this->record->matrix_status, GPUSOLVE_OK, GPUSOLVE_NOT_POSITIVE_DEFINITE);
    }
};
