// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A session sends one round of its plan at a time, and goes on when each probe has its result. A
 * peer has one session at most. If the link falls or returns meanwhile, the session finds nothing.
 *
 * Requests and the queue take turns, so that neither a large "probe" nor a large failure holds the
 * other up.
 */
#include "diagnosis/probe-session.h"

#include <assert.h>

#include "diagnosis/cause.h"
#include "diagnosis/connection.h"
#include "diagnosis/incident-table.h"
#include "diagnosis/investigation.h"
#include "diagnosis/judge.h"
#include "diagnosis/mtu.h"
#include "diagnosis/probe-queue.h"

/* Sessions at once, however small the window of queries is. */
static constexpr unsigned int RUNNING_MIN = 16;
static constexpr size_t REQUESTS_MAX = 65536;
/* A token is the number of the session, and below it the probe's place in its round. */
static constexpr unsigned int TOKEN_SHIFT = 8;
static_assert(ROUND_PROBES_MAX <= 1 << TOKEN_SHIFT);

struct request {
	struct request *prev, *next;
	struct peer *peer;
	struct probe_request asked;
};

struct probe_session {
	struct peer *peer;
	struct request *request; /* or null */
	struct probe_session *next_free;
	struct address local;
	struct session_times times;
	unsigned int pending;
	bool by_counters;
	bool spoilt;
	struct probe_plan plan;
};

struct probe_sessions {
	struct probe_session slots[QUERY_WINDOW_LIMIT];
	struct probe_session *free;
	unsigned int used; /* slots that have ever been */
	unsigned int running;
	struct request *requests;
	size_t request_count;
	bool request_is_new;
	bool requests_turn;
};

struct probe_sessions *probe_sessions_new(void)
{
	return calloc(1, sizeof(struct probe_sessions));
}

void probe_sessions_free(struct probe_sessions *sessions)
{
	struct request *request, *next;

	if (!sessions)
		return;
	DL_FOREACH_SAFE(sessions->requests, request, next)
		free(request);
	for (unsigned int i = 0; i < sessions->used; i++)
		free(sessions->slots[i].request);
	free(sessions);
}

/* Counters rise one ACK timeout after the loss began, and are read some time after that. */
static uint64_t fault_began_usec(const struct diagnosis *diagnosis, const struct peer *peer)
{
	time_exponent_t timeout =
		peer->connections ? connection_values(peer->connections).timeout : CODE_UNSET;
	uint64_t asked_usec = peer->checked_usec ?: diagnosis->now_usec, lag_usec = 0;

	if (peer->by_counters)
		lag_usec = peer->key.port->poll_span_usec / 2 +
			   (timeout <= EXPONENT_MAX ? exponent_usec(timeout) : 0);
	return MAX(peer->rdma_usec, asked_usec - MIN(lag_usec, asked_usec - 1));
}

static uint8_t udp_answers_left(const struct diagnosis *diagnosis, const struct peer *peer)
{
	uint64_t owed_usec = peer->udp_usec - MIN(peer->udp_usec, diagnosis->now_usec);

	return UDP_ANSWERS_MAX - MIN(howmany(owed_usec, USEC_PER_SEC), UDP_ANSWERS_MAX);
}

static struct probe_brief brief_for(const struct diagnosis *diagnosis, const struct peer *peer,
				    uint8_t traffic_class)
{
	const struct peer_faults *faults = peer_faults(peer);
	const struct port *port = peer->key.port;
	mtu_code_t small_mtu = faults->path_mtu ?: learned_probed_mtu(&peer->learned);
	struct probe_brief brief = {
		.depth = DEPTH_THOROUGH,
		.paths = port->link.infiniband ? 1 : PLAN_PATHS,
		.traffic_class = traffic_class,
		.other_class = traffic_class || port->link.infiniband ? 0 : port->other_class,
		.udp_answers = udp_answers_left(diagnosis, peer),
		.passed_mtu = peer->passed_mtu,
		.infiniband = port->link.infiniband,
		.filters_pings = peer->filters_pings,
		.udp_is_enough = peer_udp_is_enough(peer),
		.filters_large = peer->filters_large,
		.ignores_rdma = peer_ignores_rdma(peer),
		.lossy = faults->symptoms[SYMPTOM_LOSS].count,
	};

	if (port->link.infiniband)
		brief.other_class = traffic_class;
	else if (mtu_is_size(port->link.mtu) && port->link.mtu > MTU_CODE_1024)
		brief.link_mtu = port->link.mtu;
	if (small_mtu < brief.link_mtu) {
		brief.small_mtu = small_mtu;
		brief.small_mtu_proven = faults->path_mtu;
	}
	return brief;
}

static struct probe_brief brief_from_queue(const struct diagnosis *diagnosis,
					   const struct peer *peer)
{
	const struct peer_faults *faults = peer_faults(peer);
	struct probe_brief brief = brief_for(diagnosis, peer, peer->traffic_class);

	brief.depth = MAX(peer->depth, faults->returning ? DEPTH_DEEP : DEPTH_CHECK);
	if (faults->silent_usec) {
		/* Now and then in every way, since it may come back behind a filter. */
		brief.filters_pings |= peer->depth > DEPTH_FOLLOW || !peer->answers_ip;
		brief.fault = REACH_SILENT;
		brief.lost_path = faults->rdma_lost;
		brief.resolve = faults->resolving;
		brief.depth = DEPTH_FOLLOW;
	} else if (faults->blocked_usec && faults->findings.traffic_class == peer->traffic_class) {
		brief.fault = faults->findings.reach;
		brief.lost_path = faults->findings.lost_path;
		brief.depth = DEPTH_FOLLOW;
	} else if (faults->blocked_usec && faults->findings.reach == REACH_CLASS_BLOCKED &&
		   peer->depth == DEPTH_FOLLOW && !faults->investigations) {
		/* Its latest connection has another class than the one that is followed. */
		brief = brief_for(diagnosis, peer, faults->findings.traffic_class);
		brief.fault = REACH_CLASS_BLOCKED;
		brief.depth = DEPTH_FOLLOW;
	}
	return brief;
}

static void answer_request(struct diagnosis *diagnosis, struct peer *peer,
			   const struct probe_request *asked, const struct findings *findings)
{
	struct probe_report report = { *asked };
	const struct flow flow = { peer->key.address, .traffic_class = asked->traffic_class };

	incident_init(diagnosis, peer->key.port, &flow, FAILURE_NONE, &report.incident);
	report.incident.findings = *findings;
	report.incident.probes_off = false;
	cause_find(diagnosis, peer->key.port, peer, diagnosis->now_usec, &report.incident);
	report.ok = report.incident.cause == CAUSE_UNKNOWN &&
		    (findings->reach == REACH_RDMA ||
		     (findings->reach == REACH_IP_ONLY && peer_ignores_rdma(peer)));
	if (asked->learn && findings->mtu_limited)
		report.learned = mtu_learn(diagnosis, peer, findings->mtu);
	diagnosis->ops->probed(diagnosis->userdata, &report);
}

static void take_findings(struct diagnosis *diagnosis, struct probe_session *session)
{
	struct findings *findings = &session->plan.findings;
	const struct peer_faults *faults = peer_faults(session->peer);
	const struct failure_search *search = &session->peer->key.port->search;
	struct peer *peer = session->peer;
	bool other_class = faults->blocked_usec &&
			   diagnosis_within(diagnosis, faults->found_usec, USEC_PER_MINUTE) &&
			   findings->reach == REACH_RDMA &&
			   faults->findings.reach == REACH_CLASS_BLOCKED &&
			   faults->findings.traffic_class != findings->traffic_class;

	peer->filters_pings |= findings->filters_pings;
	peer->answers_ip |= findings->filters_pings && session->plan.ip_answered;
	/* After the failure, it would say nothing about the time when the QP was still trying. */
	if (session->by_counters && findings->reach == REACH_RDMA && findings_are_clean(findings) &&
	    !session->plan.troubled && !faults->investigations && !search->exhausted)
		peer->cleared_usec = diagnosis->now_usec;

	/* What is not in use has no verdict, and one class that passes does not clear another. */
	if (session->request && (findings->traffic_class != peer->traffic_class ||
				 (!peer->connections && findings->reach != REACH_RDMA)))
		mtu_take_findings(diagnosis, peer, findings);
	else if (other_class)
		peer_take_findings(diagnosis, peer, &(struct findings){}, &session->times);
	else
		peer_take_findings(diagnosis, peer, findings, &session->times);
	if (session->request)
		answer_request(diagnosis, peer, &session->request->asked, findings);
	else
		investigations_take_findings(diagnosis, peer, findings,
					     session->times.started_usec);
}

static void finish(struct diagnosis *diagnosis, struct probe_session *session)
{
	struct probe_sessions *sessions = diagnosis->sessions;
	struct peer *peer = session->peer;
	const struct port *port = peer->key.port;

	if (session->spoilt)
		session->plan.findings =
			(struct findings){ .undecided = true,
					   .traffic_class = session->plan.findings.traffic_class };
	take_findings(diagnosis, session);
	if (session->request) {
		peer->holders--;
		sessions->request_count--;
		free(TAKE_PTR(session->request));
	}
	session->next_free = sessions->free;
	sessions->free = session;
	sessions->running--;
	probe_queue_done(diagnosis, peer);
	peer_update(diagnosis, peer);
	if (port_is_real(port) && !port->link.present)
		peer_remove(diagnosis, peer);
}

static void send_round(struct diagnosis *diagnosis, struct probe_session *session)
{
	const struct probe_plan *plan = &session->plan;
	const struct port *port = session->peer->key.port;
	struct action action = { ACTION_PROBE, port->id,
				 .probe = { session->peer->key.address, session->local,
					    .port = port->id,
					    .infiniband = port->link.infiniband } };

	session->times.last_round_usec = diagnosis->now_usec;
	for (unsigned int i = 0; i < plan->count; i++) {
		action.probe.token = (session - diagnosis->sessions->slots) << TOKEN_SHIFT | i;
		action.probe.kind = plan->round[i].kind;
		action.probe.size = plan->round[i].size;
		action.probe.traffic_class = plan->round[i].traffic_class;
		action.probe.path = plan->round[i].path;
		if (diagnosis->ops->act(diagnosis->userdata, &action) < 0)
			continue;
		session->pending++;
		diagnosis->counters.probes += action.probe.kind <= PROBE_RDMA;
	}
}

/* A peer that RDMA works with, and that answers no RDMA probe, is probed again with IP alone. */
static void advance(struct diagnosis *diagnosis, struct probe_session *session)
{
	struct probe_plan *plan = &session->plan;
	struct peer *peer = session->peer;

	plan->crowded = diagnosis->sessions->running > RUNNING_MIN && !plan->brief.lossy &&
			peer->key.port->answered_usec < session->times.started_usec;
	plan_advance(plan);
	if (plan->step == STEP_CONFIRM)
		peer_check_unanswered(diagnosis, peer);
	/* By the end of a survey of sizes, it is then known whether the QPs make progress. */
	if (plan->step == STEP_SIZES && (plan->size_doubt || plan->step_rounds > 1))
		connections_read(diagnosis, peer, MTU_QPS_READ);
	if (plan->step == STEP_DONE &&
	    (plan->findings.reach == REACH_RDMA_BLOCKED ||
	     (plan->findings.answers_udp && !peer->answers_ip)) &&
	    !plan->brief.ignores_rdma && peer->worked && !peer->answers_rdma) {
		struct probe_brief brief = plan->brief;

		peer->rdma_tried = brief.ignores_rdma = true;
		brief.udp_is_enough = peer_udp_is_enough(peer);
		plan_start(plan, &brief);
	}
}

/* Goes on until there is something to wait for. */
static void run(struct diagnosis *diagnosis, struct probe_session *session)
{
	while (!session->spoilt && session->plan.step != STEP_DONE) {
		send_round(diagnosis, session);
		if (session->pending)
			return;
		advance(diagnosis, session);
	}
	finish(diagnosis, session);
}

static void start(struct diagnosis *diagnosis, struct peer *peer, struct request *request)
{
	struct probe_sessions *sessions = diagnosis->sessions;
	struct probe_session *session = sessions->free ?: &sessions->slots[sessions->used++];
	struct probe_brief brief;

	sessions->free = session->next_free;
	sessions->running++;
	if (request) {
		brief = brief_for(diagnosis, peer, request->asked.traffic_class);
		brief.paths = brief.infiniband ? 1 : request->asked.paths;
		brief.depth = DEPTH_DEEP;
		brief.sizes_on_doubt = true;
		peer->probing = true;
	} else {
		brief = brief_from_queue(diagnosis, peer);
	}
	session->peer = peer;
	session->request = request;
	session->local = peer->local;
	session->times = (struct session_times){ request ? diagnosis->now_usec
							 : fault_began_usec(diagnosis, peer),
						 diagnosis->now_usec };
	session->by_counters = !request && peer->by_counters;
	session->spoilt = request ? !peer->key.port->link.active
				  : !probe_session_is_possible(diagnosis, peer->key.port);
	plan_start(&session->plan, &brief);
	run(diagnosis, session);
}

static struct request *take_request(struct probe_sessions *sessions)
{
	struct request *request = sessions->requests;

	for (unsigned int i = 0; request && i < 2 * RUNNING_MIN; i++, request = request->next)
		if (!request->peer->probing && !request->peer->waiting) {
			DL_DELETE(sessions->requests, request);
			return request;
		}
	return nullptr;
}

void probe_sessions_start(struct diagnosis *diagnosis)
{
	struct probe_sessions *sessions = diagnosis->sessions;
	uint64_t most = MAX(diagnosis->config->host[KEY_QUERY_WINDOW_MAX], RUNNING_MIN);

	assert(most <= ARRAY_SIZE(sessions->slots));
	sessions->request_is_new = false;
	while ((sessions->requests || diagnosis->waiting) && sessions->running < most) {
		struct request *request = sessions->requests_turn || !diagnosis->waiting
						  ? take_request(sessions)
						  : nullptr;
		struct peer *peer = request ? request->peer : probe_queue_take(diagnosis);

		if (!peer)
			break;
		sessions->requests_turn = !request;
		start(diagnosis, peer, request);
	}
}

bool probe_sessions_are_due(const struct diagnosis *diagnosis)
{
	return diagnosis->sessions->request_is_new;
}

int probe_sessions_add_request(struct diagnosis *diagnosis, struct port *port,
			       const struct probe_request *asked)
{
	struct probe_sessions *sessions = diagnosis->sessions;
	struct request *request;
	struct peer *peer;

	if (sessions->request_count == REQUESTS_MAX)
		return -EBUSY;
	peer = peer_need(diagnosis, port, &asked->peer);
	request = peer ? malloc(sizeof(*request)) : nullptr;
	if (!request)
		return -ENOMEM;
	*request = (struct request){ .peer = peer, .asked = *asked };
	DL_APPEND(sessions->requests, request);
	sessions->request_count++;
	sessions->request_is_new = true;
	peer->holders++;
	return 0;
}

void probe_session_take_result(struct diagnosis *diagnosis, const struct probe_answer *answer)
{
	struct probe_session *session = &diagnosis->sessions->slots[answer->token >> TOKEN_SHIFT];
	unsigned int index = answer->token % (1 << TOKEN_SHIFT);
	const struct planned_probe *probe = &session->plan.round[index];
	struct peer *peer = session->peer;
	bool answered = answer->result == PROBE_ANSWERED || answer->result == PROBE_FRAGMENTED;

	assert(session->pending);
	plan_take_answer(&session->plan, index, answer);
	if (answered && probe->kind <= PROBE_RDMA)
		peer_probe_answered(diagnosis, peer, probe->kind, probe->size);
	if (answered && probe->kind == PROBE_UDP)
		peer->udp_usec = MAX(peer->udp_usec, diagnosis->now_usec) + USEC_PER_SEC;
	/* What was lost while the link was down says nothing about the peer. */
	if (!peer->key.port->link.active ||
	    (answer->result == PROBE_LOST &&
	     session->times.last_round_usec < peer->key.port->recovered_usec))
		session->spoilt = true;
	if (--session->pending)
		return;
	if (!session->spoilt)
		advance(diagnosis, session);
	run(diagnosis, session);
}
