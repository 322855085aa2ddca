// A job as kernels see it: typed, and with layout and transposition turned into steps.
#pragma once

#include "backend/cuda/runtime/launch.h"
#include "backend/cuda/runtime/scalar.cuh"
#include "problem/problem.h"
#include "problem/rules.h"

template <class T>
struct View {
    T *data;
    int64_t row_step, column_step, stride;

    DEVICE T &operator()(int64_t i, int64_t j) const
    {
        return data[i * row_step + j * column_step];
    }

    DEVICE View of(int64_t system) const
    {
        return {data + system * stride, row_step, column_step, 0};
    }

    __host__ DEVICE View transposed_if(bool transposed) const
    {
        return transposed ? View{data, column_step, row_step, stride} : *this;
    }
};

template <class T>
__host__ DEVICE View<T> make_view(const operand &source, bool row_major)
{
    return View<T>{static_cast<T *>(source.data), 1, source.ld, source.stride}.transposed_if(
        row_major);
}

template <class T>
struct Batch {
    View<T> a; // op(A), but for the conjugation
    View<T> b, x, lu;
    int32_t *pivots;
    gpusolve_result *results;
    double *errors;
    int64_t count;
    int n, nrhs;
    bool transposed, conjugated, factored, keep, check, refine, equilibrate;

    explicit Batch(const job &source)
        : a(make_view<T>(source.a, source.row_major)), b(make_view<T>(source.b, source.row_major)),
          x(make_view<T>(source.x, source.row_major)),
          lu(make_view<T>(source.lu, source.row_major)), pivots(source.pivots),
          results(source.results), errors(source.errors), count(source.count), n(int(source.n)),
          nrhs(int(source.nrhs)), transposed(source.transpose != GPUSOLVE_NO_TRANSPOSE),
          conjugated(source.transpose == GPUSOLVE_CONJUGATE_TRANSPOSE), factored(source.factored),
          keep(job_keeps_factors(&source)), check(source.check), refine(source.refine),
          equilibrate(source.equilibrate)
    {
        a = a.transposed_if(transposed);
    }

    DEVICE void report(int64_t system, verdict outcome) const
    {
        rule_report(outcome, results + system, errors ? errors + system : nullptr);
    }
};

template <class T>
DEVICE T *dynamic_shared()
{
    extern __shared__ __align__(16) unsigned char shared_bytes[];
    return reinterpret_cast<T *>(shared_bytes);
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

// Where row `row` stands after the swap of step `k` with row `other`.
DEVICE int follow_swap(int row, int k, int other)
{
    return row == k ? other : row == other ? k : row;
}

// Calls `launch` with a value of the job's number type.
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
cudaError_t launch_kernel(void (*kernel)(Parameters...), const job &source, launch shape,
                          const Arguments &...arguments)
{
    static_assert((std::is_same_v<Parameters, Arguments> && ...));
    const void *addresses[] = {&arguments...};
    shape.kernel = reinterpret_cast<const void *>(kernel);
    return queue_launch(&source, &shape, const_cast<void **>(addresses));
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
