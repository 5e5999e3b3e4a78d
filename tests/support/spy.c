/*
 * What the spy has seen and been told. Its atomics are relaxed: ordering between the plugin's
 * threads that came from here would hide races from ThreadSanitizer.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "support/check.h"
#include "support/spy_internal.h"

#define LOAD(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define STORE(variable, value) atomic_store_explicit(&(variable), value, memory_order_relaxed)

struct table {
	void *copy[64];
	void *real;
	void (*patch)(void *copy);
};

static _Atomic int64_t values[SPY_VALUES];
static _Atomic enum spy_refusal refused;
static _Atomic uintptr_t watched_start, watched_size;
static spy_interceptor *_Atomic current_interceptor;
static size_t message_limit = SIZE_MAX;

int64_t spy_get(enum spy_value value)
{
	return LOAD(values[value]);
}

void spy_add(enum spy_value value, int64_t amount)
{
	atomic_fetch_add_explicit(&values[value], amount, memory_order_relaxed);
}

void spy_set(enum spy_value value, int64_t amount)
{
	STORE(values[value], amount);
}

void spy_refuse(enum spy_refusal refusals)
{
	STORE(refused, refusals);
}

bool spy_refuses(enum spy_refusal kind)
{
	if (!(LOAD(refused) & kind))
		return false;
	spy_add(SPY_REFUSALS, 1);
	return true;
}

void spy_intercept(spy_interceptor *interceptor)
{
	STORE(current_interceptor, interceptor);
}

int spy_verdict(enum spy_call_kind kind, const void *data)
{
	spy_interceptor *interceptor = LOAD(current_interceptor);

	return interceptor ? interceptor((struct spy_call){ kind, data }) : 0;
}

void spy_limit_messages(size_t size)
{
	message_limit = size;
}

size_t spy_message_limit(void)
{
	return message_limit;
}

void spy_watch(const void *data, size_t size)
{
	STORE(watched_start, (uintptr_t)data);
	STORE(watched_size, size);
}

void spy_note_piece(const void *data, size_t size)
{
	uintptr_t offset = (uintptr_t)data - LOAD(watched_start);

	if (size && offset < LOAD(watched_size)) {
		spy_add(SPY_PIECES, 1);
		spy_add(SPY_PIECES_OFF_128, offset % 128 != 0);
	}
}

void *spy_table(void *real, void (*patch)(void *copy))
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct table tables[64];
	size_t size = *(size_t *)real; /* may be more than these headers know */
	struct table *table = tables;

	pthread_mutex_lock(&lock);
	while (table->real && (table->real != real || table->patch != patch))
		CHECK(++table < tables + LENGTH(tables));
	if (!table->real) {
		CHECK_INT(size, <=, sizeof(table->copy));
		table->real = real;
		table->patch = patch;
		patch(memcpy(table->copy, real, size));
	}
	pthread_mutex_unlock(&lock);
	return table->copy;
}

void *spy_real_table(const void *copy)
{
	return ((const struct table *)copy)->real;
}
