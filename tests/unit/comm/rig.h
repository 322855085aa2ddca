/* A communicator, and a stream to test it on: the calling thread, a stand-in or a GPU's. */
#ifndef TESTS_COMM_RIG_H
#define TESTS_COMM_RIG_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <gpusolve_mpi.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

struct stream_kind {
    /* Makes a context, and a stream where there is such a thing. */
    void (*open)(gpusolve_context **context, void **stream);
    void (*close)(gpusolve_context *context, void *stream);
    void *(*allocate)(size_t bytes, bool is_on_device);
    void (*release)(void *memory, bool is_on_device);
    /* In stream order, with one end on the device. */
    void (*copy)(void *stream, void *to, const void *from, size_t bytes);
    /* NULL where there are no graphs. */
    void (*begin_capture)(void *stream);
    void *(*end_capture)(void *stream);
    void (*launch)(void *stream, void *graph);
    void (*destroy_graph)(void *graph);
};

extern const struct stream_kind host_streams, stand_in_streams, cuda_streams;
/* The stand-in then runs all of a communicator's streams in one queue. */
extern bool stand_in_has_one_queue;

extern const struct stream_kind *kind;
extern gpusolve_wait_mode wait_mode;
extern gpusolve_transport transport; /* that rigs ask for */
extern int rank, ranks;
extern bool full_run, is_on_gpu;

struct rig {
    gpusolve_context *context;
    void *stream;
    gpusolve_comm *comm;
    gpusolve_comm_info info;
};

/* With the smallest pool. A zero timeout is one that only a hang reaches. */
struct rig rig_open(double timeout);
void rig_close(struct rig *rig);
/* Copies and waits. */
void rig_copy(const struct rig *rig, void *to, const void *from, size_t bytes);

/* Making up data touches every byte of a private buffer, which is slow under ThreadSanitizer. */
#define UNWATCHED __attribute__((no_sanitize("thread")))
uint64_t random_next(uint64_t *state);

/* A failure ends every rank. */
_Noreturn void fail_at(const char *file, int line, const char *text);
#define check(condition) ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, #condition))
#define check_succeeds(call) check((call) == GPUSOLVE_SUCCESS)
#define check_refused(call, error, text)                                                           \
    check((call) == (error) && strstr(gpusolve_last_message(), text))

/* Each returns false if it does not apply. */
bool random_sequences_match_plain_mpi(void);
bool two_communicators_run_side_by_side(void);
bool a_captured_sequence_is_replayed(void);
bool counts_past_31_bits_arrive(void);
bool a_rank_with_one_processor_helps_its_thread(void);
bool every_reduction_matches_plain_mpi(void);
bool all_ranks_get_the_same_bits(void);
bool panels_are_broadcast_back_to_back(void);
bool repeated_collectives_wait_for_no_peer(void);
bool a_request_lets_messages_pass(void);
bool ranks_fall_back_together(void);
bool a_transport_that_cannot_serve_is_refused(void);
bool a_panel_that_never_comes_is_marked(void);
bool collectives_that_differ_are_an_error(void);
bool a_failed_message_stops_the_collectives_behind_it(void);
bool bad_calls_are_named(void);
bool the_progress_thread_is_bound_and_sleeps(void);
bool counts_that_differ_are_an_error(void);
bool a_stalled_peer_is_an_error_that_sticks(void);
bool a_late_peer_never_gets_a_later_message(void);
bool a_graph_beside_a_request_is_an_error(void);
bool time_spent_suspended_is_no_stall(void);
bool distributed_systems_are_solved(void);
bool the_vendor_solves_on_every_grid(void);
bool the_engine_and_the_grid_are_chosen(void);
bool one_rank_stops_the_vendor_for_all(void);
bool the_vendor_reports_progress(void);
bool an_error_of_the_vendor_leaves_the_communicator_usable(void);
bool ranks_that_wait_leave_room_for_a_large_solve(void);
bool distributed_statuses_are_those_of_one_rank(void);
bool one_rank_stops_a_solve_for_all(void);
bool a_bad_distributed_call_fails_on_every_rank(void);
bool a_late_panel_spares_the_memory_of_a_failed_solve(void);

#endif
