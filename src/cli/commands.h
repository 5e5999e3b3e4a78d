/* The subcommands. argv[0] is the subcommand's name, and the result is the exit status. */
#ifndef WEFT_CLI_COMMANDS_H
#define WEFT_CLI_COMMANDS_H

#include "cli/complain.h"

int check_command(int argc, char **argv);
int doctor_command(int argc, char **argv);
int env_command(int argc, char **argv);
int info_command(int argc, char **argv);
int perf_command(int argc, char **argv);
int run_command(int argc, char **argv);
int stats_command(int argc, char **argv);
int topo_command(int argc, char **argv);
int tune_command(int argc, char **argv);
int why_command(int argc, char **argv);

#endif
