#ifndef WEFT_FABRIC_ERRORS_H
#define WEFT_FABRIC_ERRORS_H

#include <stdbool.h>

#include "fabric/provider.h"

/* Why an operation failed. */
struct fabric_error {
	int code;   /* a negative errno, or one of libfabric's own */
	int detail; /* the provider's status; 0 if the post itself failed */
};

const char *fabric_error_text(int code);

/* The target had no receive posted. Nothing arrived, so the send may be repeated. */
bool fabric_error_is_not_ready(const struct provider *provider, struct fabric_error error);

/* The endpoint will complete nothing more. */
bool fabric_error_is_fatal(const struct provider *provider, struct fabric_error error);

/* Nothing answered in time. The peer may be gone, or only cut off for a while. */
bool fabric_error_is_timeout(const struct provider *provider, struct fabric_error error);

/* Of a control message: the peer's host has answered that the endpoint is no more. */
bool fabric_error_proves_departure(const struct provider *provider, struct fabric_error error);

/* True unless the evidence points at this process or its NIC. */
bool fabric_error_is_remote(const struct provider *provider, struct fabric_error error);

/* What it means and what to look at, in whole sentences. */
const char *fabric_error_advice(const struct provider *provider, struct fabric_error error);

/* What an operation's error says about trying again. */
enum error_scope {
	SCOPE_REQUEST,  /* its memory, or the operation itself: it would fail anywhere */
	SCOPE_ENDPOINT, /* the peer's NIC answers, but has no such endpoint */
	SCOPE_PATH,     /* either NIC, or the way between */
};

enum error_scope fabric_error_scope(const struct provider *provider, struct fabric_error error);

/* Of a call to the NIC, such as a registration: the NIC no longer obeys. */
bool fabric_error_is_of_dead_nic(int code);

#endif
