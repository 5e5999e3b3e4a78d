/* What the cases observe, each in the real driver's way or in that of a stand-in. */
#ifndef TESTS_GPU_OBSERVE_H
#define TESTS_GPU_OBSERVE_H

#include <stdbool.h>
#include <stddef.h>

bool driver_is_stand_in(void);

int open_descriptors(void);

/* GPU memory in use, counted in allocations of that size. Only differences mean anything. */
long gpu_blocks_in_use(size_t block_size);

/* Runs the function on a new thread while this one captures a graph, which must survive. */
void run_during_capture(void (*function)(void));

#endif
