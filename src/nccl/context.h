/* Tells NCCL's communicators apart: by their contexts from interface v11 on, else by thread. */
#ifndef WEFT_NCCL_CONTEXT_H
#define WEFT_NCCL_CONTEXT_H

#include "host/host.h"
#include "nccl/net.h"
#include "transport/api/transport.h"

/* Never 0, and never the same twice. */
uint64_t context_new_id(void);

/* Notes the settings that peers compare. Called once, when NCCL's variables are final. */
void context_read_job_settings(const struct host *host);
/* From now on, peers that still have their tuner are refused: they would choose otherwise. */
void context_drop_tuner(void);

/* Up to v10 NCCL does not say whose call it is, but each communicator has a thread for them. */
struct communicator context_of_thread(int version, const struct nccl_comm_config *config);

/* A context is an id and not a pointer, as NCCL 2.28.3 goes on using one that it has finalized. */
enum nccl_result context_open(void **context, uint64_t nccl_id,
			      const struct nccl_comm_config *config);
struct communicator context_communicator(void *context);
enum nccl_result context_close(void *context);

#endif
