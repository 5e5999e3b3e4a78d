#include "sweep/trial.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "support/suite.h"
#include "sweep/ledger.h"
#include "sweep/lockstep.h"

enum { MAX_BUFFERS = 24, MAX_JOBS = 24, IDLE_TURNS = 8, LINGERING_TURNS = 32 };

/* After a fault and so many turns, the two sides are waiting for a time-out. */
enum { PATIENT_TURNS = 1000 };

struct party {
	struct end end;
	bool is_initialized, has_error, has_closed;
};

/* A request, and what it must deliver. Scenarios hold only a pointer to its first member. */
struct job {
	struct request request;
	size_t sizes[MAX_GROUP];
	uint64_t first_seed;
};

struct memory {
	struct buffer buffer;
	bool is_alias;
};

static struct {
	struct party parties[SIDES];
	void *listener;
	char handle[HANDLE_BYTES];
	struct memory memories[MAX_BUFFERS];
	struct job jobs[MAX_JOBS];
	int memory_count, job_count;
	bool expects_errors;
	struct resources baseline;
	int64_t misuses;
} trial;

static enum side side_of(const struct end *end)
{
	return end->sends ? SENDER : RECEIVER;
}

static int64_t count_misuses(void)
{
	return rig_is_present() ? rig_count("misuses") : 0;
}

void trial_begin(void)
{
	ledger_note_fork();
	resources_mark();
	trial.baseline = resources_since_mark();
	trial.misuses = count_misuses();
}

void trial_expect_errors(void)
{
	trial.expects_errors = true;
}

bool trial_may_complain(void)
{
	return trial.expects_errors ||
	       (outcome->failed_call && outcome->plan.kind != FAULT_REFUSAL);
}

/* A side stops at its first error, which must come with a warning. */
static void note_result(enum side side, long result)
{
	if (!result)
		return;
	if (!trial_may_complain())
		FAIL("error %ld, with no fault to explain it", result);
	if (!log_take_warnings(""))
		FAIL("error %ld came without a warning", result);
	trial.parties[side].has_error = outcome->gave_error = true;
}

static bool is_active(enum side side)
{
	return !trial.parties[side].has_error && !trial.parties[side].has_closed;
}

static void require(enum side side, long result)
{
	note_result(side, result);
	if (result)
		trial_end();
}

void trial_init(enum side side, int version)
{
	struct party *party = &trial.parties[side];

	party->end = (struct end){ .net = net_in_library(NULL, version), .sends = side == SENDER };
	party->is_initialized = true; /* Some releases finalize after a failed init. */
	require(side, AS(side, net_init(&party->end.net)));
	/* Where the job has a NIC, init keeps its error for the first connection. */
	if (!AS(side, strcmp(properties_of(&party->end.net, 0).name, "unusable")))
		require(side,
			AS(side, net_listen(&party->end.net, 0, trial.handle, &trial.listener)));
}

void trial_listen(void)
{
	const struct net *net = &trial.parties[RECEIVER].end.net;

	require(RECEIVER, AS(RECEIVER, net_listen(net, 0, trial.handle, &trial.listener)));
}

void trial_close_listener(void)
{
	CHECK_OK(AS(RECEIVER, net_close_listen(&trial.parties[RECEIVER].end.net, trial.listener)));
	trial.listener = NULL;
}

static bool shake_hands(enum side side)
{
	struct end *end = &trial.parties[side].end;

	if (!end->comm && is_active(side))
		note_result(side,
			    AS(side, side == SENDER
					     ? net_connect(&end->net, 0, trial.handle, &end->comm)
					     : net_accept(&end->net, trial.listener, &end->comm)));
	return end->comm;
}

bool trial_shake_hands(enum side side)
{
	bool has_comm = shake_hands(side);

	lockstep_turn();
	if (outcome->gave_error)
		trial_end();
	return has_comm;
}

static bool step_handshake(void)
{
	bool has_connected = shake_hands(SENDER);

	return shake_hands(RECEIVER) && has_connected;
}

/* Without an error on either side there is no limit but the one for a hang. */
static void drive(bool (*step)(void))
{
	for (int turns = 0, lingered = 0; !step() && lingered < LINGERING_TURNS; turns++) {
		lockstep_turn();
		if (turns > PATIENT_TURNS && outcome->failed_call && trial_may_complain())
			lockstep_hurry();
		lingered += outcome->gave_error;
	}
	if (outcome->gave_error)
		trial_end();
}

void trial_connect(void)
{
	trial_listen();
	drive(step_handshake);
	trial_close_listener();
}

static int open_dmabuf(const struct buffer *buffer, enum way way)
{
	if (way == BY_UNUSABLE_DMABUF)
		return open("/dev/null", O_RDONLY);
	return way == BY_DMABUF ? gpu_export(buffer->data, buffer->size) : -1;
}

static struct buffer *add_memory(struct buffer buffer, bool is_alias, enum way way)
{
	CHECK_INT(trial.memory_count, <, MAX_BUFFERS);

	struct memory *memory = &trial.memories[trial.memory_count++];
	const struct end *end = &buffer.end;
	void **mhandle = &memory->buffer.mhandle;
	int fd = open_dmabuf(&buffer, way);

	*memory = (struct memory){ .buffer = buffer, .is_alias = is_alias };

	long result = AS(side_of(end),
			 fd < 0 ? net_reg_mr(end, buffer.data, buffer.size, buffer.memory, mhandle)
				: net_reg_dmabuf(end, buffer.data, buffer.size, 0, fd, mhandle));

	if (fd >= 0)
		CHECK_OK(close(fd));
	require(side_of(end), result);
	return &memory->buffer;
}

struct buffer *trial_buffer(enum side side, int memory, size_t size, enum way way)
{
	struct buffer buffer = buffer_alloc(memory, size);

	buffer.end = trial.parties[side].end;
	return add_memory(buffer, false, way);
}

void trial_register_again(const struct buffer *buffer, size_t offset, size_t size, int memory)
{
	struct buffer part = { buffer->data + offset, size, memory, buffer->end, NULL };

	add_memory(part, true, BY_POINTER);
}

void trial_deregister(struct buffer *buffer)
{
	CHECK_OK(AS(side_of(&buffer->end), net_dereg_mr(&buffer->end, buffer->mhandle)));
	buffer->mhandle = NULL;
}

static struct job *add_job(struct request request)
{
	CHECK_INT(trial.job_count, <, MAX_JOBS);
	trial.jobs[trial.job_count].request = request;
	return &trial.jobs[trial.job_count++];
}

struct request *trial_send(struct slice slice, uint64_t seed)
{
	payload_write(slice, seed);
	return &add_job(request_send(&trial.parties[SENDER].end, slice))->request;
}

struct request *trial_receive(int count, const struct slice *rooms, const size_t *sizes,
			      uint64_t first_seed)
{
	struct job *job = add_job(request_recv_group(&trial.parties[RECEIVER].end, count, rooms));

	job->first_seed = first_seed;
	for (int i = 0; i < count; i++) {
		job->sizes[i] = sizes[i];
		payload_poison(rooms[i]);
	}
	return &job->request;
}

void trial_flush(const struct request *received)
{
	add_job(request_flush(received));
}

static void check_delivery(const struct job *job)
{
	const struct request *request = &job->request;

	if (request->kind == REQUEST_SEND)
		CHECK_INT(request->sizes[0], ==, request->slices[0].size);
	for (int i = 0; request->kind == REQUEST_RECV && i < request->count; i++) {
		CHECK_INT(request->sizes[i], ==, job->sizes[i]);
		payload_check(request->slices[i], job->sizes[i], job->first_seed + i);
	}
}

static void step_job(struct job *job)
{
	struct request *request = &job->request;
	enum side side = side_of(&request->end);

	if (request->done || !is_active(side))
		return;
	AS(side, request_step(request));
	note_result(side, request->error);
	if (request->done)
		check_delivery(job);
}

/* A side posts in order. */
static bool step_jobs(void)
{
	bool all_done = true, is_blocked[SIDES] = { false };

	for (struct job *job = trial.jobs; job < trial.jobs + trial.job_count; job++) {
		enum side side = side_of(&job->request.end);

		if (!is_blocked[side])
			step_job(job);
		is_blocked[side] |= !job->request.handle && !job->request.done;
		all_done &= job->request.done;
	}
	return all_done;
}

void trial_post(struct request *request)
{
	for (int turns = 0; !request->handle && !outcome->gave_error; turns++) {
		step_job((struct job *)request);
		lockstep_turn();
		/* The other side may have an error to report, which this one cannot learn of. */
		if (turns > LINGERING_TURNS && outcome->failed_call && !request->handle)
			step_jobs();
	}
	if (outcome->gave_error)
		drive(step_jobs);
}

void trial_poll(struct request *request, int times)
{
	for (int i = 0; i < times; i++)
		step_job((struct job *)request);
}

void trial_finish(void)
{
	drive(step_jobs);
}

void trial_linger(void)
{
	for (int turns = 0; turns < LINGERING_TURNS && !step_jobs(); turns++)
		lockstep_turn();
}

void trial_idle(void)
{
	for (int turns = 0; turns < IDLE_TURNS; turns++)
		lockstep_turn();
}

void trial_close(enum side side)
{
	struct party *party = &trial.parties[side];

	if (!party->is_initialized || party->has_closed)
		return;
	party->has_closed = true;
	for (struct memory *it = trial.memories; it < trial.memories + trial.memory_count; it++)
		if (side_of(&it->buffer.end) == side)
			trial_deregister(&it->buffer);
	for (struct memory *it = trial.memories; it < trial.memories + trial.memory_count; it++)
		if (side_of(&it->buffer.end) == side && !it->is_alias)
			payload_poison(buffer_whole(&it->buffer));
	ledger_check_pools(true);
	CHECK_OK(AS(side, net_close_comm(&party->end)));
}

static void finalize(enum side side)
{
	if (!trial.parties[side].is_initialized)
		return;
	act_as(side);
	net_close(&trial.parties[side].end.net);
	act_as(NOBODY);
}

static void free_memory(void)
{
	for (struct memory *it = trial.memories; it < trial.memories + trial.memory_count; it++) {
		if (it->is_alias)
			continue;
		payload_check_poison(buffer_whole(&it->buffer));
		buffer_free(&it->buffer);
	}
}

/* As in an abort, a listener and a handshake under way are left to finalize. */
void trial_end(void)
{
	ledger_check_pools(true);
	trial_close(SENDER);
	trial_close(RECEIVER);
	ledger_check_pools(false);
	finalize(SENDER);
	finalize(RECEIVER);
	free_memory();
	if (trial_may_complain())
		log_take_warnings("");
	log_check_no_warnings();
	ledger_check_empty();
	resources_check(&trial.baseline);
	CHECK_INT(count_misuses(), ==, trial.misuses);
	_exit(0);
}
