/* An OpenMP program that solves a batch, and prints how many cores it and the library could use. */
#include <dlfcn.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>

#include <gpusolve.h>

enum { COUNT = 100000 };

static int cores_of_new_thread;

static int own_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 0;
}

/* A thread starts with the cores of the one that creates it. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*work)(void *),
                   void *argument)
{
    int (*create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *) = NULL;
    *(void **)&create = dlsym(RTLD_NEXT, "pthread_create");
    cores_of_new_thread = own_cores();
    return create(thread, attributes, work, argument);
}

int main(void)
{
    static double a[COUNT], x[COUNT];
    static gpusolve_result results[COUNT];
    gpusolve_context *context = NULL;
    gpusolve_context_options options = {.size = sizeof options, .backend = GPUSOLVE_BACKEND_CPU};
    gpusolve_info info = {.size = sizeof info};
    gpusolve_batch batch = {.size = sizeof batch,
                            .type = GPUSOLVE_F64,
                            .n = 1,
                            .nrhs = 1,
                            .count = COUNT,
                            .a = a,
                            .b = a,
                            .x = x};
    int before = omp_get_num_places() > 0 ? own_cores() : 0;
    if (gpusolve_create(&context, &options) || gpusolve_get_info(context, &info) ||
        gpusolve_solve_batch(context, &batch, results, NULL))
        return 1;
    printf("%d core before, %d threads, %d cores for a new thread, %d core after\n", before,
           (int)info.threads, cores_of_new_thread, own_cores());
    gpusolve_destroy(context);
    return 0;
}
