#include "baton.h"

void baton_init(struct baton *baton, bool spins)
{
	*baton = (struct baton){ .spins = spins };
	sem_init(&baton->turn[ROLE_CLIENT], true, 0);
	sem_init(&baton->turn[ROLE_SERVER], true, 0);
}

static void await_turn(struct baton *baton, enum role own)
{
	while (baton->spins ? sem_trywait(&baton->turn[own]) : sem_wait(&baton->turn[own]))
		;
}

int baton_exchange(struct baton *baton, enum role own, enum role first, turn_function turn,
		   void *argument)
{
	uint64_t exchange = baton->finished[own] + 1;
	bool finished = false;

	if (own != first)
		await_turn(baton, own);
	while (!finished || baton->finished[!own] < exchange) {
		enum turn_result result = finished ? TURN_FINISHED : turn(argument);

		if (result == TURN_FAILED)
			return -1;
		finished = result == TURN_FINISHED;
		if (finished)
			baton->finished[own] = exchange;

		/* Read before the other end may move. */
		bool is_last = finished && baton->finished[!own] >= exchange;

		sem_post(&baton->turn[!own]);
		if (is_last)
			break;
		await_turn(baton, own);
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
