/* The one look inside weft. Its headers cannot be included beside the harness's. */
#ifndef SIMULATION_AUDIT_H
#define SIMULATION_AUDIT_H

#include <stdbool.h>
#include <stdint.h>

bool audit_protocol_is_write(void);
bool audit_gpu_is_offered(void);
int audit_rails(void);

/*
 * Allocations that rightly last for the process: each device's table of attempts, while it is
 * empty.
 */
long audit_lasting_blocks(void);

/* Over all open lanes. */
struct audit {
	long contexts;    /* taken from a pool, and on no list of weft's */
	long requests;    /* that are neither free nor set aside for good */
	long credit_lent; /* for advertised buffers */
};

struct audit audit_lanes(void);

/* Over all lanes. */
int audit_paths_down(void);
int audit_unprobed_peers(void);
int audit_paths_full_of_tx_buffers(void);

/* The control endpoint of the first rail that a handle names. */
uint32_t audit_first_endpoint(const void *handle);

#endif
