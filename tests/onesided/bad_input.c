/* Bad arguments, and bad records from a peer, give an error and touch no memory. */
#include <rdma/fi_rma.h>
#include <string.h>

#include "onesided/proxy.h"

enum { SIZE = 4096, GUARDED = 3 * SIZE, SEED = 9 };

/* A window in the middle of a buffer, none of which may change. */
struct guarded {
	struct buffer whole;
	struct window window;
};

static struct guarded guarded_open(struct proxy *proxy)
{
	struct guarded guarded = { .whole = buffer_alloc(setup_memory(), GUARDED) };

	payload_write(buffer_whole(&guarded.whole), SEED);
	guarded.window.buffer = guarded.whole;
	guarded.window.buffer.data += SIZE;
	guarded.window.buffer.size = SIZE;
	CHECK_OK(rma_register(&proxy->group, &guarded.window.buffer, 0, &guarded.window.handle));
	return guarded;
}

static void guarded_close(struct proxy *proxy, const struct guarded *guarded)
{
	CHECK_OK(rma_deregister(&proxy->group, guarded->window.handle));
	payload_check(buffer_whole(&guarded->whole), GUARDED, SEED);
	buffer_free(&guarded->whole);
}

/* Stand for the guarded window, and for one that has been deregistered. */
#define GOOD ((void *)1)
#define STALE ((void *)2)

static const struct bad_call {
	struct rma_call call;
	const char *complaint;
} bad_calls[] = {
	{ { .rank = 1, .local = { GOOD, 0 }, .remote = { GOOD, 0 }, .size = 8 },
	  "*no rank of the group*" },
	{ { .rank = -1, .signal = { GOOD, 0 } }, "*no rank of the group*" },
	{ { .remote = { GOOD, 0 }, .size = 8 }, "*local buffer*not registered*" },
	{ { .local = { GOOD, 0 }, .remote = { STALE, 0 }, .size = 8 },
	  "*remote buffer*not registered*" },
	{ { .local = { GOOD, 1 }, .remote = { GOOD, 0 }, .size = SIZE },
	  "*local buffer*past the*" },
	{ { .local = { GOOD, 0 }, .remote = { GOOD, -4 }, .size = 8 }, "*remote buffer*past the*" },
	{ { .local = { GOOD, 0 }, .remote = { GOOD, 0 }, .size = (1ul << 32) + 8 },
	  "*limit of 1 GiB*" },
	{ { .local = { GOOD, SIZE }, .remote = { GOOD, 0 }, .size = 1 },
	  "*local buffer*past the*" },
	{ { .operation = RMA_INCREMENT }, "*signal*not registered*" },
	{ { .signal = { GOOD, SIZE }, .value = 1 }, "*signal*past the*" },
	{ { .local = { GOOD, 0 },
	    .remote = { GOOD, 8 },
	    .size = 8,
	    .signal = { GOOD, 4 },
	    .value = 1 },
	  "*signal*not aligned*" },
};

static void *real_window(void *window, const struct guarded *good, const struct guarded *stale)
{
	return window == GOOD ? good->window.handle : window == STALE ? stale->window.handle : NULL;
}

/* Either transfer would change the window. The cause is not logged again. */
static void check_group_takes_no_more(struct proxy *proxy, const struct window *window)
{
	struct rma_call call = put_of(0, window, window, 0, WORD);

	call.remote.offset = WORD;
	for (call.kind = RMA_CALL_PUT; call.kind <= RMA_CALL_FLUSH; call.kind++)
		CHECK_INT(proxy_post(proxy, call), ==, RESULT_INVALID_ARGUMENT);
	CHECK_INT(proxy->open, ==, 0);
}

static void check_bad_call(struct bad_call bad)
{
	struct proxy *proxy = proxy_open(RMA_15);
	struct guarded stale = guarded_open(proxy);

	guarded_close(proxy, &stale);

	struct guarded good = guarded_open(proxy);

	bad.call.local.window = real_window(bad.call.local.window, &good, &stale);
	bad.call.remote.window = real_window(bad.call.remote.window, &good, &stale);
	bad.call.signal.window = real_window(bad.call.signal.window, &good, &stale);
	proxy->may_fail = true;
	CHECK_INT(proxy_post(proxy, bad.call), ==, RESULT_INVALID_ARGUMENT);
	CHECK_INT(log_take_warnings_like(bad.complaint), ==, 1);
	CHECK_INT(proxy_await_error(proxy), ==, RESULT_INVALID_ARGUMENT);
	check_group_takes_no_more(proxy, &good.window);
	guarded_close(proxy, &good);
	proxy_close(proxy);
}

TEST_CASE(operation_with_a_bad_rank_window_offset_or_size_is_refused, ON_EFA_DIRECT)
{
	team_start(1);
	for (int i = 0; i < LENGTH(bad_calls); i++) {
		struct bad_call bad = bad_calls[i];

		check_bad_call(bad);
		bad.call.kind = RMA_CALL_GET;
		if (bad.call.size && !bad.call.signal.window)
			check_bad_call(bad);
	}
	team_finish();
}

static void check_bad_argument_reaches_all(int operation, size_t word)
{
	team_start(3);

	struct proxy *proxy = proxy_open(RMA_15);
	struct guarded guarded = guarded_open(proxy);
	struct rma_call signal = signal_of(0, &guarded.window, word, 1);

	team_meet_while(NULL);
	proxy->may_fail = true;
	signal.operation = operation;
	if (team_rank() == 1) {
		CHECK_INT(proxy_post(proxy, signal), ==, RESULT_INVALID_ARGUMENT);
		CHECK_INT(log_take_warnings(""), ==, 1);
		proxy_await_error(proxy);
	} else {
		proxy_await_loss(proxy, 1);
	}
	guarded_close(proxy, &guarded);
	proxy_close(proxy);
	team_finish();
}

TEST_CASE(signal_past_its_window_fails_the_ranks_that_may_wait_for_it, IN_WRITE)
{
	check_bad_argument_reaches_all(RMA_ADD, SIZE / WORD);
}

TEST_CASE(signal_of_an_unknown_operation_fails_the_ranks_that_may_wait_for_it, IN_WRITE)
{
	check_bad_argument_reaches_all(RMA_ADD + 1, 0);
}

static void check_refused(int result)
{
	CHECK_INT(result, ==, RESULT_INVALID_ARGUMENT);
	CHECK_INT(log_take_warnings(""), ==, 1);
}

TEST_CASE(calls_without_their_objects_are_refused, IN_WRITE)
{
	struct buffer buffer = { .data = (char[8]){ 0 }, .size = 8, .memory = MEMORY_HOST };
	char handle[HANDLE_BYTES];
	void *output;

	team_start(1);

	struct rma_group none = { .rma = rma_open(RMA_15, COMMUNICATOR), .ranks = 1 };
	struct rma no_instance = rma_load(RMA_15);

	check_refused(rma_listen(&no_instance, 0, handle, &output));
	check_refused(rma_listen(&none.rma, 0, NULL, &output));
	check_refused(rma_listen(&none.rma, 99, handle, &output));
	check_refused(rma_connect(&none, (void *[]){ handle }, NULL, NULL));
	check_refused(rma_create_context(&none, 1));
	check_refused(rma_register(&none, &buffer, 0, &output));
	check_refused(rma_deregister(&none, handle));
	check_refused(rma_post(&none, &(struct rma_call){ 0 }, &output));
	check_refused(rma_post(&none, &(struct rma_call){ .kind = RMA_CALL_FLUSH }, &output));
	check_refused(rma_test(&none, handle, &(bool){ 0 }));
	check_refused(rma_progress(&none));
	CHECK_OK(rma_deregister(&none, NULL));
	CHECK_OK(rma_close_listen(&none.rma, NULL));
	CHECK_OK(rma_close(&none));
	CHECK_OK(rma_finalize(&none.rma));
	team_finish();
}

TEST_CASE(bad_registration_or_deregistration_is_refused_and_the_group_goes_on, IN_WRITE)
{
	team_start(1);

	struct proxy *proxy = proxy_open(RMA_15), *other = proxy_open(RMA_15);
	struct window words = window_open(proxy, MEMORY_HOST, SIZE, 0);
	struct window foreign = window_open(other, MEMORY_HOST, SIZE, 0);
	const struct buffer bad[] = {
		{ .data = NULL, .size = SIZE, .memory = MEMORY_HOST },
		{ .data = words.buffer.data, .size = -SIZE, .memory = MEMORY_HOST },
		{ .data = words.buffer.data, .size = SIZE, .memory = 64 },
	};
	void *handle;

	for (int i = 0; i < LENGTH(bad); i++)
		check_refused(rma_register(&proxy->group, &bad[i], 0, &handle));
	check_refused(rma_deregister(&proxy->group, foreign.handle));
	check_refused(rma_deregister(&proxy->group, (char *)words.handle - 1));
	check_refused(rma_test(&proxy->group, NULL, &(bool){ 0 }));
	window_close(other, &foreign);
	check_refused(rma_deregister(&other->group, foreign.handle));
	proxy_post(proxy, signal_of(0, &words, 0, 1));
	PROXY_AWAIT(proxy, word_load(&words, 0) == 1);
	window_close(proxy, &words);
	proxy_close(other);
	proxy_close(proxy);
	team_finish();
}

static void check_connect_is_refused(struct rma rma, int rank, int ranks, void *first_handle)
{
	struct meeting meeting;
	struct rma_group group = meeting_open(&meeting, rma);

	group.rank = rank;
	group.ranks = ranks;
	meeting.handles[0] = first_handle ?: meeting.handles[0];
	CHECK_INT(rma_connect(&group, meeting.handles, meeting.listener, NULL), !=, 0);
	CHECK_INT(log_take_warnings(""), ==, 1);
	check_refused(rma_connect(&group, meeting.handles, meeting.listener, NULL));
	CHECK_OK(rma_close_listen(&rma, meeting.listener));
}

TEST_CASE(connect_with_a_bad_rank_or_handle_is_refused, ON_EFA_DIRECT)
{
	char junk[HANDLE_BYTES], foreign[HANDLE_BYTES];
	void *listener;

	team_start(1);

	struct rma rma = rma_open(RMA_15, COMMUNICATOR);

	memset(junk, JUNK, sizeof(junk));
	CHECK_OK(rma_listen(&rma, 0, foreign, &listener));
	check_connect_is_refused(rma, -1, 1, NULL);
	check_connect_is_refused(rma, 1, 1, NULL);
	check_connect_is_refused(rma, 0, 1 << 20, NULL);
	check_connect_is_refused(rma, 0, 1, junk);
	check_connect_is_refused(rma, 0, 2, junk);
	check_connect_is_refused(rma, 0, 1, foreign);
	CHECK_OK(rma_close_listen(&rma, listener));
	CHECK_OK(rma_finalize(&rma));
	team_finish();
}

TEST_CASE(connect_without_handles_is_refused, ON_EFA_DIRECT)
{
	struct meeting meeting;

	team_start(1);

	struct rma rma = rma_open(RMA_15, COMMUNICATOR);
	struct rma_group group = meeting_open(&meeting, rma);

	check_refused(rma_connect(&group, NULL, meeting.listener, NULL));
	CHECK_OK(rma_close_listen(&rma, meeting.listener));
	CHECK_OK(rma_finalize(&rma));
	team_finish();
}

/* A record, as docs/wire-format.md gives it. */
struct record {
	uint16_t kind, defines;
	uint32_t window;
	uint64_t offset, into_offset;
	uint32_t into_window, size;
};

/* Added to the fields of the next record that leaves. */
static struct record damage;

static int damage_record(struct spy_call call)
{
	const struct fi_msg_rma *write = call.data;

	if (call.kind != CALL_WRITE || write->msg_iov->iov_len != sizeof(struct record))
		return 0;

	struct record *record = write->msg_iov->iov_base;

	record->kind += damage.kind;
	record->defines += damage.defines;
	record->window += damage.window;
	record->offset += damage.offset;
	record->into_offset += damage.into_offset;
	record->into_window += damage.into_window;
	record->size += damage.size;
	return 0;
}

/* The window before the guarded one has been deregistered, and the one before that is weft's. */
static void check_bad_record(struct record added, bool is_get)
{
	struct proxy *proxy = proxy_open(RMA_15);
	struct guarded stale = guarded_open(proxy);

	guarded_close(proxy, &stale);

	struct guarded good = guarded_open(proxy);

	team_meet_while(NULL);
	proxy->may_fail = true;
	if (team_rank() == 1) {
		damage = added;
		spy_intercept(damage_record);
		proxy_post(proxy, is_get ? get_of(0, &good.window, &good.window, 0, SIZE)
					 : signal_of(0, &good.window, 0, 1));
	}
	CHECK_INT(proxy_await_error(proxy), ==, RESULT_REMOTE);
	CHECK_INT(log_take_warnings(team_rank() ? "failed" : "failed: the peer sent"), ==, 1);
	spy_intercept(NULL);
	guarded_close(proxy, &good);
	proxy_close(proxy);
}

TEST_CASE(peers_signal_for_no_word_of_a_window_fails_the_group, ON_EFA_DIRECT)
{
	const struct record damages[] = {
		{ .window = -3 }, { .window = -2 },   { .window = 1 }, { .offset = SIZE },
		{ .offset = 4 },  { .offset = -8 },   { .kind = 1 },   { .kind = 7 },
		{ .defines = 1 }, { .defines = 512 },
	};

	team_start(2);
	for (int i = 0; i < LENGTH(damages); i++)
		check_bad_record(damages[i], false);
	team_finish();
}

TEST_CASE(peers_get_beyond_a_window_fails_the_group, WITH_FAILOVER)
{
	const struct record damages[] = {
		{ .window = -1 },      { .window = -2 },      { .offset = 1 },
		{ .into_window = -1 }, { .into_window = -2 }, { .into_offset = 1 },
		{ .size = -SIZE },
	};

	team_start(2);
	for (int i = 0; i < LENGTH(damages); i++)
		check_bad_record(damages[i], true);
	team_finish();
}
