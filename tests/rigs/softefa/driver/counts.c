/* Counts of driver calls and allocations. */
#include <stdatomic.h>

#include "soft_driver.h"
#include "softcuda.h"

static _Atomic uint64_t calls, live_allocations;
static _Thread_local uint64_t thread_calls;
static _Thread_local int depth;

int driver_enter(void)
{
	if (!depth) {
		atomic_fetch_add_explicit(&calls, 1, memory_order_relaxed);
		thread_calls++;
	}
	return depth++;
}

void driver_leave(const int *call)
{
	depth = *call;
}

bool driver_call_is_nested(void)
{
	return depth > 1;
}

void count_allocations(int change)
{
	atomic_fetch_add_explicit(&live_allocations, change, memory_order_relaxed);
}

uint64_t softcuda_calls(void)
{
	return calls;
}

uint64_t softcuda_thread_calls(void)
{
	return thread_calls;
}

uint64_t softcuda_live_allocations(void)
{
	return live_allocations;
}
