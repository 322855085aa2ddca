/* Apart from message.c, of which libgpusolve_mpi has a copy that writes here too. */
#include "problem/message.h"

const char *gpusolve_last_message(void)
{
    static _Thread_local char text[MESSAGE_BYTES];
    return text;
}
