#include "comm/transport.h"

#include "comm/direct.h"
#include "problem/message.h"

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

/* After a failure, the MPI transport marks what would have been received. */
static bool goes_directly(const gpusolve_comm *comm, const operation *o)
{
    bool is_empty = o->kind != OPERATION_BARRIER && operation_count(o) == 0;
    return comm->direct && o->kind != OPERATION_EXCHANGE && o->placement != PLACED_ON_HOST &&
           !is_empty && (o->op == MPI_OP_NULL || o->reduction.merge) &&
           comm->direct->transport->supports(comm->direct, o) && !gpusolve_comm_status(comm);
}

gpusolve_error transport_start(gpusolve_comm *comm, operation *o, gpusolve_request **request)
{
    gpusolve_error error = check_capture(comm, &o->is_captured);
    if (error)
        return error;
    o->transport = goes_directly(comm, o) ? comm->direct->transport : &transport_mpi;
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
        return gpusolve_comm_status(comm);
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
