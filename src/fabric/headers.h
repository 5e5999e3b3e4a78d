/*
 * What weft uses of libfabric's interface beyond 1.17. It is declared here, so that a build on any
 * headers uses all that the library at hand offers. libfabric only ever adds to its interface.
 */
#ifndef WEFT_FABRIC_HEADERS_H
#define WEFT_FABRIC_HEADERS_H

#include <assert.h>
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_eq.h>
#include <rdma/fi_ext.h>

/* What weft asks of a library that is at least as new. It decides how large the structures are. */
#define NEWEST_API FI_VERSION(1, 22)

#define FABRIC_HEADERS (FI_MAJOR_VERSION * 100 + FI_MINOR_VERSION)

/* The first release of the library that has each, as fabric_library_version gives it. */
enum { HAS_EFA_OPTIONS = 118, HAS_DMABUF = 120, HAS_SHARED_MEMORY_OPTION = 121 };

#if FABRIC_HEADERS < 118
enum {
	FI_OPT_CUDA_API_PERMITTED = FI_OPT_XPU_TRIGGER + 1,
	FI_OPT_EFA_EMULATED_WRITE = FI_OPT_EFA_RNR_RETRY + 2,
	FI_OPT_EFA_WRITE_IN_ORDER_ALIGNED_128_BYTES = FI_OPT_EFA_RNR_RETRY + 6,
};
#endif

#if FABRIC_HEADERS < 120
#define FI_MR_DMABUF (1ULL << 40)

struct fi_mr_dmabuf {
	int fd;
	uint64_t offset;
	size_t len;
	void *base_addr;
};
#endif

#if FABRIC_HEADERS < 121
enum { FI_OPT_SHARED_MEMORY_PERMITTED = FI_OPT_XPU_TRIGGER + 2 };
#define FI_PROGRESS_CONTROL_UNIFIED ((enum fi_progress)3)
#endif

/* Newer headers confirm those numbers. */
static_assert((int)FI_OPT_CUDA_API_PERMITTED == FI_OPT_XPU_TRIGGER + 1 &&
		      (int)FI_OPT_SHARED_MEMORY_PERMITTED == FI_OPT_XPU_TRIGGER + 2 &&
		      (int)FI_OPT_EFA_EMULATED_WRITE == FI_OPT_EFA_RNR_RETRY + 2 &&
		      (int)FI_OPT_EFA_WRITE_IN_ORDER_ALIGNED_128_BYTES ==
			      FI_OPT_EFA_RNR_RETRY + 6 &&
		      FI_MR_DMABUF >> 40 == 1,
	      "libfabric's constants");

/*
 * These two are allocated by the caller, and have grown since 1.17. The library reads or writes
 * them at its own size, so each has zeros after it.
 */
struct roomy_mr_attr {
	struct fi_mr_attr attr;
	uint64_t later_fields[16];
};

struct roomy_cq_error {
	struct fi_cq_err_entry entry;
	uint64_t later_fields[16];
};

#endif
