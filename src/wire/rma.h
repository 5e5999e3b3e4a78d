/* What crosses between the ranks of a group. docs/wire-format.md gives the rules. */
#ifndef WEFT_WIRE_RMA_H
#define WEFT_WIRE_RMA_H

#include "wire/wire.h"

enum {
	WIRE_MAX_RANKS = (1 << 14) - 1,
	WIRE_MAX_CREDIT = 1024, /* writes that an origin may have out to one target */
};

/* WINDOW: one rank's part of a collective registration. count: its `enum status`. */
struct WIRE wire_window {
	struct wire_header header;
	uint32_t number; /* counts the group's registrations, of which the mailbox is the first */
	uint64_t address, size;
	uint64_t keys[MAX_RAILS];
};

/* ACK: the target has acted on all writes before this one. */
struct WIRE wire_ack {
	struct wire_header header;
	uint64_t retired;
};

/* WITHDRAW, and its answer WITHDRAWN. */
struct WIRE wire_withdrawal {
	struct wire_header header;
	uint32_t turn; /* counts the deregistrations of the rank that asks */
	uint32_t window;
	uint64_t sent; /* WITHDRAWN: no write from this one on names the window */
};

/*
 * Every write carries an immediate:
 *   bits 0-8    its action
 *   bits 9-31   its place: the origin's rank in as few upper bits as hold the group's size, and
 *               its sequence number in all the rest, so that a late repetition is known for one
 *   bits 32-63  its length, where immediates have 64 bits
 */
enum { ACTION_BITS = 9 };

static inline unsigned int wire_sequence_bits(uint32_t ranks)
{
	return (unsigned int)__builtin_clz(ranks) - ACTION_BITS;
}

enum action {
	ACTION_NONE,
	ACTION_RECORD,       /* it has written a wire_record into the target's mailbox */
	ACTION_ANSWER,       /* it ends the answer to the target's oldest get */
	ACTION_FIRST_SIGNAL, /* from here on: a signal that an earlier record has defined */
};

enum { WIRE_SIGNALS = (1 << ACTION_BITS) - ACTION_FIRST_SIGNAL };

enum record_kind { RECORD_SIGNAL = 1, RECORD_GET };

struct WIRE wire_record {
	uint16_t kind;
	uint16_t defines; /* the action that stands for this signal from now on, or ACTION_NONE */
	uint32_t window;  /* with the offset: the word to add to, or the bytes to get */
	uint64_t offset;
	union {
		uint64_t value;
		struct WIRE {
			uint64_t offset;
			uint32_t window, size;
		} into;
	};
};

static_assert(sizeof(struct wire_record) == 32, "two records to a cache line");

#endif
