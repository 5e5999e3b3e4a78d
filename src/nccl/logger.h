/* Passes weft's messages to NCCL, and its warnings to standard error if NCCL will not show them. */
#ifndef WEFT_NCCL_LOGGER_H
#define WEFT_NCCL_LOGGER_H

#include <nccl/net.h>

/* Calls must not overlap. */
void logger_attach(nccl_logger logger, int nccl_version);

/* A line at INFO level with another prefix than weft's. */
__attribute__((format(printf, 2, 3))) void logger_note_as(const char *prefix, const char *format,
							  ...);

#endif
