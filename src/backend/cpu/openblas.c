#include "backend/cpu/openblas.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <cblas.h>
#include <lapacke.h>

#include "common/address_space.h"
#include "common/integer.h"

/* Each caller takes a buffer of OpenBLAS's, and each of our threads a stack and a heap as well. */
enum { USUAL_MAX_THREADS = 64, BUFFER_BYTES = 136 << 20, THREAD_BYTES = BUFFER_BYTES + (72 << 20) };

/* Built with its own threads, OpenBLAS has one count of them for the process. Calls in several
 * contexts share it, and the last to leave restores the program's own. */
static pthread_mutex_t blas_lock = PTHREAD_MUTEX_INITIALIZER;
static int blas_users, blas_programs_threads;

/* Built without threads, it has no locks, and a second caller gets wrong answers. Built with
 * OpenMP, it takes the count from each caller, and frees buffers in use when that changes. */
static pthread_mutex_t turn = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static void share_threads(int threads)
{
    pthread_mutex_lock(&blas_lock);
    if (blas_users++ == 0) {
        blas_programs_threads = openblas_get_num_threads();
        /* A thread that it had to start might never get its buffer. */
        if (threads > blas_programs_threads && address_space_is_limited())
            threads = blas_programs_threads;
        if (threads != blas_programs_threads)
            openblas_set_num_threads(threads);
    }
    pthread_mutex_unlock(&blas_lock);
}

static void unshare_threads(void)
{
    pthread_mutex_lock(&blas_lock);
    if (--blas_users == 0 && openblas_get_num_threads() != blas_programs_threads)
        openblas_set_num_threads(blas_programs_threads);
    pthread_mutex_unlock(&blas_lock);
}

void cpu_blas_borrow(int threads, struct blas_loan *loan)
{
    int build = openblas_get_parallel();
    loan->is_exclusive = build == OPENBLAS_SEQUENTIAL || (build == OPENBLAS_OPENMP && threads > 1);
    loan->affinity.is_widened = false;
    if (loan->is_exclusive)
        pthread_mutex_lock(&turn);
    if (build == OPENBLAS_OPENMP)
        loan->programs_threads = threads_set_openmp(threads);
    if (build == OPENBLAS_THREAD && threads > 1)
        threads_unbind(&loan->affinity);
    if (build == OPENBLAS_THREAD)
        share_threads(threads);
}

void cpu_blas_return(const struct blas_loan *loan)
{
    if (openblas_get_parallel() == OPENBLAS_THREAD)
        unshare_threads();
    if (openblas_get_parallel() == OPENBLAS_OPENMP)
        threads_set_openmp(loan->programs_threads);
    threads_rebind(&loan->affinity);
    if (loan->is_exclusive)
        pthread_mutex_unlock(&turn);
}

/* It has two buffers for each of these, keeps one for its own threads, and can crash beyond. */
static int most_threads(void)
{
    static const char label[] = "MAX_THREADS=";
    if (openblas_get_parallel() == OPENBLAS_SEQUENTIAL)
        return 1;
    const char *found = strstr(openblas_get_config(), label);
    return found ? (int)larger(strtol(found + strlen(label), NULL, 10), 1) : USUAL_MAX_THREADS;
}

static bool has_room_for(size_t bytes)
{
    void *probe = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return probe != MAP_FAILED && munmap(probe, bytes) == 0;
}

/* OpenBLAS tries for ever to get a buffer, and keeps those that it has. */
static int callers_with_room(int wanted)
{
    static bool has_buffer;
    if (!has_buffer && has_room_for(BUFFER_BYTES)) {
        double one = 1;
        lapack_int pivot = 0;
        has_buffer = LAPACKE_dgetrf_work(LAPACK_COL_MAJOR, 1, 1, &one, 1, &pivot) == 0;
    }
    /* Half of the room is left for the threads' copies of their systems. */
    while (wanted > 1 && !has_room_for(2 * (size_t)(wanted - 1) * THREAD_BYTES))
        wanted--;
    return has_buffer ? wanted : 0;
}

int cpu_blas_callers(int wanted)
{
    static int most;
    pthread_mutex_lock(&blas_lock);
    most = most ? most : most_threads();
    wanted = (int)smaller(wanted, most);
    if (address_space_is_limited())
        wanted = callers_with_room(wanted);
    pthread_mutex_unlock(&blas_lock);
    return wanted;
}
