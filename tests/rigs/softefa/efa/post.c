/*
 * Posting. Send requests gather in a batch between wr_start and wr_complete, and
 * nothing moves before the latter. One bad request voids the whole batch, as in libefa.
 */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "objects.h"

static void batch_start(struct ibv_qp_ex *ibv)
{
	struct soft_qp *qp = (struct soft_qp *)ibv;

	while (atomic_flag_test_and_set(&qp->batch_is_open))
		sched_yield();
}

void post_discard_batch(struct soft_qp *qp)
{
	while (qp->batch) {
		struct work *work = qp->batch;

		qp->batch = work->next_in_batch;
		free(work);
	}
	qp->batch_length = 0;
	qp->batch_error = 0;
	atomic_flag_clear(&qp->batch_is_open);
}

static void batch_abort(struct ibv_qp_ex *ibv)
{
	post_discard_batch((struct soft_qp *)ibv);
}

static void add_work(struct ibv_qp_ex *ibv, uint64_t needed_op, struct work fields)
{
	struct soft_qp *qp = (struct soft_qp *)ibv;
	struct work *work = malloc(sizeof(*work));

	if (!work) {
		qp->batch_error = ENOMEM;
		return;
	}
	if (!(qp->allowed_ops & needed_op) || ibv->qp_base.state != IBV_QPS_RTS)
		qp->batch_error = EINVAL;
	*work = fields;
	work->qp = qp;
	work->wr_id = ibv->wr_id;
	work->ah = NO_AH;
	*(qp->batch ? &qp->last_in_batch->next_in_batch : &qp->batch) = work;
	qp->last_in_batch = work;
	qp->batch_length++;
}

static void add_send(struct ibv_qp_ex *ibv)
{
	add_work(ibv, IBV_QP_EX_WITH_SEND, (struct work){ .operation = OP_SEND });
}

static void add_send_imm(struct ibv_qp_ex *ibv, __be32 imm)
{
	add_work(ibv, IBV_QP_EX_WITH_SEND_WITH_IMM,
		 (struct work){ .operation = OP_SEND, .has_imm = true, .imm = imm });
}

static void add_read(struct ibv_qp_ex *ibv, uint32_t rkey, uint64_t address)
{
	add_work(ibv, IBV_QP_EX_WITH_RDMA_READ,
		 (struct work){ .operation = OP_READ, .rkey = rkey, .remote_addr = address });
}

static void add_write(struct ibv_qp_ex *ibv, uint32_t rkey, uint64_t address)
{
	add_work(ibv, IBV_QP_EX_WITH_RDMA_WRITE,
		 (struct work){ .operation = OP_WRITE, .rkey = rkey, .remote_addr = address });
}

static void add_write_imm(struct ibv_qp_ex *ibv, uint32_t rkey, uint64_t address, __be32 imm)
{
	add_work(ibv, IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM,
		 (struct work){ .operation = OP_WRITE,
				.rkey = rkey,
				.remote_addr = address,
				.has_imm = true,
				.imm = imm });
}

static void set_sge_list(struct ibv_qp_ex *ibv, size_t count, const struct ibv_sge *list)
{
	struct soft_qp *qp = (struct soft_qp *)ibv;
	struct work *work = qp->last_in_batch;

	if (qp->batch_error)
		return;
	if (count > (work->operation == OP_SEND ? qp->max_send_sge : 1)) {
		qp->batch_error = EINVAL;
		return;
	}
	work->sge_count = count;
	for (size_t i = 0; i < count; i++) {
		work->sge[i] = list[i];
		work->length += list[i].length;
	}
}

static void set_sge(struct ibv_qp_ex *ibv, uint32_t lkey, uint64_t address, uint32_t length)
{
	set_sge_list(ibv, 1, &(struct ibv_sge){ .addr = address, .length = length, .lkey = lkey });
}

static void set_inline_list(struct ibv_qp_ex *ibv, size_t count, const struct ibv_data_buf *list)
{
	struct soft_qp *qp = (struct soft_qp *)ibv;
	struct work *work = qp->last_in_batch;

	if (qp->batch_error)
		return;
	work->is_inline = true;
	for (size_t i = 0; i < count; i++) {
		if (work->operation != OP_SEND || list[i].length > qp->max_inline - work->length) {
			qp->batch_error = EINVAL;
			return;
		}
		if (list[i].length)
			mr_read_inline(qp->state->pd, work->inline_data + work->length,
				       list[i].addr, list[i].length);
		work->length += list[i].length;
	}
}

static void set_inline(struct ibv_qp_ex *ibv, void *address, size_t length)
{
	set_inline_list(ibv, 1, &(struct ibv_data_buf){ .addr = address, .length = length });
}

static void set_peer(struct ibv_qp_ex *ibv, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	struct soft_qp *qp = (struct soft_qp *)ibv;
	struct work *work = qp->last_in_batch;

	if (qp->batch_error || ah->pd != ibv->qp_base.pd)
		return;
	work->ah = ((struct soft_ah *)ah)->number;
	work->ah_serial = qp->nic->ahs[work->ah].serial;
	work->peer_qpn = qpn;
	work->peer_qkey = qkey;
}

static void ignore_hints(struct efadv_qp *qp, uint32_t hints)
{
}

static void count_work(struct counters *count, const struct work *work)
{
	count->sends += work->operation == OP_SEND;
	count->inline_sends += work->is_inline;
	count->writes += work->operation == OP_WRITE;
	count->writes_with_imm += work->operation == OP_WRITE && work->has_imm;
	count->reads += work->operation == OP_READ;
}

static void ring_doorbell(struct soft_qp *qp)
{
	qp->nic->count.sq_doorbells++;
	qp->sq_used += qp->batch_length;
	while (qp->batch) {
		struct work *work = qp->batch;

		qp->batch = work->next_in_batch;
		count_work(&qp->nic->count, work);
		engine_submit(work);
	}
	engine_run();
}

static int batch_complete(struct ibv_qp_ex *ibv)
{
	struct soft_qp *qp = (struct soft_qp *)ibv;
	int error;

	fabric_enter();
	error = qp->batch_error ?: fault_code(qp->nic, FAULT_post_send);
	if (!error && qp->sq_used + qp->batch_length > qp->sq_depth) {
		qp->nic->count.sq_full++;
		error = ENOMEM;
	}
	if (error && qp->batch_length > 1)
		misuse(qp->nic, "a refused post also dropped the FI_MORE posts before it");
	if (!error && qp->batch)
		ring_doorbell(qp);
	fabric_unlock();
	post_discard_batch(qp);
	return error;
}

void post_install_send_ops(struct soft_qp *qp)
{
	struct ibv_qp_ex *ibv = &qp->ibv;

	ibv->wr_start = batch_start;
	ibv->wr_complete = batch_complete;
	ibv->wr_abort = batch_abort;
	ibv->wr_send = add_send;
	ibv->wr_send_imm = add_send_imm;
	ibv->wr_rdma_read = add_read;
	ibv->wr_rdma_write = add_write;
	ibv->wr_rdma_write_imm = add_write_imm;
	ibv->wr_set_sge = set_sge;
	ibv->wr_set_sge_list = set_sge_list;
	ibv->wr_set_inline_data = set_inline;
	ibv->wr_set_inline_data_list = set_inline_list;
	ibv->wr_set_ud_addr = set_peer;
	qp->efa.wr_set_processing_hints = ignore_hints;
}

/* The older interface, which libfabric 1.17 uses for sends. Each request is its own batch. */
int post_send(struct ibv_qp *base, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	struct ibv_qp_ex *ibv = ibv_qp_to_qp_ex(base);

	for (; wr; wr = wr->next) {
		int error = EINVAL;

		if (wr->opcode == IBV_WR_SEND) {
			batch_start(ibv);
			ibv->wr_id = wr->wr_id;
			add_send(ibv);
			if (!(wr->send_flags & IBV_SEND_INLINE))
				set_sge_list(ibv, wr->num_sge, wr->sg_list);
			else
				for (int i = 0; i < wr->num_sge; i++)
					set_inline(ibv, (void *)wr->sg_list[i].addr,
						   wr->sg_list[i].length);
			set_peer(ibv, wr->wr.ud.ah, wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);
			error = batch_complete(ibv);
		}
		if (error) {
			*bad_wr = wr;
			return error;
		}
	}
	return 0;
}

static int post_one_recv(struct soft_qp *qp, const struct ibv_recv_wr *wr)
{
	union item item = { .recv = { .wr_id = wr->wr_id, .sge_count = wr->num_sge } };
	int error = fault_code(qp->nic, FAULT_post_recv);

	if (error)
		return error;
	if (qp->ibv.qp_base.state == IBV_QPS_RESET || item.recv.sge_count > qp->max_recv_sge)
		return EINVAL;
	if (qp->rq_used == qp->rq_depth) {
		qp->nic->count.rq_full++;
		return ENOMEM;
	}
	if (!wr->num_sge)
		misuse(qp->nic, "a receive with no buffer never reaches a real receive ring");
	for (int i = 0; i < wr->num_sge; i++)
		item.recv.sge[i] = wr->sg_list[i];
	queue_push(&qp->state->recvs, &item);
	qp->rq_used++;
	qp->nic->count.recvs_posted++;
	return 0;
}

int post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct soft_qp *qp = (struct soft_qp *)ibv;
	int error = 0;

	fabric_enter();
	while (wr && !(error = post_one_recv(qp, wr)))
		wr = wr->next;
	if (error)
		*bad_wr = wr;
	qp->nic->count.rq_doorbells++;
	fabric_unlock();
	return error;
}
