/* Providers that report errors, refuse for ever, or fall silent. */
#include "simulation/directed.h"

static struct {
	enum flight_kind kind;
	int error, status;
} spoiled;

static void spoil(struct flight *flight)
{
	if (flight->kind != spoiled.kind)
		return;
	flight->error = spoiled.error;
	flight->status = spoiled.status;
}

static void expect_write_error(int error, int status, int result, const char *warning)
{
	connect_pair();
	spoiled.kind = FLIGHT_WRITE;
	spoiled.error = error;
	spoiled.status = status;
	weather.tap = spoil;
	job_post(&pair.flow.receiver);
	expect_failure(&pair.flow.sender, result, warning);
	expect_failure(&pair.flow.receiver, RESULT_REMOTE, "gave it up");
	pair_end();
}

TEST_CASE(efa_status_decides_the_blame_and_the_advice, 0)
{
	host_is(EFA_DIRECT);
	expect_write_error(FI_ECANCELED, NIC_FLUSHED, RESULT_SYSTEM, "earlier fault");
	expect_write_error(FI_EINVAL, NIC_INTERNAL, RESULT_SYSTEM, "local NIC");
	expect_write_error(FI_EINVAL, NIC_BAD_LOCAL_KEY, RESULT_SYSTEM, "no longer registered");
	expect_write_error(FI_EINVAL, NIC_BAD_REMOTE_KEY, RESULT_REMOTE, "has deregistered");
	expect_write_error(FI_ECONNABORTED, NIC_TIMEOUT, RESULT_REMOTE, "stopped answering");
	expect_write_error(FI_EHOSTUNREACH, 15, RESULT_REMOTE, "security group");
	expect_write_error(FI_EINVAL, 18, RESULT_REMOTE, "immediate data differently");
	expect_write_error(FI_EINVAL, 99, RESULT_SYSTEM, "FI_LOG_LEVEL");
}

TEST_CASE(error_code_decides_the_blame_elsewhere, 0)
{
	host_is(VERBS);
	expect_write_error(-FI_ECONNRESET, 0, RESULT_REMOTE, "firewall");
	expect_write_error(FI_ETRUNC, 0, RESULT_REMOTE, "same counts");
	expect_write_error(FI_ENOMEM, 0, RESULT_SYSTEM, "short of memory");
	expect_write_error(FI_EIO, 0, RESULT_SYSTEM, "FI_LOG_LEVEL");
}

TEST_CASE(fatal_status_fails_a_handshake_on_its_lane, 0)
{
	host_is(EFA_DIRECT);
	pair_begin(1, NEWEST_VERSION, 1);
	provider_report_error(pair.endpoints[RECEIVER], FI_EINVAL, NIC_INTERNAL, false);
	expect_failure(&pair.flow.receiver, RESULT_SYSTEM, "making a connection failed");
	pair_end();
}

TEST_CASE(broken_queue_fails_its_connections, 0)
{
	host_is(EFA_DIRECT);
	for (enum call call = CALL_READ_QUEUE; call <= CALL_READ_ERROR; call++) {
		connect_pair();
		provider_report_error(pair.endpoints[RECEIVER], FI_EIO, 0, false);
		weather.errors[call] = -FI_EIO;
		expect_failure(&pair.flow.receiver, RESULT_SYSTEM, "reading completions");
		pair_end();
	}
}

TEST_CASE(failed_post_fails_its_request_or_its_lane, 0)
{
	host_is(EFA_DIRECT);
	connect_pair();
	job_post(&pair.flow.receiver);
	weather.errors[CALL_SEND] = -FI_EINVAL;
	expect_failure(&pair.flow.sender, RESULT_SYSTEM, "a write");
	pair_end();
	connect_pair();
	job_post(&pair.flow.receiver);
	weather.errors[CALL_RECEIVE] = -FI_EINVAL;
	expect_failure(&pair.flow.sender, RESULT_SYSTEM, "posting a receive");
	pair_end();
}

TEST_CASE(endless_refusal_times_out_where_it_means_a_dead_peer, 0)
{
	host_is(TCP_WRITE);
	pair_begin(1, NEWEST_VERSION, 1);
	weather.errors[CALL_SEND] = -FI_EAGAIN;
	expect_failure(&pair.flow.sender, RESULT_REMOTE, "the handshake");
	CHECK(machine.now > SECONDS(personality.peer_timeout));
	pair_end();
	connect_pair();
	job_post(&pair.flow.receiver);
	weather.errors[CALL_SEND] = -FI_EAGAIN;
	expect_failure(&pair.flow.sender, RESULT_REMOTE, "timed out");
	pair_end();
}

TEST_CASE(long_refusal_is_no_error_on_efa, 0)
{
	host_is(EFA_DIRECT);
	connect_pair();
	weather.errors[CALL_SEND] = -FI_EAGAIN;
	while (machine.now < MILLISECONDS(30000))
		pair_step();
	weather.errors[CALL_SEND] = 0;
	expect_success();
	pair_end();
}

/* Leaves a write posted, and the network frozen. */
static void start_write(void)
{
	connect_pair();
	job_post(&pair.flow.receiver);
	network_run(100);
	weather.is_frozen = true;
	job_post(&pair.flow.sender);
	CHECK(pair.flow.sender.jobs[0].request);
}

TEST_CASE(error_of_no_operation_fails_only_a_write_that_stays_out, 0)
{
	host_is(EFA_WRITE);
	for (int as_event = 0; as_event <= 1; as_event++) {
		start_write();
		for (int rail = 0; rail < personality.rails[0]; rail++)
			provider_report_error(pair.endpoints[SENDER] + 2 * rail, FI_ECONNABORTED,
					      4126, as_event);
		expect_failure(&pair.flow.sender, RESULT_REMOTE, "a first write");
		pair_end();
	}
	start_write();
	provider_report_error(pair.endpoints[SENDER], FI_ECONNABORTED, 4126, false);
	job_test(&pair.flow.sender, pair.flow.sender.jobs);
	weather.is_frozen = false;
	pass_time(3000);
	expect_success();
	pair_end();
}

TEST_CASE(error_of_no_operation_is_ignored_in_the_tagged_protocol, 0)
{
	host_is(EFA_TAGGED);
	connect_pair();
	provider_report_error(pair.endpoints[SENDER], FI_ECONNABORTED, 4126, false);
	provider_report_error(pair.endpoints[SENDER], 0, 0, true);
	pass_time(3000);
	expect_success();
	pair_end();
}

TEST_CASE(old_fabric_efa_is_left_open_while_a_send_is_unanswered, 0)
{
	personality_set(EFA_WRITE);
	personality.version = FI_VERSION(2, 1);
	run_discover();
	connect_pair();
	expect_success();
	pair_end();
	start_write();
	side_close(&pair.flow.sender, true);
	rank_close(&pair.ranks[SENDER]);
	CHECK_INT(log_take_warnings("left open"), ==, 1);
	CHECK(provider_contexts() > audit_lanes().contexts);
	case_end_with_leftovers();
}

TEST_CASE(failed_flush_and_failed_copy_to_the_gpu_blame_no_peer, 0)
{
	host_is(EFA_DIRECT);
	for (int eager = 0; eager <= audit_gpu_is_offered(); eager++) {
		connect_pair();
		spoiled.kind = eager ? FLIGHT_WRITE : FLIGHT_READ;
		spoiled.error = FI_ECONNABORTED;
		spoiled.status = NIC_TIMEOUT;
		weather.tap = spoil;
		pair.flow.messages[0].size = eager ? 100 : 512;
		pair.flow.receiver.memory = audit_gpu_is_offered() ? MEMORY_GPU : MEMORY_HOST;
		pair.flow.receiver.always_flushes = true;
		job_post(&pair.flow.sender);
		job_post(&pair.flow.receiver);
		network_run(100);
		job_post(&pair.flow.sender);
		expect_failure(&pair.flow.receiver, RESULT_SYSTEM,
			       eager ? "a copy into GPU memory" : "a flush");
		pair_end();
	}
}
