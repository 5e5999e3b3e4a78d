#include "crowd.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "cli/complain.h"

struct handshake {
	struct plugin *plugin;
	void *shared_handle, *listener, *comm;
	_Alignas(max_align_t) unsigned char handle[NCCL_HANDLE_SIZE];
	bool has_begun;
};

static enum turn_result listen_and_accept(void *argument)
{
	struct handshake *shake = argument;

	if (!shake->has_begun) {
		shake->has_begun = true;
		memset(shake->shared_handle, 0, NCCL_HANDLE_SIZE);
		return plugin_listen(shake->plugin, shake->shared_handle, &shake->listener)
			       ? TURN_FAILED
			       : TURN_UNFINISHED;
	}
	if (plugin_accept(shake->plugin, shake->listener, &shake->comm))
		return TURN_FAILED;
	if (!shake->comm)
		return TURN_UNFINISHED;
	return plugin_close_listen(shake->plugin, shake->listener) ? TURN_FAILED : TURN_FINISHED;
}

static enum turn_result connect_once(void *argument)
{
	struct handshake *shake = argument;

	if (!shake->has_begun)
		memcpy(shake->handle, shake->shared_handle, NCCL_HANDLE_SIZE);
	shake->has_begun = true;
	if (plugin_connect(shake->plugin, shake->handle, &shake->comm))
		return TURN_FAILED;
	return shake->comm ? TURN_FINISHED : TURN_UNFINISHED;
}

static int register_place(struct crowd *crowd, struct place *place)
{
	struct buffer part = { .registration = crowd->memory.registration,
			       .region = place->region };

	if (buffer_register(&part, &crowd->player.link.plugin, place->comm))
		return -1;
	place->region = part.region;
	pulse_beat(crowd->player.link.pulse);
	return 0;
}

static int add_connection(struct crowd *crowd, uint64_t index, void *shared_handle)
{
	const struct batch one = { MIN(8, crowd->shape.largest_size), 1, ROLE_SERVER };
	enum role role = crowd->player.link.role;
	struct place *place = &crowd->places[index];
	struct handshake shake = {
		.plugin = &crowd->communicators[index % crowd->shape.communicators],
		.shared_handle = shared_handle,
	};

	if (baton_exchange(crowd->player.baton, role, ROLE_SERVER,
			   role == ROLE_SERVER ? listen_and_accept : connect_once, &shake))
		return -1;
	place->comm = shake.comm;
	return register_place(crowd, place) ? -1 : batch_play(&crowd->player, place, &one);
}

/* Shared pages are left out, since they are the rig's. */
static int read_resident_bytes(int64_t *bytes)
{
	static const char field[] = "RssAnon:";
	char line[256];
	bool found = false;

	malloc_trim(0);

	FILE *status = fopen("/proc/self/status", "re");

	while (status && !found && fgets(line, sizeof(line), status))
		found = !strncmp(line, field, strlen(field));
	if (status)
		fclose(status);
	if (!found)
		return fail("cannot read %s in /proc/self/status", field);
	*bytes = strtoll(line + strlen(field), NULL, 10) * 1024;
	return 0;
}

/* Stands still while it is the other end's turn. */
static uint64_t busy_clock(const struct player *player)
{
	return clock_ns() - player->baton->idle_nanoseconds[player->link.role];
}

/* The first connection also opens the NICs, so it is not in the cost. */
static int connect_all(struct crowd *crowd, void *shared_handle)
{
	int64_t before, after;

	pulse_describe(crowd->player.link.pulse, "connecting");
	if (add_connection(crowd, 0, shared_handle) || read_resident_bytes(&before))
		return -1;
	baton_barrier(crowd->player.baton, crowd->player.link.role);

	uint64_t start = busy_clock(&crowd->player);

	for (uint64_t i = 1; i < crowd->shape.connections; i++) {
		if (add_connection(crowd, i, shared_handle))
			return -1;
	}
	crowd->cost.nanoseconds = busy_clock(&crowd->player) - start;
	if (read_resident_bytes(&after))
		return -1;
	crowd->cost.resident_bytes = after - before;
	return 0;
}

static int allocate(struct crowd *crowd, enum registration registration)
{
	const struct crowd_shape *shape = &crowd->shape;
	struct buffer layout;

	buffer_divide(&layout, shape->largest_size);

	size_t each = ROUND_UP(MAX_DEPTH * layout.stride, getpagesize());

	crowd->communicators = calloc(shape->communicators, sizeof(*crowd->communicators));
	crowd->places = calloc(shape->regions, sizeof(*crowd->places));
	if (!crowd->communicators || !crowd->places)
		return fail("out of memory");
	if (buffer_create(&crowd->memory, registration,
			  DIV_ROUND_UP(each * shape->regions, layout.stride), shape->largest_size))
		return -1;
	for (uint64_t i = 0; i < shape->regions; i++)
		crowd->places[i].region =
			(struct span){ (char *)crowd->memory.region.data + i * each, each, NULL };
	return 0;
}

int crowd_open(struct crowd *crowd, const struct worker *worker, const char *plugin,
	       const struct crowd_shape *shape, struct baton *baton, void *handle)
{
	const struct host_choices host = { .plugins = { plugin }, .plugin_count = 1 };
	const struct run run = { .memory = shape->memory, .in_flight = MAX_DEPTH };
	enum registration registration;

	*crowd = (struct crowd){ .shape = *shape, .player.baton = baton };
	if (link_start(&crowd->player.link, worker, &host, &run, &registration) ||
	    allocate(crowd, registration))
		return -1;
	crowd->communicators[0] = crowd->player.link.plugin;
	for (uint64_t i = 1; i < shape->communicators; i++) {
		if (plugin_open(&crowd->communicators[i], plugin, 0, false) ||
		    plugin_select_device(&crowd->communicators[i], 0))
			return -1;
		pulse_beat(worker->pulse);
	}
	if (connect_all(crowd, handle))
		return -1;
	pulse_describe(worker->pulse, "registering memory");
	for (uint64_t i = shape->connections; i < shape->regions; i++) {
		crowd->places[i].comm = crowd->places[i % shape->connections].comm;
		if (register_place(crowd, &crowd->places[i]))
			return -1;
	}
	return 0;
}

int crowd_close(struct crowd *crowd)
{
	struct link *link = &crowd->player.link;

	pulse_describe(link->pulse, "closing the plugin");
	/* Backwards, so that a connection outlasts its other regions. */
	for (uint64_t i = crowd->shape.regions; i--;) {
		const struct place *place = &crowd->places[i];

		if (plugin_deregister(&link->plugin, place->comm, place->region.mhandle))
			return -1;
		if (i < crowd->shape.connections &&
		    (link->role == ROLE_CLIENT ? plugin_close_send(&link->plugin, place->comm)
					       : plugin_close_receive(&link->plugin, place->comm)))
			return -1;
		pulse_beat(link->pulse);
	}
	for (uint64_t i = 0; i < crowd->shape.communicators; i++) {
		if (plugin_finalize(&crowd->communicators[i]))
			return -1;
		pulse_beat(link->pulse);
	}
	buffer_destroy(&crowd->memory);
	free(crowd->places);
	free(crowd->communicators);
	return 0;
}

struct place *crowd_place(const struct crowd *crowd, uint64_t number)
{
	const uint64_t prime_above_any_count = 2654435761;

	return &crowd->places[number * prime_above_any_count % crowd->shape.regions];
}

int crowd_register_again(struct crowd *crowd, const struct place *place, uint64_t *nanoseconds)
{
	enum registration registration = crowd->memory.registration;
	struct plugin *plugin = &crowd->player.link.plugin;
	int type = registration == REGISTRATION_HOST ? NCCL_PTR_HOST : NCCL_PTR_CUDA, fd = -1;
	struct span span = place->region;

	if (registration == REGISTRATION_DMABUF && buffer_export(&span, &fd))
		return -1;

	uint64_t start = clock_ns();
	int err = fd < 0 ? plugin_register(plugin, place->comm, type, &span)
			 : plugin_register_dmabuf(plugin, place->comm, fd, &span);

	if (!err)
		err = plugin_deregister(plugin, place->comm, span.mhandle);
	*nanoseconds += clock_ns() - start;
	if (fd >= 0)
		close(fd);
	return err;
}
