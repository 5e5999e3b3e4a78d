/* All that crosses between two processes. docs/wire-format.md gives the rules. */
#ifndef WEFT_WIRE_WIRE_H
#define WEFT_WIRE_WIRE_H

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

#include "base/bounds.h"
#include "wire/job_settings.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the wire format is little-endian");

#define WIRE __attribute__((packed, may_alias))

enum { WIRE_MAGIC = 0x74666577, WIRE_VERSION = 2 };

/* Just short of where every narrower copy of a number wraps, so that each test crosses that. */
#define WIRE_FIRST_NUMBER (UINT64_C(0x100000000) - 20)

enum {
	WIRE_RING = 64,        /* advertised buffers that a sender can remember */
	WIRE_KEY_SLOTS = 16,   /* regions whose keys it can remember */
	WIRE_EAGER_WINDOW = 8, /* the most eager messages that a connection may have out */
	WIRE_NIC_NAME = 16,
	WIRE_MAX_QUERIED = 32, /* stripes in one query */
};

/*
 * What NCCL carries from listen to connect. Every version keeps the places of the magic number,
 * the version, the family, the host and the checksum, so that two versions can name each other.
 */
struct WIRE wire_handle {
	uint32_t magic;
	uint8_t version, protocol;
	uint8_t address_size, address_count;
	uint32_t family; /* see wire_family */
	uint64_t lane, listener;
	uint8_t rails, live_rails; /* how many the lane has; a mask of those in `addresses` */
	uint8_t addresses[62];     /* of the control endpoints of the first rails, packed */
	char host[24];             /* cut short, if need be */
	uint32_t checksum;         /* of all above */
	uint64_t attempt;          /* 0; connect keeps its place here between calls */
};

/*
 * Two ends can talk only if this is equal. Version 1 looks at a handle's version only if it is not.
 */
static inline uint32_t wire_family(uint32_t provider_family)
{
	return provider_family + WIRE_VERSION;
}

enum wire_type {
	WIRE_HELLO = 1,
	WIRE_WELCOME,
	WIRE_READY,
	WIRE_ADVERT,
	WIRE_EAGER,
	WIRE_FILLED,
	WIRE_CLOSE,
	WIRE_KEEPALIVE,
	/* Only with failover. */
	WIRE_WRITTEN,
	WIRE_DONE,
	WIRE_QUERY,
	WIRE_REPLY,
	/* Only in a group; see wire/rma.h. */
	WIRE_JOIN,
	WIRE_WINDOW,
	WIRE_ACK,
	WIRE_WITHDRAW,
	WIRE_WITHDRAWN,
};

struct WIRE wire_header {
	uint64_t token; /* the addressee's name for the connection; in HELLO, for the listener */
	uint8_t type;
	uint8_t count;
	uint16_t number;
};

enum {
	GREETING_EXACT_SIZES = 1, /* a sender must know the size of the receive */
	GREETING_IMMEDIATE_TAKES_RECEIVE = 2,
	GREETING_FAILOVER = 4,
};

/* HELLO, WELCOME and JOIN. count: the rails. */
struct WIRE wire_greeting {
	struct wire_header header;
	uint8_t version, protocol, flags, address_size;
	uint64_t token, lane; /* the author's */
	uint32_t process;
	uint32_t max_transfer;
	/* WELCOME only */
	uint32_t stream;      /* for the tagged protocol; in JOIN, its author's rank */
	uint16_t eager_limit; /* one more than the largest eager message; 0 for none */
	uint8_t path;         /* for all later control messages */
	uint8_t eager_window; /* a power of two, if there is an eager limit */

	uint64_t keepalive_address, keepalive_key; /* where the provider orders sends; else 0 */
	uint64_t process_id; /* random, since a pid recurs in other containers */
	int32_t rank;        /* as the launcher gave it, or -1 */
	char host[64];
	struct job_settings job_settings;
	char nics[MAX_RAILS][WIRE_NIC_NAME];
	uint8_t addresses[MAX_RAILS * 2 * MAX_ADDRESS]; /* per rail: control, then data */
};

/* In key_slot. */
enum {
	BUFFER_KEYS_FOLLOW = 0x80,        /* a 64-bit key for each of the receiver's rails */
	BUFFER_TAKES_NO_IMMEDIATE = 0x40, /* the receiver has no room for one, or cannot take it */
};

/* ADVERT is a header and `count` of these, numbered from `number` on. */
struct WIRE wire_buffer {
	uint64_t address;
	uint32_t size;
	int32_t tag;
	union {
		struct {
			uint32_t cookie : 24;
			uint32_t key_slot : 8;
		};
		uint32_t cookie_and_slot; /* one access, where a packed field takes three */
	};
};

/*
 * In an ADVERT's count: the whole of its number follows the buffers. One that may be repeated needs
 * that, as a copy can be so late that its short number has recurred.
 */
enum { ADVERT_HAS_WHOLE_NUMBER = 0x80 };

/* The number is always written behind the buffers. Returns the length that sends it too. */
static inline uint32_t wire_add_whole_number(struct wire_header *advert, uint32_t length)
{
	bool has_it = advert->count & ADVERT_HAS_WHOLE_NUMBER;

	advert->count |= ADVERT_HAS_WHOLE_NUMBER;
	return has_it ? length : length + (uint32_t)sizeof(uint64_t);
}

static inline uint32_t wire_cookie(const struct wire_buffer *buffer)
{
	return buffer->cookie_and_slot & 0xffffff;
}

/*
 * The payload follows. count: the connection's earlier eager messages, modulo 128, and the flag
 * below. number: the tag.
 */
struct WIRE wire_eager {
	struct wire_header header;
	uint32_t first_unknown; /* the first buffer whose advert the sender has not seen */
};

enum { EAGER_IS_LONG = 0x80 };

struct WIRE wire_long_eager {
	struct wire_eager head;
	uint64_t sequence; /* the whole of `count` */
	uint8_t padding[ORDERED_LINE - sizeof(struct wire_eager) - sizeof(uint64_t)];
};

/*
 * Completes a buffer in place of immediates: it takes none, or the message is empty or too long for
 * stripes. It is sent once the plain writes have completed.
 */
struct WIRE wire_filled {
	struct wire_header header;
	uint32_t cookie, size;
};

enum {
	CLOSE_ESTABLISHED = 1, /* implies READY, which it may overtake */
	CLOSE_ABORTED = 2,
	CLOSE_QUIET = 4,         /* every write that the sender began has arrived */
	CLOSE_UNWELCOMED = 8,    /* it answers a HELLO, and no WELCOME does */
	CLOSE_WANTS_ANSWER = 16, /* its author waits to hear that no more writes will come */
};

/* count: the flags above. */
struct WIRE wire_close {
	struct wire_header header;
	uint64_t next_number; /* WIRE_FIRST_NUMBER plus the messages that its author finished */
};

/*
 * Failover's FILLED, which is safe to repeat at any time. count: the receiver's rails that wrote.
 */
struct WIRE wire_written {
	struct wire_header header;
	uint64_t number;
	uint32_t size;
};

/* All buffers before `posted` are filled, but for those of the last 64 whose bit is set. */
struct WIRE wire_done {
	struct wire_header header;
	uint64_t posted, waiting;
};

/* The last is never sent: the receiver fails the connection. */
enum reply { REPLY_NONE, REPLY_ARRIVED, REPLY_LOST, REPLY_UNSAFE };

struct WIRE wire_stripe {
	uint64_t number; /* of its buffer */
	uint32_t endpoint_name;
	uint8_t index, rail, reply, reserved;
};

/*
 * QUERY and REPLY, with `count` stripes. A REPLY goes on with each rail's write endpoint, or zeros.
 */
struct WIRE wire_query {
	struct wire_header header;
	struct wire_stripe stripes[WIRE_MAX_QUERIED];
};

static inline size_t wire_query_length(unsigned int count)
{
	return sizeof(struct wire_header) + count * sizeof(struct wire_stripe);
}

enum {
	WIRE_MAX_CONTROL = sizeof(struct wire_greeting),
	WIRE_MAX_BUFFERS = MAX_GROUP * (sizeof(struct wire_buffer) + MAX_RAILS * sizeof(uint64_t)),
	WIRE_MAX_MESSAGE = sizeof(struct wire_long_eager) + MAX_EAGER,
};

static_assert(sizeof(struct wire_handle) == 128, "NCCL's handle");
static_assert(sizeof(struct wire_header) + sizeof(struct wire_buffer) == 32,
	      "EFA inlines 32 bytes");
static_assert(sizeof(struct wire_header) + WIRE_MAX_BUFFERS + 8 <= WIRE_MAX_CONTROL,
	      "the largest advertisement");
static_assert(sizeof(struct wire_query) + MAX_RAILS * MAX_ADDRESS <= WIRE_MAX_CONTROL,
	      "the largest reply");

/*
 * The immediate of a write:
 *   bits 0-23   the buffer's cookie
 *   bits 24-26  which stripe this is
 *   bits 27-29  the number of stripes, less one
 *   bits 30-31  reserved: an immediate in which they are not 0 is dropped
 *   bits 32-63  the stripe's length, where immediates have 64 bits
 */
struct immediate {
	uint32_t cookie, stripe, stripes, length;
};

enum { IMMEDIATE_NEXT_STRIPE = 1 << 24 }; /* what to add */
#define IMMEDIATE_RESERVED (UINT32_C(3) << 30)

static inline uint64_t immediate_with_length(uint32_t immediate, uint32_t length)
{
	return immediate | (uint64_t)length << 32;
}

static inline uint64_t immediate_pack(struct immediate fields)
{
	return immediate_with_length(
		fields.cookie | fields.stripe << 24 | (fields.stripes - 1) << 27, fields.length);
}

static inline struct immediate immediate_unpack(uint64_t bits)
{
	return (struct immediate){
		.cookie = bits & 0xffffff,
		.stripe = bits >> 24 & 7,
		.stripes = (bits >> 27 & 7) + 1,
		.length = (uint32_t)(bits >> 32),
	};
}

/* Slingshot has 48 bits of tag. Only a provider with small messages needs the segment. */
static inline uint64_t wire_tag(uint32_t stream, uint64_t number, uint32_t segment)
{
	return (uint64_t)(segment & 0x7fff) << 48 | (uint64_t)(stream & 0xfffffff) << 20 |
	       (number & 0xfffff);
}

#endif
