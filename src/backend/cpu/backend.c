/* The CPU back end: kernels of our own for small systems, and LAPACKE on OpenBLAS. */
#include "backend/backend.h"

#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backend/cpu/blocks.h"
#include "backend/cpu/workers.h"
#include "problem/message.h"

static gpusolve_error cpu_create(const struct backend_settings *settings, void **state)
{
    struct cpu_state *cpu = calloc(1, sizeof *cpu);
    if (!cpu)
        return message_set(GPUSOLVE_ERROR_MEMORY, "no memory for a context");
    cpu->settings = *settings;
    *state = cpu;
    return GPUSOLVE_SUCCESS;
}

static void read_processor_name(char *name, size_t size)
{
    (void)snprintf(name, size, "CPU");
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return;
    char line[256];
    while (fgets(line, sizeof line, file)) {
        const char *value = strstr(line, ": ");
        if (value && strncmp(line, "model name", strlen("model name")) == 0) {
            (void)snprintf(name, size, "%.*s", (int)strcspn(value + 2, "\n"), value + 2);
            break;
        }
    }
    (void)fclose(file);
}

static void cpu_describe(const void *state, gpusolve_info *info)
{
    const struct cpu_state *cpu = state;
    info->backend = GPUSOLVE_BACKEND_CPU;
    info->device = -1;
    info->threads = cpu->settings.threads;
    info->memory = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    info->native_systems = cpu->native_systems;
    info->vendor_systems = cpu->vendor_systems;
    info->has_vendor_engine = 1;
    read_processor_name(info->name, sizeof info->name);
}

static gpusolve_error refuse_native(void)
{
    return message_set(GPUSOLVE_ERROR_UNSUPPORTED,
                       "the native engine runs on a GPU, and on the CPU only for some small "
                       "systems; use the auto or the vendor engine");
}

static gpusolve_error solve_in_working_precision(struct cpu_state *cpu,
                                                 const struct problem *problem,
                                                 struct selection all)
{
    struct selection left = small_solve(problem, all, cpu->settings.threads);
    gpusolve_error error =
        left.count > 0 ? cpu_workers_run(&cpu->settings, problem, left, false) : GPUSOLVE_SUCCESS;
    free(left.systems);
    int64_t by_lapack = all.is_solved ? 0 : left.count;
    for (int64_t i = 0; all.is_solved && i < all.count; i++)
        by_lapack += all.is_solved[i];
    cpu->native_systems += all.count - by_lapack;
    cpu->vendor_systems += by_lapack;
    return error;
}

static gpusolve_error try_single_first(struct cpu_state *cpu, const struct problem *problem)
{
    struct selection all = {problem->count, NULL, calloc((size_t)problem->count, sizeof(bool))};
    if (!all.is_solved)
        return message_set(GPUSOLVE_ERROR_MEMORY, "no host memory to keep track of the batch");
    gpusolve_error error = cpu_workers_run(&cpu->settings, problem, all, true);
    if (!error)
        error = solve_in_working_precision(cpu, problem, all);
    free(all.is_solved);
    return error;
}

static gpusolve_error cpu_solve(void *state, const struct problem *problem)
{
    struct cpu_state *cpu = state;
    if (problem->engine == GPUSOLVE_ENGINE_NATIVE)
        return refuse_native();
    gpusolve_error error = problem_check_host_pointers(problem);
    if (error)
        return error;
    /* A program built with -ffast-math flushes small numbers to zero, which the checks would not
     * see. */
    femode_t callers;
    (void)fegetmode(&callers);
    (void)fesetmode(FE_DFL_MODE);
    error =
        problem->factor_type == GPUSOLVE_FACTOR_SINGLE
            ? try_single_first(cpu, problem)
            : solve_in_working_precision(cpu, problem, (struct selection){.count = problem->count});
    (void)fesetmode(&callers);
    return error;
}

static gpusolve_error cpu_host_alloc(void *state, size_t bytes, void **memory)
{
    (void)state;
    *memory = malloc(bytes);
    return *memory ? GPUSOLVE_SUCCESS
                   : message_set(GPUSOLVE_ERROR_MEMORY, "cannot allocate %zu bytes", bytes);
}

static void cpu_host_free(void *state, void *memory)
{
    (void)state;
    free(memory);
}

const struct backend cpu_backend = {
    .create = cpu_create,
    .destroy = free,
    .describe = cpu_describe,
    .solve = cpu_solve,
    .host_alloc = cpu_host_alloc,
    .host_free = cpu_host_free,
    .blocks = &cpu_block_calls,
};
