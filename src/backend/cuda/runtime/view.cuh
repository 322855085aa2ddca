// Matrices as kernels see them: typed, and with layout and transposition turned into steps.
#pragma once

#include "backend/cuda/runtime/launch.h"
#include "backend/cuda/runtime/scalar.cuh"
#include "problem/operand.h"
#include "problem/rules.h"

template <class T>
struct View {
    T *data;
    int64_t row_step, column_step;

    DEVICE T &operator()(int64_t i, int64_t j) const
    {
        return data[i * row_step + j * column_step];
    }

    DEVICE View at(int64_t i, int64_t j) const
    {
        return {&(*this)(i, j), row_step, column_step};
    }

    __host__ DEVICE View transposed_if(bool transposed) const
    {
        return transposed ? View{data, column_step, row_step} : *this;
    }
};

template <class T>
__host__ DEVICE View<T> make_view(const matrix &source)
{
    return View<T>{static_cast<T *>(source.data), 1, source.ld}.transposed_if(source.is_row_major);
}

// The factors as the solve sees them: transposed and conjugated as asked.
template <class T>
struct Factors {
    View<T> view;
    bool conjugated;

    DEVICE T operator()(int i, int j) const
    {
        return conjugated ? conjugate(view(i, j)) : view(i, j);
    }

    DEVICE Factors at(int i, int j) const
    {
        return {{&view(i, j), view.row_step, view.column_step}, conjugated};
    }
};

DEVICE void prefetch_to_l2(const void *address)
{
    asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(address)));
}

// An operand, with its steps worked out.
template <class T>
struct Members {
    View<T> first;
    int64_t stride;
    bool is_indirect;

    __host__ DEVICE Members(const operand &source, bool transposed = false)
        : first(make_view<T>({source.data, source.ld, source.is_row_major != transposed})),
          stride(source.stride), is_indirect(source.lookup == LOOKUP_POINTER && source.data)
    {
    }

    // By way of an integer, so that the compiler knows either pointer for one to global memory.
    template <bool MAY_BE_INDIRECT = true>
    DEVICE View<T> of(int64_t system) const
    {
        const size_t address = MAY_BE_INDIRECT && is_indirect
                                   ? __ldg(reinterpret_cast<const size_t *>(first.data) + system)
                                   : size_t(first.data + system * stride);
        return {static_cast<T *>(__cvta_global_to_generic(address)), first.row_step,
                first.column_step};
    }

    DEVICE void prefetch_pointer(int64_t system) const
    {
        if (is_indirect)
            prefetch_to_l2(reinterpret_cast<const size_t *>(first.data) + system);
    }
};

template <class T>
DEVICE T *dynamic_shared()
{
    extern __shared__ __align__(16) unsigned char shared_bytes[];
    return reinterpret_cast<T *>(shared_bytes);
}

// See struct watch. The whole block gets one answer, though it may be set meanwhile.
DEVICE bool is_stopped(const int32_t *stop)
{
    return stop && __syncthreads_or(*stop);
}

struct Worse {
    DEVICE double operator()(double a, double b) const
    {
        return rule_worse(a, b);
    }
};

struct Plus {
    DEVICE double operator()(double a, double b) const
    {
        return a + b;
    }
};

template <class T>
constexpr gpusolve_type TYPE_OF = IS_COMPLEX<T> ? (IS_SINGLE<T> ? GPUSOLVE_C64 : GPUSOLVE_C128)
                                                : (IS_SINGLE<T> ? GPUSOLVE_F32 : GPUSOLVE_F64);

// Calls `launch` with a value of that number type.
template <class Launch>
cudaError_t for_type(gpusolve_type type, Launch launch)
{
    switch (type) {
    case GPUSOLVE_F32:
        return launch(float{});
    case GPUSOLVE_F64:
        return launch(double{});
    case GPUSOLVE_C64:
        return launch(Complex<float>{});
    case GPUSOLVE_C128:
        return launch(Complex<double>{});
    }
    return cudaErrorInvalidValue;
}

// Unlike cudaGetLastError after <<<>>>, this neither reports nor clears the caller's own errors.
template <class... Parameters, class... Arguments>
cudaError_t launch_kernel(void (*kernel)(Parameters...), const launcher &source, launch shape,
                          const Arguments &...arguments)
{
    static_assert((std::is_same_v<Parameters, Arguments> && ...));
    const void *addresses[] = {&arguments...};
    shape.kernel = reinterpret_cast<const void *>(kernel);
    return launch_enqueue(&source, &shape, const_cast<void **>(addresses));
}

inline launch grid_of(int64_t blocks, int threads)
{
    launch shape = {};
    shape.blocks = blocks;
    shape.threads = threads;
    return shape;
}

// For a kernel whose arguments hold the caller's pointers.
inline launch binding(launch shape)
{
    shape.binds = true;
    return shape;
}

constexpr int64_t blocks_for(int64_t items, int64_t per_block)
{
    return (items + per_block - 1) / per_block;
}
