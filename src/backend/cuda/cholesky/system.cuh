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
};
