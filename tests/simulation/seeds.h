/* Running seeds. Each batch of them has a personality, and so a process, of its own. */
#ifndef SIMULATION_SEEDS_H
#define SIMULATION_SEEDS_H

#include <stdbool.h>
#include <stdint.h>

/* Prints what was done, and for each seed that fails why and how to replay it. */
bool seeds_pass(uint64_t first, uint64_t count);

#endif
