// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Each failure ends as an incident, whatever happens to its probes. One whose cause takes long is
 * announced as unknown in the meantime, so that it is on disk.
 *
 * Most adapters only count failures, and a job that fails closes all its connections at once. Those
 * are then the candidates of a group, and each of their peers is probed. A candidate with a fault
 * on the way to its peer becomes an incident. If that leaves failures unexplained, the other
 * candidates become one incident together, with their peers as the suspects. Otherwise they are
 * dropped.
 */
#include "diagnosis/investigation.h"

#include "diagnosis/cause.h"
#include "diagnosis/connection.h"
#include "diagnosis/incident-table.h"
#include "diagnosis/judge.h"
#include "diagnosis/mtu.h"
#include "diagnosis/probe-queue.h"

/* About 4 MB. Past that, the oldest is concluded with what is known. */
static constexpr size_t INVESTIGATIONS_MAX = 4096;
static constexpr uint64_t REVIEW_GAP_USEC = 250 * USEC_PER_MSEC;
static constexpr uint64_t ANNOUNCE_AFTER_USEC = 2500 * USEC_PER_MSEC;
/* Time for two more probes to a peer that gets only one in 10 s. */
static constexpr uint64_t UNDECIDED_FOR_USEC = 35 * USEC_PER_SEC;
/* A thousand silent peers take about 40 s to get through the window of queries. */
static constexpr uint64_t GIVE_UP_AFTER_USEC = 3 * USEC_PER_MINUTE;
/* Ruling out loss takes 64 probes a peer, which is worth it only for a few. */
static constexpr unsigned int THOROUGH_CANDIDATES_MAX = 16;

struct investigation {
	struct investigation *prev, *next;
	struct investigation *prev_of_peer, *next_of_peer;
	struct port *port;
	struct peer *peer;
	struct candidates *group; /* null if it is sure to have failed */
	uint64_t started_usec;
	uint64_t opened_usec;
	uint64_t ask_usec; /* when to ask for probes, or 0 while they are under way */
	bool stalled;
	struct incident incident;
};

struct candidates {
	struct port *port;
	enum failure failure;
	uint64_t usec;
	uint32_t unexplained;
	unsigned int added, open; /* the group itself counts as open until it is closed */
	struct incident rest;
};

struct investigations {
	struct investigation *list; /* oldest first */
	size_t count;
	uint64_t review_usec;
};

struct investigations *investigations_new(void)
{
	return calloc(1, sizeof(struct investigations));
}

void investigations_free(struct investigations *investigations)
{
	struct investigation *i, *next;

	if (!investigations)
		return;
	DL_FOREACH_SAFE(investigations->list, i, next) {
		if (i->group && !--i->group->open)
			free(i->group);
		free(i);
	}
	free(investigations);
}

/* A rejected connect and a receiver that is not ready are answers, and no failure of the peer. */
static void tell_judge(struct diagnosis *diagnosis, struct peer *peer,
		       const struct incident *incident)
{
	static const enum reason reasons[FAILURE_COUNT] = {
		[FAILURE_RETRIES_EXHAUSTED] = REASON_RETRIES_EXHAUSTED,
		[FAILURE_TORN_DOWN] = REASON_TORN_DOWN,
		[FAILURE_CONNECT_TIMEOUT] = REASON_CONNECT_TIMEOUT,
		[FAILURE_CONNECT_ABANDONED] = REASON_CONNECT_ABANDONED,
		[FAILURE_UNRESOLVED] = REASON_UNRESOLVED,
		[FAILURE_QP_REFUSED] = REASON_QP_REFUSED,
	};
	enum reason reason = reasons[incident->failure];

	if (!peer || !reason || (port_is_out(peer->key.port) && !incident->waited_usec))
		return;
	peer_failed(diagnosis, peer, reason, &incident->flow,
		    incident->usec - MIN(incident->waited_usec, incident->usec - 1));
	if (incident->findings.reach == REACH_RDMA)
		peer_succeeded(diagnosis, peer);
	peer_update(diagnosis, peer);
}

static bool explains(const struct investigation *i)
{
	switch (i->incident.cause) {
	case CAUSE_UNKNOWN:
	case CAUSE_PEER_PROCESS_GONE:
	case CAUSE_RECEIVER_NOT_READY:
		return false;
	/* A connection may end well in spite of these. */
	case CAUSE_LOSS:
		return i->group->unexplained;
	case CAUSE_MTU:
	case CAUSE_BAD_PATH:
	case CAUSE_OUTAGE:
		return i->group->failure != FAILURE_TORN_DOWN || i->stalled;
	case CAUSE_NEVER_REACHED:
	case CAUSE_RDMA_BLOCKED:
		return i->group->failure != FAILURE_TORN_DOWN || i->stalled ||
		       (i->peer && i->peer->answers_rdma);
	default:
		return true;
	}
}

static void add_to_rest(struct candidates *group, const struct incident *incident)
{
	struct incident *rest = &group->rest;

	if (!rest->count)
		*rest = *incident;
	else
		incident_merge(rest, incident);
	if (rest->cause != incident->cause)
		rest->cause = CAUSE_UNKNOWN;
	if (!address_is_null(&incident->flow.peer))
		incident_add_suspect(rest, &incident->flow.peer);
	else
		rest->flow.peer = incident->flow.peer;
}

static void suspect_active_peers(const struct port *port, struct incident *incident)
{
	const struct peer *peer = port->active;

	for (; peer && incident->suspect_count < SUSPECTS_MAX; peer = peer->next)
		incident_add_suspect(incident, &peer->key.address);
	incident->suspect_count = MAX(incident->suspect_count, port->active_count);
}

static void record(struct diagnosis *diagnosis, const struct port *port, struct incident *incident)
{
	if (address_is_null(&incident->flow.peer) && !incident->suspect_count)
		suspect_active_peers(port, incident);
	incidents_record(diagnosis, port, incident);
}

static void leave_group(struct diagnosis *diagnosis, struct candidates *group)
{
	struct incident *rest = &group->rest;

	if (--group->open)
		return;
	if (group->unexplained && rest->count) {
		rest->count = group->unexplained;
		if (rest->suspect_count == 1 && !address_is_null(&rest->flow.peer))
			rest->suspect_count = 0;
		else
			rest->flow.peer = rest->peer_ip = (struct address){};
		tell_judge(diagnosis, peer_find(diagnosis, group->port, &rest->flow.peer), rest);
		record(diagnosis, group->port, rest);
	}
	free(group);
}

static void mark_teardowns_recorded(const struct peer *peer)
{
	struct connection *c;

	DL_FOREACH(peer->connections, c)
		c->recorded |= c->torn_down;
}

static void conclude(struct diagnosis *diagnosis, struct investigation *i)
{
	struct incident *incident = &i->incident;
	bool counts;

	DL_DELETE(diagnosis->investigations->list, i);
	diagnosis->investigations->count--;
	if (i->peer)
		DL_DELETE2(i->peer->faults->investigations, i, prev_of_peer, next_of_peer);
	cause_find(diagnosis, i->port, i->peer, i->started_usec, incident);
	/* The address went only because the link did. */
	counts = i->group
			 ? incident->count && explains(i)
			 : incident->failure != FAILURE_NONE || incident->cause != CAUSE_LOCAL_PORT;

	if (counts && i->group) {
		i->group->unexplained -= MIN(i->group->unexplained, incident->count);
		tell_judge(diagnosis, i->peer, incident);
	} else if (i->group) {
		add_to_rest(i->group, incident);
	}
	if (counts && i->peer && incident->cause == CAUSE_MTU &&
	    incident->failure != FAILURE_REJECTED) {
		mtu_connection_failed(diagnosis, i->peer, &incident->flow, i->started_usec);
		peer_update(diagnosis, i->peer);
	}
	if (counts && i->peer && incident->failure == FAILURE_TORN_DOWN)
		mark_teardowns_recorded(i->peer);
	if (counts)
		record(diagnosis, i->port, incident);
	if (i->group)
		leave_group(diagnosis, i->group);
	if (i->peer)
		i->peer->holders--;
	free(i);
}

/* A wrong GID needs no probe, but the look-up of the route tells which to use. */
static bool needs_probes(const struct diagnosis *diagnosis, struct investigation *i)
{
	enum failure failure = i->incident.failure;

	if (!i->peer || !probe_session_is_possible(diagnosis, i->port) || port_is_out(i->port) ||
	    failure == FAILURE_NONE || failure == FAILURE_REJECTED ||
	    failure == FAILURE_RNR_EXHAUSTED || failure == FAILURE_QP_ERROR)
		return false;
	return !port_find_removed(i->port, &i->incident.flow.local, USEC_NEVER);
}

static bool fault_is_known(const struct investigation *i)
{
	const struct peer_faults *faults = i->peer->faults;

	return faults->silent_usec ||
	       (faults->blocked_usec &&
		faults->findings.traffic_class == i->incident.flow.traffic_class);
}

static void ask(struct diagnosis *diagnosis, struct investigation *i)
{
	struct peer_faults *faults = i->peer->faults;
	enum probe_depth depth = DEPTH_DEEP;

	/* A storm of failures must not keep a peer that is already overloaded busy with probes. */
	if (!i->peer->waiting &&
	    diagnosis_within(diagnosis, faults->investigated_usec, PROBE_HOLD_OFF_USEC))
		return;
	if (fault_is_known(i))
		depth = DEPTH_FOLLOW;
	else if (i->incident.failure == FAILURE_RETRIES_EXHAUSTED &&
		 (!i->group || i->group->added <= THOROUGH_CANDIDATES_MAX))
		depth = DEPTH_THOROUGH;
	i->peer->traffic_class = i->incident.flow.traffic_class;
	faults->investigated_usec = diagnosis->now_usec;
	i->ask_usec = 0;
	probe_session_demand(diagnosis, i->peer, depth);
}

/* What comes next may still turn a silent peer into a stale neighbour, or into a dead port. */
static bool must_wait(const struct investigation *i)
{
	return i->peer->faults->resolving || i->peer->faults->returning || i->port->suspected_usec;
}

/* Takes @findings, and concludes if they settle it. */
static void weigh(struct diagnosis *diagnosis, struct investigation *i,
		  const struct findings *findings)
{
	struct incident trial = i->incident;

	trial.findings = *findings;
	cause_find(diagnosis, i->port, i->peer, i->started_usec, &trial);
	i->incident.findings = *findings;
	if (must_wait(i))
		i->ask_usec = diagnosis->now_usec + REVIEW_GAP_USEC;
	else if (trial.cause == CAUSE_UNKNOWN && trial.findings.undecided &&
		 diagnosis_within(diagnosis, i->opened_usec, UNDECIDED_FOR_USEC))
		i->ask_usec = diagnosis->now_usec + USEC_PER_SEC;
	else
		conclude(diagnosis, i);
}

static void begin(struct diagnosis *diagnosis, struct investigation *i)
{
	if (!needs_probes(diagnosis, i)) {
		/*
		 * Two kinds wait for the next review. A link that goes down takes its addresses
		 * along, and may be heard of after them. An address that goes can fail its QPs
		 * before it is heard of.
		 */
		if (i->incident.failure != FAILURE_NONE && i->incident.failure != FAILURE_QP_ERROR)
			conclude(diagnosis, i);
	} else if (fault_is_known(i) && !must_wait(i) &&
		   diagnosis_within(diagnosis, i->peer->faults->found_usec, USEC_PER_SEC)) {
		weigh(diagnosis, i, &i->peer->faults->findings);
	} else {
		ask(diagnosis, i);
	}
}

static struct investigation *find_equal(const struct peer *peer, const struct candidates *group,
					const struct incident *incident)
{
	struct investigation *i = peer ? peer_faults(peer)->investigations : nullptr;

	while (i && (i->group != group || i->incident.failure != incident->failure ||
		     !address_equal(&i->incident.flow.local, &incident->flow.local) ||
		     !incident_same_victim(&i->incident, incident)))
		i = i->next_of_peer;
	return i;
}

/* Returns null if it needs no investigation of its own, or can have none. */
static struct investigation *open_one(struct diagnosis *diagnosis, struct port *port,
				      struct peer *peer, struct candidates *group,
				      const struct incident *incident, uint64_t started_usec)
{
	struct investigations *all = diagnosis->investigations;
	struct investigation *i = find_equal(peer, group, incident);

	if (i) {
		incident_merge(&i->incident, incident);
		return nullptr;
	}
	if (all->count >= INVESTIGATIONS_MAX)
		conclude(diagnosis, all->list);
	if (peer)
		(void)peer_need_faults(diagnosis, peer);
	i = !peer || peer->faults ? malloc(sizeof(*i)) : nullptr;
	if (!i) {
		incidents_record(diagnosis, port, incident);
		return nullptr;
	}
	*i = (struct investigation){ .port = port,
				     .peer = peer,
				     .group = group,
				     .started_usec = started_usec,
				     .opened_usec = diagnosis->now_usec,
				     .ask_usec = diagnosis->now_usec,
				     .incident = *incident };
	if (!all->count++)
		all->review_usec = diagnosis->now_usec + REVIEW_GAP_USEC;
	DL_APPEND(all->list, i);
	if (peer) {
		i->incident.answered_throughout = cause_cleared_meanwhile(peer, incident);
		DL_APPEND2(peer->faults->investigations, i, prev_of_peer, next_of_peer);
		peer->holders++;
	}
	port_read_link(diagnosis, port);
	return i;
}

void investigate(struct diagnosis *diagnosis, struct port *port, struct peer *peer,
		 const struct incident *incident, uint64_t started_usec)
{
	struct investigation *i = open_one(diagnosis, port, peer, nullptr, incident, started_usec);

	tell_judge(diagnosis, peer, incident);
	if (i)
		begin(diagnosis, i);
}

/* A connection that turns out to have failed is no longer a teardown as well. */
static void withdraw_teardown(struct connection *c, const struct incident *failed)
{
	struct investigation *i;

	if (!c->torn_down || !c->peer)
		return;
	c->torn_down = false;
	DL_FOREACH2(peer_faults(c->peer)->investigations, i, next_of_peer)
		if (i->incident.failure == FAILURE_TORN_DOWN && i->incident.count &&
		    incident_same_victim(&i->incident, failed)) {
			i->incident.count--;
			return;
		}
}

void investigate_connection(struct diagnosis *diagnosis, struct connection *c, enum failure failure)
{
	struct incident incident;

	incident_init_for(diagnosis, c, failure, &incident);
	if (failure == FAILURE_CONNECT_TIMEOUT || failure == FAILURE_CONNECT_ABANDONED)
		incident.waited_usec =
			diagnosis->now_usec - MIN(c->started_usec, incident.usec - 1);
	c->recorded = failure != FAILURE_NONE;
	if (c->recorded)
		withdraw_teardown(c, &incident);
	investigate(diagnosis, c->port, c->peer, &incident, c->started_usec);
}

struct candidates *candidates_new(struct port *port, enum failure failure, uint32_t failed,
				  uint64_t usec)
{
	struct candidates *group = malloc(sizeof(*group));

	if (group)
		*group = (struct candidates){ port, failure, usec, failed, .open = 1 };
	return group;
}

void candidates_add(struct diagnosis *diagnosis, struct candidates *group, struct connection *c)
{
	struct incident incident;
	struct investigation *i;

	incident_init_for(diagnosis, c, group->failure, &incident);
	incident.usec = incident.last_usec = group->usec;
	withdraw_teardown(c, &incident);
	/* If probes clear a teardown, its QP may still be sending, and run out of retries later. */
	c->torn_down = group->failure == FAILURE_TORN_DOWN && c->peer;
	c->recorded = !connection_is_live(c) && !c->torn_down;
	group->open++;
	i = open_one(diagnosis, c->port, c->peer, group, &incident, c->started_usec);
	group->open -= !i;
	group->added += !!i;
	i = i ?: find_equal(c->peer, group, &incident);
	if (i)
		i->stalled |= connection_was_stalled(c);
}

void candidates_close(struct diagnosis *diagnosis, struct candidates *group)
{
	bool alone = group->added == 1 && group->unexplained;
	struct investigation *i, *next;

	DL_FOREACH_SAFE(diagnosis->investigations->list, i, next) {
		if (i->group != group)
			continue;
		if (alone) {
			i->group = nullptr;
			group->open--;
			tell_judge(diagnosis, i->peer, &i->incident);
		}
		begin(diagnosis, i);
	}
	leave_group(diagnosis, group);
}

void investigations_take_findings(struct diagnosis *diagnosis, struct peer *peer,
				  const struct findings *findings, uint64_t started_usec)
{
	/* A fault that was found is still there. That all is well counts only after the failure. */
	bool fault = findings->reach == REACH_SILENT || reach_is_blocked(findings->reach) ||
		     (findings->mtu_limited && findings->deep);
	bool whole = findings->deep || findings->reach == REACH_UNTESTED;
	struct investigation *i, *next;

	DL_FOREACH_SAFE2(peer_faults(peer)->investigations, i, next, next_of_peer) {
		bool applies = findings->traffic_class == i->incident.flow.traffic_class ||
			       findings->reach == REACH_SILENT;

		if (applies && (fault || (whole && started_usec >= i->opened_usec)))
			weigh(diagnosis, i, findings);
		else if (!peer->waiting && !i->ask_usec)
			i->ask_usec = diagnosis->now_usec;
	}
}

void investigations_review(struct diagnosis *diagnosis)
{
	struct investigation *i, *next;

	diagnosis->investigations->review_usec = diagnosis->now_usec + REVIEW_GAP_USEC;
	DL_FOREACH_SAFE(diagnosis->investigations->list, i, next) {
		if (!needs_probes(diagnosis, i) ||
		    !diagnosis_within(diagnosis, i->opened_usec, GIVE_UP_AFTER_USEC)) {
			conclude(diagnosis, i);
			continue;
		}
		if (!i->group && !i->incident.serial &&
		    !diagnosis_within(diagnosis, i->opened_usec, ANNOUNCE_AFTER_USEC))
			incidents_announce(diagnosis, &i->incident);
		if (i->ask_usec && i->ask_usec <= diagnosis->now_usec)
			begin(diagnosis, i);
	}
}

uint64_t investigations_deadline(const struct diagnosis *diagnosis)
{
	return diagnosis->investigations->list ? diagnosis->investigations->review_usec
					       : USEC_NEVER;
}

void investigations_flush(struct diagnosis *diagnosis)
{
	struct investigation *i, *next;

	DL_FOREACH_SAFE(diagnosis->investigations->list, i, next)
		conclude(diagnosis, i);
}
