#include "api/calls.h"

#include "api/abi.h"
#include "api/arguments.h"
#include "problem/message.h"

/* Where each struct ended in the first release that had it. */
enum {
    FIRST_PROBLEM_SIZE = offsetof(gpusolve_problem, info) + sizeof(int32_t *),
    FIRST_BATCH_SIZE = offsetof(gpusolve_batch, pivots) + sizeof(int32_t *)
};

struct call call_of_problem(const gpusolve_problem *problem, const gpusolve_options *options)
{
    struct call call = {0};
    call.error = problem ? abi_read_at_least(FIRST_PROBLEM_SIZE, &call.problem, sizeof call.problem,
                                             problem, "gpusolve_problem")
                         : arguments_missing("the problem");
    if (!call.error)
        call.error = arguments_read_options(&call.options, options);
    if (!call.error && call.options.layout != GPUSOLVE_COLUMN_MAJOR)
        call.error =
            message_set(GPUSOLVE_ERROR_ARGUMENT,
                        "a problem takes its layouts from its operands, not from the options");
    return call;
}

struct call call_of_batch(gpusolve_task task, gpusolve_transpose transpose,
                          const gpusolve_batch *batch, gpusolve_result *results,
                          const gpusolve_options *options)
{
    struct call call = {0};
    gpusolve_batch whole = {0};
    call.error =
        batch ? abi_read_at_least(FIRST_BATCH_SIZE, &whole, sizeof whole, batch, "gpusolve_batch")
              : arguments_missing("the batch");
    if (!call.error)
        call.error = arguments_read_options(&call.options, options);
    gpusolve_layout layout = call.options.layout;
    call.problem = (gpusolve_problem){
        .task = task,
        .type = whole.type,
        .transpose = transpose,
        .n = whole.n,
        .nrhs = whole.nrhs,
        .count = whole.count,
        .a = {whole.a, whole.lda, whole.stride_a, layout, GPUSOLVE_STRIDED},
        .b = {whole.b, whole.ldb, whole.stride_b, layout, GPUSOLVE_STRIDED},
        .x = {whole.x, whole.ldx, whole.stride_x, layout, GPUSOLVE_STRIDED},
        .factors = {whole.lu, whole.ldlu, whole.stride_lu, layout, GPUSOLVE_STRIDED},
        .pivots = whole.pivots,
        .results = results,
    };
    return call;
}

struct call call_of_mixed(gpusolve_type type, int64_t count, const gpusolve_system *systems,
                          gpusolve_result *results, const gpusolve_options *options)
{
    struct call call = {0};
    call.error = count > 0 && !systems ? arguments_missing("systems")
                                       : arguments_read_options(&call.options, options);
    gpusolve_operand none = {.layout = call.options.layout};
    call.problem = (gpusolve_problem){.type = type,
                                      .count = count,
                                      .a = none,
                                      .b = none,
                                      .x = none,
                                      .systems = count > 0 ? systems : NULL,
                                      .results = results};
    return call;
}
