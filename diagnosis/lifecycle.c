// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A connection is connecting, then established, and ends as closed or failed. Three sources tell of
 * it: the CM's tracepoints, a report of its QP's attributes, and dumps. They lag behind each other,
 * so any may be first, and a report may come after the end. An ended record therefore lingers for
 * some seconds, and a QP number means a new connection only when the sources cannot mean the old.
 */
#include "diagnosis/lifecycle.h"

#include "base/address.h"
#include "diagnosis/cause.h"
#include "diagnosis/connection.h"
#include "diagnosis/failure-search.h"
#include "diagnosis/incident-table.h"
#include "diagnosis/investigation.h"
#include "diagnosis/judge.h"
#include "diagnosis/learn.h"
#include "diagnosis/mtu.h"
#include "diagnosis/notice.h"
#include "diagnosis/probe-queue.h"
#include "diagnosis/sweep.h"

/* A connect that its owner gives up sooner is a failure only if probes say so. */
static constexpr uint64_t ABANDONED_AFTER_USEC = 2 * USEC_PER_SEC;
/* A connect takes milliseconds, so one that takes this long has its peer probed. */
static constexpr uint64_t SLOW_CONNECT_USEC = 500 * USEC_PER_MSEC;

/* The latest connection says where probes are to come from. */
static struct peer *need_peer(struct diagnosis *diagnosis, struct port *port,
			      const struct flow *flow)
{
	struct peer *peer = peer_need(diagnosis, port, &flow->peer);

	if (!peer)
		return nullptr;
	if (gid_suits_peer(flow) && !port_find_removed(port, &flow->local, USEC_NEVER))
		peer->local = flow->local;
	port->other_class = flow->traffic_class ?: port->other_class;
	peer->service = flow->service;
	peer->traffic_class = flow->traffic_class;
	if (!peer->checked_usec || peer->learned.value[LEARNED_MTU] ||
	    (!flow->cm && peer->verdict != VERDICT_HEALTHY))
		probe_session_request(diagnosis, peer);
	return peer;
}

static void take_owner(struct diagnosis *diagnosis, struct connection *connection,
		       const struct flow *flow)
{
	if (!flow->pid && !flow->comm[0])
		return;
	if (flow->comm[0] || flow->pid != connection->flow.pid)
		memcpy(connection->flow.comm, flow->comm, sizeof(flow->comm));
	if (flow->pid == connection->flow.pid)
		return;
	connection->flow.pid = flow->pid;
	process_release(&diagnosis->processes, connection->owner);
	connection->owner = process_hold(&diagnosis->processes, flow->pid);
}

static void take_addresses(struct connection *connection, const struct flow *flow)
{
	connection->flow.peer = flow->peer;
	connection->flow.local = flow->local;
	connection->flow.service = flow->service;
	connection->flow.traffic_class = flow->traffic_class;
	connection->flow.cm = flow->cm;
	connection->flow.passive = flow->passive;
}

static void establish(struct diagnosis *diagnosis, struct connection *connection)
{
	connection_set_awaited(diagnosis, connection, false);
	connection->state = CONNECTION_ESTABLISHED;
	connection->carried_data = true;
}

/* A program may reset a QP that has failed, and connect it again at once. */
static struct connection *renew(struct diagnosis *diagnosis, struct port *port,
				struct connection *old, const struct event *event)
{
	search_let_go(diagnosis, old);
	return connection_new(diagnosis, port, event->flow.qpn, event->usec);
}

/* An accepted connection's QP is ready before its reply goes out, so its record may be there. */
static void on_connecting(struct diagnosis *diagnosis, struct port *port, const struct event *event)
{
	const struct flow *flow = &event->flow;
	struct connection *c = connection_by_qp(diagnosis, port->id.device_index, flow->qpn);
	bool known = c && c->has_cm_id && c->cm_key.id == flow->cm_id;

	if (known && event->type == EVENT_CM_FOUND) {
		c->seen_usec = diagnosis->now_usec;
		return;
	}
	/* The trace saw it end after the dump had listed it, or the QP outlives its disconnect. */
	if (c && !connection_is_live(c) && event->type == EVENT_CM_FOUND)
		return;
	if (!c || !connection_is_live(c) || (c->has_cm_id && !known))
		c = renew(diagnosis, port, c, event);
	diagnosis->counters.connects += event->type == EVENT_CONNECTING;
	if (!c)
		return;

	c->found = event->type == EVENT_CM_FOUND;
	c->state = CONNECTION_CONNECTING;
	c->seen_usec = diagnosis->now_usec;
	if (!c->has_values || c->flow.untrusted)
		take_owner(diagnosis, c, flow);
	take_addresses(c, flow);
	connection_set_unverified(diagnosis, c, false);
	connection_set_cm_id(diagnosis, c, flow->cm_id);
	connection_set_awaited(diagnosis, c, !c->found);
	connection_set_peer(diagnosis, c, need_peer(diagnosis, port, flow));
}

static void succeed(struct diagnosis *diagnosis, struct connection *c)
{
	establish(diagnosis, c);
	if (c->peer)
		peer_succeeded(diagnosis, c->peer);
}

static void fail_connect(struct diagnosis *diagnosis, struct connection *c, enum failure failure)
{
	diagnosis->counters.connect_failures++;
	connection_end(diagnosis, c, CONNECTION_FAILED);
	/* How long we wait for an accepted connection is the other side's choice. */
	investigate_connection(diagnosis, c, c->flow.passive ? FAILURE_CONNECT_ABANDONED : failure);
}

/* A reject is an answer: the path works, whatever the program at the other end thinks. */
static void on_rejected(struct diagnosis *diagnosis, struct connection *c, uint16_t reason)
{
	diagnosis->counters.connect_failures++;
	connection_end(diagnosis, c, CONNECTION_FAILED);
	c->flow.reason = reason;
	investigate_connection(diagnosis, c, FAILURE_REJECTED);
	if (!c->peer)
		return;
	peer_succeeded(diagnosis, c->peer);
	diagnosis_note(diagnosis, c->port, c->peer,
		       (struct history_entry){ .kind = HISTORY_REJECTED, .measured = reason });
	if (reason == REJECT_INVALID_PATH_MTU && !c->flow.passive &&
	    c->started_usec >= peer_faults(c->peer)->lowered_usec)
		mtu_rejected(
			diagnosis, c->peer,
			tuning_mtu(&(struct tuning){ .mtu = c->peer->learned.value[LEARNED_MTU] },
				   c->port->link.mtu));
}

static bool was_abandoned(const struct diagnosis *diagnosis, const struct connection *c,
			  uint64_t took_usec)
{
	const struct peer_faults *faults = c->peer ? c->peer->faults : nullptr;
	bool unreached = faults && (faults->silent_usec || faults->blocked_usec ||
				    faults->found_usec >= c->started_usec);

	return c->state == CONNECTION_CONNECTING && !c->carried_data &&
	       c->started_usec > diagnosis->lost_usec &&
	       took_usec >= (unreached ? PROBE_HOLD_OFF_USEC : ABANDONED_AFTER_USEC);
}

static void on_cm_event(struct diagnosis *diagnosis, struct port *port, const struct event *event)
{
	struct connection *c =
		connection_by_cm(diagnosis, port->id.device_index, event->flow.cm_id);
	uint64_t took_usec;

	if (!c)
		return;
	took_usec = event->usec > c->started_usec ? event->usec - c->started_usec : 0;
	if (event->type == EVENT_CONNECTED) {
		if (c->state == CONNECTION_CONNECTING && c->peer && !c->flow.passive)
			adapt_connect_took(diagnosis, c->peer, c->started_usec, took_usec);
		succeed(diagnosis, c);
	} else if (event->type == EVENT_REJECTED) {
		on_rejected(diagnosis, c, event->flow.reason);
	} else if (event->type == EVENT_TIMED_OUT) {
		/* An established connection gets the same event when its peer's MAC changes. */
		if (c->state == CONNECTION_CONNECTING)
			fail_connect(diagnosis, c, FAILURE_CONNECT_TIMEOUT);
	} else if (was_abandoned(diagnosis, c, took_usec)) {
		fail_connect(diagnosis, c, FAILURE_CONNECT_ABANDONED);
	} else {
		connection_end(diagnosis, c, CONNECTION_CLOSED);
	}
	if (c->peer)
		peer_update(diagnosis, c->peer);
}

/* It failed before any packet was sent. */
static void on_setup_failed(struct diagnosis *diagnosis, struct port *port,
			    const struct event *event)
{
	struct incident incident;

	if (event->flow.untrusted || flow_is_selftest(&event->flow))
		return;
	if (event->type == EVENT_QP_REFUSED) {
		/* A hook and the trace probe may both report it. */
		if (port->refused_qpn == event->flow.qpn &&
		    diagnosis_within(diagnosis, port->refused_usec, 100 * USEC_PER_MSEC))
			return;
		port->refused_qpn = event->flow.qpn;
		port->refused_usec = diagnosis->now_usec;
	}
	diagnosis->counters.connect_failures++;
	incident_init(diagnosis, port, &event->flow,
		      event->type == EVENT_UNRESOLVED ? FAILURE_UNRESOLVED : FAILURE_QP_REFUSED,
		      &incident);
	investigate(diagnosis, port, need_peer(diagnosis, port, &event->flow), &incident,
		    diagnosis->now_usec);
}

static void take_values(struct connection *connection, const struct flow *flow)
{
	connection->flow.asked = flow->asked;
	connection->flow.applied = flow->applied;
	connection->flow.untrusted = flow->untrusted;
	connection->has_values = true;
}

/* Fills in the display, and nothing that a decision reads. */
static void on_unverified(struct diagnosis *diagnosis, struct port *port, struct connection *c,
			  const struct event *event)
{
	if (!c && diagnosis->connections.unverified_count < CONNECTIONS_UNTRUSTED_MAX) {
		c = connection_new(diagnosis, port, event->flow.qpn, event->usec);
		if (!c)
			return;
		connection_set_unverified(diagnosis, c, true);
		take_owner(diagnosis, c, &event->flow);
		establish(diagnosis, c);
	}
	if (!c)
		return;
	if (!c->has_values)
		take_values(c, &event->flow);
	else if (c->flow.pid == event->flow.pid)
		c->flow.asked =
			event->flow.asked; /* the kernel saw only what the preload hook passed on */
	if (address_is_null(&c->flow.peer))
		take_addresses(c, &event->flow);
}

static void check_link_mtu(struct diagnosis *diagnosis, struct connection *c)
{
	mtu_code_t mtu = c->flow.applied.mtu, link_mtu = c->port->link.mtu;
	struct peer_faults *faults = c->peer->faults;

	if (!mtu_is_size(mtu) || !mtu_is_size(link_mtu))
		return;
	if (mtu > link_mtu)
		mtu_mismatch(diagnosis, c->peer, &c->flow, mtu, link_mtu, REASON_LINK);
	else if (faults && mtu <= faults->mismatch.to &&
		 strcmp(c->flow.comm, faults->mismatch_comm) == 0)
		faults->symptoms[SYMPTOM_MISMATCH] =
			(struct symptom){}; /* the program was put right */
}

static void on_qp_ready(struct diagnosis *diagnosis, struct port *port, const struct event *event)
{
	const struct flow *flow = &event->flow;
	struct connection *c = connection_by_qp(diagnosis, port->id.device_index, flow->qpn);
	bool same = c && (address_is_null(&c->flow.peer) || c->has_cm_id ||
			  address_equal(&c->flow.peer, &flow->peer));

	if (flow->untrusted) {
		on_unverified(diagnosis, port, c, event);
		return;
	}
	/*
	 * A report may come after its connection's end, but then it is the first for that record.
	 */
	if (!same || (!connection_is_live(c) && c->has_values &&
		      !diagnosis_within(diagnosis, c->started_usec, USEC_PER_SEC)))
		c = renew(diagnosis, port, c, event);
	if (!c)
		return;

	c->seen_usec = diagnosis->now_usec;
	connection_set_unverified(diagnosis, c, false);
	if (!flow->observed || !c->has_values || c->flow.untrusted) {
		struct qp_values asked =
			c->has_values && c->flow.untrusted && c->flow.pid == flow->pid
				? c->flow.asked
				: flow->asked;

		take_values(c, flow);
		c->flow.asked = asked;
		take_owner(diagnosis, c, flow);
	}
	if (!c->peer)
		take_addresses(c, flow);
	if (flow_is_selftest(&c->flow) && connection_is_live(c) && !c->is_selftest) {
		c->is_selftest = true;
		c->port->selftest_qps++;
		c->port->selftest_usec = diagnosis->now_usec;
	}
	if (!c->peer && !flow_is_selftest(&c->flow))
		connection_set_peer(diagnosis, c, need_peer(diagnosis, port, flow));
	c->flow.remote_qpn = flow->remote_qpn ?: c->flow.remote_qpn;
	c->flow.gid_kind = flow->gid_kind;
	c->flow.gid_index = flow->gid_index;
	/* The CM's events lack the default class. */
	c->flow.traffic_class = flow->traffic_class;
	if (c->state == CONNECTION_CONNECTING && !c->has_cm_id)
		establish(diagnosis, c);
	if (c->peer) {
		c->peer->traffic_class = flow->traffic_class;
		check_link_mtu(diagnosis, c);
		peer_update(diagnosis, c->peer);
	}
}

/*
 * A disconnect also leaves a QP in the error state, so only a counter can make that a failure.
 * While it connects, its CM event is on the way. A QP that the kernel has never listed is not known
 * to it.
 */
static void on_qp_ended(struct diagnosis *diagnosis, struct connection *c,
			const struct event *event)
{
	bool unlisted = event->type == EVENT_QP_FOUND && event->flow.qp_state == QP_GONE &&
			c->has_cm_id && !c->progress.read_usec;

	if (c->state == CONNECTION_ESTABLISHED && event->usec >= c->started_usec && !unlisted)
		connection_end(diagnosis, c, CONNECTION_CLOSED);
}

/*
 * Retries count also after a disconnect: the program may have gone on sending. An error with no
 * reason is left to the search, since a count may yet give one.
 */
static void on_qp_error(struct diagnosis *diagnosis, struct port *port, const struct event *event)
{
	struct connection *c = connection_by_qp(diagnosis, port->id.device_index, event->flow.qpn);
	bool rnr = event->flow.error == ENOBUFS;

	if (!c)
		return;
	c->recorded |= flow_is_selftest(&c->flow);
	connection_end(diagnosis, c, CONNECTION_FAILED);
	if (!rnr && event->flow.error != ETIMEDOUT)
		return;
	search_take_known(diagnosis, port);
	c->state = CONNECTION_FAILED;
	if (!c->recorded)
		investigate_connection(diagnosis, c,
				       rnr ? FAILURE_RNR_EXHAUSTED : FAILURE_RETRIES_EXHAUSTED);
}

static void on_qp_found(struct diagnosis *diagnosis, struct port *port, const struct event *event)
{
	struct connection *c = connection_by_qp(diagnosis, port->id.device_index, event->flow.qpn);
	bool ready = event->type == EVENT_QP_FOUND && event->flow.qp_state == QP_READY;

	if (!c && ready) {
		c = connection_new(diagnosis, port, event->flow.qpn, event->usec);
		if (!c)
			return;
		establish(diagnosis, c);
		c->found = true;
	}
	if (!c || !connection_is_live(c))
		return;
	if (event->type == EVENT_QP_DESTROYED || event->flow.qp_state == QP_GONE) {
		on_qp_ended(diagnosis, c, event);
		return;
	}
	c->seen_usec = diagnosis->now_usec;
	c->flow.remote_qpn = event->flow.remote_qpn;
	if (c->unverified || !c->has_values)
		take_owner(diagnosis, c, &event->flow);
	connection_set_unverified(diagnosis, c, false);
	if (event->flow.qp_state == QP_FAILED)
		on_qp_ended(diagnosis, c, event);
	else if (ready && c->state == CONNECTION_CONNECTING)
		succeed(diagnosis, c);
	if (ready && event->flow.has_psns)
		sweep_take_psns(diagnosis, c, &event->flow, event->usec);
	if (c->peer)
		peer_update(diagnosis, c->peer);
}

void lifecycle_handle(struct diagnosis *diagnosis, struct port *port, const struct event *event)
{
	switch (event->type) {
	case EVENT_CONNECTING:
	case EVENT_CM_FOUND:
		on_connecting(diagnosis, port, event);
		break;
	case EVENT_QP_ERROR:
		on_qp_error(diagnosis, port, event);
		break;
	case EVENT_UNRESOLVED:
	case EVENT_QP_REFUSED:
		on_setup_failed(diagnosis, port, event);
		break;
	case EVENT_QP_READY:
		on_qp_ready(diagnosis, port, event);
		break;
	case EVENT_QP_FOUND:
	case EVENT_QP_DESTROYED:
		on_qp_found(diagnosis, port, event);
		break;
	default:
		on_cm_event(diagnosis, port, event);
	}
}

uint64_t lifecycle_deadline(const struct diagnosis *diagnosis)
{
	const struct connection *oldest = diagnosis->connections.awaited;

	return oldest ? oldest->started_usec + SLOW_CONNECT_USEC : USEC_NEVER;
}

void lifecycle_tick(struct diagnosis *diagnosis)
{
	while (lifecycle_deadline(diagnosis) <= diagnosis->now_usec) {
		struct connection *c = diagnosis->connections.awaited;

		connection_set_awaited(diagnosis, c, false);
		if (c->peer)
			probe_session_request(diagnosis, c->peer);
	}
	connections_expire(diagnosis);
}
