// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "hooks/kernel/commands.h"

#include <linux/module.h>
#include <linux/mutex.h>
#include <net/genetlink.h>

#include "hooks/kernel/probes.h"
#include "hooks/kernel/records.h"
#include "hooks/kernel/reports.h"
#include "hooks/kernel/store.h"

#ifndef GENL_MCAST_CAP_NET_ADMIN /* its name before 6.8 */
#define GENL_MCAST_CAP_NET_ADMIN GENL_UNS_ADMIN_PERM
#endif

static struct genl_family family;
/* Keeps the table and the probes that are armed in step. */
static DEFINE_MUTEX(load_mutex);
static DEFINE_MUTEX(stage_mutex);

static int command_load(struct sk_buff *request, struct genl_info *info)
{
	struct nlattr **attrs = info->attrs, *data = attrs[HOOK_ATTR_DATA];
	int r;

	if (!attrs[HOOK_ATTR_SEGMENT] || !attrs[HOOK_ATTR_SIZE] || !attrs[HOOK_ATTR_OFFSET])
		return -EINVAL;
	mutex_lock(&load_mutex);
	r = store_load(nla_get_u32(attrs[HOOK_ATTR_SEGMENT]), nla_get_u32(attrs[HOOK_ATTR_SIZE]),
		       nla_get_u32(attrs[HOOK_ATTR_OFFSET]), data ? nla_data(data) : NULL,
		       data ? nla_len(data) : 0);
	if (r > 0)
		probes_want(store_features());
	mutex_unlock(&load_mutex);
	return min(r, 0);
}

static int command_stage(struct sk_buff *request, struct genl_info *info)
{
	struct nlattr **attrs = info->attrs, *data = attrs[HOOK_ATTR_DATA];
	int r;

	if (!attrs[HOOK_ATTR_SIZE] || !attrs[HOOK_ATTR_OFFSET] || !data)
		return -EINVAL;
	mutex_lock(&stage_mutex);
	r = store_stage(nla_get_u32(attrs[HOOK_ATTR_SIZE]), nla_get_u32(attrs[HOOK_ATTR_OFFSET]),
			nla_data(data), nla_len(data));
	mutex_unlock(&stage_mutex);
	return r;
}

static int command_commit(struct sk_buff *request, struct genl_info *info)
{
	struct nlattr *header = info->attrs[HOOK_ATTR_DATA];
	int r;

	if (!header)
		return -EINVAL;
	mutex_lock(&stage_mutex);
	mutex_lock(&load_mutex);
	r = store_commit(nla_data(header), nla_len(header));
	if (!r)
		probes_want(store_features());
	mutex_unlock(&load_mutex);
	mutex_unlock(&stage_mutex);
	return r;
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
	    nla_put_u64_64bit(reply, HOOK_ATTR_REPORTED, reports_count(), HOOK_ATTR_PAD)) {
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
	{ .cmd = HOOK_CMD_STAGE, .doit = command_stage, .flags = GENL_ADMIN_PERM },
	{ .cmd = HOOK_CMD_COMMIT, .doit = command_commit, .flags = GENL_ADMIN_PERM },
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

int __init commands_init(void)
{
	int r = reports_init(&family);

	if (r)
		return r;
	r = genl_register_family(&family);
	if (r)
		reports_exit();
	return r;
}

void commands_exit(void)
{
	reports_exit();
	genl_unregister_family(&family);
}
