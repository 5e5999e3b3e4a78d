/* Every refused or failed post returns its context exactly once. */
#include <rdma/fi_errno.h>
#include <sched.h>
#include <stdatomic.h>

#include "faults/pools.h"
#include "support/messages.h"
#include "support/suite.h"

enum { STRIPED = 2 * MIB, RETRIES = 3 };

static atomic_long posts, refusals;

static int refuse_nearly_all(struct spy_call call)
{
	if (call.kind < CALL_SEND || call.kind == CALL_POLL || random_hash(posts++) % 1024 == 0)
		return 0;
	refusals++;
	return -FI_EAGAIN;
}

TEST_CASE(pools_are_full_after_a_million_refusals, ANYWHERE)
{
	setting("SOFTEFA_YIELD", "0");
	setting("WEFT_STRIPE_MIN", "4096");

	struct channel channel = channel_open(setup_memory(), 64 * KIB);
	struct traffic traffic = { .receives = 16, .max_size = 64 * KIB };

	spy_intercept(refuse_nearly_all);
	for (; refusals < 1000000; traffic.seed++) {
		traffic.memory = traffic.seed % 2 ? MEMORY_HOST : setup_memory();

		struct stream sends = stream_open(&channel.link.tx, traffic);
		struct stream recvs = stream_open(&channel.link.rx, traffic);
		while (stream_step(&sends) + stream_step(&recvs) < 2)
			CHECK_OK(sends.error | recvs.error);

		struct request flush = request_flush(&recvs.ring[0]);
		while (!request_poll(&flush))
			;
		CHECK_OK(sends.error | recvs.error);
		stream_close(&sends);
		stream_close(&recvs);
	}
	spy_intercept(NULL);
	pools_check_full(channel.link.tx.comm);
	pools_check_full(channel.link.rx.comm);
	channel_transfer(&channel, 64 * KIB);
	channel_close(&channel);
}

/* Of the calls of this kind, `spared` succeed, `refused` are told to try again, and one fails. */
struct fault {
	enum spy_call_kind kind;
	enum message_type message_type;
	int spared, refused;
};

static atomic_int target_kind, target_type, to_spare, to_refuse, to_fail;

static int strike(struct spy_call call)
{
	if ((int)call.kind != target_kind || (int)message_type(call) != target_type ||
	    to_spare-- > 0)
		return 0;
	if (to_refuse-- > 0)
		return -FI_EAGAIN;
	return atomic_exchange(&to_fail, 0) ? -FI_EIO : 0;
}

static void arm(struct fault fault)
{
	target_kind = fault.kind;
	target_type = fault.message_type;
	to_spare = fault.spared;
	to_refuse = fault.refused;
	to_fail = 1;
	spy_intercept(strike);
}

/* A link that has used every path, since a provider may itself refuse the first post on one. */
static struct channel open_used_channel(int from_memory)
{
	struct channel channel =
		channel_on(link_open(NEWEST_VERSION), from_memory, setup_memory(), STRIPED);

	channel_transfer(&channel, STRIPED);
	return channel;
}

static void at_first_try_and_retry(void (*run)(struct fault fault), struct fault fault)
{
	for (fault.refused = 0; fault.refused <= RETRIES; fault.refused += RETRIES) {
		run(fault);
		spy_intercept(NULL);
		CHECK_INT(to_fail, ==, 0);
		log_take_warnings("");
	}
}

/* The pools are looked at before closing, which would take back whatever was forgotten. */
static void check_and_close(const struct channel *channel, unsigned int open_receives)
{
	CHECK_INT(log_take_warnings("Input/output error"), ==, 1);
	pools_check_posts(channel->link.tx.comm, 0);
	pools_check_posts(channel->link.rx.comm, open_receives);
	channel_close(channel);
}

static void fail_send(struct fault fault)
{
	size_t size = fault.message_type == FILLED ? 0 : STRIPED;
	struct channel channel = open_used_channel(setup_memory());
	struct request recv = channel_recv(&channel, size), send = channel_send(&channel, size);

	arm(fault);
	request_post(&recv);
	CHECK_INT(request_outcome(&send), ==, RESULT_SYSTEM);
	CHECK_INT(request_outcome(&recv), ==, RESULT_REMOTE);
	check_and_close(&channel, setup_has(IN_TAGGED));
}

TEST_CASE(failed_write_of_any_stripe_returns_its_context, IN_WRITE)
{
	for (int stripe = 0; stripe < setup.rails; stripe++)
		at_first_try_and_retry(fail_send, (struct fault){ CALL_WRITE, .spared = stripe });
}

TEST_CASE(failed_tagged_send_returns_its_context, IN_TAGGED)
{
	at_first_try_and_retry(fail_send, (struct fault){ .kind = CALL_TAGGED_SEND });
}

TEST_CASE(failed_notice_of_arrival_returns_its_context, IN_WRITE)
{
	setting("WEFT_EAGER_MAX", "0");
	at_first_try_and_retry(fail_send, (struct fault){ CALL_SEND, .message_type = FILLED });
}

static void fail_eager_send(struct fault fault)
{
	struct channel channel = open_used_channel(MEMORY_HOST);
	struct request send = channel_send(&channel, 100);

	arm(fault);
	CHECK_INT(request_outcome(&send), ==, RESULT_SYSTEM);
	check_and_close(&channel, 0);
}

TEST_CASE(failed_eager_send_returns_its_context, WITH_EAGER_SENDS)
{
	at_first_try_and_retry(fail_eager_send, (struct fault){ CALL_SEND, .message_type = EAGER });
}

static void fail_receive(struct fault fault)
{
	struct channel channel = open_used_channel(MEMORY_HOST);
	struct request recv = channel_recv(&channel, 100), send = channel_send(&channel, 100);

	arm(fault);
	if (fault.kind == CALL_WRITE)
		request_wait(&send);
	CHECK_INT(request_outcome(&recv), ==, RESULT_SYSTEM);
	check_and_close(&channel, 0);
}

TEST_CASE(failed_advertisement_returns_its_context, IN_WRITE)
{
	at_first_try_and_retry(fail_receive, (struct fault){ CALL_SEND, .message_type = ADVERT });
}

TEST_CASE(failed_tagged_receive_returns_its_context, IN_TAGGED)
{
	at_first_try_and_retry(fail_receive, (struct fault){ .kind = CALL_TAGGED_RECEIVE });
}

TEST_CASE(failed_copy_into_gpu_memory_returns_its_context, IN_WRITE | WITH_GPU)
{
	at_first_try_and_retry(fail_receive, (struct fault){ .kind = CALL_WRITE });
}

static void fail_flush(struct fault fault)
{
	struct channel channel = open_used_channel(setup_memory());
	struct request recv = channel_transfer(&channel, STRIPED), flush = request_flush(&recv);

	arm(fault);
	CHECK_INT(request_outcome(&flush), ==, RESULT_SYSTEM);
	check_and_close(&channel, 0);
}

TEST_CASE(failed_flush_on_any_rail_returns_its_context, ANYWHERE)
{
	for (int rail = 0; rail < setup.rails; rail++)
		at_first_try_and_retry(fail_flush, (struct fault){ CALL_READ, .spared = rail });
}

/* Until either side has an error, or both have their comm and close it. */
static void connect_and_disconnect(const struct link *neighbour)
{
	struct handshake handshake = handshake_begin(&neighbour->tx.net, &neighbour->rx.net);
	struct end *tx = &handshake.link.tx, *rx = &handshake.link.rx;

	for (int error = 0; !error && !(tx->comm && rx->comm); sched_yield()) {
		if (!tx->comm)
			error = net_connect(&tx->net, 0, handshake.handle, &tx->comm);
		if (!error && !rx->comm)
			error = net_accept(&rx->net, handshake.listener, &rx->comm);
	}
	CHECK_OK(net_close_listen(&rx->net, handshake.listener));
	link_disconnect(&handshake.link);
	handshake_drop_handle(&handshake);
}

static void fail_handshake(struct fault fault)
{
	struct link neighbour = link_open(NEWEST_VERSION);

	arm(fault);
	connect_and_disconnect(&neighbour);
	while (to_fail)
		sched_yield();
	link_check(neighbour);
	pools_check_full(neighbour.tx.comm);
	pools_check_full(neighbour.rx.comm);
	link_close(&neighbour);
}

TEST_CASE(failed_handshake_or_close_message_returns_its_context, ANYWHERE)
{
	static const enum message_type types[] = { HELLO, WELCOME, READY, CLOSE };

	for (int i = 0; i < LENGTH(types); i++)
		at_first_try_and_retry(fail_handshake,
				       (struct fault){ CALL_SEND, .message_type = types[i] });
}

TEST_CASE(empty_receive_that_is_open_at_close_returns_its_context, IN_TAGGED)
{
	struct link link = link_open(NEWEST_VERSION),
		    other = link_connect(&link.tx.net, &link.rx.net);
	struct request recv = request_recv(&other.rx, (struct slice){ .memory = MEMORY_HOST });

	request_post(&recv);
	link_disconnect(&other);
	pools_check_full(link.rx.comm);
	link_close(&link);
}
