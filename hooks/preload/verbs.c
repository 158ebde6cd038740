// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A QP's attributes. Its peer passes at RTR and its timers at RTS, so a record joins the two. */
#include "hooks/preload/verbs.h"

#define TUNED_ATTRIBUTES                                                               \
	(IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MIN_RNR_TIMER | \
	 IBV_QP_PATH_MTU)

static __thread struct {
	bool valid;
	struct setup setup;
	uint32_t dest_qp_num;
	uint32_t rq_psn;
} expected;

void qp_expect(const struct ibv_qp *qp, const struct setup *setup)
{
	(void)record_put(qp, &(struct record){ *setup, .begun = true, .awaits_rtr = true });
}

void qp_expect_attributes(const struct ibv_qp_attr *attr, const struct setup *setup)
{
	expected.valid = true;
	expected.setup = *setup;
	expected.dest_qp_num = attr->dest_qp_num;
	expected.rq_psn = attr->rq_psn;
}

static bool begin_without_cm(struct setup *setup, struct ibv_context *context,
			     const struct ibv_ah_attr *ah)
{
	struct table_query query = { .lid = ah->dlid, .port = ah->port_num };
	int saved_errno = errno;
	union ibv_gid local;

	if (ah->is_global)
		query.gid = address_of_gid(&ah->grh.dgid);
	if (!process_begin_setup(setup, context, query))
		return false;
	if (VERBS(ibv_query_gid, context, ah->port_num, ah->is_global ? ah->grh.sgid_index : 0,
		  &local) == 0)
		setup->local = address_of_gid(&local);
	errno = saved_errno;
	return true;
}

static void begin_at_rtr(struct record *record, struct ibv_context *context,
			 const struct ibv_qp_attr *attr)
{
	if (record->awaits_rtr) {
		record->awaits_rtr = false;
	} else if (expected.valid && expected.dest_qp_num == attr->dest_qp_num &&
		   expected.rq_psn == attr->rq_psn) {
		record->setup = expected.setup;
		record->begun = true;
	} else {
		record->begun = begin_without_cm(&record->setup, context, &attr->ah_attr);
	}
	record->setup.remote_qpn = attr->dest_qp_num;
	if (attr->ah_attr.is_global) {
		record->setup.traffic_class = attr->ah_attr.grh.traffic_class;
		record->setup.gid_index = attr->ah_attr.grh.sgid_index;
	}
}

static void tune_attributes(struct setup *setup, struct ibv_qp_attr *attr, int mask)
{
	struct qp_values values = setup_modify(
		setup,
		(struct qp_values){
			.timeout = mask & IBV_QP_TIMEOUT ? attr->timeout : CODE_UNSET,
			.retry_count = mask & IBV_QP_RETRY_CNT ? attr->retry_cnt : CODE_UNSET,
			.rnr_retry = mask & IBV_QP_RNR_RETRY ? attr->rnr_retry : CODE_UNSET,
			.rnr_timer = mask & IBV_QP_MIN_RNR_TIMER ? attr->min_rnr_timer : CODE_UNSET,
			.mtu = mask & IBV_QP_PATH_MTU ? attr->path_mtu : CODE_UNSET,
		});

	if (mask & IBV_QP_TIMEOUT)
		attr->timeout = values.timeout;
	if (mask & IBV_QP_RETRY_CNT)
		attr->retry_cnt = values.retry_count;
	if (mask & IBV_QP_RNR_RETRY)
		attr->rnr_retry = values.rnr_retry;
	if (mask & IBV_QP_MIN_RNR_TIMER)
		attr->min_rnr_timer = values.rnr_timer;
}

static bool enters(const struct qp_change *change, enum ibv_qp_state state)
{
	return change->mask & IBV_QP_STATE && change->attr.qp_state == state;
}

static bool gets_peer(const struct qp_change *change)
{
	return enters(change, IBV_QPS_RTR) && change->mask & IBV_QP_AV;
}

bool qp_change_begin(struct qp_change *change)
{
	struct record *record = &change->record;

	*record = record_get(change->owner);
	if (gets_peer(change))
		begin_at_rtr(record, change->context, &change->attr);
	if (record->begun)
		tune_attributes(&record->setup, &change->attr, change->mask);
	else if (gets_peer(change))
		(void)record_put(change->owner, record); /* an earlier peer's rule must not stay */
	return record->begun;
}

static void report(const struct qp_change *change, int error)
{
	struct hook_report report = setup_report(&change->record.setup, change->qpn);

	report.error = error;
	process_report(report, change->context);
}

void qp_change_end(struct qp_change *change, int error)
{
	enum ibv_qp_state last = change->type == IBV_QPT_XRC_RECV ? IBV_QPS_RTR : IBV_QPS_RTS;
	struct setup *setup = &change->record.setup;

	if (error) {
		if (gets_peer(change))
			report(change, error);
		return;
	}
	if (enters(change, last) && !setup->reported) {
		setup->reported = true;
		report(change, 0);
	}
	(void)record_put(change->owner, &change->record);
}

static int modify_tuned(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	struct qp_change change = { qp, qp->context, qp->qp_num, qp->qp_type, .mask = attr_mask };
	int r;

	/* In older programs the structure ends before the rate limit. */
	memcpy(&change.attr, attr,
	       attr_mask & IBV_QP_RATE_LIMIT ? sizeof(*attr)
					     : offsetof(struct ibv_qp_attr, rate_limit));
	if (!qp_change_begin(&change) || change.record.setup.left_to_kernel)
		return VERBS(ibv_modify_qp, qp, attr, attr_mask);
	r = VERBS(ibv_modify_qp, qp, &change.attr, attr_mask);
	qp_change_end(&change, r < 0 ? errno : r);
	return r;
}

EXPORTED int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	if (attr_mask & TUNED_ATTRIBUTES && qp_type_is_tuned(qp->qp_type))
		return modify_tuned(qp, attr, attr_mask);
	return VERBS(ibv_modify_qp, qp, attr, attr_mask);
}

EXPORTED int ibv_destroy_qp(struct ibv_qp *qp)
{
	/* Beforehand: afterwards another thread's new QP may have this address. */
	record_forget(qp);
	return VERBS(ibv_destroy_qp, qp);
}
