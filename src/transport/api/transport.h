/*
 * Connections and transfers, as NCCL's interface needs them. No call blocks for a peer without a
 * bound. Calls on different connections may overlap, and registration may overlap with anything.
 */
#ifndef WEFT_TRANSPORT_API_TRANSPORT_H
#define WEFT_TRANSPORT_API_TRANSPORT_H

#include "base/status.h"
#include "memory/region.h"
#include "transport/conn/buffer.h"
#include "transport/conn/communicator.h"

struct connection;
struct device;
struct request;

/*
 * Also closes whatever the communicator left open or half made on the device. But while another
 * thread that has made connections for it lives, that thread may yet use them, and they stay.
 */
void communicator_end(const struct communicator *communicator, struct device *device);

/* That thread is exiting. Closes what it has left behind, if nothing else would. */
void communicators_lose_thread(uint64_t thread, struct device *device);

/*
 * A handle is NCCL's 128 bytes, of any alignment. A connection is NULL until it is ready, and on
 * error. A listener is an id that is never 0, since weft may have closed it by the time that NCCL
 * does.
 */
enum status listener_open(const struct communicator *communicator, struct device *device,
			  void *handle, uint64_t *listener);
enum status listener_accept(uint64_t listener, struct connection **connection);
void listener_close(uint64_t listener);
enum status transport_connect(const struct communicator *communicator, struct device *device,
			      void *handle, struct connection **connection);
void connection_close(struct connection *connection);

/* An mr is an id that is never 0. The connection's direction decides request->access. */
enum status transport_register(struct connection *connection, struct region_request *request,
			       uint64_t *id);
/*
 * Once a communicator's last mr on a range is deregistered, nothing touches the range on its
 * behalf.
 */
enum status transport_deregister(struct connection *connection, uint64_t id);

/*
 * A NULL request means "try again". The arguments are in the order of the registers that NCCL's
 * call already has them in, so that the call can jump straight here.
 */
enum status transport_send(struct connection *connection, void *data, size_t size, int tag,
			   uint64_t mr, void **request);
enum status transport_receive(struct connection *connection, void **request, void *data,
			      size_t size, int tag, uint64_t mr);
enum status transport_receive_group(struct connection *connection, const struct buffer *buffers,
				    int count, void **request);
/* A NULL request means that there is nothing to flush. */
enum status transport_flush(struct connection *connection, const struct buffer *buffers, int count,
			    struct request **request);
/* Sizes may be NULL. A request that is done is gone. */
enum status transport_test(struct request *request, int *done, int *sizes);

#endif
