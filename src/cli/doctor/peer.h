/* Compares this host with another, once both have been checked. */
#ifndef WEFT_CLI_DOCTOR_PEER_H
#define WEFT_CLI_DOCTOR_PEER_H

#include "cli/channel.h"

/* Returns how many rails can be tried across the wire. The peer comes to the same number. */
int peer_compare(const struct channel *channel);

#endif
