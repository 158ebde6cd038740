/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The records of connections. One is a QP and, if it has one, its CM id. */
#pragma once

#include "base/address.h"
#include "diagnosis/peer.h"

extern const char *const connection_state_names[];

static inline bool connection_is_live(const struct connection *connection)
{
	return connection->state <= CONNECTION_ESTABLISHED;
}

static inline size_t connections_live(const struct connection_table *table)
{
	return HASH_CNT(by_qp, table->by_qp) - table->ended_count;
}

/* "rdmatunectl selftest" has QPs to its own port fail on purpose. */
static inline bool flow_is_selftest(const struct flow *flow)
{
	return strncmp(flow->comm, "rdmatunectl", sizeof(flow->comm)) == 0 &&
	       (address_is_null(&flow->peer) || address_equal(&flow->peer, &flow->local));
}

/* For how long its PSNs have been seen not to move. An idle QP looks the same as a stalled one. */
static inline uint64_t connection_still_usec(const struct connection *connection)
{
	return connection->progress.read_usec - connection->progress.still_usec;
}

/* Whether it stood still for half a second, and its port was resending meanwhile. */
static inline bool connection_was_stalled(const struct connection *connection)
{
	return connection_still_usec(connection) >= 500 * USEC_PER_MSEC &&
	       connection->port->resends_before_usec >= connection->progress.still_usec;
}

/* Its attributes as far as they are evidence. */
static inline struct qp_values connection_values(const struct connection *connection)
{
	return connection->flow.untrusted ? QP_VALUES_UNSET : connection->flow.applied;
}

void connection_table_deinit(struct connection_table *table);
struct connection *connection_by_qp(const struct diagnosis *diagnosis, uint64_t device_id,
				    uint32_t qpn);
struct connection *connection_by_cm(const struct diagnosis *diagnosis, uint64_t device_id,
				    uint32_t cm_id);
/* Replaces any other with that QP number. NULL if there is no room. */
struct connection *connection_new(struct diagnosis *diagnosis, struct port *port, uint32_t qpn,
				  uint64_t usec);
void connection_set_cm_id(struct diagnosis *diagnosis, struct connection *connection,
			  uint32_t cm_id);
void connection_set_peer(struct diagnosis *diagnosis, struct connection *connection,
			 struct peer *peer);
void connection_set_unverified(struct diagnosis *diagnosis, struct connection *connection,
			       bool unverified);
void connection_end(struct diagnosis *diagnosis, struct connection *connection,
		    enum connection_state state);
/* Closes the port's connections that no source has seen since @usec. */
void connections_end_unseen(struct diagnosis *diagnosis, const struct port *port, uint64_t usec,
			    bool with_cm_ids);
void connection_set_awaited(struct diagnosis *diagnosis, struct connection *connection,
			    bool awaited);
/* Frees all that the port has. */
void connections_drop(struct diagnosis *diagnosis, const struct port *port);
/* The one that ended just before @connection or, for null, the last to end. May be null. */
struct connection *connection_ended_before(const struct diagnosis *diagnosis,
					   const struct connection *connection);
/* Its path MTU, or 0 if that is not known. */
mtu_code_t connection_mtu(const struct connection *connection);
/* Asks for the state and the PSNs of a peer's newest QPs. Each costs a firmware command. */
void connections_read(struct diagnosis *diagnosis, const struct peer *peer, unsigned int most);
bool peer_has_live_connection(const struct peer *peer);
/* Frees those that have lingered long enough. */
void connections_expire(struct diagnosis *diagnosis);
/*
 * The least time in ms that one of them is sure to ride out: 0 if not known, UINT32_MAX if for
 * ever.
 */
uint32_t connections_least_budget_ms(const struct diagnosis *diagnosis, const struct port *port,
				     const struct peer *peer);
