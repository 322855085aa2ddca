#include "cli/solve/node_memory.h"

#include <inttypes.h>

#include "cli/common/ranks.h"
#include "common/host.h"
#include "common/integer.h"

bool node_memory_check(int64_t bytes, const char *remedy, struct failure *failure)
{
    /* Ask before the sum, after which another rank may already be filling its memory. */
    int64_t available = host_memory_available();
    int64_t ranks = ranks_node_sum(bytes > 0), total = ranks_node_sum(bytes);
    return ranks < 2 || total <= available ||
           fail(failure, EXIT_MACHINE,
                "%" PRId64 " ranks on one node need %" PRId64
                " MiB of host memory together, and %" PRId64
                " MiB are available; %s, or ask for more with --mem",
                ranks, divide_up(total, MEBIBYTE), available / MEBIBYTE, remedy);
}

/* A piece that does not fit even alone fails by itself, before it takes any memory. */
static int64_t largest_need(const struct plan *plan, bool has_copy, int64_t available)
{
    int64_t most = 0;
    for (int64_t i = 0; i < plan->split_count + plan->own_count; i++) {
        const struct estimate *estimate = &plan->estimates[plan->problems[i].entry];
        int64_t bytes = estimate->piece_bytes + (has_copy ? estimate->matrix_bytes : 0);
        if (bytes <= available && (i >= plan->split_count || ranks_self() < estimate->pieces))
            most = larger(most, bytes);
    }
    return most;
}

bool node_memory_check_plan(const struct request *request, const struct plan *plan,
                            struct failure *failure)
{
    if (ranks_count() == 1 || request->distribute)
        return true;
    /* The CPU factors a copy of A. Looking for a GPU is slow, so do it only where it matters. */
    int64_t available = host_memory_available();
    bool has_copy =
        !(request->flags & GPUSOLVE_OVERWRITE_A) && request->backend != GPUSOLVE_BACKEND_CUDA;
    if (ranks_node_sum(2 * largest_need(plan, false, available)) > available && has_copy)
        has_copy = request->backend == GPUSOLVE_BACKEND_CPU || gpusolve_device_count() == 0;
    node_memory_check(largest_need(plan, has_copy, available), "start fewer ranks on each node",
                      failure);
    return ranks_agree(failure);
}
