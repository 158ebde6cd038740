// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "infiniband/path-request.h"

#include <infiniband/sa.h>
#include <libmnl/libmnl.h>

#define QOS_CLASS_MAX 0xfff

/* rdma_cm takes its main path only from a record with the GMP flag, and all users accept these. */
#define REPLY_FLAGS (IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL)

static_assert(sizeof(struct rdma_ls_resolve_header) == LS_DEVICE_NAME_MAX + 2);
static_assert(sizeof(struct ibv_path_data) == 72, "the kernel's struct ib_path_rec_data");
static_assert(sizeof(union path_reply) >= NLMSG_HDRLEN + NLA_HDRLEN + sizeof(struct ibv_path_data));

static bool copy_payload(const struct nlattr *attr, void *value, size_t size)
{
	if (mnl_attr_get_payload_len(attr) != size)
		return false;
	memcpy(value, mnl_attr_get_payload(attr), size);
	return true;
}

static bool parse_attribute(const struct nlattr *attr, struct path_key *key)
{
	uint8_t traffic_class;

	switch (attr->nla_type & RDMA_NLA_TYPE_MASK) {
	case LS_NLA_TYPE_DGID:
		return copy_payload(attr, &key->dgid, sizeof(key->dgid));
	case LS_NLA_TYPE_SGID:
		return copy_payload(attr, &key->sgid, sizeof(key->sgid));
	case LS_NLA_TYPE_SERVICE_ID:
		key->fields |= PATH_HAS_SERVICE_ID;
		return copy_payload(attr, &key->service_id, sizeof(key->service_id));
	case LS_NLA_TYPE_PKEY:
		key->fields |= PATH_HAS_PKEY;
		return copy_payload(attr, &key->pkey, sizeof(key->pkey));
	case LS_NLA_TYPE_QOS_CLASS:
		key->fields |= PATH_HAS_QOS_CLASS;
		return copy_payload(attr, &key->qos_class, sizeof(key->qos_class)) &&
		       key->qos_class <= QOS_CLASS_MAX;
	case LS_NLA_TYPE_TCLASS:
		key->fields |= PATH_HAS_TRAFFIC_CLASS;
		if (!copy_payload(attr, &traffic_class, sizeof(traffic_class)))
			return false;
		key->traffic_class = traffic_class;
		return true;
	default:
		return !(attr->nla_type & RDMA_NLA_F_MANDATORY);
	}
}

int path_request_parse(const struct nlmsghdr *message, struct path_request *ret)
{
	const struct rdma_ls_resolve_header *header = mnl_nlmsg_get_payload(message);
	const struct nlattr *attr;

	if (message->nlmsg_type != PATH_REQUEST_TYPE || !(message->nlmsg_flags & NLM_F_REQUEST))
		return -ENOMSG;
	if (mnl_nlmsg_get_payload_len(message) < MNL_ALIGN(sizeof(*header)) ||
	    message->nlmsg_len % MNL_ALIGNTO || header->path_use >= LS_RESOLVE_PATH_USE_MAX)
		return -EBADMSG;
	*ret = (struct path_request){};
	memcpy(ret->device, header->device_name, sizeof(header->device_name));
	ret->port = header->port_num;
	if (header->path_use != LS_RESOLVE_PATH_USE_UNIDIRECTIONAL)
		ret->key.fields = PATH_REVERSIBLE;

	mnl_attr_for_each(attr, message, sizeof(*header))
		if (!parse_attribute(attr, &ret->key))
			return -EBADMSG;
	if ((const void *)attr != mnl_nlmsg_get_payload_tail(message) ||
	    address_is_null(&ret->key.dgid) || address_is_null(&ret->key.sgid))
		return -EBADMSG;
	return 0;
}

/* A reply has no family header, and its attribute no mandatory bit. */
void path_reply_build(union path_reply *reply, uint32_t sequence, const struct path_record *record)
{
	struct nlmsghdr *message = mnl_nlmsg_put_header(reply->bytes);
	struct ibv_path_data data = { .flags = REPLY_FLAGS };

	message->nlmsg_type = PATH_REQUEST_TYPE;
	message->nlmsg_seq = sequence;
	if (!record) {
		message->nlmsg_flags = RDMA_NL_LS_F_ERR;
		return;
	}
	memcpy(&data.path, record, sizeof(data.path));
	mnl_attr_put(message, LS_NLA_TYPE_PATH_RECORD, sizeof(data), &data);
}
