// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Completion queues: lists that never overflow. */
#include "vhca.h"

struct completion_entry {
	struct list_head link;
	struct ib_wc wc;
};

static struct vhca_cq *to_cq(struct ib_cq *cq)
{
	return container_of(cq, struct vhca_cq, cq);
}

/* Handlers expect an interrupt, after which the softirqs that they raise are run. */
static void notify(struct work_struct *work)
{
	struct ib_cq *cq = &container_of(work, struct vhca_cq, notify)->cq;

	local_bh_disable();
	if (cq->comp_handler)
		cq->comp_handler(cq, cq->cq_context);
	local_bh_enable();
}

void vhca_complete(struct ib_cq *ibcq, const struct ib_wc *wc)
{
	struct completion_entry *entry = kmalloc(sizeof(*entry), GFP_ATOMIC);
	struct vhca_cq *cq = to_cq(ibcq);

	if (!entry)
		return;
	entry->wc = *wc;
	list_add_tail(&entry->link, &cq->completions);
	if (cq->armed)
		schedule_work(&cq->notify);
	cq->armed = false;
}

static void entry_free(struct completion_entry *entry)
{
	list_del(&entry->link);
	kfree(entry);
}

void vhca_forget_completions(struct ib_cq *cq, const struct ib_qp *qp)
{
	struct completion_entry *entry, *next;

	if (!cq) /* XRC QPs lack one or both */
		return;
	list_for_each_entry_safe(entry, next, &to_cq(cq)->completions, link)
		if (entry->wc.qp == qp)
			entry_free(entry);
}

static int create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		     struct uverbs_attr_bundle *bundle)
{
	struct vhca_cq *cq = to_cq(ibcq);

	ibcq->cqe = attr->cqe;
	INIT_LIST_HEAD(&cq->completions);
	INIT_WORK(&cq->notify, notify);
	return 0;
}

/* Its QPs have gone, and have taken their completions along. */
static int destroy_cq(struct ib_cq *cq, struct ib_udata *udata)
{
	cancel_work_sync(&to_cq(cq)->notify);
	return 0;
}

static int poll_cq(struct ib_cq *cq, int count, struct ib_wc *wc)
{
	struct completion_entry *entry, *next;
	int taken = 0;

	guard(spinlock_irqsave)(&vhca_lock);
	list_for_each_entry_safe(entry, next, &to_cq(cq)->completions, link) {
		if (taken == count)
			break;
		wc[taken++] = entry->wc;
		entry_free(entry);
	}
	return taken;
}

static int req_notify_cq(struct ib_cq *cq, enum ib_cq_notify_flags flags)
{
	guard(spinlock_irqsave)(&vhca_lock);
	to_cq(cq)->armed = true;
	return flags & IB_CQ_REPORT_MISSED_EVENTS && !list_empty(&to_cq(cq)->completions);
}

const struct ib_device_ops vhca_cq_ops = {
	.create_cq = create_cq,
	.destroy_cq = destroy_cq,
	.poll_cq = poll_cq,
	.req_notify_cq = req_notify_cq,
	INIT_RDMA_OBJ_SIZE(ib_cq, vhca_cq, cq),
};
