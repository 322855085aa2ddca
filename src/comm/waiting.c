#include "comm/waiting.h"

#include <math.h>
#include <signal.h>
#include <string.h>

#include "common/clock.h"
#include "problem/message.h"

gpusolve_error thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int cause = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return cause ? message_set(GPUSOLVE_ERROR_MEMORY, "cannot start a communicator's thread: %s",
                               strerror(cause))
                 : GPUSOLVE_SUCCESS;
}

struct timespec deadline_in(double seconds)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_REALTIME, &now);
    double whole = 0, fraction = modf(1e-9 * (double)now.tv_nsec + seconds, &whole);
    return (struct timespec){now.tv_sec + (time_t)whole, (long)(1e9 * fraction)};
}

bool thread_join(pthread_t thread, double seconds)
{
    for (int64_t look = 0; (double)look * LONGEST_LOOK < seconds; look++) {
        struct timespec deadline = deadline_in(fmin(seconds, LONGEST_LOOK));
        if (pthread_timedjoin_np(thread, NULL, &deadline) == 0)
            return true;
    }
    return false;
}

bool request_await(MPI_Request *request, double seconds)
{
    const double shortest_nap = 20e-6, longest_nap = 2e-3;
    double waited = 0, last = clock_seconds();
    int is_done = false;
    while (MPI_Test(request, &is_done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !is_done &&
           waited < seconds) {
        clock_sleep(fmin(fmax(waited / 8, shortest_nap), longest_nap));
        double now = clock_seconds();
        waited += fmin(now - last, LONGEST_LOOK);
        last = now;
    }
    return is_done;
}
