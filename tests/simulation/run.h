/* One run, of a seed, a directed case or a fuzzer's input: from nothing open to nothing left. */
#ifndef SIMULATION_RUN_H
#define SIMULATION_RUN_H

#include <stddef.h>
#include <stdint.h>

/* Once for a process, with its personality set. weft discovers the host. */
void run_discover(void);

void run_begin(uint64_t seed, size_t largest_message);

/*
 * Lets the network, the progress thread and the clock move. Fails if no flow has moved for a
 * minute.
 */
void run_tick(void);

/* With all connections closed: fails unless each lane's pools are whole. */
void run_audit(void);

/* With all ranks closed: fails if anything is left. */
void run_end(void);

/* The whole of one seeded run, of pairs or of a group. Returns a digest of all that happened. */
uint64_t run_seed(uint64_t seed);
uint64_t run_group_seed(uint64_t seed);

#endif
