/*
 * Connections and transfers, as NCCL's interface needs them. No call blocks for a peer without a
 * bound. Calls on different connections may overlap, and registration may overlap with anything.
 */
#ifndef WEFT_TRANSPORT_TRANSPORT_H
#define WEFT_TRANSPORT_TRANSPORT_H

#include "base/status.h"
#include "fabric/endpoint.h"
#include "memory/region.h"
#include "transport/terms.h"

struct connection;
struct device;
struct request;

/* Whose connections share a lane, and fail together when one is aborted. */
struct communicator {
	uint64_t id;     /* not 0 */
	uint64_t thread; /* that is calling for it, by an id that is never used again; or 0 */
	enum traffic_class traffic_class;
	bool ends_explicitly; /* its lanes stay open until communicator_end */
	bool has_ended;       /* and NCCL goes on using it all the same */
	bool drops_errors;    /* its NCCL may take a failed transfer for a finished one */
	bool exact_sizes;     /* a send must learn how much its receive took */
	struct terms terms;
};

/*
 * Also closes whatever the communicator left open or half made on the device. But while another
 * thread that has made connections for it lives, that thread may yet use them, and they stay.
 */
void communicator_end(const struct communicator *communicator, struct device *device);

/* That thread is exiting. Closes what it has left behind, if nothing else would. */
void communicators_lose_thread(uint64_t thread, struct device *device);

/*
 * Handles are 128 bytes, of any alignment. Where a result is not ready, or on error, it is NULL.
 * Listeners are ids, never 0, since one may have been closed for NCCL by the time that NCCL does.
 */
enum status listener_open(const struct communicator *communicator, struct device *device,
			  void *handle, uint64_t *listener);
enum status listener_accept(uint64_t listener, struct connection **connection);
void listener_close(uint64_t listener);
enum status dial(const struct communicator *communicator, struct device *device, void *handle,
		 struct connection **connection);
void connection_close(struct connection *connection);

/* Memory handles are ids, never 0. The connection's direction decides request->access. */
enum status handle_open(struct connection *connection, struct region_request *request,
			uint64_t *id);
/* Once the communicator's last handle on a range is closed, nothing touches it on its behalf. */
enum status handle_close(struct connection *connection, uint64_t id);

struct buffer {
	void *data;
	size_t size;
	uint64_t handle; /* not looked at if size is 0 */
	int tag;
};

/*
 * A NULL request means "try again". It is NCCL's own pointer, and a lone buffer comes apart, in
 * the registers that it is already in, so that NCCL's call can jump straight here.
 */
enum status transport_send(struct connection *connection, void *data, size_t size, int tag,
			   uint64_t handle, void **request);
enum status transport_receive(struct connection *connection, void **request, void *data,
			      size_t size, int tag, uint64_t handle);
enum status transport_receive_group(struct connection *connection, const struct buffer *buffers,
				    int count, void **request);
/* A NULL request means that there is nothing to flush. */
enum status transport_flush(struct connection *connection, const struct buffer *buffers, int count,
			    struct request **request);
/* Sizes may be NULL. A request that is done is gone. */
enum status transport_test(struct request *request, int *done, int *sizes);

#endif
