/* The progress thread. It answers the stream's signals: it starts pieces when the stream has given
 * them, and lets the stream go on when those that it takes are complete. It never calls CUDA. */
#ifndef GPUSOLVE_COMM_PROGRESS_H
#define GPUSOLVE_COMM_PROGRESS_H

#include <pthread.h>

#include "backend/streams.h"
#include "comm/transport/mpi.h"

enum amount { AMOUNT_NONE, AMOUNT_ONE, AMOUNT_ALL };

/* What the stream asks by a signal: to start so many more pieces, and then to wait for so many. */
struct command {
    enum amount gives, takes;
};

struct progress;

/* It uses `signal` until progress_stop. NULL, with the message set, if it cannot start. */
struct progress *progress_start(const struct peers *peers, struct host_signal *signal,
                                double timeout);
/* No signal may be left to come. False if MPI may still use the memory of abandoned pieces. */
bool progress_stop(struct progress *progress);
pthread_t progress_thread(const struct progress *progress);

/* Makes the thread an owner of the operation, before its first signal is enqueued. */
gpusolve_error progress_adopt(struct progress *progress, operation *o);
uint32_t progress_token(const operation *o, struct command command);

/* Help ends with only so many operations left, or after so many seconds in all or without news. */
struct help {
    long spared;
    double longest, patience;
};

/* Does the thread's work. For a caller that shares its only processor with the thread, where a
 * switch between the two costs more than a small message. */
void progress_help(struct progress *progress, struct help help);

/* Signals from the calling thread, and waits for the answer. */
void progress_signal(struct progress *progress, uint32_t token);

/* Whether it holds no operation, so that none can fail. */
bool progress_is_idle(const struct progress *progress);
/* A failure sets this word too, for kernels to see. NULL for none. */
void progress_set_alarm(struct progress *progress, uint32_t *alarm);

/* The first failure sticks. Any thread may call these; the second sets its message. */
void progress_fail(struct progress *progress, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
gpusolve_error progress_status(struct progress *progress);

#endif
