// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "tests/diagnosis/sim.h"

#include "base/address.h"
#include "report/incident.h"

#define POLL_USEC (250 * MSEC)
#define ROUND_TRIP_USEC 50
#define DUMP_LAG_USEC (700 * MSEC)
#define PID 4242

struct sim_timer {
	struct sim_timer *prev, *next;
	uint64_t usec;
	struct sim_flow *flow;
	enum event_type type;
	uint64_t stalled_usec; /* the stall that an EVENT_QP_ERROR ends */
};

struct sim_probe {
	struct query query;
	struct sim_probe *prev, *next; /* among those whose answer is on its way */
	struct sim *sim;
	struct sim_host *host;
	struct probe asked;
	struct probe_answer answer;
};

unsigned int sim_seed(void)
{
	uint64_t seed = 1;

	(void)parse_number(getenv("SEED") ?: "", &seed);
	printf("SEED=%u\n", (unsigned int)seed);
	return seed;
}

void sim_load_policy(struct config *config, const char *yaml)
{
	struct policy *policy = policy_new(), *old = config->policy;
	struct problem problem;

	if (policy_add_file(policy, "test.yaml", yaml, strlen(yaml), &problem) < 0 ||
	    policy_finish(policy, &problem) < 0 || config_set_policy(config, policy) < 0) {
		puts(problem.text);
		abort();
	}
	policy_free(old);
}

void sim_emit(struct sim *sim, struct event event)
{
	event.usec = sim->now_usec;
	event.port_id = (struct port_id){ 0, 1 };
	diagnosis_handle(sim->diagnosis, &event);
}

unsigned int sim_pick(struct sim *sim, unsigned int count)
{
	return (unsigned int)rand_r(&sim->random) / 8 % count;
}

struct address sim_local_address(void)
{
	return address_from_ipv4((uint8_t[]){ 10, 0, 0, 1 });
}

static struct sim_host *host_of(struct sim *sim, const struct address *address)
{
	return &sim->hosts[(address->bytes[14] << 8 | address->bytes[15]) - 1];
}

static bool carries(const struct sim *sim, const struct sim_host *host, mtu_code_t size)
{
	return !sim->link_down && !sim->uplink_down && !host->down && !host->has_new_mac &&
	       !host->unrouted && size <= (host->path_mtu ?: MTU_CODE_MAX);
}

static bool carries_rdma(const struct sim_host *host, uint8_t traffic_class, uint8_t path)
{
	return !host->blocks_rdma && !(traffic_class && traffic_class == host->blocked_class) &&
	       !(host->bad_paths >> path % 16 & 1);
}

static bool loses(struct sim *sim, const struct sim_host *host)
{
	return host->loss_percent && sim_pick(sim, 100) < host->loss_percent;
}

static bool spend(const struct sim *sim, uint64_t *spent_usec, uint64_t cost_usec,
		  unsigned int burst)
{
	return allowance_take(&(struct diagnosis){ .now_usec = sim->now_usec }, spent_usec,
			      cost_usec, burst);
}

/* The room is drawn anew for each burst, which then uses it up. */
static bool fits_queue(struct sim *sim, const struct sim_host *host, mtu_code_t size)
{
	unsigned int bytes = size ? mtu_bytes(size) + 100 : 330;

	if (!host->behind_queue || !sim->queue_room)
		return true;
	if (sim->room_usec != sim->now_usec)
		sim->room_left = sim_pick(sim, sim->queue_room);
	sim->room_usec = sim->now_usec;
	/* It drains a little between two packets. */
	sim->room_left += 330;
	if (bytes > sim->room_left)
		return false;
	sim->room_left -= bytes;
	return true;
}

static bool is_answered(struct sim *sim, struct sim_host *host, const struct probe *probe)
{
	bool lost_out = loses(sim, host), lost_back = loses(sim, host);

	if (!carries(sim, host, probe->size) || host->filters_probes || lost_out ||
	    !fits_queue(sim, host, probe->size))
		return false;
	if (probe->kind == PROBE_RDMA && host->cannot_resolve)
		host->stalled_by_us_usec += SECONDS;
	if (host->cannot_resolve)
		return false;
	if (probe->kind == PROBE_RDMA)
		return !lost_back && !host->ignores_rdma &&
		       carries_rdma(host, probe->traffic_class, probe->path);
	if (probe->kind == PROBE_UDP)
		return !host->filters_udp && spend(sim, &host->udp_usec, SECONDS, 6) && !lost_back;
	return !host->filters_pings && !(host->filters_large_probes && probe->size) &&
	       (!sim->pings_per_second ||
		spend(sim, &sim->ping_usec, SECONDS / sim->pings_per_second, 8)) &&
	       !lost_back;
}

static struct route look_up(struct sim_host *host, bool resolve)
{
	uint16_t number = host->address.bytes[14] << 8 | host->address.bytes[15];
	struct route route = { !host->unrouted, .has_gid = true, .gid_index = 3,
			       .neighbour = NEIGHBOUR_DYNAMIC,
			       .mac = { { 2, host->mac, 0, 0, number >> 8, number } } };

	if (host->unrouted || (host->down && host->resolved))
		route.neighbour = NEIGHBOUR_NONE;
	host->resolved += resolve;
	if (resolve && host->has_new_mac) {
		host->has_new_mac = false;
		host->mac++;
	}
	return route;
}

static void conclude(struct sim_probe *probe)
{
	struct sim *sim = probe->sim;
	struct address local = sim_local_address();
	enum probe_result result = probe->answer.result;

	if (probe->asked.kind <= PROBE_RDMA &&
	    (result == PROBE_ANSWERED || result == PROBE_FRAGMENTED))
		probe_guard_answered(&sim->guard, &local, &probe->asked.peer,
				     probe->asked.kind == PROBE_RDMA ? PROOF_RDMA : PROOF_IP,
				     sim->now_usec);
	sim_emit(sim, (struct event){ EVENT_PROBE, .probe = probe->answer });
	free(probe);
}

static void send_probe(struct query *query, uint64_t now_usec)
{
	struct sim_probe *probe = container_of(query, struct sim_probe, query);
	const struct probe *asked = &probe->asked;
	struct address local = sim_local_address();
	struct sim *sim = probe->sim;

	probe->answer.result = PROBE_ANSWERED;
	if (asked->kind > PROBE_RDMA)
		probe->answer.route = look_up(probe->host, asked->kind == PROBE_RESOLVE);
	else if (asked->kind == PROBE_RDMA &&
		 !probe_guard_admit(&sim->guard, &local, &asked->peer, now_usec))
		probe->answer.result = PROBE_HELD;
	else if (!is_answered(sim, probe->host, asked))
		return;
	else if (asked->kind == PROBE_PING && asked->size > MTU_CODE_1024 &&
		 probe->host->replies_in_pieces)
		probe->answer.result = PROBE_FRAGMENTED;
	DL_APPEND(sim->probes, probe);
}

static void on_probe_timed_out(struct query *query, uint64_t now_usec)
{
	struct sim_probe *probe = container_of(query, struct sim_probe, query);

	probe->answer.result = PROBE_LOST;
	conclude(probe);
}

static void start_timer(struct sim *sim, struct sim_flow *flow, enum event_type type, uint64_t usec)
{
	struct sim_timer *timer = malloc(sizeof(*timer)), *before = nullptr;

	*timer = (struct sim_timer){ .usec = usec, flow, type, flow->stalled_usec };
	if (sim->timers && usec > sim->timers->usec)
		before = sim->timers->prev;
	while (before && before->usec > usec)
		before = before->prev;
	/* Those of one moment keep their order. */
	for (struct sim_timer *t = sim->timers; !before && t && t->usec == usec; t = t->next)
		if (!t->next || t->next->usec > usec)
			before = t;
	DL_APPEND_ELEM(sim->timers, before, timer);
}

static int on_action(void *userdata, const struct action *action)
{
	static const struct query_ops ops = { send_probe, on_probe_timed_out };
	struct sim *sim = userdata;
	struct sim_probe *probe;

	if (action->type == ACTION_READ_QP)
		start_timer(sim, sim->by_id[action->qpn], EVENT_QP_FOUND, sim->now_usec);
	if (action->type != ACTION_PROBE)
		return 0;
	probe = malloc(sizeof(*probe));
	*probe = (struct sim_probe){ { .ops = &ops, .single_try = true },
				     .sim = sim,
				     host_of(sim, &action->probe.peer),
				     action->probe,
				     { action->probe.token, .round_trip_usec = ROUND_TRIP_USEC,
				       .source_port = 49152 + action->probe.path } };
	pacer_submit(&sim->pacer, &probe->query);
	return 0;
}

static void on_incident(void *userdata, const struct incident *incident)
{
	struct sim *sim = userdata;

	if (incident->serial > sim->incident_count) {
		size_t count = ++sim->incident_count;

		sim->incidents = reallocarray(sim->incidents, count, sizeof(*incident));
		sim->announced_usec = reallocarray(sim->announced_usec, count, sizeof(uint64_t));
	}
	sim->incidents[incident->serial - 1] = *incident;
	if (incident->cause_is_new)
		sim->announced_usec[incident->serial - 1] = sim->now_usec;
	if (getenv("VERBOSE"))
		printf("%.3f #%u %s %s x%u: %s\n", sim->now_usec / 1e6,
		       (unsigned int)incident->serial, address_format(&incident->flow.peer).text,
		       cause_names[incident->cause], incident->count,
		       incident_evidence(incident).text);
}

static void on_probed(void *userdata, const struct probe_report *report)
{
	struct sim *sim = userdata;

	sim->reports = reallocarray(sim->reports, ++sim->report_count, sizeof(*report));
	sim->reports[sim->report_count - 1] = *report;
}

static void on_notice(void *userdata, const struct port *port, const struct peer *peer,
		      const struct history_entry *entry)
{
	struct sim *sim = userdata;
	struct sim_host *host = peer ? host_of(sim, &peer->key.address) : nullptr;

	journal_notice(&sim->journal, sim->diagnosis, port, peer, entry);
	sim->mismatches += entry->kind == HISTORY_MISMATCH;
	if (entry->kind == HISTORY_VERDICT)
		*(host ? &host->verdicts : &sim->port_verdicts) |= 1U << entry->to;
	if (!host)
		return;
	if (entry->kind == HISTORY_VERDICT)
		host->verdict_usec = sim->now_usec;
	if (entry->kind == HISTORY_OUTAGE)
		host->outage_usec = entry->measured * MSEC;
	if (history_is_change(entry)) {
		host->turns += host->changes++ && host->rising != (entry->to > entry->from);
		host->rising = entry->to > entry->from;
	}
}

static void on_listed(void *userdata, const struct peer *peer, bool listed)
{
}

void sim_set_link(struct sim *sim, bool up, mtu_code_t mtu)
{
	sim->link_down = !up;
	sim_emit(sim, (struct event){ EVENT_PORT, .link = { .present = true,
							    .active = up,
							    .mtu = mtu,
							    .ack_delay = 15,
							    .driver = sim->driver,
							    .device = "mlx5_0" } });
}

struct sim *sim_new_seeded(const char *yaml, unsigned int seed, unsigned int hosts)
{
	static const struct diagnosis_ops ops = { on_action, on_notice, on_listed, on_incident,
						  on_probed };
	struct sim *sim = calloc(1, sizeof(*sim));

	if (!getenv("VERBOSE"))
		log_target = LOG_TARGET_NULL;
	sim->now_usec = sim->poll_usec = 1000 * SECONDS;
	sim->random = seed;
	sim->host_count = hosts;
	sim->timers_asked = (struct qp_timers){ 14, 6 };
	sim_load_policy(&sim->config, yaml);
	if (diagnosis_new(&sim->config, &ops, sim, &sim->diagnosis) < 0)
		abort();
	pacer_init(&sim->pacer, sim->random, nullptr);
	journal_init(&sim->journal);
	sim->port = diagnosis_need_port(sim->diagnosis, "mlx5_0", 1);
	sim_set_link(sim, true, MTU_CODE_MAX);
	for (unsigned int i = 1; i <= SIM_HOSTS; i++)
		sim->hosts[i - 1].address =
			address_from_ipv4((uint8_t[]){ 10, 1, i >> 8, i & 0xff });
	return sim;
}

struct sim *sim_new(const char *yaml)
{
	return sim_new_seeded(yaml, sim_seed(), SIM_HOSTS);
}

void sim_free(struct sim *sim)
{
	struct sim_timer *timer, *next_timer;
	struct sim_flow *flow, *next_flow;

	for (struct query *query; (query = sim->pacer.probes ?: sim->pacer.in_flight);) {
		pacer_cancel(&sim->pacer, query);
		free(container_of(query, struct sim_probe, query));
	}
	DL_FOREACH_SAFE(sim->timers, timer, next_timer)
		free(timer);
	LL_FOREACH_SAFE(sim->flows, flow, next_flow)
		free(flow);
	diagnosis_free(sim->diagnosis);
	config_deinit(&sim->config);
	probe_guard_deinit(&sim->guard);
	free(sim->incidents);
	free(sim->announced_usec);
	free(sim->reports);
	free(sim->by_id);
	free(sim);
}

struct peer *sim_peer(struct sim *sim, const struct sim_host *host)
{
	return peer_find(sim->diagnosis, sim->port, &host->address);
}

enum verdict sim_verdict(struct sim *sim, const struct sim_host *host)
{
	return verdict_of_peer(sim_peer(sim, host));
}

struct tuning sim_tuning(struct sim *sim, const struct sim_host *host)
{
	struct table_query query = port_query(sim->port, &host->address, 0);

	return config_lookup(&sim->config, &query).tuning;
}

/* A flow sends a packet each millisecond that it is not stalled. */
static void count_packets(const struct sim *sim, struct sim_flow *flow)
{
	if (flow->open && !flow->stalled_usec && !flow->idle)
		flow->psn += sim->now_usec / MSEC - flow->counted_usec / MSEC;
	flow->counted_usec = sim->now_usec;
}

static void emit_flow(struct sim *sim, enum event_type type, struct sim_flow *flow)
{
	count_packets(sim, flow);
	if (sim->blind && type == EVENT_QP_READY) {
		sim_emit(sim, (struct event){ EVENT_CM_FOUND,
					      .flow = { flow->host->address, sim_local_address(),
							flow->id, flow->id, .cm = true } });
		type = EVENT_QP_FOUND;
	}
	if (sim->blind && type == EVENT_CONNECTING)
		return;
	sim_emit(sim, (struct event){ type, .flow = { .peer = flow->host->address,
						      .local = sim_local_address(),
						      .cm_id = flow->id,
						      .qpn = flow->id,
						      .pid = PID + flow->job,
						      .send_psn = flow->psn & 0xffffff,
						      .service = flow->cm ? 4420 : 0,
						      .reason = REJECT_INVALID_SERVICE,
						      .error = type != EVENT_QP_ERROR ? 0
							       : sim->vague	      ? EIO
							       : flow->host->starved  ? ENOBUFS
										      : ETIMEDOUT,
						      .traffic_class = flow->traffic_class,
						      .qp_state = flow->open ? QP_READY : QP_GONE,
						      .has_psns = true,
						      .cm = flow->cm,
						      .asked = flow->values,
						      .applied = flow->values,
						      .comm = "trainer" } });
}

/* What a hook would make of the program's values. */
static void set_up(struct sim *sim, struct sim_flow *flow, struct qp_timers asked, mtu_code_t mtu)
{
	struct adapter_traits traits = port_traits(sim->diagnosis, sim->port);
	bool observing = sim->config.host[KEY_MODE] == MODE_OBSERVE;
	struct tuning tuning = observing ? TUNING_UNSET : sim_tuning(sim, flow->host);
	struct qp_timers timers = tuning_timers(&tuning, &traits, asked);

	flow->id = ++sim->flow_count;
	sim->by_id = reallocarray(sim->by_id, (flow->id | 1023) + 1, sizeof(struct sim_flow *));
	sim->by_id[flow->id] = flow;
	flow->started_usec = flow->counted_usec = sim->now_usec;
	flow->values = (struct qp_values){ timers.timeout, timers.retry_count, RETRY_MAX, 0,
					   flow->cm ? tuning_mtu(&tuning, mtu) : mtu };
}

static struct sim_flow *add_flow(struct sim *sim, struct sim_host *host)
{
	struct sim_flow *flow = calloc(1, sizeof(*flow));

	flow->host = host;
	flow->job = sim->job;
	flow->traffic_class = sim->traffic_class;
	flow->path = sim->flow_count;
	LL_PREPEND(sim->flows, flow);
	return flow;
}

/* An overloaded host also serves the requests that have been given up. */
static void attempt(struct sim *sim, struct sim_flow *flow)
{
	struct sim_host *host = flow->host;
	struct tuning tuning = sim_tuning(sim, host);
	struct connect_schedule schedule;
	uint64_t give_up_usec =
		sim->now_usec + (tuning_schedule(&tuning, &schedule) ?: CONNECT_STOCK_MS) * MSEC;
	bool heard = carries(sim, host, PROBE_SMALL) &&
		     carries_rdma(host, flow->traffic_class, flow->path);

	set_up(sim, flow, (struct qp_timers){ 17, RETRY_MAX }, sim->port->link.mtu);
	emit_flow(sim, EVENT_CONNECTING, flow);
	if (heard)
		host->busy_until_usec = MAX(host->busy_until_usec, sim->now_usec) +
					(host->serve_usec ?: ROUND_TRIP_USEC);
	heard &= host->busy_until_usec < give_up_usec;
	if (heard)
		start_timer(sim, flow, host->no_listener ? EVENT_REJECTED : EVENT_CONNECTED,
			    host->busy_until_usec);
	else
		start_timer(sim, flow, EVENT_TIMED_OUT, give_up_usec);
}

struct sim_flow *sim_connect(struct sim *sim, struct sim_host *host, bool retrying)
{
	struct sim_flow *flow = add_flow(sim, host);

	flow->cm = true;
	flow->retrying = retrying;
	attempt(sim, flow);
	return flow;
}

struct sim_flow *sim_open_qp(struct sim *sim, struct sim_host *host, mtu_code_t mtu)
{
	struct sim_flow *flow = add_flow(sim, host);

	set_up(sim, flow, sim->timers_asked, mtu);
	flow->open = true;
	emit_flow(sim, EVENT_QP_READY, flow);
	return flow;
}

/* The program exits at once, so no dump ever finds its QP in the error state. */
void sim_close(struct sim *sim, struct sim_flow *flow)
{
	flow->open = false;
	flow->ended_usec = sim->now_usec;
	if (flow->cm || sim->exact)
		emit_flow(sim, flow->cm ? EVENT_CLOSED : EVENT_QP_DESTROYED, flow);
	else
		start_timer(sim, flow, EVENT_QP_FOUND, sim->now_usec + DUMP_LAG_USEC);
}

static void fail(struct sim *sim, struct sim_flow *flow)
{
	flow->failed = true;
	sim->rise[flow->host->starved ? COUNTER_RNR_EXHAUSTED : COUNTER_EXHAUSTED]++;
	if (sim->exact)
		emit_flow(sim, EVENT_QP_ERROR, flow);
	sim_close(sim, flow);
	for (struct sim_flow *other = sim->flows; flow->job && other; other = other->next)
		if (other->open && other->job == flow->job)
			sim_close(sim, other);
}

void sim_connect_all(struct sim *sim, unsigned int first)
{
	for (unsigned int i = first; i < sim->host_count; i++)
		sim_connect(sim, &sim->hosts[i], false);
	sim_run(sim, SECONDS);
}

static bool is_stalled(const struct sim *sim, const struct sim_flow *flow)
{
	const struct sim_host *host = flow->host;

	return flow->open && !flow->idle &&
	       (!carries(sim, host, flow->small_messages ? PROBE_SMALL : flow->values.mtu) ||
		host->process_gone || flow->starved ||
		!carries_rdma(host, flow->traffic_class, flow->path) ||
		(host->starved && flow->values.rnr_retry < RETRY_MAX));
}

static void note_stall(struct sim *sim, struct sim_flow *flow)
{
	if (is_stalled(sim, flow) == !!flow->stalled_usec)
		return;
	count_packets(sim, flow);
	flow->stalled_usec = flow->stalled_usec ? 0 : sim->now_usec;
	if (flow->stalled_usec)
		start_timer(sim, flow, EVENT_QP_ERROR,
			    sim->now_usec + (flow->values.retry_count + 1) *
						    exponent_usec(flow->values.timeout));
}

static void fire_timer(struct sim *sim)
{
	struct sim_timer *timer = sim->timers;
	struct sim_flow *flow = timer->flow;
	enum event_type type = timer->type;
	bool still_stalled = flow->open && flow->stalled_usec == timer->stalled_usec;

	DL_DELETE(sim->timers, timer);
	free(timer);
	if (type == EVENT_QP_ERROR) {
		if (still_stalled)
			fail(sim, flow);
		return;
	}
	emit_flow(sim, type, flow);
	if (type == EVENT_QP_FOUND)
		return;
	flow->open = type == EVENT_CONNECTED;
	flow->failed = !flow->open;
	flow->ended_usec = sim->now_usec;
	*(flow->open ? &flow->host->connected : &flow->host->timed_out) += 1;
	if (flow->open)
		emit_flow(sim, EVENT_QP_READY, flow);
	else if (flow->retrying)
		attempt(sim, flow);
	note_stall(sim, flow);
}

static void poll_counters(struct sim *sim)
{
	struct event event = { EVENT_COUNTERS, .counters.span_usec = POLL_USEC };
	static const uint64_t none[COUNTER_COUNT];
	uint64_t *rise = sim->rise;

	rise[COUNTER_RESENDS] += sim->congested;
	for (struct sim_flow *flow = sim->flows; flow; flow = flow->next) {
		const struct sim_host *host = flow->host;
		uint64_t timeout_usec = exponent_usec(flow->values.timeout);
		uint64_t stall_usec = flow->stalled_usec ? sim->now_usec - flow->stalled_usec : 0;
		bool queued = host->behind_queue && sim->queue_room;

		if (!flow->open || flow->idle)
			continue;
		if (host->starved)
			rise[COUNTER_RNR_RECEIVED]++;
		else
			rise[COUNTER_RESENDS] +=
				stall_usec / timeout_usec >
					(stall_usec - MIN(stall_usec, POLL_USEC)) / timeout_usec ||
				host->loss_percent || queued;
		flow->starved = queued && sim_pick(sim, 3);
		note_stall(sim, flow);
	}
	memcpy(event.counters.rise, rise, sizeof(none));
	memset(rise, 0, sizeof(none));
	if (memcmp(event.counters.rise, none, sizeof(none)) != 0)
		sim_emit(sim, event);
}

/* Without one, the counters stand still and a week passes in no time. */
static bool has_fault(const struct sim *sim)
{
	for (const struct sim_host *host = sim->hosts; host < sim->hosts + sim->host_count; host++)
		if (!carries(sim, host, MTU_CODE_MAX) || host->loss_percent || host->blocks_rdma ||
		    host->starved || host->blocked_class || host->bad_paths || host->process_gone)
			return true;
	return sim->congested || sim->queue_room || sim->rise[COUNTER_EXHAUSTED];
}

void sim_run(struct sim *sim, uint64_t span_usec)
{
	uint64_t end_usec = sim->now_usec + span_usec;
	bool polling = has_fault(sim);

	for (struct sim_flow *flow = sim->flows; flow; flow = flow->next)
		note_stall(sim, flow);
	for (;;) {
		uint64_t next_usec = pacer_run(&sim->pacer, sim->now_usec);
		struct sim_probe *answers = TAKE_PTR(sim->probes), *probe, *next;

		if (sim->poll_usec < sim->now_usec)
			sim->poll_usec = sim->now_usec + POLL_USEC - sim->now_usec % POLL_USEC;
		next_usec = MIN(next_usec, diagnosis_deadline(sim->diagnosis));
		next_usec = MIN(next_usec, sim->timers ? sim->timers->usec : USEC_NEVER);
		next_usec = MIN(next_usec, polling ? sim->poll_usec : USEC_NEVER);
		if (!answers && next_usec > end_usec)
			break;
		sim->now_usec =
			answers ? sim->now_usec + ROUND_TRIP_USEC : MAX(next_usec, sim->now_usec);

		DL_FOREACH_SAFE(answers, probe, next) {
			pacer_finish(&sim->pacer, &probe->query);
			conclude(probe);
		}
		while (sim->timers && sim->timers->usec <= sim->now_usec)
			fire_timer(sim);
		if (polling && sim->poll_usec <= sim->now_usec) {
			sim->poll_usec += POLL_USEC;
			poll_counters(sim);
		}
		diagnosis_tick(sim->diagnosis, sim->now_usec);
	}
	sim->now_usec = MAX(sim->now_usec, end_usec);
	diagnosis_tick(sim->diagnosis, sim->now_usec);
}
