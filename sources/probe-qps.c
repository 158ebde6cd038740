// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Linux answers a management datagram of a class that nobody has registered for, to say that it is
 * not supported (generate_unmatched_resp() in core/mad.c). That is a ping over RoCE which needs
 * nothing on the peer. QP 1 has buffers of 256 bytes, and a longer datagram can put it into the
 * error state, which would end all the peer's connects. So the size is fixed here, by a type.
 *
 * Switches choose among equal paths by the UDP source port. mlx5 takes that from the flow label of
 * the address handle, so one QP serves every path. rxe hashes the number of the sending QP, so it
 * gets 16 QPs, picked for ports that differ in their low bits, and further paths repeat those.
 * Other drivers get both labels and QPs, and we cannot tell which ports result.
 */
#include "sources/probe-qps.h"

#include <fcntl.h>
#include <infiniband/umad_types.h>

#include "sources/adapter.h"
#include "sources/socket-address.h"

/* Unassigned, and no driver hands it to its firmware, as they do class 4. */
static constexpr uint8_t PROBE_CLASS = 0x0f;
static constexpr uint32_t GSI_QP = 1;
static constexpr uint16_t ROCE_SOURCE_PORT_MIN = 0xc000;
/* Any that is not 0, which means none, and leaves room for the paths. */
static constexpr uint32_t FIRST_FLOW_LABEL = 0x1000;
/* rxe numbers its QPs in sequence, so about 20 tries find all 16. */
static constexpr unsigned int QP_TRIES_MAX = 256;

static_assert(sizeof(struct umad_packet) == 256);
static_assert(sizeof(struct probe_destination) == sizeof(struct address) + 8);

struct answer {
	struct ibv_grh header;
	struct umad_packet packet;
};

struct slot {
	struct umad_packet request;
	struct answer answer;
};

struct probe_qps {
	struct port_id port;
	enum driver driver;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	unsigned int count;
	struct {
		struct ibv_qp *qp;
		unsigned int first_slot;
		uint64_t posted, completed; /* sends */
	} queues[PROBE_QPS_MAX];
	struct slot *slots;
	unsigned int slot_count;
};

uint8_t probe_flow_of_path(enum driver driver, uint8_t path)
{
	return driver == DRIVER_RXE ? 0 : path;
}

unsigned int probe_qps_index(const struct probe_qps *qps, uint8_t path)
{
	return path % qps->count;
}

/* As in rxe_qp_init_req(), with the kernel's hash_32(). */
static uint16_t rxe_source_port(const struct ibv_qp *qp)
{
	return ROCE_SOURCE_PORT_MIN + ((qp->qp_num * 0x61c88647U) >> (32 - 14));
}

uint16_t probe_qps_source_port(const struct probe_qps *qps, uint8_t path)
{
	if (qps->driver == DRIVER_RXE)
		return rxe_source_port(qps->queues[probe_qps_index(qps, path)].qp);
	if (qps->driver == DRIVER_MLX5)
		return ibv_flow_label_to_udp_sport(FIRST_FLOW_LABEL + path);
	return 0;
}

/* A work request's id names its QP and its slot. */
static uint64_t request_id(unsigned int index, unsigned int slot)
{
	return (uint64_t)slot * PROBE_QPS_MAX + index;
}

static struct slot *slot_of(const struct probe_qps *qps, uint64_t id)
{
	return &qps->slots[qps->queues[id % PROBE_QPS_MAX].first_slot + id / PROBE_QPS_MAX];
}

static int post_receive(struct probe_qps *qps, uint64_t id)
{
	struct ibv_sge part = { (uintptr_t)&slot_of(qps, id)->answer, sizeof(struct answer),
				qps->mr->lkey };
	struct ibv_recv_wr request = { .wr_id = id, .sg_list = &part, .num_sge = 1 }, *refused;

	return -ibv_post_recv(qps->queues[id % PROBE_QPS_MAX].qp, &request, &refused);
}

int probe_qps_send(struct probe_qps *qps, uint8_t path, struct ibv_ah *ah, uint64_t cookie)
{
	unsigned int index = probe_qps_index(qps, path), depth = probe_qp_depth(index);
	uint64_t posted = qps->queues[index].posted, id = request_id(index, posted % depth);
	struct umad_packet *packet = &slot_of(qps, id)->request;
	struct ibv_sge part = { (uintptr_t)packet, sizeof(*packet), qps->mr->lkey };
	struct ibv_send_wr *refused, request = {
		.wr_id = id,
		.sg_list = &part,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.wr.ud = { ah, GSI_QP, UMAD_QKEY },
	};
	int error;

	/* A paused link completes nothing. */
	if (posted - qps->queues[index].completed == depth)
		return -ENOBUFS;
	packet->mad_hdr = (struct umad_hdr){ .base_version = UMAD_BASE_VERSION,
					     .mgmt_class = PROBE_CLASS,
					     .class_version = 1,
					     .method = UMAD_METHOD_GET,
					     .tid = cookie };
	error = ibv_post_send(qps->queues[index].qp, &request, &refused);
	if (error)
		return -error;
	qps->queues[index].posted++;
	return 0;
}

bool probe_parse_answer(const void *datagram, size_t size, uint64_t *ret_cookie)
{
	struct umad_hdr header;

	if (size < offsetof(struct answer, packet) + sizeof(header))
		return false;
	memcpy(&header, (const char *)datagram + offsetof(struct answer, packet), sizeof(header));
	*ret_cookie = header.tid;
	/* Its status does not matter: any answer has come over RoCE. */
	return header.base_version == UMAD_BASE_VERSION && header.mgmt_class == PROBE_CLASS &&
	       header.method == UMAD_METHOD_GET_RESP;
}

int probe_qps_fd(const struct probe_qps *qps)
{
	return qps->channel->fd;
}

static int rearm(struct probe_qps *qps)
{
	struct ibv_cq *cq;
	void *unused;

	if (ibv_get_cq_event(qps->channel, &cq, &unused) < 0)
		return errno == EAGAIN ? 0 : -errno;
	ibv_ack_cq_events(cq, 1);
	return -ibv_req_notify_cq(cq, false);
}

int probe_qps_receive(struct probe_qps *qps, void (*callback)(void *userdata, uint64_t cookie),
		      void *userdata)
{
	int r = rearm(qps);

	/* What the CQ can hold. Whatever comes later finds it armed, and wakes the loop again. */
	for (unsigned int i = 0; r >= 0 && i < 2 * qps->slot_count; i++) {
		struct ibv_wc wc;
		uint64_t cookie;
		int count = ibv_poll_cq(qps->cq, 1, &wc);

		if (count == 0)
			break;
		if (count < 0 || wc.status != IBV_WC_SUCCESS)
			return -EIO;
		if (!(wc.opcode & IBV_WC_RECV)) {
			qps->queues[wc.wr_id % PROBE_QPS_MAX].completed++;
			continue;
		}
		if (probe_parse_answer(&slot_of(qps, wc.wr_id)->answer, wc.byte_len, &cookie))
			callback(userdata, cookie);
		r = post_receive(qps, wc.wr_id);
	}
	return r;
}

int probe_qps_create_ah(const struct probe_qps *qps, const struct probe_destination *destination,
			struct ibv_ah **ret)
{
	struct ibv_ah_attr attr = {
		.grh = { .flow_label = FIRST_FLOW_LABEL + destination->flow,
			 .sgid_index = destination->gid_index,
			 .hop_limit = 64,
			 .traffic_class = traffic_class_with_ect(destination->traffic_class) },
		.is_global = true,
		.port_num = qps->port.number,
	};
	struct ibv_ah *ah;

	memcpy(&attr.grh.dgid, &destination->peer, sizeof(attr.grh.dgid));
	ah = ibv_create_ah(qps->pd, &attr);
	if (!ah)
		return errno ? -errno : -EIO;
	*ret = ah;
	return 0;
}

static int create_qps(struct probe_qps *qps)
{
	struct ibv_qp *unwanted[QP_TRIES_MAX];
	unsigned int made = 0, unwanted_count = 0;
	int r = -EAGAIN;

	while (made < qps->count && made + unwanted_count < QP_TRIES_MAX) {
		struct ibv_qp_init_attr attr = {
			.send_cq = qps->cq,
			.recv_cq = qps->cq,
			.cap = { probe_qp_depth(made), probe_qp_depth(made), 1, 1 },
			.qp_type = IBV_QPT_UD,
			.sq_sig_all = true,
		};
		struct ibv_qp *qp = ibv_create_qp(qps->pd, &attr);
		unsigned int index = made;

		if (!qp) {
			r = -errno;
			break;
		}
		/* Counted from the first QP's port, since that one must be the first path's. */
		if (qps->driver == DRIVER_RXE && made)
			index = (uint16_t)(rxe_source_port(qp) -
					   rxe_source_port(qps->queues[0].qp)) %
				qps->count;
		if (qps->queues[index].qp) {
			unwanted[unwanted_count++] = qp;
		} else {
			qps->queues[index].qp = qp;
			made++;
		}
	}
	/* Not earlier, or an older rxe would hand out the same number again. */
	while (unwanted_count)
		(void)ibv_destroy_qp(unwanted[--unwanted_count]);
	return made == qps->count ? 0 : r;
}

static int start_qp(struct probe_qps *qps, unsigned int index)
{
	static const struct {
		enum ibv_qp_state state;
		int mask;
	} steps[] = { { IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY },
		      { IBV_QPS_RTR, 0 },
		      { IBV_QPS_RTS, IBV_QP_SQ_PSN } };
	int r = 0;

	for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(steps); i++) {
		/* The answer carries the Q_Key of QP 1, which takes CAP_NET_RAW to set. */
		struct ibv_qp_attr attr = { .qp_state = steps[i].state,
					    .path_mtu = IBV_MTU_256,
					    .qkey = UMAD_QKEY,
					    .port_num = qps->port.number };

		r = -ibv_modify_qp(qps->queues[index].qp, &attr, IBV_QP_STATE | steps[i].mask);
	}
	for (unsigned int slot = 0; r >= 0 && slot < probe_qp_depth(index); slot++)
		r = post_receive(qps, request_id(index, slot));
	return r;
}

static int set_up(struct probe_qps *qps)
{
	int r;

	for (unsigned int i = 0; i < qps->count; i++) {
		qps->queues[i].first_slot = qps->slot_count;
		qps->slot_count += probe_qp_depth(i);
	}
	qps->slots = calloc(qps->slot_count, sizeof(*qps->slots));
	if (!qps->slots)
		return -ENOMEM;
	qps->context = adapter_open_verbs(qps->port.device_index);
	if (!qps->context)
		return -errno;
	qps->pd = ibv_alloc_pd(qps->context);
	if (!qps->pd)
		return -errno;
	qps->mr = ibv_reg_mr(qps->pd, qps->slots, qps->slot_count * sizeof(*qps->slots),
			     IBV_ACCESS_LOCAL_WRITE);
	if (!qps->mr)
		return -errno;
	qps->channel = ibv_create_comp_channel(qps->context);
	if (!qps->channel || fcntl(qps->channel->fd, F_SETFL, O_NONBLOCK) < 0)
		return -errno;
	qps->cq = ibv_create_cq(qps->context, (int)(2 * qps->slot_count), nullptr, qps->channel, 0);
	if (!qps->cq)
		return -errno;
	r = create_qps(qps);
	for (unsigned int i = 0; r >= 0 && i < qps->count; i++)
		r = start_qp(qps, i);
	if (r < 0)
		return r;
	return -ibv_req_notify_cq(qps->cq, false);
}

int probe_qps_open(struct port_id port, enum driver driver, struct probe_qps **ret)
{
	struct probe_qps *qps = malloc(sizeof(*qps));
	int r;

	if (!qps)
		return -ENOMEM;
	*qps = (struct probe_qps){ port, driver,
				   .count = driver == DRIVER_MLX5 ? 1 : PROBE_QPS_MAX };
	r = set_up(qps);
	if (r < 0) {
		probe_qps_close(qps);
		return r;
	}
	*ret = qps;
	return 0;
}

void probe_qps_close(struct probe_qps *qps)
{
	if (!qps)
		return;
	for (unsigned int i = 0; i < qps->count; i++)
		if (qps->queues[i].qp)
			(void)ibv_destroy_qp(qps->queues[i].qp);
	if (qps->cq)
		(void)ibv_destroy_cq(qps->cq);
	if (qps->channel)
		(void)ibv_destroy_comp_channel(qps->channel);
	if (qps->mr)
		(void)ibv_dereg_mr(qps->mr);
	if (qps->pd)
		(void)ibv_dealloc_pd(qps->pd);
	if (qps->context)
		(void)ibv_close_device(qps->context);
	free(qps->slots);
	free(qps);
}
