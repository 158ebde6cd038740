// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "sources/nldev.h"

#include <infiniband/verbs.h>
#include <rdma/ib_user_ioctl_verbs.h>

#include "base/text.h"

/* The kernel's enum rdma_cm_state. */
static constexpr uint64_t CM_STATE_CONNECT = 5;
static constexpr uint64_t CM_STATE_LISTEN = 8;

/* Only a sub-device has RDMA_NLDEV_ATTR_DEV_TYPE, which headers before Linux 6.11 lack. */
static constexpr size_t ATTR_DEV_TYPE = 99;

struct attributes {
	const struct nlattr *at[ATTR_DEV_TYPE + 1];
};

#define NUMBER(attributes, name) netlink_number((attributes)->at[RDMA_NLDEV_ATTR_##name])
#define STRING(attributes, name) netlink_string((attributes)->at[RDMA_NLDEV_ATTR_##name])

struct nlmsghdr *nldev_request(union nldev_request *request, int command, bool dump, int64_t device,
			       uint8_t port)
{
	struct nlmsghdr *header = &request->header;

	*request = (union nldev_request){ .bytes = { 0 } };
	mnl_nlmsg_put_header(request->bytes);
	header->nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command);
	header->nlmsg_flags = NLM_F_REQUEST | (dump ? NLM_F_DUMP : 0);
	if (device >= 0)
		mnl_attr_put_u32(header, RDMA_NLDEV_ATTR_DEV_INDEX, device);
	if (port)
		mnl_attr_put_u32(header, RDMA_NLDEV_ATTR_PORT_INDEX, port);
	return header;
}

static void index_message(const struct nlmsghdr *message, struct attributes *attributes)
{
	*attributes = (struct attributes){};
	netlink_index(mnl_nlmsg_get_payload(message), mnl_nlmsg_get_payload_len(message),
		      attributes->at, ARRAY_SIZE(attributes->at));
}

/*
 * Calls @callback with the attributes of each entry of the message's table of type @table. A reply
 * about a single QP or CM id has no table, and is itself the entry.
 */
static void each_entry(const struct nlmsghdr *message, int table,
		       void (*callback)(void *userdata, const struct attributes *entry),
		       void *userdata)
{
	struct attributes attributes;
	const struct nlattr *nest, *entry;

	index_message(message, &attributes);
	nest = attributes.at[table];
	if (!nest) {
		if (attributes.at[RDMA_NLDEV_ATTR_RES_STATE])
			callback(userdata, &attributes);
		return;
	}
	mnl_attr_for_each_nested(entry, nest) {
		attributes = (struct attributes){};
		netlink_index(mnl_attr_get_payload(entry), mnl_attr_get_payload_len(entry),
			      attributes.at, ARRAY_SIZE(attributes.at));
		callback(userdata, &attributes);
	}
}

bool nldev_read_device(const struct nlmsghdr *message, struct nldev_device *ret)
{
	struct attributes a;

	index_message(message, &a);
	ret->index = NUMBER(&a, DEV_INDEX);
	ret->ports = MIN(NUMBER(&a, PORT_INDEX), UINT8_MAX);
	snprintf(ret->name, sizeof(ret->name), "%s", STRING(&a, DEV_NAME));
	ret->guid = NUMBER(&a, NODE_GUID);
	ret->omnipath = strcmp(STRING(&a, DEV_PROTOCOL), "opa") == 0;
	return ret->name[0] && NUMBER(&a, DEV_NODE_TYPE) == IBV_NODE_CA && !a.at[ATTR_DEV_TYPE];
}

void nldev_read_port(const struct nlmsghdr *message, struct nldev_port *ret)
{
	struct attributes a;

	index_message(message, &a);
	ret->active = NUMBER(&a, PORT_STATE) >= IBV_PORT_ACTIVE;
	ret->infiniband = a.at[RDMA_NLDEV_ATTR_LID];
	ret->ifindex = NUMBER(&a, NDEV_INDEX);
}

enum driver nldev_read_driver(const struct nlmsghdr *message)
{
	struct attributes a;

	index_message(message, &a);
	return driver_find(NUMBER(&a, UVERBS_DRIVER_ID), 0);
}

static void add_counter(void *reading, const struct attributes *entry)
{
	counter_reading_add(reading, STRING(entry, STAT_HWCOUNTER_ENTRY_NAME),
			    NUMBER(entry, STAT_HWCOUNTER_ENTRY_VALUE));
}

unsigned int nldev_read_counters(const struct nlmsghdr *message, uint64_t sums[COUNTER_COUNT])
{
	struct counter_reading reading = {};
	uint64_t own[COUNTER_COUNT];

	each_entry(message, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS, add_counter, &reading);
	counter_reading_sums(&reading, own);
	for (int i = 0; i < COUNTER_COUNT; i++)
		sums[i] += own[i];
	return reading.known;
}

static void take_summary_entry(void *userdata, const struct attributes *entry)
{
	const char *name = STRING(entry, RES_SUMMARY_ENTRY_NAME);
	struct nldev_summary *summary = userdata;

	if (strcmp(name, "qp") == 0)
		summary->qps = NUMBER(entry, RES_SUMMARY_ENTRY_CURR);
	else if (strcmp(name, "ctx") == 0)
		summary->contexts = NUMBER(entry, RES_SUMMARY_ENTRY_CURR);
}

struct nldev_summary nldev_read_summary(const struct nlmsghdr *message)
{
	struct nldev_summary summary = {};
	struct attributes a;

	index_message(message, &a);
	summary.index = NUMBER(&a, DEV_INDEX);
	each_entry(message, RDMA_NLDEV_ATTR_RES_SUMMARY, take_summary_entry, &summary);
	return summary;
}

struct listener {
	nldev_resource_fn callback;
	void *userdata;
	unsigned int entries;
};

static bool read_resource(const struct attributes *entry, struct nldev_resource *resource)
{
	uint64_t type = NUMBER(entry, RES_TYPE);

	*resource = (struct nldev_resource){ .port = NUMBER(entry, PORT_INDEX) };
	resource->flow.qpn = NUMBER(entry, RES_LQPN);
	resource->flow.pid = NUMBER(entry, RES_PID);
	text_copy(resource->flow.comm, REPORT_COMM_MAX, STRING(entry, RES_KERN_NAME),
		  REPORT_COMM_MAX);
	return type == IBV_QPT_RC || type == IBV_QPT_XRC_SEND || type == IBV_QPT_XRC_RECV;
}

static void take_qp(void *userdata, const struct attributes *entry)
{
	struct listener *listener = userdata;
	uint64_t state = NUMBER(entry, RES_STATE);
	struct nldev_resource resource;

	listener->entries++;
	if (!read_resource(entry, &resource))
		return;
	/* An XRC QP has no receive PSN here. */
	resource.flow.has_psns = entry->at[RDMA_NLDEV_ATTR_RES_SQ_PSN];
	resource.flow.remote_qpn = NUMBER(entry, RES_RQPN);
	resource.flow.send_psn = NUMBER(entry, RES_SQ_PSN);
	resource.flow.receive_psn = NUMBER(entry, RES_RQ_PSN);
	if (state == IBV_QPS_ERR)
		resource.flow.qp_state = QP_FAILED;
	else if (state >= IBV_QPS_RTS)
		resource.flow.qp_state = QP_READY;
	listener->callback(listener->userdata, &resource);
}

unsigned int nldev_read_qps(const struct nlmsghdr *message, nldev_resource_fn callback,
			    void *userdata)
{
	struct listener listener = { callback, userdata };

	each_entry(message, RDMA_NLDEV_ATTR_RES_QP, take_qp, &listener);
	return listener.entries;
}

static struct endpoint endpoint_of(const struct nlattr *attr)
{
	return attr ? endpoint_parse(mnl_attr_get_payload(attr), mnl_attr_get_payload_len(attr))
		    : (struct endpoint){};
}

static void take_cm_id(void *userdata, const struct attributes *entry)
{
	const struct listener *listener = userdata;
	uint64_t state = NUMBER(entry, RES_STATE);
	struct nldev_resource resource;
	bool connected = read_resource(entry, &resource) && state == CM_STATE_CONNECT;

	resource.listening = state == CM_STATE_LISTEN;
	resource.flow.cm_id = NUMBER(entry, RES_CM_IDN);
	resource.local = endpoint_of(entry->at[RDMA_NLDEV_ATTR_RES_SRC_ADDR]);
	resource.peer = endpoint_of(entry->at[RDMA_NLDEV_ATTR_RES_DST_ADDR]);
	if (connected || resource.listening)
		listener->callback(listener->userdata, &resource);
}

void nldev_read_cm_ids(const struct nlmsghdr *message, nldev_resource_fn callback, void *userdata)
{
	each_entry(message, RDMA_NLDEV_ATTR_RES_CM_ID, take_cm_id,
		   &(struct listener){ callback, userdata });
}
