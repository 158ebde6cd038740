// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Counters belong to a whole port. So when resends begin, each active peer is checked once. On
 * lossy RoCE they never stop, and each check that finds nothing doubles the pause before that
 * peer's next. Meanwhile its QPs are read, which costs the network nothing. A peer whose QPs make
 * progress is soon not probed at all, and a QP that comes to a standstill has its peer checked at
 * once.
 */
#include "diagnosis/sweep.h"

#include "diagnosis/connection.h"
#include "diagnosis/judge.h"
#include "diagnosis/mtu.h"
#include "diagnosis/probe-queue.h"

/* A port may check 128 peers a second, and 4096 at once after a quiet spell. */
static constexpr uint64_t VISIT_COST_USEC = USEC_PER_SEC / 128;
static constexpr unsigned int VISIT_BURST = 4096;
/* To read a QP costs a firmware command. The ports that resend share 56 a second. */
static constexpr uint64_t READ_COST_USEC = USEC_PER_SEC / 56;
static constexpr unsigned int READ_BURST = 128;
static constexpr unsigned int QPS_READ_FEW_PEERS = 16;
static constexpr unsigned int QPS_READ_MANY_PEERS = 1;
static constexpr unsigned int FEW_PEERS = 16;
/* Bursty traffic comes to a standstill all the time. */
static constexpr uint64_t STALL_COST_USEC = USEC_PER_SEC / 4;
static constexpr unsigned int STALL_BURST = 32;
static constexpr uint64_t STALLED_AFTER_USEC = 200 * USEC_PER_MSEC;
/*
 * How often the pause between two checks has been doubled. After 6 s a standstill gets only a light
 * check, and after 100 s a peer with progress gets none. A lossy peer is checked once a minute,
 * which keeps its verdict true, and an idle one every 14 minutes.
 */
enum : uint8_t {
	QUIET_LIGHT = 4,
	QUIET_LOSSY = 7,
	QUIET_MOVING = 8,
	QUIET_MAX = 11
};
static constexpr uint32_t PSN_MASK = (1 << 24) - 1;
/* More packets than an adapter has unacknowledged, so a retry never goes back further. */
static constexpr uint32_t PSN_WINDOW = 1 << 18;

static bool check_is_due(const struct diagnosis *diagnosis, struct peer *peer)
{
	const struct peer_faults *faults = peer_faults(peer);
	bool lossy = faults->symptoms[SYMPTOM_LOSS].count;

	if (peer->checked_usec < peer->key.port->resending_usec)
		peer->quiet_checks = 0;
	peer->quiet_checks = MIN(peer->quiet_checks, lossy ? QUIET_LOSSY : QUIET_MAX);
	/* One that is cut off is followed already, or has never answered a probe. */
	if (faults->silent_usec || faults->blocked_usec ||
	    (peer->moving && peer->quiet_checks >= QUIET_MOVING))
		return false;
	return !diagnosis_within(diagnosis, peer->checked_usec,
				 peer->quiet_checks ? PROBE_HOLD_OFF_USEC << peer->quiet_checks
						    : 0);
}

/* Returns false if the port's allowances have nothing left for it. */
static bool visit(struct diagnosis *diagnosis, struct port *port, struct peer *peer,
		  unsigned int sharing)
{
	unsigned int most =
		port->active_count <= FEW_PEERS ? QPS_READ_FEW_PEERS : QPS_READ_MANY_PEERS;
	bool due = check_is_due(diagnosis, peer);
	unsigned int reads = 0;

	if (due && !allowance_take(diagnosis, &port->visits_usec, VISIT_COST_USEC, VISIT_BURST))
		return false;
	for (const struct connection *c = peer->connections; c && reads < most; c = c->next) {
		if (c->state != CONNECTION_ESTABLISHED)
			continue;
		if (allowance_take(diagnosis, &port->reads_usec, READ_COST_USEC * sharing,
				   MAX(READ_BURST / sharing, 1)))
			reads++;
		else if (!due && !reads)
			return false;
		else
			break;
	}
	connections_read(diagnosis, peer, reads);
	if (due && !peer->waiting && !peer->probing &&
	    probe_session_demand(diagnosis, peer, DEPTH_CHECK)) {
		peer->by_counters = true;
		peer->quiet_checks++;
	}
	if (peer_faults(peer)->path_mtu) {
		mtu_consider(diagnosis, peer);
		peer_update(diagnosis, peer);
	}
	return true;
}

static unsigned int count_resending_ports(const struct diagnosis *diagnosis)
{
	unsigned int count = 0;

	for (const struct port *port = diagnosis->ports; port; port = port->next)
		count += diagnosis_within(diagnosis, port->resent_usec, 2 * USEC_PER_SEC);
	return MAX(count, 1);
}

static void sweep(struct diagnosis *diagnosis, struct port *port)
{
	/*
	 * The more peers, the more a fresh start costs, and so the longer the quiet that earns one.
	 */
	uint64_t quiet_usec = MAX(5 * USEC_PER_SEC, port->active_count * USEC_PER_SEC / 50);
	unsigned int sharing = count_resending_ports(diagnosis);

	if (!diagnosis_within(diagnosis, port->resent_usec, quiet_usec))
		port->resending_usec = diagnosis->now_usec;
	port->resent_usec = diagnosis->now_usec;
	for (uint32_t left = MIN(port->active_count, VISIT_BURST); left; left--) {
		struct peer *peer = port->active;

		if (!visit(diagnosis, port, peer, sharing))
			break;
		DL_DELETE(port->active, peer);
		DL_APPEND(port->active, peer);
	}
}

/*
 * Most adapters also count for QPs that we cannot see, so their counters prove nothing of a peer.
 */
static struct peer *only_user(const struct port *port)
{
	return port->active_count == 1 && driver_table[port->link.driver].counts_only_visible_qps
		       ? port->active
		       : nullptr;
}

/* A selftest takes under a minute, and a poll may bring its last resends a little after its end. */
static bool is_selftest_noise(const struct diagnosis *diagnosis, const struct port *port,
			      enum counter counter)
{
	return (counter == COUNTER_RESENDS || counter == COUNTER_ACK_TIMEOUTS ||
		counter == COUNTER_EARLY_RESENDS) &&
	       diagnosis_within(diagnosis, port->selftest_usec,
				port->selftest_qps ? USEC_PER_MINUTE : USEC_PER_SEC);
}

void sweep_take_counters(struct diagnosis *diagnosis, struct port *port, const uint64_t *counted,
			 uint64_t span_usec)
{
	struct peer *alone = only_user(port);
	uint64_t rise[COUNTER_COUNT];

	for (int i = 0; i < COUNTER_COUNT; i++)
		rise[i] = is_selftest_noise(diagnosis, port, i) ? 0 : counted[i];
	port->poll_span_usec = MIN(span_usec, 2 * USEC_PER_SEC);
	if (rise[COUNTER_RESENDS])
		port->resends_before_usec = port->rose_usec[COUNTER_RESENDS];
	for (int i = 0; i < COUNTER_COUNT; i++) {
		port->counters[i] += counted[i];
		if (rise[i])
			port->rose_usec[i] = diagnosis->now_usec;
	}
	if (rise[COUNTER_RESENDS] || rise[COUNTER_EARLY_RESENDS] || rise[COUNTER_EXHAUSTED])
		sweep(diagnosis, port);
	if (rise[COUNTER_RNR_RECEIVED] || rise[COUNTER_RNR_SENT] || rise[COUNTER_RNR_EXHAUSTED])
		symptom_note(alone ? peer_need_faults(diagnosis, alone)->symptoms : port->symptoms,
			     SYMPTOM_RNR, diagnosis->now_usec);
	if (alone)
		peer_update(diagnosis, alone);
	port_update(diagnosis, port);
}

/* The send PSN is the next to be sent. It has been acknowledged if no timer has run out since. */
static bool sends_are_acknowledged(const struct diagnosis *diagnosis, struct connection *c,
				   bool sent)
{
	struct progress *progress = &c->progress;
	time_exponent_t timeout = connection_values(c).timeout;
	uint64_t wait_usec = 500 * USEC_PER_MSEC +
			     2 * exponent_usec(timeout && timeout <= EXPONENT_MAX ? timeout : 18);

	if (c->port->resent_usec >= progress->sending_usec)
		progress->sending_usec = 0;
	if (!progress->sending_usec && sent)
		progress->sending_usec = diagnosis->now_usec;
	return progress->sending_usec &&
	       !diagnosis_within(diagnosis, progress->sending_usec, wait_usec);
}

/* What came between two readings is news only if the first was after the last sign of trouble. */
static void weigh_progress(struct diagnosis *diagnosis, struct peer *peer, uint64_t since_usec)
{
	const struct peer_faults *faults = peer_faults(peer);
	uint64_t trouble_usec = MAX(faults->failed_usec, faults->silent_usec);

	if ((!peer->worked || trouble_usec) && since_usec > trouble_usec &&
	    !(faults->silent_usec && peer->answers_rdma))
		peer_succeeded(diagnosis, peer);
}

/* Whose resends they are is known if it is alone on its port, or has just lost probes. */
static void note_resends(struct diagnosis *diagnosis, struct peer *peer)
{
	const struct peer_faults *faults = peer_faults(peer);
	uint64_t rose_usec = peer->key.port->rose_usec[COUNTER_RESENDS];
	bool lost = findings_show_loss(&faults->findings) &&
		    diagnosis_within(diagnosis, faults->found_usec, 30 * USEC_PER_SEC);

	if (!diagnosis_within(diagnosis, rose_usec, USEC_PER_SEC) ||
	    faults->resent_usec == rose_usec || faults->returned_usec + USEC_PER_SEC > rose_usec ||
	    peer_is_cut_off(peer) || (!lost && only_user(peer->key.port) != peer))
		return;
	peer_need_faults(diagnosis, peer)->resent_usec = rose_usec;
	symptom_note(peer_need_faults(diagnosis, peer)->symptoms, SYMPTOM_RESENDS,
		     diagnosis->now_usec);
}

static void check_standstill(struct diagnosis *diagnosis, struct connection *c)
{
	struct port *port = c->port;
	struct peer *peer = c->peer;

	if (c->progress.checked || connection_still_usec(c) < STALLED_AFTER_USEC ||
	    port->resent_usec <= c->progress.still_usec || peer_is_cut_off(peer) ||
	    (!c->progress.moved && port->active_count > FEW_PEERS) || peer->probing)
		return;
	c->progress.checked = true;
	/* Its QPs stop together, and one check serves them all. */
	if (diagnosis_within(diagnosis, peer->stall_checked_usec, USEC_PER_SEC) ||
	    !allowance_take(diagnosis, &port->stall_checks_usec, STALL_COST_USEC, STALL_BURST))
		return;
	peer->stall_checked_usec = diagnosis->now_usec;
	peer->by_counters = probe_session_demand(
		diagnosis, peer, peer->quiet_checks <= QUIET_LIGHT ? DEPTH_DEEP : DEPTH_CHECK);
}

void sweep_take_psns(struct diagnosis *diagnosis, struct connection *c, const struct flow *flow,
		     uint64_t usec)
{
	struct progress *progress = &c->progress;
	uint32_t ahead = (flow->send_psn - progress->send_psn) & PSN_MASK;
	uint64_t since_usec = progress->read_usec;
	bool sent = since_usec && ahead && ahead <= PSN_MASK - PSN_WINDOW;
	bool received = since_usec && flow->receive_psn != progress->receive_psn;
	bool was_moving = progress->moving;

	if (usec < since_usec)
		return;
	progress->read_usec = usec;
	progress->receive_psn = flow->receive_psn;
	if (sent || !since_usec)
		progress->send_psn = flow->send_psn;
	if (sent || received || !since_usec) {
		progress->still_usec = usec;
		progress->moved = since_usec;
		progress->checked = false;
	}
	progress->moving = sent || received;
	if (!c->peer)
		return;
	/* One move may be the sends that then got stuck. */
	if (was_moving && progress->moving && since_usec >= c->port->resending_usec &&
	    diagnosis_within(diagnosis, c->port->resent_usec, USEC_PER_SEC) &&
	    connection_mtu(c) > (peer_faults(c->peer)->path_mtu ?: MTU_CODE_1024))
		c->peer->struggled_usec = usec;
	c->peer->moving = progress->moving;
	if (sends_are_acknowledged(diagnosis, c, sent))
		weigh_progress(diagnosis, c->peer, progress->sending_usec);
	/* A peer that cannot hear us still sends for a while. */
	else if ((sent && ahead > PSN_WINDOW) || (received && (sent || !peer_is_cut_off(c->peer))))
		weigh_progress(diagnosis, c->peer, since_usec);
	if (c->peer->moving)
		note_resends(diagnosis, c->peer);
	else
		check_standstill(diagnosis, c);
	mtu_consider(diagnosis, c->peer);
}
