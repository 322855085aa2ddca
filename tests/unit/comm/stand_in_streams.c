/* A stand-in for CUDA's streams, so that the progress thread's dealings with a GPU are tested
 * without one. A thread works through each queue, and "device" memory is any that was allocated as
 * such. */
#include "stand_in.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>

#include "api/context.h"

enum { MOST_ALLOCATIONS = 256 };

bool stand_in_has_one_queue, stand_in_shares_a_gpu;

struct item {
    struct stream_step step; /* with a zero token, only copies */
    struct queue *awaited;   /* or NULL; it must have done so many items */
    long count;
    void (*call)(void *argument); /* or NULL */
    _Alignas(16) char argument[STAND_IN_ARGUMENT_BYTES];
    struct item *next;
};

struct list {
    struct item *first, **end;
};

struct queue {
    struct stream *stream;
    pthread_t thread;
    struct list items;
    long given, done;
};

enum { QUEUES = 3 };

/* Its address is that of the caller's queue. */
struct stream {
    struct queue queues[QUEUES];
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct host_signal *signal;
    struct list *capture;
    bool is_closing;
    struct backend backend;
};

static struct allocation {
    char *start;
    size_t bytes;
} allocations[MOST_ALLOCATIONS];

static void take_step(struct host_signal *signal, const struct stream_step *step)
{
    line_copy_on_host(&step->before);
    if (step->token) {
        check(__atomic_exchange_n(&signal->token, step->token, __ATOMIC_RELEASE) == 0);
        while (__atomic_load_n(&signal->token, __ATOMIC_ACQUIRE))
            sched_yield();
    }
    line_copy_on_host(&step->after);
}

static void *work(void *opaque)
{
    struct queue *queue = opaque;
    struct stream *stream = queue->stream;
    pthread_mutex_lock(&stream->lock);
    while (!stream->is_closing) {
        struct item *item = queue->items.first;
        if (!item || (item->awaited && item->awaited->done < item->count)) {
            pthread_cond_wait(&stream->changed, &stream->lock);
            continue;
        }
        if (!(queue->items.first = item->next))
            queue->items.end = &queue->items.first;
        pthread_mutex_unlock(&stream->lock);
        take_step(stream->signal, &item->step);
        if (item->call)
            item->call(item->argument);
        free(item);
        pthread_mutex_lock(&stream->lock);
        queue->done++;
        pthread_cond_broadcast(&stream->changed);
    }
    pthread_mutex_unlock(&stream->lock);
    return NULL;
}

/* A graph runs its items in the order of the calls, in the first queue. */
static void add(struct stream *stream, long index, struct item item)
{
    struct queue *queue = &stream->queues[stand_in_has_one_queue ? 0 : index];
    struct list *list = stream->capture ? stream->capture : &queue->items;
    struct item *kept = malloc(sizeof *kept);
    check(kept);
    *kept = item;
    kept->next = NULL;
    pthread_mutex_lock(&stream->lock);
    *list->end = kept;
    list->end = &kept->next;
    queue->given += !stream->capture;
    pthread_cond_broadcast(&stream->changed);
    pthread_mutex_unlock(&stream->lock);
}

static gpusolve_error open_streams(void *state, const struct stream_settings *settings,
                                   void **streams, bool *only_spins)
{
    (void)state;
    struct stream *stream = *streams = settings->stream;
    stream->signal = settings->signal;
    *only_spins = false;
    return GPUSOLVE_SUCCESS;
}

static void close_streams(void *streams)
{
    (void)streams;
}

static gpusolve_error is_on_device(void *streams, const void *memory, bool *answer)
{
    (void)streams;
    *answer = false;
    for (int i = 0; i < MOST_ALLOCATIONS; i++)
        *answer |= (uintptr_t)memory - (uintptr_t)allocations[i].start < allocations[i].bytes;
    return GPUSOLVE_SUCCESS;
}

static gpusolve_error is_captured(void *streams, bool *answer)
{
    *answer = ((struct stream *)streams)->capture;
    return GPUSOLVE_SUCCESS;
}

static gpusolve_error order(void *streams, bool second_waits)
{
    struct stream *stream = streams;
    struct queue *other = &stream->queues[!second_waits];
    if (!stream->capture && !stand_in_has_one_queue)
        add(stream, second_waits, (struct item){.awaited = other, .count = other->given});
    return GPUSOLVE_SUCCESS;
}

static gpusolve_error enqueue(void *streams, const struct stream_step *step)
{
    add(streams, step->is_aside, (struct item){.step = *step});
    return GPUSOLVE_SUCCESS;
}

static gpusolve_error synchronize(void *opaque)
{
    struct queue *queue = opaque;
    struct stream *stream = queue->stream;
    queue = stand_in_has_one_queue ? stream->queues : queue;
    pthread_mutex_lock(&stream->lock);
    while (queue->done < queue->given)
        pthread_cond_wait(&stream->changed, &stream->lock);
    pthread_mutex_unlock(&stream->lock);
    return GPUSOLVE_SUCCESS;
}

void *stand_in_third_queue(void *streams)
{
    return &((struct stream *)streams)->queues[2];
}

void stand_in_call(void *stream, void (*call)(void *), const void *argument, size_t bytes)
{
    struct queue *queue = stream;
    struct item item = {.call = call};
    check(bytes <= sizeof item.argument);
    memcpy(item.argument, argument, bytes);
    add(queue->stream, queue - queue->stream->queues, item);
}

gpusolve_error stand_in_record(void *streams, void *queue, void **event)
{
    (void)streams;
    struct item *item = *event = malloc(sizeof *item);
    check(item);
    *item = (struct item){.awaited = queue, .count = ((struct queue *)queue)->given};
    return GPUSOLVE_SUCCESS;
}

gpusolve_error stand_in_await(void *streams, void *queue, void *event)
{
    struct stream *stream = streams;
    if (!stream->capture && !stand_in_has_one_queue)
        add(stream, (struct queue *)queue - stream->queues, *(struct item *)event);
    return GPUSOLVE_SUCCESS;
}

gpusolve_error stand_in_synchronize(void *streams, void *queue)
{
    (void)streams;
    return synchronize(queue);
}

static void describe(const void *state, gpusolve_info *info)
{
    cpu_backend.describe(state, info);
    snprintf(info->uuid, sizeof info->uuid, "GPU-%d", stand_in_shares_a_gpu ? 0 : rank);
}

static void open_stand_in(gpusolve_context **context, void **opened)
{
    static const struct stream_calls calls = {open_streams, close_streams,   is_on_device,
                                              is_captured,  order,           enqueue,
                                              synchronize,  &stand_in_direct};
    host_streams.open(context, opened);
    struct stream *stream = *opened = calloc(1, sizeof *stream);
    check(stream);
    stream->backend = *(*context)->backend;
    stream->backend.streams = &calls;
    stream->backend.describe = describe;
    (*context)->backend = &stream->backend;
    pthread_mutex_init(&stream->lock, NULL);
    pthread_cond_init(&stream->changed, NULL);
    for (struct queue *queue = stream->queues; queue < stream->queues + QUEUES; queue++) {
        *queue = (struct queue){.stream = stream, .items.end = &queue->items.first};
        check(pthread_create(&queue->thread, NULL, work, queue) == 0);
    }
}

static void close_stand_in(gpusolve_context *context, void *opaque)
{
    struct stream *stream = opaque;
    pthread_mutex_lock(&stream->lock);
    stream->is_closing = true;
    pthread_cond_broadcast(&stream->changed);
    pthread_mutex_unlock(&stream->lock);
    for (int i = 0; i < QUEUES; i++)
        pthread_join(stream->queues[i].thread, NULL);
    gpusolve_destroy(context);
    free(stream);
}

static void note_allocation(const void *old, struct allocation now)
{
    int i = 0;
    while (i < MOST_ALLOCATIONS && allocations[i].start != old)
        i++;
    check(i < MOST_ALLOCATIONS);
    allocations[i] = now;
}

static void *allocate(size_t bytes, bool on_device)
{
    void *memory = host_streams.allocate(bytes, on_device);
    if (on_device)
        note_allocation(NULL, (struct allocation){memory, bytes});
    return memory;
}

static void release(void *memory, bool on_device)
{
    if (on_device)
        note_allocation(memory, (struct allocation){0});
    free(memory);
}

static void copy(void *stream, void *to, const void *from, size_t bytes)
{
    add(stream, 0,
        (struct item){.step.before = {.to = to, .from = from, .bytes = bytes, .lines = 1}});
}

static void begin_capture(void *opaque)
{
    struct list *graph = ((struct stream *)opaque)->capture = malloc(sizeof *graph);
    check(graph);
    *graph = (struct list){NULL, &graph->first};
}

static void *end_capture(void *opaque)
{
    struct stream *stream = opaque;
    struct list *graph = stream->capture;
    stream->capture = NULL;
    return graph;
}

static void launch(void *stream, void *graph)
{
    for (const struct item *item = ((struct list *)graph)->first; item; item = item->next)
        add(stream, 0, *item);
}

static void destroy_graph(void *graph)
{
    for (struct item *item = ((struct list *)graph)->first, *next; item; item = next) {
        next = item->next;
        free(item);
    }
    free(graph);
}

const struct stream_kind stand_in_streams = {open_stand_in, close_stand_in, allocate,
                                             release,       copy,           begin_capture,
                                             end_capture,   launch,         destroy_graph};
