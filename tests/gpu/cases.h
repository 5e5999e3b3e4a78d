/* The cases of driver-calls. Each runs in a process of its own, and fails by ending it. */
#ifndef TESTS_GPU_CASES_H
#define TESTS_GPU_CASES_H

#include <stdbool.h>

/* The exit status of a case that needs dma-buf, on a GPU or a driver without it. */
#define EXIT_NO_DMABUF 77

struct driver_case {
	const char *name;
	void (*run)(void);
	bool hardware_only; /* no stand-in has what it uses, so there it is not in the plan */
};

/* Ends with a NULL name. */
extern const struct driver_case driver_cases[];

#endif
