#include "baton.h"

#include "base/clock.h"

void baton_init(struct baton *baton)
{
	*baton = (struct baton){ 0 };
	sem_init(&baton->turn[ROLE_CLIENT], true, 0);
	sem_init(&baton->turn[ROLE_SERVER], true, 0);
}

enum { GIVE = 1, AWAIT = 2 };

static void hand_over(struct baton *baton, enum role own, int steps)
{
	uint64_t start = clock_ns();

	if (steps & GIVE)
		sem_post(&baton->turn[!own]);
	while (steps & AWAIT && sem_wait(&baton->turn[own]))
		;
	baton->idle_nanoseconds[own] += clock_ns() - start;
}

int baton_exchange(struct baton *baton, enum role own, enum role first, turn_function turn,
		   void *argument)
{
	uint64_t exchange = baton->finished[own] + 1;
	bool finished = false;

	if (own != first)
		hand_over(baton, own, AWAIT);
	while (!finished || baton->finished[!own] < exchange) {
		enum turn_result result = finished ? TURN_FINISHED : turn(argument);

		if (result == TURN_FAILED)
			return -1;
		finished = result == TURN_FINISHED;
		if (finished)
			baton->finished[own] = exchange;
		if (finished && baton->finished[!own] >= exchange) {
			hand_over(baton, own, GIVE);
			break;
		}
		hand_over(baton, own, GIVE | AWAIT);
	}
	return 0;
}

static enum turn_result do_nothing(void *unused)
{
	return TURN_FINISHED;
}

void baton_barrier(struct baton *baton, enum role own)
{
	baton_exchange(baton, own, ROLE_CLIENT, do_nothing, NULL);
}
