/* Completion queues, read through the extended polling interface. */
#include <sched.h>
#include <stdlib.h>

#include "objects.h"
#include "settings.h"

void cq_push(struct nic *nic, uint32_t cq, const struct completion *completion)
{
	struct cq_state *state = &fabric->cqs[cq];

	if (state->completions.length >= state->capacity) {
		nic->count.cq_overruns++;
		misuse(nic, "completion queue overrun, a completion is lost");
		return;
	}
	queue_push(&state->completions, &(union item){ .completion = *completion });
	nic->count.completions++;
	if (!completion->status)
		return;
	nic->count.error_completions++;
	if (settings()->verbose)
		fprintf(stderr,
			"softefa: host %d nic %d qp %d: opcode %d completed with status %d\n",
			nic_host(nic), nic_index(nic), completion->qpn, completion->opcode,
			completion->status);
}

static enum ibv_wc_status verbs_status(enum status status)
{
	static const uint8_t table[] = {
		[STATUS_FLUSHED] = IBV_WC_WR_FLUSH_ERR,
		[STATUS_BAD_AH] = IBV_WC_LOC_QP_OP_ERR,
		[STATUS_BAD_LKEY] = IBV_WC_LOC_PROT_ERR,
		[STATUS_TOO_LONG] = IBV_WC_LOC_LEN_ERR,
		[STATUS_BAD_RKEY] = IBV_WC_REM_ACCESS_ERR,
		[STATUS_NO_SUCH_QP] = IBV_WC_REM_INV_RD_REQ_ERR,
		[STATUS_RNR] = IBV_WC_RNR_RETRY_EXC_ERR,
		[STATUS_RECV_TOO_SHORT] = IBV_WC_REM_INV_REQ_ERR,
		[STATUS_RESPONDER_FAILED] = IBV_WC_BAD_RESP_ERR,
		[STATUS_UNRESPONSIVE] = IBV_WC_RESP_TIMEOUT_ERR,
		[STATUS_UNKNOWN_PEER] = IBV_WC_REM_OP_ERR,
		[STATUS_UNREACHABLE] = IBV_WC_RESP_TIMEOUT_ERR,
		[STATUS_FEATURE_MISMATCH] = IBV_WC_REM_INV_REQ_ERR,
	};

	if (status == STATUS_OK)
		return IBV_WC_SUCCESS;
	return status < LENGTH(table) && table[status] ? table[status] : IBV_WC_GENERAL_ERR;
}

/* A completion that outlived its QP is consumed and reported as EINVAL, as libefa does. */
static int take_completion(struct soft_cq *cq, struct queue *queue)
{
	const struct completion *current = &cq->current;
	struct qp_state *qp;
	union item item;

	if (!queue_pop(queue, &item))
		return ENOENT;
	cq->current = item.completion;
	qp = &nic_of(cq->ibv.context)->qps[current->qpn];
	if (qp->owner != own_process || qp->serial != current->qp_serial)
		return EINVAL;
	if (!(current->opcode & IBV_WC_RECV))
		qp->handle->sq_used--;
	else if (!current->unsolicited)
		qp->handle->rq_used--;
	cq->ibv.wr_id = current->wr_id;
	cq->ibv.status = verbs_status(current->status);
	return 0;
}

static int next_poll(struct ibv_cq_ex *ibv)
{
	struct queue *queue = &fabric->cqs[ibv->handle].completions;
	int result;

	if (!queue->length && !engine_has_work_due())
		return ENOENT;
	fabric_enter();
	engine_run();
	result = take_completion((struct soft_cq *)ibv, queue);
	fabric_unlock();
	return result;
}

static int start_poll(struct ibv_cq_ex *ibv, struct ibv_poll_cq_attr *attr)
{
	int result = attr->comp_mask ? EINVAL : next_poll(ibv);

	((struct soft_cq *)ibv)->poll_is_open = !result;
	if (result == ENOENT && settings()->yield)
		sched_yield();
	return result;
}

static void end_poll(struct ibv_cq_ex *ibv)
{
	((struct soft_cq *)ibv)->poll_is_open = false;
}

#define READER(type, name, value)                                                     \
	static type name(struct ibv_cq_ex *ibv)                                       \
	{                                                                             \
		const struct completion *current = &((struct soft_cq *)ibv)->current; \
		return value;                                                         \
	}

READER(enum ibv_wc_opcode, read_opcode, current->opcode)
READER(uint32_t, read_vendor_err, current->status)
READER(uint32_t, read_byte_len, current->length)
READER(__be32, read_imm_data, current->imm)
READER(uint32_t, read_qp_num, current->qpn)
READER(uint32_t, read_src_qp, current->source_qpn)
READER(uint32_t, read_slid, current->source_ah)
READER(unsigned int, read_wc_flags, current->has_imm ? IBV_WC_WITH_IMM : 0)

static const struct completion *current_of(struct efadv_cq *efa)
{
	return &((struct soft_cq *)((char *)efa - offsetof(struct soft_cq, efa)))->current;
}

static int read_sgid(struct efadv_cq *efa, union ibv_gid *gid)
{
	if (current_of(efa)->source_ah != NO_AH)
		return -ENOENT;
	nic_gid(current_of(efa)->source_nic, gid);
	return 0;
}

static bool is_unsolicited(struct efadv_cq *efa)
{
	return current_of(efa)->unsolicited;
}

struct efadv_cq *efadv_cq_from_ibv_cq_ex(struct ibv_cq_ex *ibv)
{
	return &((struct soft_cq *)ibv)->efa;
}

static int claim_state(struct soft_cq *cq)
{
	uint32_t slot = 0;

	while (slot < fabric->cqs_used && fabric->cqs[slot].owner)
		slot++;
	if (slot == MAX_CQS)
		return ENOMEM;
	if (slot == fabric->cqs_used)
		fabric->cqs_used++;
	fabric->cqs[slot].owner = own_process;
	fabric->cqs[slot].capacity = cq->ibv.cqe;
	cq->ibv.handle = slot;
	return 0;
}

struct ibv_cq_ex *efadv_create_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr,
				  struct efadv_cq_init_attr *efa_attr, uint32_t size)
{
	bool can_be_unsolicited =
		device_of(context)->caps & EFADV_DEVICE_ATTR_CAPS_UNSOLICITED_WRITE_RECV;
	struct nic *nic = nic_of(context);
	struct soft_cq *cq;
	int error;

	if (attr->cqe < 1 || attr->cqe > settings()->max_cqe)
		return fail_with(EINVAL);
	if (attr->channel || (size >= sizeof(*efa_attr) && efa_attr->flags) ||
	    ((efa_attr->wc_flags & EFADV_WC_EX_WITH_IS_UNSOLICITED) && !can_be_unsolicited))
		return fail_with(EOPNOTSUPP);
	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return NULL;
	cq->ibv = (struct ibv_cq_ex){
		.context = context,
		.cq_context = attr->cq_context,
		.cqe = power_of_two(attr->cqe),
		.start_poll = start_poll,
		.next_poll = next_poll,
		.end_poll = end_poll,
		.read_opcode = read_opcode,
		.read_vendor_err = read_vendor_err,
		.read_byte_len = read_byte_len,
		.read_imm_data = read_imm_data,
		.read_qp_num = read_qp_num,
		.read_src_qp = read_src_qp,
		.read_slid = read_slid,
		.read_wc_flags = read_wc_flags,
	};
	cq->efa =
		(struct efadv_cq){ .wc_read_sgid = read_sgid, .wc_is_unsolicited = is_unsolicited };
	fabric_enter();
	error = fault_code(nic, FAULT_create_cq) ?: claim_state(cq);
	nic->count.live_cqs += !error;
	fabric_unlock();
	if (error) {
		free(cq);
		return fail_with(error);
	}
	return &cq->ibv;
}

int ibv_destroy_cq(struct ibv_cq *ibv)
{
	struct nic *nic = nic_of(ibv->context);
	int error;

	fabric_enter();
	error = ((struct soft_cq *)ibv)->users ? EBUSY : fault_code(nic, FAULT_destroy_cq);
	if (!error) {
		queue_clear(&fabric->cqs[ibv->handle].completions);
		fabric->cqs[ibv->handle].owner = 0;
		nic->count.live_cqs--;
		free(ibv);
	}
	fabric_unlock();
	return error;
}
