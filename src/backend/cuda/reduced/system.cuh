// A system that is being refined.
#pragma once

#include "backend/cuda/reduced/refining.h"
#include "backend/cuda/runtime/system.cuh"

template <class T>
using Narrow = std::conditional_t<IS_COMPLEX<T>, Complex<float>, float>;

// The part of it that is the same whichever precision A has.
template <class T>
struct Refined {
    using W = Wide<T>;
    View<Narrow<T>> narrow;
    refining_record *progress;
    double *scales;
    int32_t *sources;
    View<W> answers, residuals;
    W *relays[2];

    DEVICE Refined(const refining &r, int64_t system)
        : narrow(Members<Narrow<T>>(r.factors).template of<false>(system)),
          progress(r.records + system), scales(r.scales + system * r.rows),
          sources(r.sources + system * r.rows)
    {
        auto own = [&](void *all) { return static_cast<W *>(all) + system * r.rows * r.columns; };
        answers = {own(r.answers), 1, r.rows};
        residuals = {own(r.residuals), 1, r.rows};
        relays[0] = own(r.relays[0]);
        relays[1] = own(r.relays[1]);
    }
};

// Calls `launch` with a value of the double-precision type of the same kind.
template <class Launch>
cudaError_t for_wide_type(gpusolve_type type, Launch launch)
{
    return type == GPUSOLVE_F32 || type == GPUSOLVE_F64 ? launch(double{})
                                                        : launch(Complex<double>{});
}
