/*
 * One end of a run of checked messages, driven as NCCL's proxy does it: a window of requests, of
 * which only the oldest is tested. A buffer is checked, or overwritten, the moment it is done.
 */
#ifndef SUPPORT_STREAM_H
#define SUPPORT_STREAM_H

#include "support/buffer.h"
#include "support/link.h"
#include "support/request.h"

enum { NCCL_STEPS = 8 };

/* Two ends that are given the same traffic agree on every size, tag and byte. */
struct traffic {
	uint64_t seed;
	int receives;
	size_t min_size, max_size; /* each order of magnitude is about as likely */
	int group;                 /* buffers per receive, sent in shuffled order; default 1 */
	int window;                /* receives in flight; default 8 */
	int memory;                /* default: setup_memory() */
};

struct stream {
	struct traffic traffic;
	struct buffer buffer;
	struct request *ring;
	int ring_size, total;
	int prepared, posted, finished;
	int error; /* of the request that ended the stream */
};

struct stream stream_open(const struct end *end, struct traffic traffic);
void stream_close(const struct stream *stream);

/* In place of stream_close(), when the buffer is no longer registered. */
void stream_free(const struct stream *stream);

/* Posts what the window and the plugin allow, and tests nothing. */
void stream_post(struct stream *stream);

/* Posts, then tests. True once all is finished, or a request has failed. */
bool stream_step(struct stream *stream);

/* Steps all the streams in turn. An error fails the case. */
void streams_step(int count, struct stream *streams);
void streams_finish(int count, struct stream *streams);

/* From open to close: one end, and both ends of a link. */
void stream_run(const struct end *end, struct traffic traffic);
void traffic_run(const struct link *link, struct traffic traffic);

#endif
