/* Reads enough of a shell script to tell its commands from its comments and messages. */
#ifndef GPUSOLVE_MPS_DOCTOR_SHELL_H
#define GPUSOLVE_MPS_DOCTOR_SHELL_H

#include <stdbool.h>

/* One command to a line, with tabs between words, and no comments or quotes. A substitution's words
 * stay in their line, after the word ` and with a $ before what follows them. Each < or > begins a
 * word. Nothing is expanded, and a here-document is taken for commands. To be freed; NULL without
 * memory. */
char *shell_commands(const char *script);

/* Whether the word is a keyword or an assignment, which a command may follow. */
bool shell_precedes_command(const char *word);

/* Whether one line of shell_commands() is a test or a message, and no more. */
bool shell_runs_no_argument(const char *command);

#endif
