/*
 * Time, chance, threads and the heap, as weft sees them through the linker's --wrap. All follows
 * from the seed. No thread starts: the progress thread's rounds and the fences run on the caller's
 * stack.
 */
#ifndef SIMULATION_MACHINE_H
#define SIMULATION_MACHINE_H

#include <stdbool.h>
#include <stdint.h>

#define MICROSECONDS(count) ((uint64_t)(count)*1000)
#define MILLISECONDS(count) MICROSECONDS((uint64_t)(count)*1000)
#define SECONDS(count) MILLISECONDS((uint64_t)(count)*1000)

struct machine {
	uint64_t now;
	uint64_t dice;
	uint64_t digest;            /* of all that has happened, to compare a replay by */
	long blocks;                /* allocations and mappings */
	unsigned int fences;        /* begun in this run */
	uint64_t pinned_buffer_id;  /* what CUDA says of any host address */
	unsigned int maps_gpu_odds; /* that the CPU can map a window */
	bool has_progress_thread;
	bool blocks_fences;  /* until they are joined */
	bool refuses_fences; /* as when the process can start no more threads */
};

extern struct machine machine;

void machine_reset(uint64_t seed);
void machine_note(uint64_t event);
void machine_run_progress_thread(void);

/* Those that are due by then. */
void machine_run_fences(uint64_t time);

unsigned int roll(unsigned int limit);

/* Never, for 0. */
static inline bool one_in(unsigned int odds)
{
	return odds && !roll(odds);
}

#endif
