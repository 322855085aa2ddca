/* The subcommands. argv[0] is the subcommand's name, and the result is the exit status. */
#ifndef GPUSOLVE_CLI_COMMANDS_H
#define GPUSOLVE_CLI_COMMANDS_H

int solve_main(int argc, char **argv);
int inv_main(int argc, char **argv);
int logdet_main(int argc, char **argv);
int gen_main(int argc, char **argv);
int info_main(int argc, char **argv);
int selftest_main(int argc, char **argv);
int bench_main(int argc, char **argv);

#endif
