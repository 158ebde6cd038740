// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The causes are tried from this host outwards, since a fault here also explains all that probes
 * find further on. Each needs evidence of its own. None is named only because the others were ruled
 * out, except that peer-process-gone is the finding that the network was well throughout.
 */
#include "diagnosis/cause.h"

#include "base/address.h"
#include "diagnosis/peer.h"

static bool is_link_local(const struct address *address)
{
	return address->bytes[0] == 0xfe && (address->bytes[1] & 0xc0) == 0x80;
}

/* On any network. */
static bool gid_cannot_reach(const struct flow *flow)
{
	return flow->gid_kind == GID_EMPTY ||
	       (!address_is_null(&flow->local) && !address_is_null(&flow->peer) &&
		address_is_ipv4(&flow->local) != address_is_ipv4(&flow->peer));
}

bool gid_suits_peer(const struct flow *flow)
{
	return !address_is_null(&flow->local) && !gid_cannot_reach(flow) &&
	       !(flow->error && is_link_local(&flow->local) && !is_link_local(&flow->peer));
}

/* Neither RoCE v1 nor a link-local address crosses a router, but both work within one link. */
static bool has_wrong_gid(const struct incident *incident)
{
	const struct flow *flow = &incident->flow;
	bool routed = incident->findings.has_route && incident->findings.route.has_gateway;
	bool link_local = is_link_local(&flow->local) && !is_link_local(&flow->peer);

	if (incident->infiniband)
		return flow->gid_kind == GID_EMPTY && incident->failure == FAILURE_QP_REFUSED;
	if (gid_cannot_reach(flow) || (routed && (link_local || flow->gid_kind == GID_ROCE_V1)))
		return true;
	return link_local && incident->failure == FAILURE_QP_REFUSED &&
	       incident->findings.reach == REACH_RDMA;
}

/* How long the connection had been trying in vain. */
static uint64_t trying_usec(const struct incident *incident)
{
	if (incident->failure != FAILURE_RETRIES_EXHAUSTED)
		return MAX(incident->waited_usec, USEC_PER_SEC);
	/* Without the QP's values, what an adapter makes of the common timeout 14 and 7 retries. */
	return incident->budget_usec && incident->budget_usec != USEC_NEVER ? incident->budget_usec
									    : 4 * USEC_PER_SEC;
}

/* A fault that had ended long before the last try did not fail it. */
static bool lasted_to_the_end(const struct incident *incident, uint64_t ended_usec)
{
	return ended_usec && incident->failure != FAILURE_NONE &&
	       ended_usec + trying_usec(incident) / 2 >= incident->usec;
}

static enum cause cause_on_this_host(const struct port *port, uint64_t started_usec,
				     struct incident *incident)
{
	uint64_t trying_since_usec =
		incident->usec - MIN(incident->usec, 2 * trying_usec(incident));
	const struct removed_address *removed = port_find_removed(
		port, &incident->flow.local, MAX(started_usec, trying_since_usec));

	if (!port_is_real(port))
		return CAUSE_NO_ROUTE;
	/* A link that goes down may take its addresses along. */
	if (port_is_out(port) ||
	    (port->outages && lasted_to_the_end(incident, port->recovered_usec))) {
		incident->link_down = !port->link.active || !port->was_blamed;
		incident->outage_usec = port_is_out(port) ? 0 : port->outage_usec;
		return CAUSE_LOCAL_PORT;
	}
	if (removed) {
		incident->address_back = removed->back;
		incident->findings.route.gid_index = removed->gid_index;
		return CAUSE_ADDRESS_REMOVED;
	}
	return has_wrong_gid(incident) ? CAUSE_WRONG_GID : CAUSE_UNKNOWN;
}

static enum cause cause_of_silence(const struct diagnosis *diagnosis, const struct peer *peer,
				   struct incident *incident)
{
	const struct peer_faults *faults = peer_faults(peer);

	if (faults->silent_usec)
		incident->silent_usec = diagnosis->now_usec - faults->silent_usec;
	if (!peer->worked && !peer_answers_probes(peer))
		return CAUSE_NEVER_REACHED;
	if (peer->answers_ip || faults->silence_is_sure)
		return CAUSE_PEER_DOWN;
	incident->findings.undecided = true;
	return CAUSE_UNKNOWN;
}

static bool carried_data(const struct incident *incident)
{
	return incident->failure == FAILURE_RETRIES_EXHAUSTED ||
	       incident->failure == FAILURE_TORN_DOWN;
}

/* A QP whose MTU we did not see has at most the one that was in force for it when it began. */
static bool exceeds(const struct diagnosis *diagnosis, const struct peer *peer,
		    uint64_t started_usec, const struct incident *incident)
{
	mtu_code_t mtu = incident->flow.applied.mtu;

	if (!mtu_is_size(mtu) && carried_data(incident) &&
	    peer_faults(peer)->lowered_usec <= started_usec)
		mtu = peer_lookup(diagnosis, peer, incident->flow.service).tuning.mtu;
	return !mtu_is_size(mtu) || mtu > incident->findings.mtu;
}

static bool may_be_too_large(const struct incident *incident)
{
	return incident->findings.mtu_limited && !mtu_is_size(incident->flow.applied.mtu);
}

/* Nothing is wrong now, and nothing was found wrong while the connection was trying. */
static enum cause cause_at_the_peer(const struct peer *peer, struct incident *incident)
{
	bool connecting = incident->failure == FAILURE_CONNECT_TIMEOUT ||
			  incident->failure == FAILURE_CONNECT_ABANDONED;
	bool rdma_passes = incident->findings.reach == REACH_RDMA &&
			   incident->answered_throughout && incident->flow.gid_kind != GID_ROCE_V1;

	if (connecting && !incident->flow.passive &&
	    (rdma_passes || symptom_shows(peer_faults(peer)->symptoms, SYMPTOM_TIMEOUT)))
		return CAUSE_OVERLOADED;
	if (incident->failure != FAILURE_RETRIES_EXHAUSTED)
		return CAUSE_UNKNOWN;
	if (rdma_passes && !incident->class_unknown && !may_be_too_large(incident))
		return CAUSE_PEER_PROCESS_GONE;
	return incident->congestion ? CAUSE_LOSS : CAUSE_UNKNOWN;
}

/* The peer answers now. */
static enum cause cause_on_the_way(const struct diagnosis *diagnosis, const struct peer *peer,
				   uint64_t started_usec, struct incident *incident)
{
	const struct peer_faults *faults = peer_faults(peer);
	struct findings *findings = &incident->findings;
	bool found_meanwhile = incident->failure != FAILURE_NONE && faults->found_usec &&
			       faults->found_usec + trying_usec(incident) >= incident->usec;
	bool struggled = peer->struggled_usec &&
			 peer->struggled_usec + 2 * trying_usec(incident) >= incident->usec;

	/* A queue that is always nearly full passes for a hole where there is little to compare. */
	if (findings->mtu_by_udp &&
	    (struggled || (found_meanwhile && !faults->findings.undecided))) {
		findings->mtu_limited = false;
		findings->large_lost = true;
	}
	if (findings->mtu_limited && exceeds(diagnosis, peer, started_usec, incident) &&
	    (carried_data(incident) || incident->failure == FAILURE_NONE))
		return CAUSE_MTU;
	if (findings_show_loss(findings))
		return CAUSE_LOSS;
	if ((faults->outage_usec || faults->mac_moved) && faults->found_usec >= started_usec &&
	    lasted_to_the_end(incident, faults->returned_usec)) {
		incident->outage_usec = faults->outage_measured ? faults->outage_usec : 0;
		findings->old_mac = faults->old_mac;
		return faults->mac_moved ? CAUSE_STALE_NEIGHBOUR : CAUSE_OUTAGE;
	}
	if (findings->interrupted)
		return CAUSE_OUTAGE;
	/* Congestion ends with the job that made it. */
	if (found_meanwhile && findings_show_loss(&faults->findings)) {
		*findings = faults->findings;
		return CAUSE_LOSS;
	}
	if (!findings_are_clean(findings) || (found_meanwhile && !findings->mtu_limited) ||
	    faults->symptoms[SYMPTOM_RESENDS].count > 1 ||
	    (struggled && (peer->filters_pings || peer->filters_large)))
		incident->answered_throughout = false;
	return cause_at_the_peer(peer, incident);
}

static enum cause cause_by_probes(const struct diagnosis *diagnosis, const struct peer *peer,
				  uint64_t started_usec, struct incident *incident)
{
	const struct findings *findings = &incident->findings;

	if (findings->has_route && !findings->route.exists && !findings->rdma.answered)
		return CAUSE_NO_ROUTE;
	switch (findings->reach) {
	case REACH_SILENT:
		return cause_of_silence(diagnosis, peer, incident);
	case REACH_RDMA_BLOCKED:
		return CAUSE_RDMA_BLOCKED;
	case REACH_CLASS_BLOCKED:
		return CAUSE_CLASS_BLOCKED;
	case REACH_BAD_PATH:
		return CAUSE_BAD_PATH;
	case REACH_IP_ONLY:
	case REACH_RDMA:
		return cause_on_the_way(diagnosis, peer, started_usec, incident);
	default:
		return CAUSE_UNKNOWN;
	}
}

static enum cause decide(const struct diagnosis *diagnosis, const struct port *port,
			 const struct peer *peer, uint64_t started_usec, struct incident *incident)
{
	const struct flow *flow = &incident->flow;
	enum cause cause;

	/* These are answers, so the way is open. */
	if (incident->failure == FAILURE_RNR_EXHAUSTED)
		return CAUSE_RECEIVER_NOT_READY;
	if (incident->failure == FAILURE_REJECTED && flow->reason == REJECT_INVALID_SERVICE)
		return CAUSE_NO_LISTENER;
	if (incident->failure == FAILURE_REJECTED)
		return flow->reason == REJECT_INVALID_PATH_MTU ? CAUSE_MTU : CAUSE_UNKNOWN;

	cause = cause_on_this_host(port, started_usec, incident);
	if (cause != CAUSE_UNKNOWN || incident->failure == FAILURE_QP_ERROR)
		return cause;
	if (peer)
		cause = cause_by_probes(diagnosis, peer, started_usec, incident);
	if ((cause == CAUSE_UNKNOWN || cause == CAUSE_PEER_PROCESS_GONE) &&
	    incident->failure == FAILURE_RETRIES_EXHAUSTED && mtu_is_size(flow->applied.mtu) &&
	    mtu_is_size(port->link.mtu) && flow->applied.mtu > port->link.mtu) {
		incident->findings.mtu = incident->findings.link_mtu = port->link.mtu;
		return CAUSE_MTU;
	}
	return cause;
}

void cause_find(const struct diagnosis *diagnosis, const struct port *port, const struct peer *peer,
		uint64_t started_usec, struct incident *incident)
{
	const struct findings *findings = &incident->findings;
	const struct port *other = findings->has_route && findings->route.other.number
					   ? diagnosis_port_by_id(diagnosis, findings->route.other)
					   : nullptr;
	uint64_t congested_usec = port->rose_usec[COUNTER_CONGESTION];

	incident->congestion = incident->failure != FAILURE_NONE && congested_usec &&
			       congested_usec + trying_usec(incident) >= incident->usec;
	if (incident->failure == FAILURE_TORN_DOWN && peer && peer_is_cut_off(peer))
		incident->waited_usec = incident->usec -
					MIN(peer->faults->silent_usec ?: peer->faults->blocked_usec,
					    incident->usec);
	incident->peer_ignores_probes = peer && peer_ignores_rdma(peer);
	if (other)
		memcpy(incident->other_device, other->device, sizeof(other->device));
	if (diagnosis_within(diagnosis, port->link_read_usec, 10 * USEC_PER_SEC) ||
	    port_is_out(port))
		incident->link = port->link_rise;
	incident->cause = decide(diagnosis, port, peer, started_usec, incident);
}

bool cause_cleared_meanwhile(const struct peer *peer, const struct incident *incident)
{
	/* The failure may be seen one poll late. An answer as a connect began does not count. */
	if (incident->failure == FAILURE_RETRIES_EXHAUSTED)
		return peer->cleared_usec &&
		       peer->cleared_usec + trying_usec(incident) + USEC_PER_SEC > incident->usec;
	return peer->rdma_usec + incident->waited_usec * 15 / 16 > incident->usec;
}
