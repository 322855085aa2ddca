/* How the progress thread passes the time between two looks for news. */
#ifndef GPUSOLVE_COMM_BACKOFF_H
#define GPUSOLVE_COMM_BACKOFF_H

#include <stdbool.h>

enum backoff_mode {
    BACKOFF_AWAITED,       /* the stream waits for us */
    BACKOFF_EXPECTING,     /* a GPU may signal at any time */
    BACKOFF_BESIDE_CALLER, /* the caller computes, perhaps on this core */
    BACKOFF_RELIEVED       /* the caller looks for news itself */
};

/* Has the calling thread's naps end on time. */
void backoff_prepare_thread(void);

/* Whether the last news, `silence` seconds ago, is so recent that more is likely. */
bool backoff_is_eager(enum backoff_mode mode, double silence);

/* Yields or naps. The thread keeps `crowded_until`, which starts at zero, between calls. */
void backoff_rest(double *crowded_until, enum backoff_mode mode, double silence);

#endif
