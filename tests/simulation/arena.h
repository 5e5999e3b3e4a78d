/*
 * The application's memory: areas, which are registered whole, of slots, which hold one buffer.
 * A slot is open from before its post until it is handed back. The provider reports each access.
 * What weft's own code does to a closed slot shows in its poison, and to AddressSanitizer.
 */
#ifndef SIMULATION_ARENA_H
#define SIMULATION_ARENA_H

#include "simulation/provider.h"
#include "support/net.h"

enum { AREAS = 512, SLOTS_PER_AREA = 8, MAX_BUFFER = 12000 };

/* When each NIC last wrote to some memory. */
struct fills {
	uint64_t at[MAX_NICS];   /* in the order of all touches */
	uint64_t time[MAX_NICS]; /* by the clock */
};

struct slot {
	struct slice slice;
	size_t extent; /* of poison from the slot's start, which includes a guard on either side */
	bool is_open, sends;
	const void *owner;
	uint64_t opened_at; /* tells one use of it from the next */
	struct fills fills;
};

struct area {
	char *start;
	size_t size;
	int memory;
	int holders;
	struct slot slots[SLOTS_PER_AREA];
};

void arena_begin(size_t largest_buffer);
void arena_end(void);

/* The first that nobody holds, so that addresses recur; and any that is or was in use. */
struct area *arena_unused_area(void);
struct area *arena_any_area(void);

/* A poisoned buffer, or NULL if the area is full. */
struct slot *slot_open(struct area *area, size_t size, bool sends, const void *owner);
void slot_close(struct slot *slot);

void fills_note(struct fills *fills, int nic);
void fills_merge(struct fills *into, const struct fills *from);

/* Fails unless each NIC that wrote has been read through since. */
void fills_check_flushed(const struct fills *fills);

/* All that the NIC has written is in memory, as after a flush. */
void arena_settle(int nic);

/* The NIC has failed a read, so for the rest of the run 25 ms will do in place of one. */
void arena_excuse(int nic);

/* The slot that holds this address, or NULL. */
struct slot *arena_slot_at(const void *address);
void arena_touch(int nic, const char *bytes, size_t length, enum touch touch);

#endif
