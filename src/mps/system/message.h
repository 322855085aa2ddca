#ifndef GPUSOLVE_MPS_SYSTEM_MESSAGE_H
#define GPUSOLVE_MPS_SYSTEM_MESSAGE_H

#include <stdbool.h>
#include <syslog.h>

/* Why something failed, as one printable line. */
struct cause {
    char text[1024];
};

/* The arguments may point into the cause itself. */
__attribute__((format(printf, 2, 3))) void cause_set(struct cause *cause, const char *format, ...);

/* Sets the cause and is false. */
#define FAIL(cause, ...) (cause_set(cause, __VA_ARGS__), false)

/* One printable line. LOG_NOTICE and worse go to stderr, and all to syslog once that is on. */
__attribute__((format(printf, 2, 3))) void say(int priority, const char *format, ...);

void say_to_syslog_too(void);

#endif
