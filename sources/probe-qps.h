/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The UD QPs from which one port sends RDMA probes, and the datagram itself. */
#pragma once

#include <infiniband/verbs.h>

#include "base/address.h"
#include "diagnosis/event.h"

constexpr unsigned int PROBE_QPS_MAX = 16;

/*
 * No more probes may be waiting for their answers on that QP. Most go on the first path, and the
 * buffers are locked memory. rxe adds a slot, and rounds up to a power of two.
 */
static inline unsigned int probe_qp_depth(unsigned int index)
{
	return index ? 15 : 63;
}

struct probe_qps;

/* What an address handle is made from. It has no padding, so it can be a key. */
struct probe_destination {
	struct address peer;
	uint16_t gid_index;
	uint16_t traffic_class;
	uint32_t flow; /* from probe_flow_of_path() */
};

/* Paths of the same flow can share an address handle. */
uint8_t probe_flow_of_path(enum driver driver, uint8_t path);

/* These wait for the adapter, or for a neighbour. Handles may be made on several threads. */
[[nodiscard]] int probe_qps_open(struct port_id port, enum driver driver, struct probe_qps **ret);
void probe_qps_close(struct probe_qps *qps);
[[nodiscard]] int probe_qps_create_ah(const struct probe_qps *qps,
				      const struct probe_destination *destination,
				      struct ibv_ah **ret);

/* The rest never wait. */

/* Which QP serves @path, and its UDP source port, which is 0 if we cannot know it. */
unsigned int probe_qps_index(const struct probe_qps *qps, uint8_t path);
uint16_t probe_qps_source_port(const struct probe_qps *qps, uint8_t path);

[[nodiscard]] int probe_qps_send(struct probe_qps *qps, uint8_t path, struct ibv_ah *ah,
				 uint64_t cookie);

/* It becomes readable when there is something to receive. */
int probe_qps_fd(const struct probe_qps *qps);
/* Gives the cookie of each answer to @callback. After an error the QPs are of no more use. */
[[nodiscard]] int probe_qps_receive(struct probe_qps *qps,
				    void (*callback)(void *userdata, uint64_t cookie),
				    void *userdata);

/* @datagram is as a UD QP receives it, behind 40 bytes for the network header. */
bool probe_parse_answer(const void *datagram, size_t size, uint64_t *ret_cookie);
