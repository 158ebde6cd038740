// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A QP's attributes. Its peer passes at RTR and its timers at RTS, so a record joins the two. */
#include "hooks/kernel/qp.h"

#include <linux/sched.h>
#include <rdma/ib_cache.h>

#include "hooks/kernel/cm.h"
#include "hooks/kernel/reports.h"
#include "hooks/kernel/store.h"

#define TUNED_ATTRIBUTES \
	(IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_MIN_RNR_TIMER | IB_QP_PATH_MTU)

static bool enters(const struct ib_qp_attr *attr, int mask, enum ib_qp_state state)
{
	return mask & IB_QP_STATE && attr->qp_state == state;
}

static bool begin_without_cm(struct setup *setup, const struct ib_qp *qp,
			     const struct rdma_ah_attr *ah)
{
	bool global = rdma_ah_get_ah_flags(ah) & IB_AH_GRH;
	struct table_query query = {
		.device = table_device_id(qp->device->name),
		.lid = rdma_ah_get_dlid(ah),
		.port = qp->port,
		.driver = qp->device->ops.driver_id,
		.infiniband = rdma_protocol_ib(qp->device, qp->port),
	};
	union ib_gid local;

	if (global)
		query.gid = address_of_gid(&ah->grh.dgid);
	if (!store_begin_setup(setup, &query))
		return false;
	if (!rdma_query_gid(qp->device, qp->port, global ? ah->grh.sgid_index : 0, &local))
		setup->local = address_of_gid(&local);
	return true;
}

static struct record *record_at_rtr(const struct ib_qp *qp, const struct ib_qp_attr *attr)
{
	struct record *cm = cm_record_of(qp, attr);
	struct record_key key = { .owner = qp };
	struct setup setup;

	if (cm)
		setup = cm->setup;
	else if (!begin_without_cm(&setup, qp, &attr->ah_attr))
		return NULL;
	setup.remote_qpn = attr->dest_qp_num;
	if (rdma_ah_get_ah_flags(&attr->ah_attr) & IB_AH_GRH) {
		setup.traffic_class = attr->ah_attr.grh.traffic_class;
		setup.gid_index = attr->ah_attr.grh.sgid_index;
	}
	return record_add(&key, &setup);
}

static void tune_attributes(struct setup *setup, struct ib_qp_attr *attr, int mask)
{
	struct qp_values asked = {
		.timeout = mask & IB_QP_TIMEOUT ? attr->timeout : CODE_UNSET,
		.retry_count = mask & IB_QP_RETRY_CNT ? attr->retry_cnt : CODE_UNSET,
		.rnr_retry = mask & IB_QP_RNR_RETRY ? attr->rnr_retry : CODE_UNSET,
		.rnr_timer = mask & IB_QP_MIN_RNR_TIMER ? attr->min_rnr_timer : CODE_UNSET,
		.mtu = mask & IB_QP_PATH_MTU ? attr->path_mtu : CODE_UNSET,
	};
	struct qp_values values = setup_modify(setup, asked);

	if (values.timeout != asked.timeout)
		attr->timeout = values.timeout;
	if (values.retry_count != asked.retry_count)
		attr->retry_cnt = values.retry_count;
	if (values.rnr_retry != asked.rnr_retry)
		attr->rnr_retry = values.rnr_retry;
	if (values.rnr_timer != asked.rnr_timer)
		attr->min_rnr_timer = values.rnr_timer;
}

/* A kernel client's QP is made by rdma_cm, but its protection domain is the client's own. */
static const char *module_of(const struct ib_qp *qp)
{
	const char *name = qp->pd ? qp->pd->res.kern_name : NULL;

	return name ?: "";
}

static void report(const struct setup *setup, const struct ib_qp *qp, bool from_user, int error)
{
	struct hook_report report = setup_report(setup, qp->qp_num);

	report.device_index = qp->device->index;
	report.error = error;
	if (from_user) {
		report.pid = task_tgid_nr(current);
		strscpy(report.comm, current->group_leader->comm, sizeof(report.comm));
	} else {
		report.flags |= REPORT_KERNEL_CLIENT;
		strscpy(report.comm, module_of(qp), sizeof(report.comm));
	}
	reports_add(&report);
}

static bool is_tuned(const struct ib_qp *qp)
{
	return qp_type_is_tuned(qp->qp_type) && rdma_is_port_valid(qp->device, qp->port) &&
	       rdma_ib_or_roce(qp->device, qp->port);
}

bool qp_gets_peer(const struct ib_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	return enters(attr, mask, IB_QPS_RTR) && mask & IB_QP_AV && is_tuned(qp);
}

static bool is_selftest(const struct ib_qp_attr *attr, int mask)
{
	return mask & IB_QP_SQ_PSN && attr->sq_psn == SELFTEST_PSN &&
	       !strcmp(current->group_leader->comm, SELFTEST_COMM);
}

void on_modify_qp(struct ib_qp *qp, struct ib_qp_attr *attr, int mask, bool from_user)
{
	struct record_key key = { .owner = qp->real_qp };
	struct record *record;
	unsigned long flags;

	qp = qp->real_qp;
	if (!(mask & TUNED_ATTRIBUTES) || !is_tuned(qp))
		return;

	spin_lock_irqsave(&records_lock, flags);
	record = qp_gets_peer(qp, attr, mask) ? record_at_rtr(qp, attr) : record_find(&key);
	if (record) {
		struct setup *setup = &record->setup;

		if (from_user && is_selftest(attr, mask))
			setup_leave_alone(setup);
		tune_attributes(setup, attr, mask);
		if (enters(attr, mask, qp->qp_type == IB_QPT_XRC_TGT ? IB_QPS_RTR : IB_QPS_RTS) &&
		    !setup->reported) {
			setup->reported = true;
			report(setup, qp, from_user, 0);
		}
	}
	spin_unlock_irqrestore(&records_lock, flags);
}

void on_modify_qp_failed(const struct ib_qp *qp, int error)
{
	struct record_key key = { .owner = qp->real_qp };
	struct record *record;
	unsigned long flags;

	spin_lock_irqsave(&records_lock, flags);
	record = record_find(&key);
	if (record)
		report(&record->setup, qp->real_qp, true, -error);
	spin_unlock_irqrestore(&records_lock, flags);
}

/* A shared XRC target comes here once for each handle, and at last as itself. */
void on_destroy_qp(const struct ib_qp *qp)
{
	struct record_key key = { .owner = qp };
	unsigned long flags;

	spin_lock_irqsave(&records_lock, flags);
	record_free(record_find(&key));
	spin_unlock_irqrestore(&records_lock, flags);
}
