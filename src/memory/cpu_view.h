/*
 * A mapping through which the CPU loads and stores 64-bit words of GPU memory.
 *
 * It is write-combined: a store may linger in the core, and a load may run ahead of earlier ones.
 * Atomic read-modify-write instructions do not work on it.
 */
#ifndef WEFT_MEMORY_CPU_VIEW_H
#define WEFT_MEMORY_CPU_VIEW_H

#include "memory/gpu_mapping.h"
#include "memory/region.h"

struct cpu_view {
	char *bytes; /* NULL if the range is not mapped */
	struct gpu_mapping mapping;
};

/*
 * The best way that is proven to work, as far as WEFT_SIGNALS allows; never SIGNALS_AUTO. The first
 * call for a device decides and logs it, and may wait for its NICs. The caller keeps the rails
 * acquired, and holds no lane's lock. The thread needs no CUDA context.
 */
enum signal_way cpu_view_way(struct region_cache *cache, const struct settings *settings, int gpu);

/*
 * Maps a range of GPU memory that has just been registered, on the same terms. Leaves view->bytes
 * NULL for host memory, if the way is loopback, and after any failure, which it logs.
 */
void cpu_view_open(struct cpu_view *view, struct region_cache *cache,
		   const struct settings *settings, const struct region_request *request);

/* Accepts a view that is zeroed or closed. */
void cpu_view_close(struct cpu_view *view);

/* Sends earlier stores on their way to the GPU, ahead of all later ones. */
static inline void cpu_view_flush_stores(void)
{
#if defined(__x86_64__)
	__asm__ volatile("sfence" ::: "memory");
#elif defined(__aarch64__)
	__asm__ volatile("dsb st" ::: "memory");
#else
	__sync_synchronize();
#endif
}

/* Loads a word no earlier than the loads before it, such as that of the completion that asks. */
static inline uint64_t cpu_view_load(const void *word)
{
#if defined(__x86_64__)
	__asm__ volatile("lfence" ::: "memory");
#elif defined(__aarch64__)
	__asm__ volatile("dmb oshld" ::: "memory");
#else
	__sync_synchronize();
#endif
	return *(const volatile uint64_t *)word;
}

#endif
