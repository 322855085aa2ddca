/* Reads enough of a shell script to tell its commands from its comments and messages. */
#ifndef GPUSOLVE_MPS_SHELL_H
#define GPUSOLVE_MPS_SHELL_H

/* One command to a line, with tabs between words, and no comments or quotes. A substitution is a
 * command of its own, and leaves a $ before what follows it. Nothing is expanded, and a
 * here-document is taken for commands. To be freed; NULL without memory. */
char *shell_commands(const char *script);

#endif
