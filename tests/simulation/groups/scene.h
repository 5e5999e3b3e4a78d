/* A group that a case steers by hand. Its messages are overheard, so that others can be forged. */
#ifndef SIMULATION_GROUPS_SCENE_H
#define SIMULATION_GROUPS_SCENE_H

#include "simulation/groups/model.h"
#include "simulation/wire.h"

/* In place of a rank: a member's loopback link. */
enum { LOOPBACK = MAX_MEMBERS };

enum { NO_WORD = -1 };

enum window_kind { IN_HOST, IN_GPU };

struct group_message {
	size_t length;
	union {
		struct wire_header header;
		struct wire_greeting greeting;
		struct wire_window window;
		struct wire_ack ack;
		struct wire_withdrawal withdrawal;
		struct wire_close close;
		struct wire_query query;
		unsigned char bytes[WIRE_MAX_CONTROL + 1];
	};
};

struct scene {
	uint64_t tokens[MAX_MEMBERS][LOOPBACK + 1];      /* of each member's links, once known */
	struct group_message latest[WIRE_WITHDRAWN + 1]; /* by type */
	struct flight latest_write;
	void (*tap)(struct flight *flight); /* as the weather's */
};

extern struct scene scene;

/* Begins the run, with every member listening. They take the two devices in turn. */
void scene_begin(uint64_t seed, int size);

void scene_connect(void);

/* Returns its parts, which every member has registered. */
struct part *scene_add_window(enum window_kind kind);

/* Those three, for two members. */
struct part *scene_open(enum window_kind kind);

/* These start an operation at the member of the local part. A signal adds 1 to a remote word. */
void scene_put(struct part *local, struct part *remote, size_t size, int word);
void scene_get(struct part *local, struct part *remote, size_t size);
void scene_flush(struct member *member);

/* Each member that can polls, tests its requests and goes on with its blocking call. */
void scene_step(void);
void scene_wait(uint64_t duration);

/* Until every request is done, every signal has shown, and no member is in a blocking call. */
void scene_settle(void);

/* Until that member has failed. Its warning must have that text. */
void scene_expect_failure(struct member *member, const char *text);

/* The latest of that type; or for one that has not been sent, a likely one. */
struct group_message scene_sample(enum wire_type type);

/* Delivers it to a member's link to another rank, or to its loopback link. */
bool scene_forge(int rank, int link, struct group_message *message);

/* Gives a member the immediate of the first write that a link from that origin has. */
void scene_forge_first_immediate(int rank, uint32_t origin, unsigned int action);

/* A flight's wire_type, or 0 if it is no message. */
unsigned int flight_type(const struct flight *flight);

/* The record that a flight writes, which may be changed before it leaves; or NULL. */
struct wire_record *flight_record(const struct flight *flight);

#endif
