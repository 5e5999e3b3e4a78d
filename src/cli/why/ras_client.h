#ifndef WEFT_CLI_WHY_RAS_CLIENT_H
#define WEFT_CLI_WHY_RAS_CLIENT_H

/* Prints the RAS report on the job of a process of this host. 0, or -1 once it has complained. */
int ras_print_report(int pid);

#endif
