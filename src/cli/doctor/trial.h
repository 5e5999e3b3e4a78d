/* A checked transfer in both directions on one rail, through the plugin's own transport. */
#ifndef WEFT_CLI_DOCTOR_TRIAL_H
#define WEFT_CLI_DOCTOR_TRIAL_H

#include "base/log.h"
#include "host/host.h"
#include "nccl/net.h"
#include "transport/api/transport.h"

enum { TRIAL_SLOTS = 8, TRIAL_BRIEF = TRIAL_SLOTS, TRIAL_TIMED = 32 * TRIAL_SLOTS };

struct trial_end {
	struct connection *connection;
	unsigned char *memory;
	uint64_t handle;
	int posted, done;
	void *requests[TRIAL_SLOTS];
};

struct trial {
	struct device device;
	struct communicator communicator;
	uint64_t listener;
	struct trial_end out, in;
	uint32_t speed;             /* Mbit/s received, at best; 0 after a brief run */
	char failure[LOG_MAX_TEXT]; /* once a call has returned false */
};

/* Writes the handle for the other end, which may be this one. Close the trial in either case. */
bool trial_open(struct trial *trial, const struct host *host, const struct rail *rail,
		unsigned char handle[NCCL_HANDLE_SIZE]);

/* Sends and receives so many messages. Fails if nothing moves for `timeout` seconds. */
bool trial_run(struct trial *trial, unsigned char handle[NCCL_HANDLE_SIZE], int messages,
	       int timeout);

void trial_close(struct trial *trial);

#endif
