/*
 * What all versions of the one-sided tables have in common: the process's groups, and their errors.
 */
#ifndef WEFT_NCCL_GROUPS_H
#define WEFT_NCCL_GROUPS_H

#include <nccl/net.h>

#include "transport/api/one_sided.h"

bool groups_are_offered(void);

/* NCCL calls this twice for every communicator, whether or not it has windows. It opens nothing. */
enum nccl_result groups_init(void **instance, uint64_t comm_id, nccl_logger logger);

/* Closes the groups that NCCL has left open. */
enum nccl_result groups_finalize(void *instance);

enum nccl_result groups_listen(void *instance, int device, void *handle, void **listen_comm);
enum nccl_result groups_connect(void *instance, void *handles[], int ranks, int rank,
				void *listen_comm, void **group, volatile uint32_t *aborted);
enum nccl_result groups_close_listen(void *listen_comm);
enum nccl_result groups_close(void *group);

/* NCCL may never tell the program that this group has failed, so weft must end the process. */
void groups_expect_dropped_errors(void *group);

/* For a call that has met the group's failure. Logs it once, and returns what that call should. */
__attribute__((cold)) enum nccl_result groups_report(struct group *group);

/* Reports a failure of any group of the same communicator, since NCCL asks only about some. */
enum nccl_result groups_query_last_error(void *context, bool *failed);

#endif
