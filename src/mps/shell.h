/* Reads enough of a shell script to tell its commands from its comments and messages. */
#ifndef GPUSOLVE_MPS_SHELL_H
#define GPUSOLVE_MPS_SHELL_H

/* One command to a line, with tabs between words, and no comments or quotes. A substitution's words
 * stay in their line, with a $ before what follows them, and each < or > begins a word. Nothing is
 * expanded, and a here-document is taken for commands. To be freed; NULL without memory. */
char *shell_commands(const char *script);

#endif
