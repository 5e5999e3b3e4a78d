/* Parts of libfabric's interface that older headers lack. */
#ifndef WEFT_FABRIC_HEADERS_H
#define WEFT_FABRIC_HEADERS_H

#include <rdma/fabric.h>

#define FABRIC_HEADERS (FI_MAJOR_VERSION * 100 + FI_MINOR_VERSION)

#define HAVE_EFA_OPTIONS (FABRIC_HEADERS >= 118) /* and FI_OPT_CUDA_API_PERMITTED */
#define HAVE_DMABUF (FABRIC_HEADERS >= 120)
#define HAVE_SHARED_MEMORY_OPTION (FABRIC_HEADERS >= 121)

#if FABRIC_HEADERS < 121
#define FI_PROGRESS_CONTROL_UNIFIED ((enum fi_progress)3)
#endif

#endif
