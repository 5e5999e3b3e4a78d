#include "support/job.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/process.h"
#include "support/suite.h"

enum { DIRECTORS_HOST = 63, PAUSE_MS = 10, DEADLINE_MS = 60000 };

struct job_state *job;

static struct job_plan plan;
static int starting_rank, flow_count, fabric_file;
static struct {
	struct peer process;
	bool runs, may_leak;
} members[JOB_RANKS];
static bool written_off[JOB_FLOWS];

static void become_rank(const struct peer *director)
{
	setting_number("SOFTEFA_HOST", starting_rank);
	if (plan.prepare)
		plan.prepare(starting_rank);
	rank_run(starting_rank, director);
}

static void make_own_fabric(void)
{
	char path[64];

	fabric_file = memfd_create("fabric", MFD_CLOEXEC);
	CHECK(fabric_file >= 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fabric_file);
	setting("SOFTEFA_FABRIC", path);
}

void job_start(struct job_plan wanted)
{
	plan = wanted;
	plan.ranks = plan.ranks ?: 2;
	CHECK_INT(plan.ranks, <=, JOB_RANKS);
	job = mmap(NULL, sizeof(*job), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(job != MAP_FAILED);
	job->version = plan.version ?: NEWEST_VERSION;
	job->pause_ms = plan.pause_ms ?: PAUSE_MS;
	setting("SOFTEFA_YIELD", "0");
	/* Filling queues of full depth is most of what a short job would cost. */
	CHECK_OK(setenv("SOFTEFA_RQ_DEPTH", "512", false));
	make_own_fabric();
	for (starting_rank = 0; starting_rank < plan.ranks; starting_rank++) {
		members[starting_rank].process = peer_start(become_rank);
		members[starting_rank].runs = true;
	}
	setting_number("SOFTEFA_HOST", DIRECTORS_HOST);
	if (rig_is_present())
		rig_inject("clear"); /* This opens the fabric while its path is good. */
}

static void check_flows(void)
{
	for (int flow = 0; flow < flow_count; flow++)
		for (enum side side = 0; side < SIDES && !written_off[flow]; side++)
			if (flow_end(flow, side)->error)
				FAIL("rank %d got error %d on flow %d", flow_end(flow, side)->rank,
				     flow_end(flow, side)->error, flow);
}

void job_finish(void)
{
	check_flows();
	for (int flow = 0; flow < flow_count; flow++) {
		const struct flow_end *ends = job->flows[flow].ends;

		if (!written_off[flow] && members[ends[SENDER].rank].runs &&
		    members[ends[RECEIVER].rank].runs)
			flow_drain(flow);
	}
	for (int rank = 0; rank < plan.ranks; rank++)
		if (members[rank].runs)
			rank_leave(rank);
	for (int rank = 0; rank < plan.ranks && plan.expected_warnings; rank++)
		rank_take_warnings(rank, plan.expected_warnings);
	for (int rank = 0; rank < plan.ranks; rank++)
		for (int i = 0; i < job->ranks[rank].line_count; i++) {
			const struct line *line = &job->ranks[rank].lines[i];

			if (line->is_warning && !line->taken)
				FAIL("unexpected warning of rank %d: %s", rank, line->text);
		}
	CHECK_OK(close(fabric_file));
}

void job_keep_waiting(int64_t since_ms, const char *file, int line, const char *condition)
{
	check_flows();
	if (now_ms() - since_ms > DEADLINE_MS)
		check_fail(file, line, "waited in vain for %s", condition);
	usleep(PAUSE_MS * 1000);
}

void job_linger(int milliseconds)
{
	for (struct period period = period_of(milliseconds); period_lasts(period);) {
		usleep(PAUSE_MS * 1000);
		check_flows();
	}
}

static int64_t ask(int rank, struct order order)
{
	int64_t answer;

	peer_write(rank_process(rank), &order, sizeof(order));
	peer_read(rank_process(rank), &answer, sizeof(answer));
	return answer;
}

const struct peer *rank_process(int rank)
{
	return &members[rank].process;
}

void rank_kill(int rank)
{
	peer_kill(rank_process(rank));
	members[rank].runs = false;
}

int rank_await_end(int rank)
{
	int status = process_wait(rank_process(rank)->pid);

	CHECK_OK(close(rank_process(rank)->socket));
	members[rank].runs = false;
	return status;
}

static void dismiss(int rank, struct order order)
{
	peer_write(rank_process(rank), &order, sizeof(order));
	CHECK_OK(rank_await_end(rank));
}

void rank_exit(int rank)
{
	dismiss(rank, (struct order){ .verb = ORDER_EXIT });
}

void rank_leave(int rank)
{
	dismiss(rank, (struct order){ .verb = ORDER_LEAVE, .number = members[rank].may_leak });
}

void rank_may_leak(int rank)
{
	members[rank].may_leak = true;
}

int64_t rank_count(int rank, int nic, const char *counter)
{
	return ask(rank, (struct order){ .verb = ORDER_COUNT, .number = nic, .name = counter });
}

static struct line *next_line(int rank, const struct line *after, const char *pattern)
{
	struct line *lines = job->ranks[rank].lines;

	for (long i = after ? after - lines + 1 : 0; i < RANK_LINES; i++)
		if (lines[i].written && !lines[i].taken && !fnmatch(pattern, lines[i].text, 0))
			return &lines[i];
	return NULL;
}

int rank_lines(int rank, const char *pattern)
{
	int count = 0;

	for (const struct line *line = NULL; (line = next_line(rank, line, pattern));)
		count++;
	return count;
}

static int take(int rank, const char *pattern, bool only_warnings)
{
	int count = 0;

	for (struct line *line = NULL; (line = next_line(rank, line, pattern));) {
		line->taken = line->is_warning || !only_warnings;
		count += line->taken;
	}
	return count;
}

int rank_take_lines(int rank, const char *pattern)
{
	return take(rank, pattern, false);
}

int rank_take_warnings(int rank, const char *pattern)
{
	return take(rank, pattern, true);
}

const struct line *rank_await_line(int rank, const char *pattern)
{
	struct line *line;

	for (int64_t since_ms = now_ms(); !(line = next_line(rank, NULL, pattern));)
		job_keep_waiting(since_ms, __FILE__, __LINE__, pattern);
	line->taken = true;
	return line;
}

const struct flow_end *flow_end(int flow, enum side side)
{
	return &job->flows[flow].ends[side];
}

int64_t flow_order(int flow, enum side side, int verb, int number)
{
	return ask(flow_end(flow, side)->rank,
		   (struct order){ .verb = verb, .flow = flow, .side = side, .number = number });
}

int flow_listen(int from, int to, struct traffic traffic)
{
	int index = flow_count++;

	CHECK_INT(index, <, JOB_FLOWS);

	struct flow *flow = &job->flows[index];
	flow->traffic = traffic;
	flow->traffic.seed += index;
	flow->ends[SENDER].rank = from;
	flow->ends[RECEIVER].rank = to;
	flow_order(index, RECEIVER, ORDER_BEGIN, 0);
	return index;
}

void flow_give_handle(int flow)
{
	flow_order(flow, SENDER, ORDER_BEGIN, 0);
}

int flow_connect(int from, int to, struct traffic traffic)
{
	int flow = flow_listen(from, to, traffic);

	flow_give_handle(flow);
	for (enum side side = 0; side < SIDES; side++)
		flow_order(flow, side, ORDER_THAW, 0);
	AWAIT(flow_end(flow, SENDER)->connected && flow_end(flow, RECEIVER)->connected);
	return flow;
}

static void set_limits(int flow, int limit)
{
	flow_order(flow, RECEIVER, ORDER_LIMIT, limit);
	flow_order(flow, SENDER, ORDER_LIMIT, limit);
}

static bool has_finished(int flow, int count)
{
	return flow_end(flow, SENDER)->finished >= count &&
	       flow_end(flow, RECEIVER)->finished >= count;
}

static int window_of(int flow)
{
	return job->flows[flow].traffic.window ?: NCCL_STEPS;
}

void flow_release(int flow)
{
	set_limits(flow, UNLIMITED);
}

int flow_start(int from, int to, struct traffic traffic)
{
	int flow = flow_connect(from, to, traffic);

	flow_release(flow);
	AWAIT(has_finished(flow, 2 * window_of(flow)));
	return flow;
}

void flows_advance(int messages)
{
	int goals[JOB_FLOWS] = { 0 };

	for (int flow = 0; flow < flow_count; flow++)
		goals[flow] = flow_end(flow, RECEIVER)->finished + window_of(flow) + messages;
	for (int flow = 0; flow < flow_count; flow++)
		AWAIT(written_off[flow] || has_finished(flow, goals[flow]));
}

int flow_drain(int flow)
{
	int sends = flow_order(flow, SENDER, ORDER_LIMIT, 0);
	int receives = flow_order(flow, RECEIVER, ORDER_LIMIT, 0);
	int total = sends > receives ? sends : receives;

	set_limits(flow, total);
	AWAIT(has_finished(flow, total));
	return total;
}

void flow_write_off(int flow)
{
	written_off[flow] = true;
}

int flow_await_error(int flow, enum side side)
{
	flow_write_off(flow);
	AWAIT(flow_end(flow, side)->error);
	return flow_end(flow, side)->error;
}
