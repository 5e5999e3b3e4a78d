/* A send, receive or flush, from before the plugin accepts it until it is done or has failed. */
#ifndef SUPPORT_REQUEST_H
#define SUPPORT_REQUEST_H

#include "support/net.h"

struct request {
	struct end end;
	enum { REQUEST_SEND, REQUEST_RECV, REQUEST_FLUSH } kind;
	int count;
	struct slice slices[MAX_GROUP];
	void *handle; /* the plugin's, once it has accepted the request */
	bool done;
	int error;
	int sizes[MAX_GROUP];
};

/* These only describe a request. */
struct request request_send(const struct end *end, struct slice slice);
struct request request_recv(const struct end *end, struct slice slice);
struct request request_recv_group(const struct end *end, int count, const struct slice *slices);

/* The flush that NCCL makes after this finished receive. */
struct request request_flush(const struct request *received);

/* One call into the plugin: the post until it is accepted, then `test`. True once ended. */
bool request_step(struct request *request);

/* Steps until it is done or has failed, and returns the error. */
int request_outcome(struct request *request);

/* In the rest, an error fails the case. request_poll() is one step, and true once done. */
bool request_poll(struct request *request);
void request_post(struct request *request);
void request_wait(struct request *request);
void request_wait_both(struct request *one, struct request *other);

/* Polls for a moment, for a request that should not finish yet. */
bool request_finishes_soon(struct request *request);

#endif
