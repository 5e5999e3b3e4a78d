/* The checks of this host's hardware and libraries, from the lowest layer up. */
#ifndef WEFT_CLI_DOCTOR_LOCAL_H
#define WEFT_CLI_DOCTOR_LOCAL_H

/* A check function. Its argument is an int: the seconds that a transfer may stand still. */
void local_check(const void *timeout);

#endif
