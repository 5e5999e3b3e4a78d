/* Passes weft's messages to NCCL, and its warnings to standard error if NCCL will not show them. */
#ifndef WEFT_NCCL_LOGGER_H
#define WEFT_NCCL_LOGGER_H

#include <nccl/net.h>

void logger_attach(nccl_logger logger);

#endif
