/* The native engine: right-looking LU with look-ahead, on a grid of one row. The owner of the next
 * panel updates its columns first, factors them and starts to broadcast them, while every rank
 * updates the rest with the panel before. */
#include <inttypes.h>

#include "dist/local_matrix.h"
#include "problem/message.h"

/* The ranks meet for a report, so one that is ahead waits. */
enum { PANELS_PER_REPORT = 16 };

static struct panel_message panel_at(const struct local_matrix *s, int64_t corner)
{
    return (struct panel_message){corner, s->n - corner, local_panel_columns(s, corner),
                                  s->messages[corner / s->width % 2]};
}

static bool is_ours(const struct local_matrix *s, const struct panel_message *panel)
{
    return panel->rows > 0 && local_owner(s, 0, panel->corner) == s->comm->peers.rank;
}

/* This rank's columns from `first` to `end` of the whole matrix, which are on one side of the
 * panel. */
static void eliminate(struct local_matrix *s, enum block_lane lane,
                      const struct panel_message *panel, int64_t first, int64_t end)
{
    int64_t left = axis_before(s, &s->columns, first),
            columns = axis_before(s, &s->columns, end) - left;
    if (columns > 0)
        LOCAL_CALL(s, eliminate, lane, panel, local_at(s, s->lu, panel->corner, left), columns,
                   first > panel->corner);
}

static void broadcast(struct local_matrix *s, const struct panel_message *panel,
                      gpusolve_request **request)
{
    if (s->error || panel->rows == 0 || s->comm->peers.ranks == 1)
        return;
    int64_t bytes = (int64_t)s->calls->message_bytes(s->blocks, panel);
    s->error = comm_bcast(s->comm, PLACED_RESIDENT, panel->data, bytes, MPI_BYTE,
                          local_owner(s, 0, panel->corner), request);
}

/* A CPU rank needs a request to update beside the broadcast. A GPU has its other lane for that, and
 * a request would need pinned room for the whole panel. */
static gpusolve_request *factor_and_send(struct local_matrix *s, const struct panel_message *panel)
{
    gpusolve_request *request = NULL;
    if (is_ours(s, panel))
        LOCAL_CALL(s, factor, panel,
                   local_at(s, s->lu, panel->corner, axis_before(s, &s->columns, panel->corner)),
                   s->own_pivots + axis_before(s, &s->columns, panel->corner));
    if (!s->comm->calls)
        broadcast(s, panel, &request);
    return request;
}

/* All that waits for a peer comes after the updates, since both lanes may share one queue. */
static void receive(struct local_matrix *s, const struct panel_message *panel,
                    gpusolve_request *request)
{
    gpusolve_error error = request ? gpusolve_wait(s->comm, &request) : GPUSOLVE_SUCCESS;
    s->error = s->error ? s->error : error;
    if (s->comm->calls)
        broadcast(s, panel, NULL);
    LOCAL_CALL(s, keep_pace, LANE_PANEL);
}

static void report_progress(struct local_matrix *s, int64_t columns)
{
    int stopper = s->progress && s->progress(s->user, columns) ? s->comm->peers.rank : -1;
    local_reduce(s, &stopper, 1, MPI_INT, MPI_MAX);
    if (!s->error && stopper >= 0)
        s->error =
            message_set(GPUSOLVE_ERROR_STOPPED,
                        "rank %d stopped the solve after %" PRId64 " columns", stopper, columns);
}

static void take_step(struct local_matrix *s, const struct panel_message *panel)
{
    struct panel_message next = panel_at(s, panel->corner + panel->columns);
    int64_t rest = next.corner + next.columns;
    /* The update before has used the next panel's columns, and the place of its message. */
    LOCAL_CALL(s, order, LANE_PANEL);
    eliminate(s, LANE_PANEL, panel, next.corner, rest);
    LOCAL_CALL(s, order, LANE_UPDATE);
    gpusolve_request *request = factor_and_send(s, &next);
    eliminate(s, LANE_UPDATE, panel, rest, s->n);
    eliminate(s, LANE_UPDATE, panel, 0, panel->corner);
    receive(s, &next, request);
    if (!s->error && next.rows > 0 && next.corner / s->width % PANELS_PER_REPORT == 0)
        report_progress(s, next.corner);
}

static void collect_pivots(struct local_matrix *s)
{
    int32_t *pivots = (int32_t *)s->totals;
    local_copy(s, pivots, s->own_pivots, (size_t)s->columns.own * sizeof *pivots);
    local_spread(s, &s->columns, pivots, sizeof *pivots, 1);
    local_reduce(s, pivots, s->n, MPI_INT32_T, MPI_SUM);
    local_take_pivots(s, pivots);
}

struct diagonal local_factor(struct local_matrix *s)
{
    struct panel_message panel = panel_at(s, 0);
    receive(s, &panel, factor_and_send(s, &panel));
    for (; !s->error && panel.rows > 0; panel = panel_at(s, panel.corner + panel.columns))
        take_step(s, &panel);
    LOCAL_CALL(s, order, LANE_PANEL);
    collect_pivots(s);
    local_collect_diagonal(s, s->lu, s->spare);
    return check_diagonal(&s->problem, s->spare, 1, false);
}
