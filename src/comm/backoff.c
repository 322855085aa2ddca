#include "comm/backoff.h"

#include <errno.h>
#include <math.h>
#include <sched.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"

/* No break for so long after the last news, and then naps that are a fraction of the silence. */
static const struct {
    double eager, fraction, shortest_nap, longest_nap;
} MODES[] = {[BACKOFF_AWAITED] = {2e-3, 1.0 / 32, 10e-6, 1e-3},
             [BACKOFF_EXPECTING] = {1e-3, 1.0 / 64, 10e-6, 2e-3},
             [BACKOFF_BESIDE_CALLER] = {50e-6, 1.0 / 4, 10e-6, 1e-3},
             [BACKOFF_RELIEVED] = {0, 0, 300e-6, 300e-6}};

void backoff_prepare_thread(void)
{
    (void)prctl(PR_SET_TIMERSLACK, 1000);
    /* From Linux 6.12, a thread with a shorter slice interrupts others when it wakes. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline, period;
    } attributes = {.size = sizeof attributes, .policy = SCHED_OTHER, .slice_ns = 100000};
    errno = 0;
    attributes.nice = getpriority(PRIO_PROCESS, 0);
    if (errno == 0 && sched_getscheduler(0) == SCHED_OTHER)
        (void)syscall(SYS_sched_setattr, 0, &attributes, 0);
}

bool backoff_is_eager(enum backoff_mode mode, double silence)
{
    return silence < MODES[mode].eager;
}

/* A yield to a thread that spins, as CUDA's waits do, loses a whole time slice. A nap does not. */
void backoff_rest(double *crowded_until, enum backoff_mode mode, double silence)
{
    const double lost_slice = 500e-6, wariness = 20e-3;
    double before = clock_seconds();
    if (!backoff_is_eager(mode, silence) || before < *crowded_until) {
        clock_sleep(fmin(fmax(silence * MODES[mode].fraction, MODES[mode].shortest_nap),
                         MODES[mode].longest_nap));
        return;
    }
    sched_yield();
    double after = clock_seconds();
    if (after - before > lost_slice)
        *crowded_until = after + wariness;
}
