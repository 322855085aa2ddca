/* The progress thread. It answers the bell: it starts pieces when the stream has given them, and
 * lets the stream go on when those that it takes are complete. It never calls CUDA. */
#ifndef GPUSOLVE_COMM_PROGRESS_H
#define GPUSOLVE_COMM_PROGRESS_H

#include <pthread.h>

#include "backend/streams.h"
#include "comm/transport/mpi.h"

enum amount { AMOUNT_NONE, AMOUNT_ONE, AMOUNT_ALL };

/* What the stream asks by ringing: to start so many more pieces, and then to wait for so many. */
struct ring {
    enum amount gives, takes;
};

struct engine;

/* The bell stays in use until engine_stop. NULL, with the message set, if it cannot start. */
struct engine *engine_start(const struct peers *peers, struct bell *bell, double timeout);
/* No ring may be left to come. False if MPI may still use the memory of abandoned pieces. */
bool engine_stop(struct engine *engine);
pthread_t engine_thread(const struct engine *engine);

/* Makes the engine an owner of the operation. It must come before the first ring is enqueued. */
gpusolve_error engine_adopt(struct engine *engine, operation *o);
uint32_t engine_token(const operation *o, struct ring ring);

/* Help ends when only so many operations are left, or after so many seconds in all or without news.
 */
struct help {
    long spared;
    double longest, patience;
};

/* Does the thread's work. For a caller that shares its only processor with the thread, where a
 * switch between the two costs more than a small message. */
void engine_help(struct engine *engine, struct help help);

/* Rings from the calling thread, and waits for the answer. */
void engine_ring(struct engine *engine, uint32_t token);

/* The first failure sticks. Any thread may call these; the second sets its message. */
void engine_fail(struct engine *engine, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
gpusolve_error engine_status(struct engine *engine);

#endif
