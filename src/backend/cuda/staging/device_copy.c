#include "backend/cuda/staging/device_copy.h"

#include "backend/cuda/runtime/trace.h"

static void pack(struct problem *copy, enum role role, const struct operand *alike,
                 struct layout *layout)
{
    struct operand *operand = &copy->operands[role];
    bool is_shared = operand->lookup == LOOKUP_SHARED;
    operand->lookup = is_shared ? LOOKUP_SHARED : LOOKUP_STRIDE;
    bool takes_its_place = alike && alike->data && alike->is_row_major == operand->is_row_major &&
                           alike->lookup == operand->lookup;
    size_t bytes = (size_t)(is_shared ? 1 : copy->count) * operand_bytes(operand);
    operand_place(operand, takes_its_place ? alike->data : layout_take(layout, bytes), 0, 0);
}

struct problem device_copy_strided(const struct problem *shape, int64_t count, bool holds_a,
                                   struct layout *layout)
{
    struct problem copy = *shape;
    const struct operand *const alike[ROLES] = {
        [ROLE_X] = &copy.b,
        [ROLE_FACTORS] = holds_a && !problem_is_factored(shape) ? &copy.a : NULL};
    copy.count = count;
    copy.overwrite =
        !shape->check && !shape->factors.data && holds_a && shape->a.lookup != LOOKUP_SHARED;
    for (enum role role = holds_a ? ROLE_A : ROLE_B; role < ROLES; role++) {
        if (shape->operands[role].data)
            pack(&copy, role, alike[role], layout);
    }
    return copy;
}

struct problem device_copy_mixed(const struct host_batch *batch, gpusolve_system *systems,
                                 struct layout *layout)
{
    struct problem copy = device_copy_strided(&batch->problem, batch->problem.count, true, layout);
    char *a = layout_take(layout, host_batch_size(batch, ROLE_A));
    char *b = layout_take(layout, host_batch_size(batch, ROLE_B));
    char *x = copy.x.is_row_major == copy.b.is_row_major
                  ? b
                  : layout_take(layout, host_batch_size(batch, ROLE_X));
    copy.systems = systems;
    for (int64_t i = 0; layout->base && i < copy.count; i++) {
        struct problem member = host_batch_member(batch, i);
        systems[i] = (gpusolve_system){.n = member.n, .nrhs = member.nrhs, .a = a, .b = b, .x = x};
        a += operand_bytes(&member.a);
        b += operand_bytes(&member.b);
        x += operand_bytes(&member.x);
    }
    return copy;
}

void *device_copy_start(const struct problem *copy, enum role role)
{
    const gpusolve_system *first = copy->systems;
    if (!first || role > ROLE_X)
        return copy->operands[role].data;
    if (role == ROLE_B && problem_inverts(copy))
        return NULL;
    return role == ROLE_A ? (void *)first->a : role == ROLE_B ? (void *)first->b : first->x;
}

cudaError_t device_copy_move(struct cuda_state *state, const struct problem *copy,
                             const struct host_batch *batch, bool inputs, bool holds_a)
{
    cudaError_t status = cudaSuccess;
    trace_begin(inputs ? "gpusolve copy in" : "gpusolve copy out");
    for (enum role role = holds_a ? ROLE_A : ROLE_B; !status && role < ROLES; role++) {
        void *start = device_copy_start(copy, role);
        if (start && problem_reads(copy, role) == inputs)
            status = transfer(state, copy->stream, batch, role, start,
                              inputs ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost);
    }
    trace_end();
    return status;
}
