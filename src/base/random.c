#include "base/random.h"

#include <stdatomic.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"

uint64_t random_bits(void)
{
	static atomic_uint_fast64_t calls;
	uint64_t bits;

	if (getrandom(&bits, sizeof(bits), 0) == sizeof(bits))
		return bits;
	/* A sandbox refused the call. These bits can be guessed, but names still differ. */
	bits = clock_ns() ^ (uint64_t)getpid() << 40 ^ (uintptr_t)&calls;
	return (bits + atomic_fetch_add(&calls, 1)) * UINT64_C(0x9e3779b97f4a7c15);
}
