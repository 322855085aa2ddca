/* Right-looking LU with look-ahead. The owner of the next panel updates its columns first, factors
 * them and starts to broadcast them, while every rank updates the rest with the panel before. */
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
    return panel->rows > 0 && local_owner(s, panel->corner) == s->comm->peers.rank;
}

/* This rank's columns from `first` to `end` of the whole matrix, which are on one side of the
 * panel. */
static void eliminate(struct local_matrix *s, enum block_lane lane,
                      const struct panel_message *panel, int64_t first, int64_t end)
{
    int64_t left = local_columns_before(s, first), columns = local_columns_before(s, end) - left;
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
    s->error =
        comm_bcast_resident(s->comm, panel->data, bytes, local_owner(s, panel->corner), request);
}

/* A CPU rank needs a request to update beside the broadcast. A GPU has its other lane for that, and
 * a request would need pinned room for the whole panel. */
static gpusolve_request *factor_and_send(struct local_matrix *s, const struct panel_message *panel)
{
    gpusolve_request *request = NULL;
    if (is_ours(s, panel))
        LOCAL_CALL(s, factor, panel,
                   local_at(s, s->lu, panel->corner, local_columns_before(s, panel->corner)),
                   s->own_pivots + panel->corner);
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

/* Each rank gives its own panels' parts and zeros, so a sum hands them to all. */
static void collect_pivots(struct local_matrix *s)
{
    int32_t *pivots = (int32_t *)s->totals, *rows = pivots + s->n;
    memset(s->spare, 0, (size_t)s->n * s->element);
    memset(pivots, 0, (size_t)s->n * sizeof *pivots);
    for (int64_t corner = 0; corner < s->n; corner += s->width) {
        struct panel_message panel = panel_at(s, corner);
        if (!is_ours(s, &panel))
            continue;
        size_t columns = (size_t)panel.columns;
        LOCAL_CALL(s, copy,
                   &(struct line_copy){
                       s->spare + (size_t)corner * s->element,
                       local_at(s, s->lu, corner, local_columns_before(s, corner)).data, s->element,
                       (size_t)(s->lu.ld + 1) * s->element, s->element, columns});
        local_copy(s, pivots + corner, s->own_pivots + corner, columns * sizeof *pivots);
    }
    local_sum_elements(s, s->spare, s->n);
    local_reduce(s, pivots, s->n, MPI_INT32_T, MPI_SUM);

    for (int32_t i = 0; i < s->n; i++)
        rows[i] = i;
    for (int32_t i = 0; !s->error && i < s->n; i++) {
        /* Among NaNs there is no largest. That system ends non_finite, by its diagonal. */
        int32_t other = pivots[i] > i && pivots[i] <= s->n ? pivots[i] - 1 : i, row = rows[other];
        rows[other] = rows[i];
        s->positions[row] = i;
    }
}

void local_factor(struct local_matrix *s)
{
    struct panel_message panel = panel_at(s, 0);
    if (!s->error)
        s->error = transport_open_all(s->comm);
    receive(s, &panel, factor_and_send(s, &panel));
    for (; !s->error && panel.rows > 0; panel = panel_at(s, panel.corner + panel.columns))
        take_step(s, &panel);
    LOCAL_CALL(s, order, LANE_PANEL);
    collect_pivots(s);
}
