// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A verdict is never stored as a decision. It is computed from the evidence each time that changes,
 * so it cannot outlast its evidence. A peer's evidence is whether RDMA with it has ever worked,
 * whether something has failed since, whether probes find it cut off, and its recent symptoms.
 *
 * A peer is cut off while it is silent, or while it answers IP and not RDMA. It is then followed
 * with single probes. Its first answer makes it "returning", and the next whole session decides
 * whether that was an outage or heavy loss. Silence is "sure" only of a peer that used to answer,
 * because unanswered probes mean nothing where they are filtered.
 *
 * A port is "out" while its link is down or while it is blamed for the silence of its peers. Its
 * one verdict then stands for them all, and nothing is learned about any of them. Many silent peers
 * make it "suspected". Some others are then asked, and it is blamed only if none of those answers.
 */
#include "diagnosis/judge.h"

#include "diagnosis/connection.h"
#include "diagnosis/learn.h"
#include "diagnosis/mtu.h"
#include "diagnosis/notice.h"
#include "diagnosis/outage.h"
#include "diagnosis/probe-queue.h"

/*
 * A peer with no connection is followed for as long as an outage may last and still be learned
 * from.
 */
static constexpr uint64_t FOLLOW_FOR_USEC = 10 * USEC_PER_MINUTE;
static constexpr uint64_t FOLLOW_GAP_MAX_USEC = 30 * USEC_PER_SEC;
/* An answer that comes later than this after a timeout says nothing about that connect. */
static constexpr uint64_t TIMEOUT_EXPLAINED_WITHIN_USEC = 2 * USEC_PER_SEC;
/* Failures of peers that lie further apart have no common cause in the port. */
static constexpr uint64_t FAILURES_WITHIN_USEC = 10 * USEC_PER_SEC;
/* Spread over the active peers, so that a dead rack or rail does not look like a dead port. */
static constexpr unsigned int PEERS_ASKED = 16;
static constexpr uint64_t READ_GAP_MIN_USEC = 250 * USEC_PER_MSEC;
static constexpr unsigned int QPS_READ = 2;

static enum verdict judge_peer(const struct diagnosis *diagnosis, const struct peer *peer)
{
	const struct peer_faults *faults = peer_faults(peer);
	bool failed = faults->failed_usec;

	if (!peer->faults && !peer->learned.value[LEARNED_MTU])
		return peer->worked ? VERDICT_HEALTHY : VERDICT_UNKNOWN;
	if (failed && faults->silent_usec)
		return peer->worked ? VERDICT_DOWN : VERDICT_NEVER_REACHED;
	if (faults->silent_usec && faults->silence_is_sure)
		return peer->worked ? VERDICT_SILENT : VERDICT_UNKNOWN;
	if (faults->blocked_usec ||
	    (failed && !peer->worked && reach_is_blocked(faults->findings.reach)))
		return VERDICT_BLOCKED;
	if (symptom_shows(faults->symptoms, SYMPTOM_MISMATCH))
		return VERDICT_MTU_MISMATCH;
	if (peer->learned.value[LEARNED_MTU])
		return diagnosis->config->host[KEY_MODE] == MODE_OBSERVE ? VERDICT_MTU_MISMATCH
									 : VERDICT_MTU_BLACK_HOLE;
	/* It answers IP, and RDMA cannot be probed. One connect may just have been unlucky. */
	if (!peer->worked && faults->failures >= 2 && peer->answers_ip)
		return VERDICT_NEVER_REACHED;
	if (symptom_shows(faults->symptoms, SYMPTOM_RNR))
		return VERDICT_RECEIVER_NOT_READY;
	if (symptom_shows(faults->symptoms, SYMPTOM_LOSS))
		return VERDICT_LOSSY;
	if (symptom_shows(faults->symptoms, SYMPTOM_OUTAGE))
		return VERDICT_FLAPPING;
	if (symptom_shows(faults->symptoms, SYMPTOM_TIMEOUT))
		return VERDICT_OVERLOADED;
	if (!peer->worked || failed)
		return VERDICT_UNKNOWN;
	return symptom_shows(faults->symptoms, SYMPTOM_RESENDS) ? VERDICT_CONGESTED
								: VERDICT_HEALTHY;
}

static enum verdict judge_port(const struct port *port)
{
	if (!port->link.present)
		return VERDICT_UNKNOWN;
	if (port_is_out(port))
		return VERDICT_LOCAL_PORT;
	if (symptom_shows(port->symptoms, SYMPTOM_OUTAGE))
		return VERDICT_FLAPPING;
	return symptom_shows(port->symptoms, SYMPTOM_RNR) ? VERDICT_RECEIVER_NOT_READY
							  : VERDICT_HEALTHY;
}

static void clear_suspicion(struct port *port)
{
	memset(port->failures, 0, sizeof(port->failures));
	port->suspected_usec = 0;
	port->asked_count = 0;
	port->blamed = false;
}

/* Their silence was the port's. Those that are really gone fall silent again. */
static void clear_peers(struct diagnosis *diagnosis, struct port *port)
{
	for (size_t i = 0; i < diagnosis->peers.count; i++) {
		struct peer *peer = diagnosis->peers.slots[i];
		struct peer_faults *faults = peer->faults;

		if (peer->key.port != port)
			continue;
		if (learned_probed_mtu(&peer->learned))
			probe_session_demand(diagnosis, peer, DEPTH_CHECK);
		if (!faults || (!faults->silent_usec && !faults->blocked_usec))
			continue;
		/* One that never worked, or was silent well before, owes nothing to the outage. */
		if (peer->worked &&
		    faults->silent_usec + FAILURES_WITHIN_USEC >= port->out_since_usec) {
			faults->silent_usec = 0;
			faults->resolving = false;
		}
		if (faults->failed_usec || peer_is_cut_off(peer))
			probe_session_demand(diagnosis, peer, DEPTH_FOLLOW);
		peer_update(diagnosis, peer);
	}
}

static void recover(struct diagnosis *diagnosis, struct port *port, bool measured)
{
	port->recovered_usec = diagnosis->now_usec;
	outage_of_port_ended(diagnosis, port, measured);
	port->blamed = true; /* for a moment more, so that the peers' verdicts change unannounced */
	clear_peers(diagnosis, port);
	clear_suspicion(port);
	port->out_since_usec = 0;
}

void port_set_link(struct diagnosis *diagnosis, struct port *port, const struct link *link)
{
	bool was_present = port->link.present, was_active = port->link.active;

	port->link = *link;
	port->link.active &= link->present;
	port_publish(diagnosis, port);
	if (was_present && link->present && was_active != port->link.active)
		diagnosis_note(
			diagnosis, port, nullptr,
			(struct history_entry){ .kind = HISTORY_LINK, .to = port->link.active });

	if (!link->present) {
		port->out_since_usec = 0;
		port->was_blamed = false;
	} else if (was_active && !link->active) {
		port->out_since_usec = port->blamed ? port->out_since_usec : diagnosis->now_usec;
		port->was_blamed = false;
	} else if (!was_active && link->active) {
		recover(diagnosis, port, true);
	}
	port_update(diagnosis, port);
}

static void port_peer_answered(struct diagnosis *diagnosis, struct peer *peer)
{
	struct port *port = peer->key.port;

	port->answered_usec = diagnosis->now_usec;
	if (port->blamed && port->link.active) {
		/* Its length is known only if peers that used to answer were asked until now. */
		uint64_t slack_usec =
			USEC_PER_SEC + (diagnosis->now_usec - port->out_since_usec) / 8;

		recover(diagnosis, port,
			peer_answers_probes(peer) &&
				diagnosis_within(diagnosis, port->unanswered_usec, slack_usec));
		port_update(diagnosis, port);
	} else if (port->failures[0].peer) {
		clear_suspicion(port);
	}
}

static void blame_unless_cleared(struct diagnosis *diagnosis, struct port *port)
{
	if (!port->suspected_usec || port->asked_count)
		return;
	port->blamed = port->was_blamed = true;
	port->suspected_usec = 0;
	port->out_since_usec = USEC_NEVER;
	for (size_t i = 0; i < PORT_FAILURES_TO_BLAME; i++)
		port->out_since_usec = MIN(port->out_since_usec, port->failures[i].since_usec);
	port->out_since_usec = MAX(port->out_since_usec, port->answered_usec);
	port_update(diagnosis, port);
	outage_of_port_found(diagnosis, port);
}

void peer_check_unanswered(struct diagnosis *diagnosis, struct peer *peer)
{
	struct port *port = peer->key.port;

	if (peer->asked && port->asked_count)
		port->asked_count--;
	peer->asked = false;
	blame_unless_cleared(diagnosis, port);
}

static void ask(struct diagnosis *diagnosis, struct peer *peer)
{
	if (peer->asked || peer_faults(peer)->silent_usec || !peer->answers_ip ||
	    peer->filters_pings)
		return;
	peer->asked = probe_session_rush(diagnosis, peer);
	peer->key.port->asked_count += peer->asked;
}

static void suspect(struct diagnosis *diagnosis, struct port *port)
{
	uint32_t place = 0;

	port->suspected_usec = diagnosis->now_usec;
	if (port->last_responder)
		ask(diagnosis, port->last_responder);
	/* Steps of the golden ratio spread evenly, and fall in with no pattern among the peers. */
	for (struct peer *peer = port->active; peer; peer = peer->next, place += 0x9e3779b9)
		if ((uint64_t)place * port->active_count >> 32 < PEERS_ASKED)
			ask(diagnosis, peer);
	blame_unless_cleared(diagnosis, port);
}

/* Many addresses behind one MAC address are one machine. */
static bool is_same_host(const struct port_failure *a, const struct port_failure *b)
{
	static const struct mac_address none;

	return a->peer == b->peer || (memcmp(&a->mac, &none, sizeof(none)) != 0 &&
				      memcmp(&a->mac, &b->mac, sizeof(none)) == 0);
}

/* The peer has not answered since @since_usec. One that never did says nothing about the port. */
static void port_peer_failed(struct diagnosis *diagnosis, struct peer *peer, uint64_t since_usec)
{
	const struct peer_faults *faults = peer_faults(peer);
	struct port_failure failure = { peer, diagnosis->now_usec, faults->silent_usec };
	struct port *port = peer->key.port;
	struct port_failure *failures = port->failures;
	size_t last = PORT_FAILURES_TO_BLAME - 1, index = 0;

	if (!port_is_real(port) || port_is_out(port) || port->suspected_usec || !peer->worked ||
	    port->answered_usec > since_usec)
		return;
	if (faults->has_old_mac)
		failure.mac = faults->old_mac;
	while (index < last && !is_same_host(&failures[index], &failure))
		index++;
	memmove(failures + 1, failures, index * sizeof(*failures));
	failures[0] = failure;
	if (diagnosis_within(diagnosis, failures[last].usec, FAILURES_WITHIN_USEC))
		suspect(diagnosis, port);
}

void port_update(struct diagnosis *diagnosis, struct port *port)
{
	enum verdict before = port->verdict;

	port->deadline_usec = deadline_min(
		adapt_decay(diagnosis, port, nullptr),
		symptoms_expire(port->symptoms, PORT_SYMPTOM_COUNT, diagnosis->now_usec));
	port->verdict = judge_port(port);
	if (port->verdict == before)
		return;
	if (before != VERDICT_UNKNOWN)
		port_read_link(diagnosis, port);
	diagnosis_note(diagnosis, port, nullptr,
		       (struct history_entry){
			       .kind = HISTORY_VERDICT, .from = before, .to = port->verdict });
}

/* A timeout says "overloaded" only of a peer that was there all along, and that RDMA can reach. */
static void explain_timeout(struct diagnosis *diagnosis, struct peer *peer,
			    struct peer_faults *faults)
{
	uint64_t attempt_usec = faults->attempt_usec;

	faults->attempt_usec = 0;
	if (attempt_usec <= MAX(faults->returned_usec, peer->key.port->recovered_usec) ||
	    !peer->worked)
		return;
	if (symptom_note(faults->symptoms, SYMPTOM_TIMEOUT, diagnosis->now_usec))
		adapt_connect_timed_out(diagnosis, peer, attempt_usec);
}

/* A peer that works and has never answered a probe is always silent, and is left alone. */
static bool may_resolve(const struct peer *peer)
{
	return peer->faults->has_old_mac &&
	       (peer_answers_probes(peer) || !peer->worked || peer->faults->failed_usec);
}

/* @began_usec is the time of the silence or the block, which this clears. */
static void end_fault(struct diagnosis *diagnosis, struct peer *peer, uint64_t *began_usec,
		      uint64_t ended_usec, bool was_outage)
{
	struct peer_faults *faults = peer->faults;

	faults->began_usec = *began_usec;
	faults->returned_usec = MAX(ended_usec, *began_usec);
	faults->outage_usec = was_outage ? faults->returned_usec - *began_usec : 0;
	faults->outage_measured =
		peer->worked && diagnosis_within(diagnosis, *began_usec, FOLLOW_FOR_USEC);
	faults->mac_moved = faults->resolving = false;
	faults->returning = probe_session_is_possible(diagnosis, peer->key.port) &&
			    (was_outage || may_resolve(peer));
	faults->recheck_usec = faults->returning ? diagnosis->now_usec : 0;
	*began_usec = 0;
}

static void peer_answered(struct diagnosis *diagnosis, struct peer *peer)
{
	struct peer_faults *faults = peer->faults;

	peer->answered_usec = diagnosis->now_usec;
	port_peer_answered(diagnosis, peer);
	if (!faults)
		return;
	if (faults->silent_usec)
		end_fault(diagnosis, peer, &faults->silent_usec, diagnosis->now_usec,
			  faults->silence_is_sure);
	if (faults->attempt_usec &&
	    diagnosis_within(diagnosis, faults->failed_usec, TIMEOUT_EXPLAINED_WITHIN_USEC))
		explain_timeout(diagnosis, peer, faults);
}

void peer_probe_answered(struct diagnosis *diagnosis, struct peer *peer, enum probe_kind kind,
			 mtu_code_t size)
{
	if (kind == PROBE_UDP && !peer_udp_is_enough(peer)) {
		port_peer_answered(diagnosis, peer);
		return;
	}
	peer_answered(diagnosis, peer);
	peer->key.port->last_responder = peer;
	peer->answers_ip |= kind != PROBE_RDMA;
	if (kind == PROBE_PING) {
		peer->passed_mtu = MAX(peer->passed_mtu, size);
		peer->filters_pings = false;
		peer->filters_large &= size < peer->key.port->link.mtu;
	} else if (kind == PROBE_RDMA) {
		peer->answers_rdma = true;
		peer->rdma_usec = diagnosis->now_usec;
		if (!peer->worked)
			peer_set_worked(diagnosis, peer);
	}
}

void peer_succeeded(struct diagnosis *diagnosis, struct peer *peer)
{
	struct peer_faults *faults = peer->faults;

	peer_answered(diagnosis, peer);
	peer->rdma_usec = diagnosis->now_usec;
	if (!peer->worked)
		peer_set_worked(diagnosis, peer);
	if (!faults)
		return;
	/* Success on one path and in one class says nothing about the others. */
	if (faults->blocked_usec && faults->findings.reach == REACH_RDMA_BLOCKED)
		end_fault(diagnosis, peer, &faults->blocked_usec, diagnosis->now_usec, true);
	if (!faults->failed_usec)
		return;
	faults->failed_usec = 0;
	faults->attempt_usec = 0;
	faults->failures = 0;
	peer->rdma_tried = false; /* they may have been tried during the fault */
	diagnosis_note(diagnosis, peer->key.port, peer,
		       (struct history_entry){ .kind = HISTORY_WORKED });
}

void peer_failed(struct diagnosis *diagnosis, struct peer *peer, enum reason reason,
		 const struct flow *flow, uint64_t started_usec)
{
	struct peer_faults *faults = peer_need_faults(diagnosis, peer);
	bool answered = peer->answered_usec > started_usec;
	bool connecting = reason != REASON_RETRIES_EXHAUSTED && reason != REASON_TORN_DOWN;

	faults->failed_usec = diagnosis->now_usec;
	faults->failure_reason = reason;
	faults->failures += faults->failures < UINT32_MAX;
	faults->victim_pid = flow->pid;
	memcpy(faults->victim_comm, flow->comm, sizeof(faults->victim_comm));
	diagnosis_note(diagnosis, peer->key.port, peer,
		       (struct history_entry){
			       .kind = HISTORY_FAILED,
			       .reason = reason,
			       .measured = ms_from_usec(diagnosis->now_usec - started_usec) });

	if (reason == REASON_CONNECT_TIMEOUT)
		faults->attempt_usec = started_usec;
	if (faults->attempt_usec && answered && !faults->silent_usec)
		explain_timeout(diagnosis, peer, faults);
	if (!probe_session_is_possible(diagnosis, peer->key.port) && connecting && !answered &&
	    !faults->silent_usec) {
		faults->silent_usec = started_usec;
		faults->silence_is_sure = false;
	}
	if (faults->silent_usec)
		port_peer_failed(diagnosis, peer, connecting ? started_usec : faults->silent_usec);
}

/* A blamed port keeps one peer followed, or nothing would show that it is back. */
static bool is_followed(const struct diagnosis *diagnosis, const struct peer *peer)
{
	const struct port *port = peer->key.port;
	uint64_t since_usec = peer->faults->silent_usec ?: peer->faults->blocked_usec;

	return since_usec && peer_answers_probes(peer) && port->link.active &&
	       (diagnosis_within(diagnosis, since_usec, FOLLOW_FOR_USEC) ||
		peer_has_live_connection(peer) || (port->blamed && port->last_responder == peer));
}

/* Often enough to measure the outage to an eighth. */
static void follow(struct diagnosis *diagnosis, struct peer *peer, uint64_t least_gap_usec)
{
	uint64_t since_usec = peer->faults->silent_usec ?: peer->faults->blocked_usec;
	uint64_t gap_usec = MIN((diagnosis->now_usec - since_usec) / 16, FOLLOW_GAP_MAX_USEC);

	if (is_followed(diagnosis, peer))
		peer->faults->recheck_usec = diagnosis->now_usec + MAX(gap_usec, least_gap_usec);
}

static void begin_silence(struct diagnosis *diagnosis, struct peer *peer,
			  const struct findings *findings, uint64_t since_usec)
{
	struct peer_faults *faults = peer->faults;
	const struct route *route = &findings->route;

	/* RDMA ended its last silence and no probe is answered: they are filtered. */
	if (faults->returning && !peer->answers_rdma && peer->rdma_usec >= faults->returned_usec)
		peer->answers_ip = false;
	faults->silent_usec = faults->blocked_usec ?: MAX(since_usec, peer->answered_usec);
	faults->blocked_usec = 0;
	faults->findings = *findings;
	faults->rdma_lost = 0;
	faults->returning = faults->host_is_up = false;
	faults->has_old_mac =
		findings->has_route && route->neighbour == NEIGHBOUR_DYNAMIC && !route->has_gateway;
	faults->old_mac = route->mac;
	faults->resolved = false;
	diagnosis_note(diagnosis, peer->key.port, peer,
		       (struct history_entry){ .kind = HISTORY_SILENT });
}

static void take_silence(struct diagnosis *diagnosis, struct peer *peer, struct findings *findings,
			 const struct session_times *times)
{
	struct peer_faults *faults = peer_need_faults(diagnosis, peer);
	bool news = !faults->silent_usec, host_is_gone = false;

	if (news) {
		begin_silence(diagnosis, peer, findings, times->fault_usec);
	} else if (faults->resolving) {
		faults->resolved = true;
		faults->host_is_up = findings->route.neighbour == NEIGHBOUR_DYNAMIC;
		host_is_gone = findings->has_route && !faults->host_is_up;
	}
	faults->resolving = !faults->resolved && may_resolve(peer) &&
			    !port_is_out(peer->key.port) &&
			    diagnosis->config->host[KEY_MODE] != MODE_OBSERVE;
	faults->rdma_lost = MIN(faults->rdma_lost + findings->rdma.sent, UINT8_MAX);
	faults->silence_is_sure = (!news && faults->silence_is_sure) || peer->answers_ip ||
				  (peer->answers_rdma && !faults->resolving &&
				   !faults->host_is_up && (host_is_gone || faults->rdma_lost >= 2));
	faults->found_usec = diagnosis->now_usec;
	*findings = faults->findings;

	if (news && (peer_answers_probes(peer) || faults->failed_usec))
		port_peer_failed(diagnosis, peer, times->started_usec);
	if (peer_answers_probes(peer))
		peer->key.port->unanswered_usec = diagnosis->now_usec;
	follow(diagnosis, peer, 0);
	if (faults->resolving)
		faults->recheck_usec = diagnosis->now_usec;
}

static void take_block(struct diagnosis *diagnosis, struct peer *peer, struct findings *findings,
		       const struct session_times *times)
{
	struct peer_faults *faults = peer_need_faults(diagnosis, peer);

	if (!findings->unchanged && (faults->findings.reach != findings->reach ||
				     (!faults->blocked_usec && peer->answers_rdma)))
		diagnosis_note(
			diagnosis, peer->key.port, peer,
			(struct history_entry){ .kind = HISTORY_BLOCKED, .to = findings->reach });
	if (findings->unchanged)
		*findings = faults->findings;
	faults->findings = *findings;
	faults->found_usec = diagnosis->now_usec;
	/* Until RDMA with it fails, one that has never answered may be one that never does. */
	if (peer->answers_rdma && !faults->blocked_usec)
		faults->blocked_usec = faults->returning ? faults->began_usec : times->fault_usec;
	faults->returning = false;
	faults->recheck_usec = 0;
	follow(diagnosis, peer, 0);
}

static void take_passage(struct diagnosis *diagnosis, struct peer *peer,
			 const struct findings *findings, const struct session_times *times)
{
	struct peer_faults *faults = peer->faults;

	/* A QP on a bad path may have been stalled or not, so that is not counted as an outage. */
	if (faults && faults->blocked_usec && findings->reach == REACH_RDMA)
		end_fault(diagnosis, peer, &faults->blocked_usec, times->started_usec,
			  faults->findings.reach != REACH_BAD_PATH &&
				  faults->findings.traffic_class == findings->traffic_class);
	if (findings->reach == REACH_RDMA)
		peer_succeeded(diagnosis, peer);
	if (faults && faults->returning && findings->deep) {
		faults->returning = false;
		faults->recheck_usec = 0;
		outage_of_peer_ended(diagnosis, peer, findings);
	}
	if (findings_are_clean(findings))
		return;
	faults = peer_need_faults(diagnosis, peer);
	faults->findings = *findings;
	faults->found_usec = diagnosis->now_usec;
	if (findings->lost >= 2 &&
	    !symptom_note(faults->symptoms, SYMPTOM_LOSS, diagnosis->now_usec))
		faults->recheck_usec = diagnosis->now_usec + PROBE_HOLD_OFF_USEC;
}

/* A held MTU is probed again, soon at first and then less often, so that a repair shows. */
static void plan_mtu_recheck(struct diagnosis *diagnosis, struct peer *peer)
{
	struct peer_faults *faults;
	uint64_t held_usec;

	if (!learned_probed_mtu(&peer->learned) || peer_faults(peer)->recheck_usec)
		return;
	faults = peer_need_faults(diagnosis, peer);
	faults->lowered_usec = faults->lowered_usec ?: diagnosis->now_usec;
	held_usec = diagnosis->now_usec - faults->lowered_usec;
	faults->recheck_usec =
		diagnosis->now_usec + MIN(2 * USEC_PER_SEC + held_usec / 4, USEC_PER_MINUTE);
}

void peer_take_findings(struct diagnosis *diagnosis, struct peer *peer, struct findings *findings,
			const struct session_times *times)
{
	struct peer_faults *faults = peer->faults;

	/* It answered the CM meanwhile. */
	if (findings->reach == REACH_SILENT && peer->answered_usec > times->last_round_usec)
		findings->reach = REACH_UNTESTED;

	if (findings->reach == REACH_SILENT) {
		take_silence(diagnosis, peer, findings, times);
	} else if (reach_is_blocked(findings->reach)) {
		take_block(diagnosis, peer, findings, times);
	} else if (findings->reach != REACH_UNTESTED) {
		take_passage(diagnosis, peer, findings, times);
		mtu_take_findings(diagnosis, peer, findings);
	} else if (faults) {
		faults->resolved |= faults->resolving;
		faults->resolving = faults->returning = false;
		/* Not at once: a session that can send nothing takes no time. */
		follow(diagnosis, peer, USEC_PER_SEC);
	}
	plan_mtu_recheck(diagnosis, peer);
	peer_check_unanswered(diagnosis, peer);
}

static uint64_t run_recheck(struct diagnosis *diagnosis, struct peer *peer)
{
	struct peer_faults *faults = peer->faults;
	bool loss_in_doubt = faults->symptoms[SYMPTOM_LOSS].count &&
			     !symptom_shows(faults->symptoms, SYMPTOM_LOSS);

	if (!faults->recheck_usec || peer->probing)
		return USEC_NEVER;
	if (faults->recheck_usec > diagnosis->now_usec)
		return faults->recheck_usec;
	faults->recheck_usec = 0;
	if (faults->silent_usec || faults->blocked_usec)
		probe_session_demand(diagnosis, peer, DEPTH_FOLLOW);
	else
		probe_session_demand(diagnosis, peer,
				     faults->returning || loss_in_doubt ? DEPTH_DEEP : DEPTH_CHECK);
	return USEC_NEVER;
}

/* Where probes cannot show that RDMA works, the PSNs of a new QP can. Returns when to read them. */
static uint64_t next_reading_usec(const struct diagnosis *diagnosis, const struct peer *peer)
{
	const struct peer_faults *faults = peer_faults(peer);
	const struct connection *newest = peer->connections;
	uint64_t since_usec;

	if (!newest || newest->state != CONNECTION_ESTABLISHED || peer->probing || peer->waiting ||
	    peer->answers_rdma || (peer->worked && !faults->failed_usec && !peer_is_cut_off(peer)))
		return 0;
	since_usec = MAX(newest->started_usec, MAX(faults->failed_usec, faults->silent_usec));
	if (!diagnosis_within(diagnosis, since_usec, FOLLOW_FOR_USEC))
		return 0;
	return diagnosis->now_usec + MAX((diagnosis->now_usec - since_usec) / 2, READ_GAP_MIN_USEC);
}

static uint64_t run_reading(struct diagnosis *diagnosis, struct peer *peer)
{
	uint64_t next_usec = peer_faults(peer)->read_usec;

	if (next_usec > diagnosis->now_usec)
		return next_usec;
	if (next_usec)
		connections_read(diagnosis, peer,
				 peer_faults(peer)->path_mtu ? MTU_QPS_READ : QPS_READ);
	next_usec = next_reading_usec(diagnosis, peer);
	if (next_usec || peer->faults)
		peer_need_faults(diagnosis, peer)->read_usec = next_usec;
	return next_usec;
}

void peer_update(struct diagnosis *diagnosis, struct peer *peer)
{
	struct port *port = peer->key.port;
	uint64_t deadline_usec = adapt_decay(diagnosis, port, peer);
	enum verdict before = peer->verdict;

	if (peer->faults) {
		deadline_usec = deadline_min(deadline_usec, run_recheck(diagnosis, peer));
		deadline_usec = deadline_min(deadline_usec,
					     symptoms_expire(peer->faults->symptoms, SYMPTOM_COUNT,
							     diagnosis->now_usec));
	}
	deadline_usec = deadline_min(deadline_usec, run_reading(diagnosis, peer));
	peer_set_timer(&diagnosis->peers, peer, deadline_usec);
	if (peer->marked_silent != peer_is_gone(peer))
		peer_publish(diagnosis, peer);

	/* It is followed, so it is judged again soon, when the port is blamed or cleared. */
	if (port->suspected_usec && peer_is_cut_off(peer) &&
	    (peer->faults->recheck_usec || peer->waiting || peer->probing))
		return;
	peer->verdict = judge_peer(diagnosis, peer);
	if (peer->verdict == before)
		return;
	port->verdicts[before]--;
	port->verdicts[peer->verdict]++;
	if (peer->verdict > VERDICT_HEALTHY)
		port_read_link(diagnosis, port);
	/* While the port is out, its one alarm speaks for all. */
	if (!port_is_out(port))
		diagnosis_note(diagnosis, port, peer,
			       (struct history_entry){ .kind = HISTORY_VERDICT,
						       .from = before,
						       .to = peer->verdict });
}
