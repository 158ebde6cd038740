// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The module is a generic netlink family, and the controller tells us when a family comes or goes.
 * There are three states. With no family, publishing does nothing. A family of our version gets the
 * table, and we hear its reports. One of another version belongs to a module that an upgrade has
 * left loaded: we withdraw its table at once, and otherwise leave it alone.
 */
#include "sources/kernel-hook.h"

#include <linux/genetlink.h>

#include "hooks/kernel/protocol.h"
#include "sources/hook-report.h"
#include "sources/log.h"
#include "sources/loop.h"
#include "sources/netlink.h"

/* The controller's one group has the controller's own number. */
#define CONTROLLER_GROUP GENL_ID_CTRL

struct family {
	uint16_t id; /* 0 while the module is not loaded; each load gets a new one */
	uint32_t version;
	uint32_t group;
};

struct kernel_hook {
	struct source source;
	kernel_hook_changed_fn changed;
	struct netlink *calls;
	struct netlink *notifications;
	struct family family;
	bool refused;	   /* the last segment */
	uint64_t reported; /* the module's count of reports, as far as we have seen it */
};

struct module_status {
	struct kernel_hook_status status;
	uint64_t reported;
};

union request {
	struct nlmsghdr header;
	char bytes[HOOK_CHUNK_MAX + 64];
};

static struct nlmsghdr *request_start(union request *request, uint16_t family, uint8_t command)
{
	struct nlmsghdr *message = mnl_nlmsg_put_header(request);
	struct genlmsghdr *header = mnl_nlmsg_put_extra_header(message, sizeof(*header));

	message->nlmsg_type = family;
	header->cmd = command;
	return message;
}

static void index_message(const struct nlmsghdr *message, const struct nlattr **index, size_t count)
{
	size_t size = mnl_nlmsg_get_payload_len(message);

	if (size >= GENL_HDRLEN)
		netlink_index(mnl_nlmsg_get_payload_offset(message, GENL_HDRLEN),
			      size - GENL_HDRLEN, index, count);
}

static void index_nested(const struct nlattr *nest, const struct nlattr **index, size_t count)
{
	if (nest)
		netlink_index(mnl_attr_get_payload(nest), mnl_attr_get_payload_len(nest), index,
			      count);
}

/* Fills in the struct family at @userdata if the controller's message is about ours. */
static void parse_family(void *userdata, const struct nlmsghdr *message)
{
	const struct nlattr *attrs[CTRL_ATTR_MAX + 1] = {}, *groups[2] = {};
	const struct nlattr *group[CTRL_ATTR_MCAST_GRP_MAX + 1] = {};
	struct family *family = userdata;

	index_message(message, attrs, ARRAY_SIZE(attrs));
	if (strcmp(netlink_string(attrs[CTRL_ATTR_FAMILY_NAME]), HOOK_FAMILY) != 0)
		return;
	index_nested(attrs[CTRL_ATTR_MCAST_GROUPS], groups, ARRAY_SIZE(groups));
	index_nested(groups[1], group, ARRAY_SIZE(group));
	family->id = netlink_number(attrs[CTRL_ATTR_FAMILY_ID]);
	family->version = netlink_number(attrs[CTRL_ATTR_VERSION]);
	family->group = netlink_number(group[CTRL_ATTR_MCAST_GRP_ID]);
}

static bool speaks_our_version(const struct kernel_hook *hook)
{
	return hook->family.id && hook->family.version == HOOK_VERSION;
}

static void parse_status(void *userdata, const struct nlmsghdr *message)
{
	const struct nlattr *attrs[HOOK_ATTR_COUNT] = {};
	struct module_status *module = userdata;
	uint64_t features;

	index_message(message, attrs, ARRAY_SIZE(attrs));
	features = netlink_number(attrs[HOOK_ATTR_FEATURES]);
	module->status.cm = features & 1U << HOOK_FEATURE_CM;
	module->status.qp = features & 1U << HOOK_FEATURE_QP;
	module->status.backoff = features & 1U << HOOK_FEATURE_BACKOFF;
	module->status.calls = netlink_number(attrs[HOOK_ATTR_CALLS]);
	module->status.missed = netlink_number(attrs[HOOK_ATTR_MISSED]);
	module->status.tracked = netlink_number(attrs[HOOK_ATTR_TRACKED]);
	module->reported = netlink_number(attrs[HOOK_ATTR_REPORTED]);
}

static struct module_status query_module(struct kernel_hook *hook)
{
	struct module_status module = { .status.loaded = hook->family.id };
	union request request;

	module.status.outdated = hook->family.id && !speaks_our_version(hook);
	if (speaks_our_version(hook) &&
	    netlink_call(hook->calls, request_start(&request, hook->family.id, HOOK_CMD_STATUS),
			 parse_status, &module) == 0)
		module.status.usable = !hook->refused;
	return module;
}

struct kernel_hook_status kernel_hook_status(struct kernel_hook *hook)
{
	return query_module(hook).status;
}

static int send_chunk(struct kernel_hook *hook, enum hook_command command, unsigned int number,
		      const char *bytes, size_t size, size_t offset)
{
	union request request;
	struct nlmsghdr *message = request_start(&request, hook->family.id, command);

	mnl_attr_put_u32(message, HOOK_ATTR_SEGMENT, number);
	mnl_attr_put_u32(message, HOOK_ATTR_SIZE, size);
	mnl_attr_put_u32(message, HOOK_ATTR_OFFSET, offset);
	if (size)
		mnl_attr_put(message, HOOK_ATTR_DATA, MIN(size - offset, HOOK_CHUNK_MAX),
			     bytes + offset);
	return netlink_call(hook->calls, message, nullptr, nullptr);
}

/* A NULL @segment is withdrawn. */
static int send_segment(struct kernel_hook *hook, enum hook_command command, unsigned int number,
			const struct table_segment *segment)
{
	size_t size = segment ? table_segment_size(segment->count) : 0, offset = 0;
	int r;

	do {
		r = send_chunk(hook, command, number, (const char *)segment, size, offset);
		offset += HOOK_CHUNK_MAX;
	} while (r == 0 && offset < size);
	return r;
}

/* It would go on enforcing its last table, with overrides that have long expired. */
static void switch_off_outdated(struct kernel_hook *hook)
{
	int r = send_segment(hook, HOOK_CMD_LOAD, SEGMENT_RULES, nullptr);

	if (r < 0)
		(void)log_warning_errno(r, "Cannot withdraw the table of the loaded rdmatune.ko");
	log_warning(
		"The loaded rdmatune.ko speaks version %u and this daemon %u, so it enforces nothing. Install the module of this release and reload it: modprobe -r rdmatune; modprobe rdmatune",
		hook->family.version, HOOK_VERSION);
}

static void adopt_family(struct kernel_hook *hook, struct family family)
{
	int r;

	hook->family = family;
	hook->refused = false;
	if (!family.id)
		return;
	if (!speaks_our_version(hook)) {
		switch_off_outdated(hook);
		return;
	}
	hook->reported = query_module(hook).reported;
	r = netlink_join(hook->notifications, family.group);
	if (r < 0)
		(void)log_warning_errno(r, "Cannot listen to the kernel hook's reports");
}

/* It dumps the families, since a question by name would run modprobe. */
static int ask_for_family(struct netlink *calls, struct family *family)
{
	union request request;
	struct nlmsghdr *message = request_start(&request, GENL_ID_CTRL, CTRL_CMD_GETFAMILY);

	message->nlmsg_flags = NLM_F_DUMP;
	return netlink_call(calls, message, parse_family, family);
}

/* Returns 1 if the module came or went. */
static int find_module(struct kernel_hook *hook)
{
	struct family family = {};
	int r = ask_for_family(hook->calls, &family);

	if (r < 0 || family.id == hook->family.id)
		return r;
	adopt_family(hook, family);
	return 1;
}

static void follow_module(void *userdata)
{
	struct kernel_hook *hook = userdata;
	int r = find_module(hook);

	if (r < 0)
		(void)log_warning_errno(r, "Cannot tell whether rdmatune.ko is loaded");
	if (r > 0)
		hook->changed(hook->source.context->userdata);
}

static void deliver_reports(struct kernel_hook *hook, const struct nlmsghdr *message)
{
	const struct nlattr *attrs[HOOK_ATTR_COUNT] = {};
	constexpr size_t size = sizeof(struct hook_report);
	struct event event;
	const char *bytes;
	size_t left;
	uint64_t reported;

	index_message(message, attrs, ARRAY_SIZE(attrs));
	if (!attrs[HOOK_ATTR_DATA])
		return;
	bytes = mnl_attr_get_payload(attrs[HOOK_ATTR_DATA]);
	left = mnl_attr_get_payload_len(attrs[HOOK_ATTR_DATA]);
	source_context_flush(hook->source.context);
	for (; left >= size; bytes += size, left -= size) {
		if (hook_report_parse(bytes, size, &event) < 0)
			continue;
		hook->reported++;
		event.usec = now_usec();
		source_emit(&hook->source, &event);
	}

	/* The gap is what the module's queue and our socket dropped, together. */
	reported = netlink_number(attrs[HOOK_ATTR_REPORTED]);
	if (reported > hook->reported)
		source_emit_lost(&hook->source, reported - hook->reported);
	hook->reported = reported;
}

static void on_notification(void *userdata, const struct nlmsghdr *message)
{
	struct kernel_hook *hook = userdata;
	struct family family = {};

	if (message->nlmsg_type == GENL_ID_CTRL)
		parse_family(&family, message);
	else if (message->nlmsg_type == hook->family.id)
		deliver_reports(hook, message);
	if (family.id)
		follow_module(hook);
}

static void kernel_hook_free(struct source *source)
{
	struct kernel_hook *hook = container_of(source, struct kernel_hook, source);

	netlink_free(hook->notifications);
	netlink_free(hook->calls);
	free(hook);
}

/* It subscribes before it asks, so that no change is missed. */
static int start(struct kernel_hook *hook, sd_event *event)
{
	static const struct netlink_ops netlink_ops = { on_notification, follow_module };
	int r = netlink_new(NETLINK_GENERIC, &hook->calls);

	if (r < 0)
		return r;
	r = netlink_new(NETLINK_GENERIC, &hook->notifications);
	if (r < 0)
		return r;
	r = netlink_join(hook->notifications, CONTROLLER_GROUP);
	if (r < 0)
		return r;
	r = netlink_watch(hook->notifications, event, &netlink_ops, hook);
	if (r < 0)
		return r;
	return find_module(hook);
}

int kernel_hook_new(struct source_context *context, kernel_hook_changed_fn changed,
		    struct kernel_hook **ret)
{
	static const struct source_ops ops = { .free = kernel_hook_free };
	struct kernel_hook *hook = calloc(1, sizeof(*hook));
	int r;

	if (!hook)
		return -ENOMEM;
	hook->changed = changed;
	r = start(hook, context->event);
	if (r < 0) {
		kernel_hook_free(&hook->source);
		return r;
	}
	source_add(context, &hook->source, &ops);
	*ret = hook;
	return 0;
}

static int commit_staged(struct kernel_hook *hook, const struct table_segment *rules)
{
	union request request;
	struct nlmsghdr *message = request_start(&request, hook->family.id, HOOK_CMD_COMMIT);

	mnl_attr_put(message, HOOK_ATTR_DATA, sizeof(*rules), rules);
	return netlink_call(hook->calls, message, nullptr, nullptr);
}

int kernel_hook_publish(struct kernel_hook *hook, unsigned int number,
			const struct table_segment *segment)
{
	int r = 0;

	if (!speaks_our_version(hook))
		return 0;
	if (number != SEGMENT_RULES || !segment || commit_staged(hook, segment) < 0)
		r = send_segment(hook, HOOK_CMD_LOAD, number, segment);
	hook->refused = r < 0;
	/* The module has just gone, and the notification is on its way. */
	return r == -ENOENT ? 0 : r;
}

void kernel_hook_stage(const struct table_segment *rules)
{
	struct kernel_hook hook = {};

	if (netlink_new(NETLINK_GENERIC, &hook.calls) >= 0 &&
	    ask_for_family(hook.calls, &hook.family) >= 0 && speaks_our_version(&hook))
		(void)send_segment(&hook, HOOK_CMD_STAGE, SEGMENT_RULES, rules);
	netlink_free(hook.calls);
}

int kernel_hook_withdraw(void)
{
	struct kernel_hook hook = {};
	int r = netlink_new(NETLINK_GENERIC, &hook.calls);

	if (r < 0)
		return r;
	r = ask_for_family(hook.calls, &hook.family);
	/* The rules come first, and without them there is no table. The rest only frees memory. */
	if (r >= 0 && hook.family.id)
		r = send_segment(&hook, HOOK_CMD_LOAD, SEGMENT_RULES, nullptr);
	for (unsigned int i = SEGMENT_RULES + 1; r >= 0 && i < SEGMENT_COUNT; i++)
		r = kernel_hook_publish(&hook, i, nullptr);
	netlink_free(hook.calls);
	return r;
}
