/* How the progress thread passes the time between two looks for news. */
#ifndef GPUSOLVE_COMM_BACKOFF_H
#define GPUSOLVE_COMM_BACKOFF_H

#include <stdbool.h>

enum pace {
    PACE_AWAITED,       /* the stream waits for us */
    PACE_EXPECTING,     /* a GPU may ring at any time */
    PACE_BESIDE_CALLER, /* the caller computes, perhaps on this core */
    PACE_RELIEVED       /* the caller looks for news itself */
};

struct pacer {
    double crowded_until;
};

/* Has the calling thread's naps end on time. */
void pace_prepare_thread(void);

/* Whether the last news, `silence` seconds ago, is so recent that more is likely. */
bool pace_is_eager(enum pace pace, double silence);

void pace_rest(struct pacer *pacer, enum pace pace, double silence);

#endif
