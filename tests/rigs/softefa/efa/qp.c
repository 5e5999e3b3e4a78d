/* The life of an SRD queue pair. The lowest free number is given out, so numbers recur. */
#include <stdlib.h>

#include "objects.h"
#include "settings.h"

static int check_request(struct soft_device *device, const struct ibv_qp_init_attr_ex *attr,
			 bool unsolicited)
{
	uint64_t ops = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
	const struct ibv_qp_cap *cap = &attr->cap;

	if (device->caps & EFADV_DEVICE_ATTR_CAPS_RDMA_READ)
		ops |= IBV_QP_EX_WITH_RDMA_READ;
	if (device->caps & EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE)
		ops |= IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
	if (attr->qp_type != IBV_QPT_DRIVER || (attr->send_ops_flags & ~ops) || !attr->sq_sig_all ||
	    (unsolicited && !(device->caps & EFADV_DEVICE_ATTR_CAPS_UNSOLICITED_WRITE_RECV)))
		return EOPNOTSUPP;
	if (!attr->pd || !attr->send_cq || !attr->recv_cq ||
	    cap->max_send_wr > settings()->sq_depth || cap->max_recv_wr > settings()->rq_depth ||
	    cap->max_send_sge > MAX_SEND_SGE || cap->max_recv_sge > MAX_RECV_SGE ||
	    cap->max_inline_data > MAX_INLINE)
		return EINVAL;
	return 0;
}

static void count_users(struct soft_qp *qp, int change)
{
	struct ibv_qp *base = &qp->ibv.qp_base;

	((struct soft_pd *)base->pd)->users += change;
	((struct soft_cq *)base->send_cq)->users += change;
	((struct soft_cq *)base->recv_cq)->users += change;
	qp->nic->count.live_qps += change;
}

static int claim_state(struct soft_qp *qp, bool unsolicited)
{
	struct ibv_qp *base = &qp->ibv.qp_base;

	for (uint32_t number = 0; number < settings()->max_qp; number++) {
		struct qp_state *state = &qp->nic->qps[number];

		if (state->owner && process_is_alive(state->owner))
			continue;
		*state = (struct qp_state){
			.owner = own_process,
			.serial = ++fabric->last_serial,
			.pd = base->pd->handle,
			.recv_cq = base->recv_cq->handle,
			.unsolicited = unsolicited,
			.handle = qp,
		};
		qp->state = state;
		base->qp_num = number;
		count_users(qp, 1);
		return 0;
	}
	return ENOMEM;
}

struct ibv_qp *efadv_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
				  struct efadv_qp_init_attr *efa_attr, uint32_t size)
{
	bool unsolicited = efa_attr->flags & EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV;
	int error = check_request(device_of(context), attr, unsolicited);
	struct soft_qp *qp;

	if (error)
		return fail_with(error);
	qp = calloc(1, sizeof(*qp));
	if (!qp)
		return NULL;
	qp->ibv.qp_base = (struct ibv_qp){
		.context = context,
		.qp_context = attr->qp_context,
		.pd = attr->pd,
		.send_cq = attr->send_cq,
		.recv_cq = attr->recv_cq,
		.state = IBV_QPS_RESET,
		.qp_type = attr->qp_type,
	};
	qp->nic = nic_of(context);
	qp->allowed_ops = attr->send_ops_flags | IBV_QP_EX_WITH_SEND;
	qp->sq_depth = power_of_two(attr->cap.max_send_wr);
	qp->rq_depth = power_of_two(attr->cap.max_recv_wr);
	qp->max_send_sge = attr->cap.max_send_sge;
	qp->max_recv_sge = attr->cap.max_recv_sge;
	qp->max_inline = attr->cap.max_inline_data;
	post_install_send_ops(qp);
	fabric_enter();
	error = fault_code(qp->nic, FAULT_create_qp) ?: claim_state(qp, unsolicited);
	fabric_unlock();
	if (error) {
		free(qp);
		return fail_with(error);
	}
	return &qp->ibv.qp_base;
}

struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
	return &((struct soft_qp *)qp)->ibv;
}

struct efadv_qp *efadv_qp_from_ibv_qp_ex(struct ibv_qp_ex *qp)
{
	return &((struct soft_qp *)qp)->efa;
}

/* Only the way up is modelled: RESET, INIT, RTR, RTS. */
int ibv_modify_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask)
{
	struct soft_qp *qp = (struct soft_qp *)ibv;

	if (!(mask & IBV_QP_STATE) || attr->qp_state != ibv->state + 1 ||
	    attr->qp_state > IBV_QPS_RTS)
		return EINVAL;
	fabric_enter();
	if (mask & IBV_QP_QKEY)
		qp->state->qkey = attr->qkey;
	if (mask & IBV_QP_RNR_RETRY)
		qp->rnr_retry = attr->rnr_retry;
	ibv->state = attr->qp_state;
	qp->state->receiving = ibv->state >= IBV_QPS_RTR;
	fabric_unlock();
	return 0;
}

int ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode opcode, uint32_t flags)
{
	if (!device_of(qp->context)->in_order_128 ||
	    !(flags & IBV_QUERY_QP_DATA_IN_ORDER_RETURN_CAPS))
		return 0;
	return IBV_QUERY_QP_DATA_IN_ORDER_ALIGNED_128_BYTES;
}

/* Requests in flight are dropped where they stand, without completions. */
int ibv_destroy_qp(struct ibv_qp *ibv)
{
	struct soft_qp *qp = (struct soft_qp *)ibv;
	int error;

	fabric_enter();
	error = fault_code(qp->nic, FAULT_destroy_qp);
	if (!error) {
		if (qp->batch)
			misuse(qp->nic,
			       "QP destroyed with an FI_MORE batch that was never finished");
		if (((struct soft_cq *)ibv->send_cq)->poll_is_open)
			misuse(qp->nic, "QP destroyed in mid-poll, where libefa would deadlock");
		post_discard_batch(qp);
		engine_cancel(qp);
		queue_clear(&qp->state->recvs);
		qp->state->owner = 0;
		count_users(qp, -1);
		free(qp);
	}
	fabric_unlock();
	return error;
}
