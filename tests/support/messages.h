/* The header of the plugin's control messages, as docs/wire-format.md gives it. */
#ifndef SUPPORT_MESSAGES_H
#define SUPPORT_MESSAGES_H

#include <string.h>

#include "support/spy.h"

enum message_type { NO_MESSAGE, HELLO, WELCOME, READY, ADVERT, EAGER, FILLED, CLOSE, KEEPALIVE };

static inline enum message_type message_type(struct spy_call call)
{
	return call.kind == CALL_SEND ? ((const uint8_t *)call.data)[sizeof(uint64_t)] : NO_MESSAGE;
}

static inline uint64_t message_token(struct spy_call call)
{
	uint64_t token;

	memcpy(&token, call.data, sizeof(token));
	return token;
}

#endif
