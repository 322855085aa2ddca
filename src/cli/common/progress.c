#include "cli/common/progress.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/common/failure.h"
#include "cli/common/threads.h"
#include "common/clock.h"

enum { BAR_WIDTH = 24, MARKER_WIDTH = 4 };

/* In seconds. Log lines come ever further apart, so a day's run leaves a few hundred. */
static const double FIRST_BAR = 0.5, BAR_INTERVAL = 0.1, FIRST_LINE = 5, LONGEST_INTERVAL = 300;

struct state {
    const char *stage, *unit;
    int64_t done, total;
};

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t stopped;
    pthread_t thread;
    bool running;
    atomic_bool has_bar;
    struct state state;
} display = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static void describe(const struct state *state, double elapsed, char *text, size_t size)
{
    if (state->total > 0)
        snprintf(text, size, "%3.0f%% %s, %" PRId64 " of %" PRId64 " %s, %.0f s",
                 floor(100 * (double)state->done / (double)state->total), state->stage, state->done,
                 state->total, state->unit, elapsed);
    else
        snprintf(text, size, "%s, %.0f s", state->stage, elapsed);
}

static void draw_bar(const struct state *state, double elapsed, const char *text)
{
    int first = 0;
    int end = 0;
    if (state->total > 0) {
        end = (int)(BAR_WIDTH * (double)state->done / (double)state->total);
    } else {
        int room = BAR_WIDTH - MARKER_WIDTH;
        first = abs((int)fmod(elapsed / BAR_INTERVAL, 2 * room) - room);
        end = first + MARKER_WIDTH;
    }
    char bar[BAR_WIDTH + 1] = "";
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i >= first && i < end ? '#' : '-';

    /* A line that wraps cannot be drawn over. */
    struct winsize window = {0};
    int columns =
        ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col : 80;
    char line[256];
    snprintf(line, sizeof line, "[%s] %s", bar, text);
    display.has_bar = true;
    fprintf(stderr, "\r%.*s\033[K", columns - 1, line);
}

static void erase_bar(void)
{
    if (atomic_exchange(&display.has_bar, false))
        fputs("\r\033[K", stderr);
}

static void *show_progress(void *unused)
{
    const char *terminal = getenv("TERM");
    bool as_bar = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    double start = clock_seconds();
    double next = start + (as_bar ? FIRST_BAR : FIRST_LINE);

    pthread_mutex_lock(&display.mutex);
    while (display.running) {
        if (condition_wait_until(&display.stopped, &display.mutex, next))
            continue;
        struct state state = display.state;
        pthread_mutex_unlock(&display.mutex);

        double elapsed = clock_seconds() - start;
        char text[160];
        describe(&state, elapsed, text, sizeof text);
        if (as_bar)
            draw_bar(&state, elapsed, text);
        else
            message_print("%s", text + strspn(text, " "));
        next = start + elapsed + (as_bar ? BAR_INTERVAL : fmin(elapsed, LONGEST_INTERVAL));
        pthread_mutex_lock(&display.mutex);
    }
    pthread_mutex_unlock(&display.mutex);
    erase_bar();
    return unused;
}

void progress_show(void)
{
    condition_init(&display.stopped);
    pthread_mutex_lock(&display.mutex);
    display.state = (struct state){.stage = "starting"};
    display.running = pthread_create(&display.thread, NULL, show_progress, NULL) == 0;
    pthread_mutex_unlock(&display.mutex);
}

void progress_set(const char *stage, int64_t done, int64_t total, const char *unit)
{
    pthread_mutex_lock(&display.mutex);
    display.state = (struct state){stage, unit, done, done <= total ? total : 0};
    pthread_mutex_unlock(&display.mutex);
}

void progress_print(const char *message)
{
    flockfile(stderr);
    erase_bar();
    message_print("%s", message);
    funlockfile(stderr);
}

void progress_hide(void)
{
    if (!display.running)
        return;
    pthread_mutex_lock(&display.mutex);
    display.running = false;
    pthread_cond_signal(&display.stopped);
    pthread_mutex_unlock(&display.mutex);
    pthread_join(display.thread, NULL);
    pthread_cond_destroy(&display.stopped);
}
