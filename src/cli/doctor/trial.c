#include "cli/doctor/trial.h"
#include "cli/doctor/rails.h"

#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/macros.h"
#include "cli/payload.h"
#include "topo/groups.h"

/* The size of NCCL's chunks on EFA. A speed is taken over each lap of messages. */
enum { MESSAGE_SIZE = 512 << 10, REGION_SIZE = TRIAL_SLOTS * MESSAGE_SIZE, LAP = 4 * TRIAL_SLOTS };

#define failed(trial, ...) \
	(snprintf((trial)->failure, sizeof((trial)->failure), __VA_ARGS__), false)

static bool succeeds(struct trial *trial, enum status status)
{
	return !status || failed(trial, "%s", log_last_warning());
}

static unsigned char *slot_of(const struct trial_end *end, int message)
{
	return end->memory + (size_t)(message % TRIAL_SLOTS) * MESSAGE_SIZE;
}

static bool allocate(struct trial *trial, struct trial_end *end)
{
	void *memory =
		mmap(NULL, REGION_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return failed(trial, "out of memory.");
	end->memory = memory;
	return true;
}

bool trial_open(struct trial *trial, const struct host *host, const struct rail *rail,
		unsigned char handle[NCCL_HANDLE_SIZE])
{
	static uint64_t last_id;
	struct rail *rails = host->provider.rails;
	const struct nic_group alone = { .count = 1,
					 .nics = { (int)(rail - rails) },
					 .speed = rail->speed };

	*trial = (struct trial){ .communicator = { .id = ++last_id, .ends_explicitly = true } };
	device_init(&trial->device, rails, &alone, &host->settings, host->gpu_access);
	if (!allocate(trial, &trial->out) || !allocate(trial, &trial->in))
		return false;
	for (int slot = 0; slot < TRIAL_SLOTS; slot++) {
		payload_fill(slot_of(&trial->out, slot), MESSAGE_SIZE, slot);
		payload_poison(slot_of(&trial->in, slot), MESSAGE_SIZE, slot);
	}
	return succeeds(trial, listener_open(&trial->communicator, &trial->device, handle,
					     &trial->listener));
}

static bool register_end(struct trial *trial, struct trial_end *end)
{
	struct region_request request = { .start = end->memory,
					  .length = REGION_SIZE,
					  .dmabuf = NO_DMABUF };

	return succeeds(trial, transport_register(end->connection, &request, &end->handle));
}

static bool connect_ends(struct trial *trial, void *handle, int timeout)
{
	struct connection **out = &trial->out.connection, **in = &trial->in.connection;
	uint64_t deadline = clock_ns() + timeout * SECOND;

	while (!*out || !*in) {
		if (!*out && !succeeds(trial, transport_connect(&trial->communicator,
								&trial->device, handle, out)))
			return false;
		if (!*in && !succeeds(trial, listener_accept(trial->listener, in)))
			return false;
		if (clock_ns() > deadline)
			return failed(trial, "no connection came about in %d s.", timeout);
		sched_yield();
	}
	return register_end(trial, &trial->out) && register_end(trial, &trial->in);
}

static bool post(struct trial *trial, struct trial_end *end, int messages)
{
	while (end->posted < MIN(messages, end->done + TRIAL_SLOTS)) {
		void **request = &end->requests[end->posted % TRIAL_SLOTS];
		void *data = slot_of(end, end->posted);

		*request = NULL;

		enum status status = end == &trial->out
					     ? transport_send(end->connection, data, MESSAGE_SIZE,
							      0, end->handle, request)
					     : transport_receive(end->connection, request, data,
								 MESSAGE_SIZE, 0, end->handle);

		if (status || !*request)
			return succeeds(trial, status);
		end->posted++;
	}
	return true;
}

static bool advance(struct trial *trial, struct trial_end *end, int messages)
{
	int done = 0, size = MESSAGE_SIZE;

	if (!post(trial, end, messages) ||
	    (end->done < end->posted &&
	     !succeeds(trial,
		       transport_test(end->requests[end->done % TRIAL_SLOTS], &done, &size))))
		return false;
	end->done += done != 0;
	return !done || size == MESSAGE_SIZE ||
	       failed(trial, "a message of %d bytes arrived with %d.", MESSAGE_SIZE, size);
}

/* The best lap counts, since whatever else the hosts do can only slow one down. */
static void end_lap(struct trial *trial, uint64_t nanoseconds)
{
	uint64_t speed = (uint64_t)LAP * MESSAGE_SIZE * 8 * 1000 / MAX(nanoseconds, 1);

	trial->speed = (uint32_t)MAX(trial->speed, MIN(speed, UINT32_MAX));
}

static bool exchange(struct trial *trial, int messages, int timeout)
{
	struct trial_end *out = &trial->out, *in = &trial->in;
	uint64_t lap_start = clock_ns(), last_move = lap_start;

	while (out->done < messages || in->done < messages) {
		int sent = out->done, received = in->done;

		if (!advance(trial, in, messages) || !advance(trial, out, messages))
			return false;

		uint64_t now = clock_ns();

		if (in->done > received && in->done % LAP == 0) {
			end_lap(trial, now - lap_start);
			lap_start = now;
		}
		if (in->done > received || out->done > sent)
			last_move = now;
		else if (now - last_move > timeout * SECOND)
			return failed(trial,
				      "nothing moved for %d s, with %d of %d messages sent and %d "
				      "received.",
				      timeout, sent, messages, received);
		else
			sched_yield();
	}
	return true;
}

bool trial_run(struct trial *trial, unsigned char handle[NCCL_HANDLE_SIZE], int messages,
	       int timeout)
{
	if (!connect_ends(trial, handle, timeout) || !exchange(trial, messages, timeout))
		return false;
	for (int slot = 0; slot < TRIAL_SLOTS; slot++) {
		size_t wrong =
			payload_first_difference(slot_of(&trial->in, slot), MESSAGE_SIZE, slot);

		if (wrong < MESSAGE_SIZE)
			return failed(trial, "byte %zu " WRONG_BYTE, wrong);
	}
	return true;
}

static void close_end(struct trial_end *end)
{
	if (end->handle)
		transport_deregister(end->connection, end->handle);
	if (end->connection)
		connection_close(end->connection);
	if (end->memory)
		munmap(end->memory, REGION_SIZE);
}

void trial_close(struct trial *trial)
{
	close_end(&trial->out);
	close_end(&trial->in);
	if (trial->listener)
		listener_close(trial->listener);
	communicator_end(&trial->communicator, &trial->device);
}
