#include "comm/transport.h"

#include "comm/comm.h"
#include "problem/message.h"

/* The last takes all that the others leave, and is not asked. */
static const struct transport *const TRANSPORTS[] = {&transport_shared_memory, &transport_mpi};
enum { TRANSPORT_COUNT = sizeof TRANSPORTS / sizeof TRANSPORTS[0] };

gpusolve_error transport_open_all(gpusolve_comm *comm)
{
    gpusolve_error error = GPUSOLVE_SUCCESS;
    for (int i = 0; !error && i < TRANSPORT_COUNT; i++)
        error = TRANSPORTS[i]->open ? TRANSPORTS[i]->open(comm) : GPUSOLVE_SUCCESS;
    return error;
}

void transport_close_all(gpusolve_comm *comm)
{
    for (int i = 0; i < TRANSPORT_COUNT; i++) {
        if (TRANSPORTS[i]->close)
            TRANSPORTS[i]->close(comm);
    }
}

static gpusolve_error check_capture(const gpusolve_comm *comm, bool *is_captured)
{
    gpusolve_error error =
        comm->calls ? comm->calls->is_captured(comm->streams, is_captured) : GPUSOLVE_SUCCESS;
    if (error || !comm->outstanding || comm->outstanding->is_captured == *is_captured)
        return error;
    return message_set(GPUSOLVE_ERROR_ARGUMENT,
                       "a %s that was started %s a capture has not been waited for; wait for every "
                       "request before a capture begins or ends",
                       comm->outstanding->name, *is_captured ? "outside" : "inside");
}

static void note_outstanding(gpusolve_comm *comm, operation *o)
{
    operation **link = &comm->outstanding;
    while (*link && (*link)->pool_start < o->pool_start)
        link = &(*link)->next_outstanding;
    o->next_outstanding = *link;
    *link = o;
}

gpusolve_error transport_start(gpusolve_comm *comm, operation *o, gpusolve_request **request)
{
    gpusolve_error error = check_capture(comm, &o->is_captured);
    if (error)
        return error;
    int i = 0;
    while (i < TRANSPORT_COUNT - 1 && !TRANSPORTS[i]->supports(comm, o, !request))
        i++;
    o->transport = TRANSPORTS[i];
    error = o->transport->start(comm, o, request);
    if (!error && request)
        note_outstanding(comm, *request);
    return error;
}

gpusolve_error gpusolve_wait(gpusolve_comm *comm, gpusolve_request **request)
{
    if (!comm || !request)
        return message_set(GPUSOLVE_ERROR_ARGUMENT, "%s is NULL",
                           comm ? "the place of the request" : "the communicator");
    if (!*request)
        return progress_status(comm->progress);
    operation **link = &comm->outstanding;
    while (*link && *link != *request)
        link = &(*link)->next_outstanding;
    if (!*link)
        return message_set(GPUSOLVE_ERROR_ARGUMENT,
                           "the request is another communicator's, or has been waited for");
    bool is_captured = false;
    gpusolve_error error = check_capture(comm, &is_captured);
    if (error)
        return error;
    operation *o = *request;
    *link = o->next_outstanding;
    *request = NULL;
    error = o->transport->wait(comm, o);
    operation_release(o);
    return error;
}
