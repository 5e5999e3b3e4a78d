/* The memory of a send, a receive or a flush, as NCCL names it. */
#ifndef WEFT_TRANSPORT_CONN_BUFFER_H
#define WEFT_TRANSPORT_CONN_BUFFER_H

#include <stddef.h>
#include <stdint.h>

struct buffer {
	void *data;
	size_t size;
	uint64_t mr_id; /* ignored if the size is 0 */
	int tag;
};

#endif
