/* Connects with damaged or arbitrary handles, as they are or with the checksum repaired. */
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "simulation/fuzz.h"
#include "support/check.h"

enum { REPLACES = 1, REPAIRS = 2, CALLS_OF_CONNECT = 4 };

void fuzz_attack(struct input *input)
{
	struct end end = { .net = pair.ranks[SENDER].net, .sends = true };
	uint64_t manner = input_take(input, 1);
	/* On the heap, so that a read past its end is seen. */
	unsigned char *bytes = check_alloc(1, HANDLE_BYTES);
	struct wire_handle *handle = (struct wire_handle *)bytes;

	/* The rest is the place of the pair's own connect, which no peer could know. */
	memcpy(bytes, pair.flow.handle, offsetof(struct wire_handle, attempt));
	for (int i = 0; i < HANDLE_BYTES && manner & REPLACES; i++)
		bytes[i] = input_take(input, 1);
	input_damage(input, bytes, HANDLE_BYTES);
	if (manner & REPAIRS)
		handle->checksum = hash_bytes(handle, offsetof(struct wire_handle, checksum));
	for (int i = 0; i < CALLS_OF_CONNECT && !end.comm; i++) {
		if (net_connect(&end.net, 0, bytes, &end.comm))
			break;
		pair_step();
	}
	CHECK_OK(net_close_comm(&end));
	free(bytes);
}
