// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The calls of librdmacm that we wrap. Whether its calls to itself come through here depends on
 * how it was linked, so each wrapper works with or without the others.
 */
#include <infiniband/ib.h>
#include <stdlib.h>

#include "hooks/preload/route.h"
#include "hooks/preload/verbs.h"

static uint16_t port_of(const struct sockaddr_storage *address)
{
	if (address->ss_family == AF_IB)
		return table_service_of_id(be64toh(((const struct sockaddr_ib *)address)->sib_sid));
	return be16toh(((const struct sockaddr_in *)address)->sin_port); /* IPv6 has it there too */
}

static struct address ip_of(const struct sockaddr_storage *address)
{
	struct address ip = {};

	if (address->ss_family == AF_INET6)
		memcpy(ip.bytes, &((const struct sockaddr_in6 *)address)->sin6_addr, 16);
	if (address->ss_family == AF_INET) {
		memset(ip.bytes + 10, 0xff, 2);
		memcpy(ip.bytes + 12, &((const struct sockaddr_in *)address)->sin_addr, 4);
	}
	return ip;
}

/* Looks the connection up, unless an earlier step has. Returns false if it is to be left alone. */
static bool begin(struct record *record, const struct rdma_cm_id *id)
{
	const struct rdma_addr *addr = &id->route.addr;
	struct table_query query = {
		.gid = address_of_gid(&addr->addr.ibaddr.dgid),
		.ip = ip_of(&addr->dst_storage),
		.service = port_of(record->connecting ? &addr->dst_storage : &addr->src_storage),
		.port = id->port_num,
		.cm = true,
	};

	if (record->begun)
		return true;
	if (!qp_type_is_tuned(id->qp_type) ||
	    !process_begin_setup(&record->setup, id->verbs, query))
		return false;
	record->setup.local = address_of_gid(&addr->addr.ibaddr.sgid);
	record->setup.flags |= record->connecting ? 0 : REPORT_PASSIVE;
	record->begun = true;
	return true;
}

EXPORTED int rdma_set_option(struct rdma_cm_id *id, int level, int optname, void *optval,
			     size_t optlen)
{
	int r = CM(rdma_set_option, id, level, optname, optval, optlen);
	struct record record;

	if (r != 0 || level != RDMA_OPTION_ID || optlen != sizeof(uint8_t))
		return r;
	record = record_get(id);
	if (optname == RDMA_OPTION_ID_TOS) {
		record.has_tos = true;
		record.tos = *(const uint8_t *)optval;
	} else if (optname == RDMA_OPTION_ID_ACK_TIMEOUT) {
		record.has_ack_timeout = true;
		record.ack_timeout = *(const uint8_t *)optval;
	}
	(void)record_put(id, &record);
	return 0;
}

EXPORTED int rdma_migrate_id(struct rdma_cm_id *id, struct rdma_event_channel *channel)
{
	struct record record = record_get(id);
	int r = CM(rdma_migrate_id, id, channel);

	record.made_synchronous = !channel;
	if (r == 0)
		(void)record_put(id, &record);
	return r;
}

/* A synchronous id holds its last event, and each call on it waits for the next. */
static int await_event(struct rdma_cm_id *id)
{
	if (id->event)
		(void)CM(rdma_ack_cm_event, id->event);
	id->event = nullptr;
	if (CM(rdma_get_cm_event, id->channel, &id->event) != 0)
		return -1;
	if (id->event->status == 0)
		return 0;
	errno = abs(id->event->status);
	return -1;
}

EXPORTED int rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms)
{
	struct record record = record_get(id);
	int saved_errno = errno;
	bool path_is_set;

	record.connecting = true;
	record.begun = false;
	path_is_set = begin(&record, id) && !record.setup.left_to_kernel &&
		      route_tune(id, &record, timeout_ms);
	(void)record_put(id, &record);
	errno = saved_errno;

	if (!path_is_set)
		return CM(rdma_resolve_route, id, timeout_ms);
	return id->event || record.made_synchronous ? await_event(id) : 0;
}

/*
 * Returns what to give librdmacm in place of @asked. Where that is NULL the library chooses, and
 * @copy says the same in so many words.
 */
static struct rdma_conn_param *tune_param(const struct rdma_cm_id *id, struct record *record,
					  struct rdma_conn_param *asked,
					  struct rdma_conn_param *copy)
{
	struct setup *setup = &record->setup;
	struct rdma_conn_param before = asked ? *asked
					      : (struct rdma_conn_param){
							.responder_resources = RDMA_MAX_RESP_RES,
							.initiator_depth = RDMA_MAX_INIT_DEPTH,
							.retry_count = RETRY_MAX,
							.rnr_retry_count = RETRY_MAX,
						};

	if (!asked && !id->qp)
		return nullptr;
	/* The kernel takes a larger count as 7. */
	before.retry_count = lesser(before.retry_count, RETRY_MAX);
	before.rnr_retry_count = lesser(before.rnr_retry_count, RETRY_MAX);

	*copy = before;
	copy->rnr_retry_count = setup_peer_rnr_retry(setup, before.rnr_retry_count);
	if (record->connecting && id->route.num_paths > 0)
		copy->retry_count = setup_retry_count(setup, id->route.path_rec[0].packet_life_time,
						      before.retry_count);
	if (copy->retry_count == before.retry_count &&
	    copy->rnr_retry_count == before.rnr_retry_count)
		return asked;
	return copy;
}

static struct rdma_conn_param *prepare(struct rdma_cm_id *id, bool connecting,
				       struct rdma_conn_param *param, struct rdma_conn_param *copy)
{
	struct record record = record_get(id);

	record.connecting = connecting;
	if (begin(&record, id)) {
		if (!record.setup.left_to_kernel)
			param = tune_param(id, &record, param, copy);
		if (id->qp)
			qp_expect(id->qp, &record.setup);
	}
	(void)record_put(id, &record);
	return param;
}

EXPORTED int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	struct rdma_conn_param copy;

	return CM(rdma_connect, id, prepare(id, true, conn_param, &copy));
}

EXPORTED int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	struct rdma_conn_param copy;

	return CM(rdma_accept, id, prepare(id, false, conn_param, &copy));
}

EXPORTED int rdma_init_qp_attr(struct rdma_cm_id *id, struct ibv_qp_attr *qp_attr,
			       int *qp_attr_mask)
{
	int r = REAL("librdmacm.so.1", "RDMACM_1.2", -1, rdma_init_qp_attr, id, qp_attr,
		     qp_attr_mask);
	struct record record;

	if (r != 0 || id->qp || !(*qp_attr_mask & IBV_QP_DEST_QPN))
		return r;
	record = record_get(id);
	if (begin(&record, id) && record_put(id, &record))
		qp_expect_attributes(qp_attr, &record.setup);
	return 0;
}

EXPORTED int rdma_destroy_id(struct rdma_cm_id *id)
{
	record_forget(id);
	return CM(rdma_destroy_id, id);
}

EXPORTED void rdma_destroy_ep(struct rdma_cm_id *id)
{
	record_forget(id);
	REAL("librdmacm.so.1", "RDMACM_1.0", (void)0, rdma_destroy_ep, id);
}
