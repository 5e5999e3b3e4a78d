/* Which release of NCCL has loaded weft. Versions are as ncclGetVersion gives them. */
#ifndef WEFT_NCCL_CALLER_H
#define WEFT_NCCL_CALLER_H

#include <nccl/net.h>

struct caller {
	int version;        /* 0 if it does not say, as when it is linked statically */
	int likely_version; /* the same, or else an early release with this interface */
};

struct caller caller_identify(nccl_logger logger, int interface);

#endif
