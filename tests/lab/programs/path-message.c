// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "tests/lab/programs/path-message.h"

#include <rdma/rdma_netlink.h>

static void put(struct nlmsghdr *message, uint16_t type, size_t size, const void *value)
{
	mnl_attr_put(message, RDMA_NLA_F_MANDATORY | type, size, value);
}

struct nlmsghdr *path_message_build(void *buffer, const char *device, const struct path_key *key,
				    uint32_t sequence)
{
	struct nlmsghdr *message = mnl_nlmsg_put_header(buffer);
	struct rdma_ls_resolve_header *header =
		mnl_nlmsg_put_extra_header(message, sizeof(*header));
	uint8_t traffic_class = key->traffic_class;

	message->nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_LS, RDMA_NL_LS_OP_RESOLVE);
	message->nlmsg_flags = NLM_F_REQUEST;
	message->nlmsg_seq = sequence;
	snprintf((char *)header->device_name, sizeof(header->device_name), "%s", device);
	header->port_num = 1;
	if (!(key->fields & PATH_REVERSIBLE))
		header->path_use = LS_RESOLVE_PATH_USE_UNIDIRECTIONAL;

	if (key->fields & PATH_HAS_SERVICE_ID)
		put(message, LS_NLA_TYPE_SERVICE_ID, sizeof(key->service_id), &key->service_id);
	put(message, LS_NLA_TYPE_DGID, sizeof(key->dgid), &key->dgid);
	put(message, LS_NLA_TYPE_SGID, sizeof(key->sgid), &key->sgid);
	if (key->fields & PATH_HAS_TRAFFIC_CLASS)
		put(message, LS_NLA_TYPE_TCLASS, sizeof(traffic_class), &traffic_class);
	if (key->fields & PATH_HAS_PKEY)
		put(message, LS_NLA_TYPE_PKEY, sizeof(key->pkey), &key->pkey);
	if (key->fields & PATH_HAS_QOS_CLASS)
		put(message, LS_NLA_TYPE_QOS_CLASS, sizeof(key->qos_class), &key->qos_class);
	return message;
}
