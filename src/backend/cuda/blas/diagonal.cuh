// What stands on a triangle's diagonal. A Hermitian factor's imaginary parts there may be anything.
#pragma once

#include "backend/cuda/runtime/scalar.cuh"

enum Diagonal { DIAGONAL_ONES, DIAGONAL_ANY, DIAGONAL_REAL };

template <class T>
DEVICE T diagonal_element(Diagonal kind, const T &element)
{
    if (kind == DIAGONAL_ONES)
        return from_real<T>(1);
    return IS_COMPLEX<T> && kind == DIAGONAL_REAL ? from_real<T>(real_part(element)) : element;
}
