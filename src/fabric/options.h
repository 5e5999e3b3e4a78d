/* Endpoint options. Each must be set before the endpoint is enabled. */
#ifndef WEFT_FABRIC_OPTIONS_H
#define WEFT_FABRIC_OPTIONS_H

#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_ext.h>
#include <stdbool.h>

#include "fabric/headers.h"
#include "fabric/provider.h"

static inline int option_set(struct fid_ep *endpoint, int name, bool value)
{
	return fi_setopt(&endpoint->fid, FI_OPT_ENDPOINT, name, &value, sizeof(value));
}

/* Fails if the provider could reach GPU memory only through CUDA. */
static inline int option_forbid_cuda_calls(struct fid_ep *endpoint)
{
	return fabric_library_version() >= HAS_EFA_OPTIONS
		       ? option_set(endpoint, FI_OPT_CUDA_API_PERMITTED, false)
		       : -FI_ENOPROTOOPT;
}

#endif
