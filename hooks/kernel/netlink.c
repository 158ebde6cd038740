// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The module's side of protocol.h. Reports wait in a queue, and a work item sends them. */
#include "hooks/kernel/rdmatune.h"

#include <linux/kfifo.h>
#include <linux/module.h>
#include <linux/workqueue.h>
#include <net/genetlink.h>

#define QUEUE_REPORTS 2048
#define BATCH_REPORTS 48 /* fits 8 KB */
#define BATCH_DELAY_MS 50

#ifndef GENL_MCAST_CAP_NET_ADMIN /* its name before 6.8 */
#define GENL_MCAST_CAP_NET_ADMIN GENL_UNS_ADMIN_PERM
#endif

static struct genl_family family;

static DEFINE_SPINLOCK(reports_lock);
static DECLARE_KFIFO(queue, struct hook_report, QUEUE_REPORTS);
static u64 reported; /* taken from the queue, or dropped before it */

static u64 reported_after(unsigned int taken)
{
	u64 total;

	spin_lock_irq(&reports_lock);
	total = reported += taken;
	spin_unlock_irq(&reports_lock);
	return total;
}

/* Needs no lock to take from the queue, since a work item never runs beside itself. */
static int send_batch(unsigned int count)
{
	size_t size = count * sizeof(struct hook_report);
	struct sk_buff *message =
		genlmsg_new(nla_total_size(size) + nla_total_size_64bit(sizeof(u64)), GFP_KERNEL);
	void *header = message ? genlmsg_put(message, 0, 0, &family, 0, HOOK_CMD_REPORTS) : NULL;
	struct nlattr *data = header ? nla_reserve(message, HOOK_ATTR_DATA, size) : NULL;

	if (!data ||
	    nla_put_u64_64bit(
		    message, HOOK_ATTR_REPORTED,
		    reported_after(kfifo_out(&queue, (struct hook_report *)nla_data(data), count)),
		    HOOK_ATTR_PAD)) {
		nlmsg_free(message);
		return -ENOMEM;
	}
	genlmsg_end(message, header);
	/* A listener with a full socket sees the gap in the count. */
	genlmsg_multicast(&family, message, 0, 0, GFP_KERNEL);
	return 0;
}

static void send_reports(struct work_struct *work)
{
	unsigned int count;

	while ((count = min_t(unsigned int, kfifo_len(&queue), BATCH_REPORTS)) &&
	       send_batch(count) == 0)
		cond_resched();
}

static DECLARE_DELAYED_WORK(report_work, send_reports);

void netlink_report(const struct hook_report *report)
{
	unsigned long flags;
	bool filling;

	if (!genl_has_listeners(&family, &init_net, 0))
		return;
	spin_lock_irqsave(&reports_lock, flags);
	if (!kfifo_in(&queue, report, 1))
		reported++;
	filling = kfifo_len(&queue) == QUEUE_REPORTS / 4;
	spin_unlock_irqrestore(&reports_lock, flags);

	if (filling)
		mod_delayed_work(system_unbound_wq, &report_work, 0);
	else
		queue_delayed_work(system_unbound_wq, &report_work,
				   msecs_to_jiffies(BATCH_DELAY_MS));
}

static int command_load(struct sk_buff *request, struct genl_info *info)
{
	struct nlattr **attrs = info->attrs, *data = attrs[HOOK_ATTR_DATA];

	if (!attrs[HOOK_ATTR_SEGMENT] || !attrs[HOOK_ATTR_SIZE] || !attrs[HOOK_ATTR_OFFSET])
		return -EINVAL;
	return store_load(nla_get_u32(attrs[HOOK_ATTR_SEGMENT]), nla_get_u32(attrs[HOOK_ATTR_SIZE]),
			  nla_get_u32(attrs[HOOK_ATTR_OFFSET]), data ? nla_data(data) : NULL,
			  data ? nla_len(data) : 0);
}

static int command_status(struct sk_buff *request, struct genl_info *info)
{
	struct probes_status status = probes_status();
	struct sk_buff *reply = genlmsg_new(NLMSG_DEFAULT_SIZE, GFP_KERNEL);
	void *header = reply ? genlmsg_put_reply(reply, info, &family, 0, HOOK_CMD_STATUS) : NULL;

	if (!header || nla_put_u32(reply, HOOK_ATTR_FEATURES, status.features) ||
	    nla_put_u64_64bit(reply, HOOK_ATTR_CALLS, status.calls, HOOK_ATTR_PAD) ||
	    nla_put_u64_64bit(reply, HOOK_ATTR_MISSED, status.missed, HOOK_ATTR_PAD) ||
	    nla_put_u64_64bit(reply, HOOK_ATTR_TRACKED, records_count(), HOOK_ATTR_PAD) ||
	    nla_put_u64_64bit(reply, HOOK_ATTR_REPORTED, reported_after(0), HOOK_ATTR_PAD)) {
		nlmsg_free(reply);
		return -ENOMEM;
	}
	genlmsg_end(reply, header);
	return genlmsg_reply(reply, info);
}

static const struct nla_policy policy[HOOK_ATTR_DATA + 1] = {
	[HOOK_ATTR_SEGMENT] = { .type = NLA_U32 },
	[HOOK_ATTR_SIZE] = { .type = NLA_U32 },
	[HOOK_ATTR_OFFSET] = { .type = NLA_U32 },
	[HOOK_ATTR_DATA] = { .type = NLA_BINARY, .len = HOOK_CHUNK_MAX },
};

static const struct genl_small_ops commands[] = {
	{ .cmd = HOOK_CMD_LOAD, .doit = command_load, .flags = GENL_ADMIN_PERM },
	{ .cmd = HOOK_CMD_STATUS, .doit = command_status, .flags = GENL_ADMIN_PERM },
};

/* The capability counts in the listener's own namespace, but we send to the initial one only. */
static const struct genl_multicast_group groups[] = {
	{ .name = HOOK_GROUP, .flags = GENL_MCAST_CAP_NET_ADMIN },
};

static struct genl_family family __ro_after_init = {
	.name = HOOK_FAMILY,
	.version = HOOK_VERSION,
	.module = THIS_MODULE,
	.parallel_ops = true, /* a large segment must not hold up other families */
	.maxattr = ARRAY_SIZE(policy) - 1,
	.policy = policy,
	.small_ops = commands,
	.n_small_ops = ARRAY_SIZE(commands),
	.mcgrps = groups,
	.n_mcgrps = ARRAY_SIZE(groups),
};

int __init netlink_init(void)
{
	INIT_KFIFO(queue);
	return genl_register_family(&family);
}

void netlink_exit(void)
{
	flush_delayed_work(&report_work);
	genl_unregister_family(&family);
}
