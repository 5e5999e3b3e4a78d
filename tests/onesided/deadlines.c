/* No collective step waits for ever for a rank that is dead, absent or of another mind. */
#include <pthread.h>
#include <unistd.h>

#include "onesided/proxy.h"

enum { ABSENT = 1 };

static volatile uint32_t aborted;

static int try_to_connect(struct meeting *meeting, struct rma_group *group)
{
	int result = rma_connect(group, meeting->handles, meeting->listener, &aborted);

	CHECK_OK(rma_close_listen(&group->rma, meeting->listener));
	return result;
}

static void finish(const struct rma_group *group)
{
	team_meet_while(NULL);
	CHECK_OK(rma_finalize(&group->rma));
	team_finish();
}

/* It has not said which process it is. */
static void check_connect_fails(struct meeting *meeting, struct rma_group *group)
{
	CHECK_INT(try_to_connect(meeting, group), ==, RESULT_REMOTE);
	log_take_warnings("the path from");
	log_take_warnings("gets no answer");
	CHECK_INT(log_take_warnings_like("*failed*"), ==, 1);
}

TEST_CASE(connect_fails_when_a_rank_has_died, IN_WRITE)
{
	struct meeting meeting;

	team_start(3);

	struct rma_group group = meeting_open(&meeting, rma_open(RMA_15, COMMUNICATOR));

	if (team_rank() == ABSENT)
		team_die();
	team_await_end(ABSENT);
	CHECK_INT(try_to_connect(&meeting, &group), ==, RESULT_REMOTE);
	CHECK_INT(log_take_warnings_like("*, rank 1*"), ==, 1);
	finish(&group);
}

TEST_CASE(connect_gives_up_on_a_rank_that_never_calls_it, IN_WRITE)
{
	struct meeting meeting;

	setting("WEFT_PEER_TIMEOUT", "1");
	team_start(3);

	struct rma_group group = meeting_open(&meeting, rma_open(RMA_15, COMMUNICATOR));

	if (team_rank() != ABSENT) {
		CHECK_INT(try_to_connect(&meeting, &group), ==, RESULT_REMOTE);
		CHECK_INT(log_take_warnings_like("*, rank 1*"), ==, 1);
	}
	team_meet_while(NULL);
	if (team_rank() == ABSENT)
		check_connect_fails(&meeting, &group);
	finish(&group);
}

static void *abort_soon(void *unused)
{
	usleep(30000);
	__atomic_store_n(&aborted, 1, __ATOMIC_RELAXED);
	return NULL;
}

/* Otherwise these two would wait for longer than a case may take. */
TEST_CASE(abort_flag_ends_connect, IN_WRITE)
{
	struct meeting meeting;
	pthread_t thread;

	team_start(2);

	struct rma_group group = meeting_open(&meeting, rma_open(RMA_17, COMMUNICATOR));

	if (team_rank() != ABSENT) {
		CHECK_OK(pthread_create(&thread, NULL, abort_soon, NULL));
		CHECK_INT(try_to_connect(&meeting, &group), !=, 0);
		CHECK_INT(log_take_warnings("was aborted"), ==, 1);
		CHECK_OK(pthread_join(thread, NULL));
	}
	finish(&group);
}

static int try_to_register(const struct rma_group *group)
{
	struct buffer buffer = buffer_alloc(setup_memory(), 4 * KIB);
	void *handle;
	int result = rma_register(group, &buffer, 0, &handle);

	buffer_free(&buffer);
	return result;
}

static struct rma_group connect_team(int ranks)
{
	struct meeting meeting;

	team_start(ranks);

	struct rma_group group = meeting_open(&meeting, rma_open(RMA_17, COMMUNICATOR));

	CHECK_OK(try_to_connect(&meeting, &group));
	team_meet_while(NULL);
	return group;
}

TEST_CASE(abort_flag_ends_a_registration, IN_WRITE)
{
	struct rma_group group = connect_team(2);
	pthread_t thread;

	if (team_rank() != ABSENT) {
		CHECK_OK(pthread_create(&thread, NULL, abort_soon, NULL));
		CHECK_INT(try_to_register(&group), !=, 0);
		CHECK_INT(log_take_warnings("was aborted"), ==, 1);
		CHECK_OK(pthread_join(thread, NULL));
	}
	finish(&group);
}

static void check_registration_names_it(const struct rma_group *group)
{
	if (team_rank() != ABSENT) {
		CHECK_INT(try_to_register(group), ==, RESULT_REMOTE);
		check_named(ABSENT);
	}
	finish(group);
}

static int die_in_registration(struct spy_call call)
{
	if (call.kind == CALL_REGISTER)
		team_die();
	return 0;
}

TEST_CASE(registration_fails_when_a_rank_dies_in_it, IN_WRITE)
{
	struct rma_group group = connect_team(3);

	if (team_rank() == ABSENT) {
		spy_intercept(die_in_registration);
		try_to_register(&group);
	}
	check_registration_names_it(&group);
}

TEST_CASE(registration_fails_when_a_rank_has_finished, IN_WRITE)
{
	struct rma_group group = connect_team(3);

	if (team_rank() == ABSENT)
		CHECK_OK(rma_close(&group));
	check_registration_names_it(&group);
}

TEST_CASE(registration_gives_up_on_a_rank_that_never_calls_it, IN_WRITE)
{
	setting("WEFT_PEER_TIMEOUT",
		"3"); /* The connect before it must fit too, on a busy machine. */

	struct rma_group group = connect_team(3);

	check_registration_names_it(&group);
}

static void check_refusal(const char *reason)
{
	struct meeting meeting;
	struct rma_group group = meeting_open(&meeting, rma_open(RMA_15, COMMUNICATOR));

	CHECK_INT(try_to_connect(&meeting, &group), !=, 0);
	*team_number(0) += log_take_warnings(reason);
	log_take_warnings("failed");
	finish(&group);
	CHECK_INT(*team_number(0), >, 0);
}

TEST_CASE(ranks_that_disagree_on_failover_are_refused, WITH_FAILOVER)
{
	setting_number("WEFT_FAILOVER", team_start(2));
	check_refusal("WEFT_FAILOVER");
}

TEST_CASE(ranks_whose_nics_treat_immediates_differently_are_refused, ON_EFA_DIRECT)
{
	setting("SOFTEFA_CAPS", team_start(2) ? "read,write" : "read,write,unsolicited");
	check_refusal("treat immediate data differently");
}
