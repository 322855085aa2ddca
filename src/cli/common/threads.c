#include "cli/common/threads.h"

#include <stdatomic.h>
#include <time.h>

#include "common/integer.h"
#include "common/threads.h"

enum { MOST_HELPERS = 64 };

struct loop {
    _Atomic int64_t next;
    int64_t count;
    void (*task)(void *argument, int64_t index);
    void *argument;
};

static void *run_tasks(void *argument)
{
    struct loop *loop = argument;
    for (int64_t i = loop->next++; i < loop->count; i = loop->next++)
        loop->task(loop->argument, i);
    return NULL;
}

void parallel_for(int threads, int64_t count, void (*task)(void *argument, int64_t index),
                  void *argument)
{
    struct loop loop = {.count = count, .task = task, .argument = argument};
    threads_run((int)smaller(smaller(threads, count), 1 + MOST_HELPERS), run_tasks, &loop);
}

static struct timespec to_timespec(double seconds)
{
    time_t whole = (time_t)seconds;
    return (struct timespec){.tv_sec = whole,
                             .tv_nsec = (long)((seconds - (double)whole) * 999999999)};
}

void condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, double deadline)
{
    struct timespec until = to_timespec(deadline);
    return pthread_cond_timedwait(condition, mutex, &until) == 0;
}
