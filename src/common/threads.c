#include "common/threads.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/* The runtime is the program's or OpenBLAS's, if there is one. */
#define FIND(function, name) (*(void **)&(function) = dlsym(RTLD_DEFAULT, name))

/* Adds the cores of OpenMP's places, and returns whether there are any. */
static bool add_places(cpu_set_t *cores, size_t size)
{
    int (*count_places)(void) = NULL, (*count_cores)(int) = NULL;
    void (*list_cores)(int, int *) = NULL;
    int places = FIND(count_places, "omp_get_num_places") &&
                         FIND(count_cores, "omp_get_place_num_procs") &&
                         FIND(list_cores, "omp_get_place_proc_ids")
                     ? count_places()
                     : 0;
    for (int place = 0; place < places; place++) {
        int count = count_cores(place), *ids = calloc((size_t)count + 1, sizeof *ids);
        if (ids)
            list_cores(place, ids);
        for (int i = 0; ids && i < count; i++)
            CPU_SET_S((size_t)ids[i], size, cores);
        free(ids);
    }
    return places > 0;
}

int threads_core_count(void)
{
    cpu_set_t cores[THREADS_MOST_CORES / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof cores, cores) != 0)
        return (int)sysconf(_SC_NPROCESSORS_ONLN);
    add_places(cores, sizeof cores);
    return CPU_COUNT_S(sizeof cores, cores);
}

void threads_unbind(struct affinity *affinity)
{
    cpu_set_t cores[THREADS_MOST_CORES / CPU_SETSIZE] = {0};
    affinity->is_widened = add_places(cores, sizeof cores) &&
                           sched_getaffinity(0, sizeof cores, affinity->before) == 0 &&
                           sched_setaffinity(0, sizeof cores, cores) == 0;
}

void threads_rebind(const struct affinity *affinity)
{
    if (affinity->is_widened)
        (void)sched_setaffinity(0, sizeof affinity->before, affinity->before);
}

void threads_run(int count, void *(*work)(void *), void *argument)
{
    pthread_t *others = count > 1 ? calloc((size_t)count - 1, sizeof *others) : NULL;
    int started = 0;
    if (others) {
        struct affinity affinity;
        threads_unbind(&affinity);
        while (started < count - 1 && pthread_create(&others[started], NULL, work, argument) == 0)
            started++;
        threads_rebind(&affinity);
    }
    work(argument);
    while (started > 0)
        pthread_join(others[--started], NULL);
    free(others);
}

int threads_set_openmp(int count)
{
    int (*get)(void) = NULL;
    void (*set)(int) = NULL;
    if (!FIND(get, "omp_get_max_threads") || !FIND(set, "omp_set_num_threads"))
        return count;
    int before = get();
    set(count);
    return before;
}
