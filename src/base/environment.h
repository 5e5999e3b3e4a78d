#ifndef WEFT_BASE_ENVIRONMENT_H
#define WEFT_BASE_ENVIRONMENT_H

#include <stdbool.h>
#include <stddef.h>

/* NULL if the variable is unset or blank. */
const char *environment_get(const char *name);

/*
 * Adds each "NAME=value", which must last for ever, in place of any other value of NAME. Unlike
 * setenv, this is safe while other threads call getenv: they see all of the additions or none.
 * False without memory.
 */
bool environment_publish_all(const char *const *assignments, size_t count);

static inline bool environment_publish(const char *assignment)
{
	return environment_publish_all(&assignment, 1);
}

#endif
