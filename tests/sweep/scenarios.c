/* What is swept. Faults begin where a scenario says so, and reach as far as it lets them. */
#include <string.h>

#include "support/suite.h"
#include "sweep/hooks.h"
#include "sweep/sweep.h"
#include "sweep/trial.h"

#define SMALL ((size_t)1000)
#define MEDIUM (32 * KIB)
#define STRIPED (256 * KIB + 128)
#define SIZE_LIMIT (16 * KIB)
#define SPARE ((size_t)64)

enum { SEED = 1, LONG_WAIT = 300, SHORT_WAIT = 32 };

/* The case's parameters, which its runs inherit. */
static struct parameters {
	int version, memory, speed;
	size_t size;
	enum way way;
	enum side leaver;
	bool lacks_context, has_one_endpoint;
} given;

static void sweep_with(void (*scenario)(void), struct parameters parameters)
{
	given = parameters;
	if (!given.version)
		given.version = NEWEST_VERSION;
	if (!given.memory)
		given.memory = setup_memory();
	sweep(scenario);
}

#define SWEEP(scenario, ...) sweep_with(scenario, (struct parameters){ __VA_ARGS__ })

static void init_both(void)
{
	trial_init(SENDER, given.version);
	trial_init(RECEIVER, given.version);
}

static void establish(void)
{
	init_both();
	if (given.has_one_endpoint)
		hook_limit_endpoints(1);
	trial_connect();
}

static struct slice open_slice(enum side side, int memory, size_t size)
{
	enum way way = memory == MEMORY_GPU ? BY_DMABUF : BY_POINTER;

	return buffer_slice(trial_buffer(side, memory, size + SPARE, way), 0, size);
}

struct message {
	struct request *send, *receive;
};

static struct message prepare(int from_memory, size_t size)
{
	struct slice source = open_slice(SENDER, from_memory, size);
	struct slice room = open_slice(RECEIVER, given.memory, size + SPARE);
	struct request *receive = trial_receive(1, &room, &size, SEED);

	return (struct message){ trial_send(source, SEED), receive };
}

/* What a fault has spared must still work. */
static void carry_on(void)
{
	faults_end();
	prepare(MEMORY_HOST, MEDIUM);
	trial_finish();
}

static void init(void)
{
	if (given.lacks_context)
		cuda_drop_context();
	faults_begin();
	trial_init(SENDER, NEWEST_VERSION);
}

TEST_CASE(init_survives_any_fault, ANYWHERE)
{
	sweep_from_first_init(init);
}

TEST_CASE(init_without_a_cuda_context_survives_any_fault, WITH_GPU)
{
	given.lacks_context = true;
	sweep_from_first_init(init);
}

static void init_on_card(void)
{
	struct net net = net_in_library(NULL, NEWEST_VERSION);

	init();
	faults_end();
	if (outcome->failed_call)
		return;

	struct properties properties = properties_of(&net, 0);

	CHECK_INT(properties.speed, ==, given.speed);
	CHECK_INT(properties.pci_path != NULL, ==,
		  strstr(pretence.card_path, CARD_ADDRESS) != NULL);
}

TEST_CASE(init_on_an_ethernet_card_survives_any_fault, ON_TCP)
{
	/* Below the card are names that only resemble a PCI address. */
	pretence.card_path = "/sys/devices/" CARD_ADDRESS "/virtio123456/0000:00-00.0/0000:00:00-0";
	pretence.card_speed = "25000";
	given.speed = 25000;
	sweep_from_first_init(init_on_card);
}

TEST_CASE(init_on_a_virtual_interface_survives_any_fault, ON_TCP | IN_WRITE)
{
	pretence.card_path = "/sys/devices/vif-0";
	pretence.card_speed = "-1";
	given.speed = 10000; /* weft's guess */
	sweep_from_first_init(init_on_card);
}

static void connect_both(void)
{
	init_both();
	faults_begin();
	trial_connect();
	carry_on();
}

TEST_CASE(connect_survives_any_fault, ANYWHERE)
{
	SWEEP(connect_both, .memory = MEMORY_HOST);
}

static void register_twice(void)
{
	establish();
	faults_begin();

	struct buffer *source = trial_buffer(SENDER, given.memory, MEDIUM, given.way);
	struct buffer *sink = trial_buffer(RECEIVER, given.memory, MEDIUM, given.way);
	struct slice room = buffer_whole(sink);

	trial_register_again(source, 0, MEDIUM, given.memory);
	trial_register_again(sink, 0, MEDIUM, given.memory);
	faults_end();
	trial_receive(1, &room, &room.size, SEED);
	trial_send(buffer_whole(source), SEED);
	trial_finish();
}

TEST_CASE(registering_host_memory_survives_any_fault, ANYWHERE)
{
	SWEEP(register_twice, .memory = MEMORY_HOST);
}

TEST_CASE(registering_nccls_dmabuf_survives_any_fault, WITH_GPU)
{
	SWEEP(register_twice, .way = BY_DMABUF);
}

TEST_CASE(registering_by_an_own_dmabuf_survives_any_fault, WITH_GPU)
{
	SWEEP(register_twice, .way = BY_POINTER);
}

TEST_CASE(registering_past_an_unusable_dmabuf_survives_any_fault, WITH_GPU)
{
	SWEEP(register_twice, .way = BY_UNUSABLE_DMABUF);
}

TEST_CASE(registering_on_an_old_kernel_survives_any_fault, ON_TCP)
{
	pretence.old_kernel = true;
	SWEEP(register_twice, .memory = MEMORY_HOST);
}

/* An empty one, and two to which the cache gives the same hash. */
static void register_parts(void)
{
	establish();

	struct buffer *whole = trial_buffer(SENDER, MEMORY_HOST, MEDIUM, BY_POINTER);

	faults_begin();
	trial_register_again(whole, 0, 0, MEMORY_HOST);
	trial_register_again(whole, 0, SMALL, MEMORY_HOST);
	trial_register_again(whole, 31, SMALL - 1, MEMORY_HOST);
	faults_end();
}

TEST_CASE(registering_parts_of_a_buffer_survives_any_fault, ON_TCP)
{
	SWEEP(register_parts, .memory = MEMORY_HOST);
}

static void register_unfit_memory(void)
{
	establish();

	struct buffer *buffer = trial_buffer(SENDER, given.memory, MEDIUM, BY_POINTER);

	pretence.managed_memory = given.memory == MEMORY_GPU;
	trial_expect_errors();
	faults_begin();
	trial_register_again(buffer, 0, MEDIUM, MEMORY_GPU);
	FAIL("it was taken for GPU memory");
}

TEST_CASE(host_memory_never_passes_for_gpu_memory, WITH_GPU)
{
	SWEEP(register_unfit_memory, .memory = MEMORY_HOST);
}

TEST_CASE(managed_memory_never_passes_for_gpu_memory, WITH_GPU)
{
	SWEEP(register_unfit_memory, .memory = MEMORY_GPU);
}

TEST_CASE(registering_peer_memory_survives_any_fault, WITH_GPU)
{
	setting("WEFT_DMABUF", "0");
	SWEEP(register_twice, .way = BY_POINTER);
}

static void transfer(void)
{
	establish();

	struct message message = prepare(given.memory, given.size);

	faults_begin();
	trial_post(message.receive);
	trial_idle();
	trial_finish();
	carry_on();
}

TEST_CASE(message_survives_any_fault, ANYWHERE)
{
	SWEEP(transfer, .size = MEDIUM);
}

TEST_CASE(advertised_message_of_v8_survives_any_fault, IN_TAGGED)
{
	SWEEP(transfer, .size = MEDIUM, .version = 8);
}

TEST_CASE(striped_message_survives_any_fault, WITH_RAILS)
{
	SWEEP(transfer, .size = STRIPED);
}

TEST_CASE(empty_message_survives_any_fault, ANYWHERE)
{
	SWEEP(transfer, .size = 0);
}

TEST_CASE(message_above_the_providers_limit_survives_any_fault, OFF_CXI)
{
	spy_limit_messages(SIZE_LIMIT);
	SWEEP(transfer, .size = 2 * SIZE_LIMIT + SMALL);
}

static void transfer_group(void)
{
	static const size_t sizes[] = { MEDIUM, 0, 4 * KIB };
	struct slice sources[LENGTH(sizes)], rooms[LENGTH(sizes)];

	establish();
	for (int i = 0; i < LENGTH(sizes); i++) {
		sources[i] = open_slice(SENDER, given.memory, sizes[i]);
		rooms[i] = open_slice(RECEIVER, given.memory, sizes[i] + SPARE);
		sources[i].tag = rooms[i].tag = i;
	}
	trial_receive(LENGTH(sizes), rooms, sizes, SEED);
	for (int i = LENGTH(sizes) - 1; i >= 0; i--)
		trial_send(sources[i], SEED + i);
	faults_begin();
	trial_finish();
	carry_on();
}

TEST_CASE(group_survives_any_fault, IN_WRITE)
{
	SWEEP(transfer_group, .version = NEWEST_VERSION);
}

static void send_first(void)
{
	establish();

	struct message message = prepare(MEMORY_HOST, SMALL);

	faults_begin();
	trial_post(message.send);
	trial_idle();
	trial_finish();
	carry_on();
}

TEST_CASE(eager_message_into_host_memory_survives_any_fault, ANYWHERE)
{
	SWEEP(send_first, .memory = MEMORY_HOST);
}

TEST_CASE(eager_message_into_gpu_memory_survives_any_fault, WITH_GPU)
{
	SWEEP(send_first, .memory = MEMORY_GPU);
}

/* Long enough for the checks that only some polls make. */
static void wait_for_message(void)
{
	establish();

	struct message message = prepare(given.memory, MEDIUM);

	trial_post(message.receive);
	trial_idle();
	faults_begin();
	trial_poll(message.receive, LONG_WAIT);
	faults_end();
	trial_finish();
}

TEST_CASE(waiting_receive_survives_any_fault, ANYWHERE)
{
	SWEEP(wait_for_message, .version = NEWEST_VERSION);
}

static void flush(void)
{
	establish();

	struct message message = prepare(given.memory, given.size);

	trial_finish();
	faults_begin();
	trial_flush(message.receive);
	trial_finish();
	carry_on();
}

TEST_CASE(flush_survives_any_fault, ANYWHERE)
{
	SWEEP(flush, .size = STRIPED);
}

/* One side leaves with its request open, and the other then makes its own. */
static void abort_transfer(void)
{
	establish();

	struct message message = prepare(given.memory, given.size);

	trial_post(message.receive);
	trial_idle();
	if (given.leaver == SENDER)
		trial_post(message.send);
	trial_expect_errors();
	faults_begin();
	trial_close(given.leaver);
	/* The NIC may hand the closed region's key out again. */
	open_slice(given.leaver == SENDER ? RECEIVER : SENDER, MEMORY_HOST, SMALL);
	trial_linger();
}

TEST_CASE(receivers_abort_survives_any_fault, ANYWHERE)
{
	SWEEP(abort_transfer, .size = MEDIUM, .leaver = RECEIVER);
}

TEST_CASE(senders_abort_survives_any_fault, ANYWHERE)
{
	SWEEP(abort_transfer, .size = STRIPED, .leaver = SENDER);
}

TEST_CASE(abort_on_a_shared_lane_survives_any_fault, ANYWHERE)
{
	setting("WEFT_MAX_LANES", "1");
	/* Off efa-direct, only a NIC that has run out makes communicators share. On tcp none do. */
	SWEEP(abort_transfer, .size = MEDIUM, .leaver = RECEIVER,
	      .has_one_endpoint = setup_has(IN_TAGGED) && !setup_has(ON_TCP));
}

static void abort_handshake(void)
{
	init_both();
	trial_listen();
	trial_shake_hands(SENDER);
	trial_expect_errors();
	faults_begin();
	trial_close_listener();
	for (int i = 0; i < SHORT_WAIT; i++)
		trial_shake_hands(SENDER);
}

TEST_CASE(aborted_handshake_survives_any_fault, ANYWHERE)
{
	SWEEP(abort_handshake, .version = NEWEST_VERSION);
}

static void close_both(void)
{
	establish();
	prepare(given.memory, MEDIUM);
	trial_finish();
	faults_begin();
}

TEST_CASE(close_survives_any_fault, ANYWHERE)
{
	SWEEP(close_both, .version = NEWEST_VERSION);
}
