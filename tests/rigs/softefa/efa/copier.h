/* A real GPU's memory is in reach of its own process only, where a thread copies for the fabric. */
#ifndef COPIER_H
#define COPIER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether the range is GPU memory. If it is, this process's thread is running on return. */
bool copier_serves(uint64_t pointer, uint64_t length);

/*
 * Has that process copy between its GPU and the fabric's staging buffer, and waits. The caller
 * holds the fabric's lock, so there is one request at a time. Sets errno as process_vm_writev does.
 */
bool copier_ask(uint32_t process, uint64_t pointer, size_t length, bool to_gpu);

#endif
