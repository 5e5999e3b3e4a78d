#include "onesided/team.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/process.h"
#include "support/suite.h"

enum { SHORTEST_PAUSE_US = 100, LONGEST_PAUSE_US = 10000 };

static struct {
	struct {
		atomic_int pid, meetings;
		atomic_int ending; /* the status of waitpid() that it has announced */
		atomic_bool has_left, is_gone, wants_stop;
		char gathered[HANDLE_BYTES];
	} ranks[MAX_RANKS];
	_Atomic int64_t numbers[8];
} * shared;

static int own, size, fabric_file;
static bool is_stopped[MAX_RANKS];
static _Thread_local int pauses; /* since the latest news */

static void make_own_fabric(void)
{
	char path[64];

	fabric_file = memfd_create("fabric", MFD_CLOEXEC);
	CHECK(fabric_file >= 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fabric_file);
	setting("SOFTEFA_FABRIC", path);
}

int team_start(int ranks)
{
	CHECK_INT(ranks, <=, MAX_RANKS);
	size = ranks;
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	CHECK(shared != MAP_FAILED);
	setting("SOFTEFA_YIELD", "0");
	/* Filling queues of full depth is most of what a short case would cost. */
	CHECK_OK(setenv("SOFTEFA_RQ_DEPTH", "512", false));
	/* The rig has a GPU even where its NICs do not reach one. */
	if (!setup_has(WITH_GPU))
		CHECK_OK(setenv("WEFT_RMA", "1", false));
	make_own_fabric();
	shared->ranks[0].pid = getpid();
	for (int rank = 1; rank < ranks && !own; rank++) {
		pid_t child = process_fork();

		if (child)
			shared->ranks[rank].pid = child;
		else
			own = rank;
	}
	if (own)
		case_begin();
	setting_number("SOFTEFA_HOST", own);
	return own;
}

int team_rank(void)
{
	return own;
}

int team_size(void)
{
	return size;
}

static void reap(int rank)
{
	int status;

	if (shared->ranks[rank].is_gone ||
	    waitpid(team_pid(rank), &status, WNOHANG | WUNTRACED) <= 0)
		return;
	if (WIFSTOPPED(status)) {
		/* The software EFA may lose a signal to go on: see its manual. */
		if (!is_stopped[rank])
			team_resume(rank);
		return;
	}
	if (!shared->ranks[rank].has_left || status != shared->ranks[rank].ending)
		FAIL("rank %d has ended with status %#x", rank, status);
	shared->ranks[rank].is_gone = true;
}

void team_pause(void)
{
	int microseconds = SHORTEST_PAUSE_US + pauses * pauses / 4;

	for (int rank = 1; gettid() == team_pid(0) && rank < size; rank++)
		reap(rank);
	pauses += microseconds < LONGEST_PAUSE_US;
	usleep(microseconds);
}

void team_note_news(void)
{
	pauses = 0;
}

bool team_has_ended(int rank)
{
	return shared->ranks[rank].is_gone;
}

void team_await_end(int rank)
{
	while (!team_has_ended(rank))
		team_pause();
}

static void leave(int ending)
{
	CHECK(own);
	shared->ranks[own].ending = ending;
	shared->ranks[own].has_left = true;
}

void team_die(void)
{
	leave(W_EXITCODE(0, SIGKILL));
	raise(SIGKILL);
	abort();
}

void team_exit(int status)
{
	log_check_no_warnings();
	leave(W_EXITCODE(status, 0));
	exit(status);
}

void team_finish(void)
{
	if (own) {
		leave(0);
		case_end();
	}
	for (int rank = 1; rank < size; rank++)
		team_await_end(rank);
	if (rig_is_present())
		rig_inject("clear"); /* This opens the fabric while its path is good. */
	CHECK_OK(close(fabric_file));
}

void team_meet_while(void (*step)(void))
{
	int meeting = ++shared->ranks[own].meetings;

	team_note_news();
	for (int rank = 0; rank < size; rank++)
		while (shared->ranks[rank].meetings < meeting && !shared->ranks[rank].has_left) {
			if (step)
				step();
			team_pause();
		}
	team_note_news();
}

void team_gather(const void *own_bytes, size_t bytes, void *all)
{
	CHECK_INT(bytes, <=, HANDLE_BYTES);
	memcpy(shared->ranks[own].gathered, own_bytes, bytes);
	team_meet_while(NULL);
	for (int rank = 0; rank < size; rank++)
		memcpy((char *)all + rank * bytes, shared->ranks[rank].gathered, bytes);
	team_meet_while(NULL);
}

_Atomic int64_t *team_number(int index)
{
	CHECK_INT(index, <, LENGTH(shared->numbers));
	return &shared->numbers[index];
}

pid_t team_pid(int rank)
{
	return shared->ranks[rank].pid;
}

void team_stop(int rank)
{
	peer_pause(&(struct peer){ .pid = team_pid(rank) });
	is_stopped[rank] = true;
}

void team_resume(int rank)
{
	is_stopped[rank] = false;
	shared->ranks[rank].wants_stop = false;
	peer_resume(&(struct peer){ .pid = team_pid(rank) });
}

/* It spins, so that it is ahead of its progress thread when it goes on. */
void team_stop_self(void)
{
	shared->ranks[own].wants_stop = true;
	while (shared->ranks[own].wants_stop)
		sched_yield();
}

void team_await_stop(int rank)
{
	while (!shared->ranks[rank].wants_stop)
		team_pause();
	team_stop(rank);
}

/* When two ranks connect to each other at once, tcp rejects one, and never frees its reason. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void);

const char *__lsan_default_suppressions(void)
{
	return "leak:xnet_ep_disable\n";
}
