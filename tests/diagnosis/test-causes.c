// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Each fault, in seeded variations, must give its own cause and no other. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "report/incident.h"
#include "tests/diagnosis/sim.h"

static constexpr unsigned int SEEDS = 60;
static constexpr unsigned int HOSTS = 12;
static constexpr uint8_t CLASS = 26 << 2;

static const struct incident *only_incident(const struct sim *sim, enum cause cause)
{
	assert_int_equal(sim->incident_count, 1);
	assert_string_equal(cause_names[sim->incidents->cause], cause_names[cause]);
	return sim->incidents;
}

static void assert_contains(struct text_buffer text, const char *part)
{
	if (!strstr(text.text, part))
		fail_msg("\"%s\" is not in \"%s\"", part, text.text);
}

static void inject(struct sim *sim, enum cause cause, const struct sim_flow *flow)
{
	struct sim_host *host = flow->host;

	host->down = cause == CAUSE_PEER_DOWN || cause == CAUSE_OUTAGE;
	host->process_gone = cause == CAUSE_PEER_PROCESS_GONE;
	host->blocks_rdma = cause == CAUSE_RDMA_BLOCKED;
	host->has_new_mac = cause == CAUSE_STALE_NEIGHBOUR;
	host->unrouted = cause == CAUSE_NO_ROUTE;
	if (cause == CAUSE_CLASS_BLOCKED)
		host->blocked_class = CLASS;
	if (cause == CAUSE_BAD_PATH)
		host->bad_paths =
			(sim_pick(sim, 2) ? 0x1111 << flow->path % 4 : 1 << flow->path % 16);
	if (cause == CAUSE_MTU)
		host->path_mtu = MTU_CODE_1024;
	if (cause == CAUSE_LOCAL_PORT)
		sim_set_link(sim, false, MTU_CODE_MAX);
}

/*
 * Other jobs keep other peers busy. The job that is hurt may have more peers, and exits at once.
 * Returns its connection to the first host.
 */
static struct sim_flow *start_jobs(struct sim *sim, bool several_peers)
{
	bool cm = sim_pick(sim, 2);
	struct sim_flow *flow = nullptr;

	sim->exact = sim_pick(sim, 2);
	sim->hosts->filters_pings = !sim_pick(sim, 3);
	sim_connect_all(sim, sim_pick(sim, 2) ? 4 : HOSTS);
	sim->job = 1;
	sim->traffic_class = CLASS;
	sim->timers_asked = (struct qp_timers){ 14 + sim_pick(sim, 4), 7 };
	for (int i = several_peers ? 3 : 0; i >= 0; i--)
		flow = cm ? sim_connect(sim, &sim->hosts[i], false)
			  : sim_open_qp(sim, &sim->hosts[i], MTU_CODE_MAX);
	sim_run(sim, 2 * SECONDS + sim_pick(sim, 5 * SECONDS));
	return flow;
}

static int compare_times(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void test_a_job_that_dies_gets_its_cause_in_time(void **state)
{
	static const enum cause causes[] = {
		CAUSE_PEER_DOWN,     CAUSE_PEER_PROCESS_GONE, CAUSE_RDMA_BLOCKED,
		CAUSE_CLASS_BLOCKED, CAUSE_BAD_PATH,	      CAUSE_MTU,
		CAUSE_NO_ROUTE,
	};
	uint64_t took_usec[SEEDS * ARRAY_SIZE(causes)];
	unsigned int first = sim_seed() * 1000;

	for (size_t run = 0; run < ARRAY_SIZE(took_usec); run++) {
		SEEDED_SIM(sim, "", first + run, HOSTS);
		enum cause cause = causes[run % ARRAY_SIZE(causes)];
		bool several_peers = sim_pick(sim, 2);
		struct sim_flow *flow = start_jobs(sim, several_peers);
		const struct incident *incident;

		if (getenv("VERBOSE"))
			printf("run %zu: %s\n", run, cause_names[cause]);
		inject(sim, cause, flow);
		sim_run(sim, 20 * SECONDS);
		assert_true(flow->failed);
		incident = only_incident(sim, cause);
		assert_int_equal(incident->process.pid, 4243);
		assert_int_equal(incident->count, 1);
		/* Only the driver knows which QP failed, and every peer of the job is well. */
		if (cause == CAUSE_PEER_PROCESS_GONE && several_peers && !sim->exact)
			assert_true(address_is_null(&incident->flow.peer) &&
				    incident->suspect_count == 4);
		else
			assert_true(address_equal(&incident->flow.peer, &flow->host->address));
		took_usec[run] = *sim->announced_usec - flow->ended_usec;
		if (took_usec[run] > 3 * SECONDS)
			fail_msg("seed %zu: %s took %s", first + run, cause_names[cause],
				 format_usec(took_usec[run]).text);
	}
	qsort(took_usec, ARRAY_SIZE(took_usec), sizeof(*took_usec), compare_times);
	printf("from the failure to its cause: median %s, worst %s\n",
	       format_usec(took_usec[ARRAY_SIZE(took_usec) / 2]).text,
	       format_usec(took_usec[ARRAY_SIZE(took_usec) - 1]).text);
	assert_in_range(took_usec[ARRAY_SIZE(took_usec) / 2], 0, SECONDS);
}

static void test_with_all_icmp_filtered_no_cause_is_wrong(void **state)
{
	static const enum cause causes[] = { CAUSE_PEER_DOWN,	 CAUSE_PEER_PROCESS_GONE,
					     CAUSE_RDMA_BLOCKED, CAUSE_CLASS_BLOCKED,
					     CAUSE_BAD_PATH,	 CAUSE_MTU };
	unsigned int first = sim_seed() * 1000, right = 0;

	for (size_t run = 0; run < SEEDS * ARRAY_SIZE(causes) / 2; run++) {
		SEEDED_SIM(sim, "", first + run, HOSTS);
		enum cause cause = causes[run % ARRAY_SIZE(causes)];

		sim->hosts->filters_pings = sim->hosts->filters_udp = true;
		sim->traffic_class = CLASS;
		sim->exact = sim_pick(sim, 2);
		sim_open_qp(sim, sim->hosts, MTU_CODE_MAX);
		sim_run(sim, 2 * SECONDS + sim_pick(sim, 20 * SECONDS));
		inject(sim, cause, sim->flows);
		sim_run(sim, USEC_PER_MINUTE);
		assert_int_equal(sim->incident_count, 1);
		if (sim->incidents->cause != CAUSE_UNKNOWN)
			right += !!only_incident(sim, cause);
	}
	assert_true(right >= SEEDS);
}

/* The kernel does not list a QP's traffic class, so probes in class 0 clear nothing. */
static void test_a_job_from_before_the_daemon_is_not_blamed_on_its_peer(void **state)
{
	for (unsigned int run = 0, first = sim_seed() * 1000; run < SEEDS; run++) {
		SEEDED_SIM(sim, "", first + run, HOSTS);
		enum cause cause = run % 2 ? CAUSE_CLASS_BLOCKED : CAUSE_PEER_DOWN;

		sim->blind = true;
		inject(sim, cause, start_jobs(sim, false));
		sim_run(sim, 20 * SECONDS);
		if (cause == CAUSE_PEER_DOWN)
			only_incident(sim, cause);
		else
			assert_contains(incident_evidence(only_incident(sim, CAUSE_UNKNOWN)),
					"traffic class is not known");
	}
}

/* Nor does it list the MTU, which a rule may have made to fit long ago. */
static void test_a_job_from_before_the_daemon_may_have_an_mtu_that_fits(void **state)
{
	for (unsigned int run = 0, first = sim_seed() * 1000; run < SEEDS; run++) {
		bool fits = run % 2;
		SEEDED_SIM(sim, fits ? "defaults: {mtu: 1024}" : "", first + run, HOSTS);

		sim->blind = true;
		sim->exact = sim_pick(sim, 2);
		sim_connect(sim, sim->hosts, false);
		sim_run(sim, 2 * SECONDS + sim_pick(sim, 5 * SECONDS));
		sim->hosts->path_mtu = MTU_CODE_1024;
		sim->hosts->process_gone = fits;
		sim_run(sim, 20 * SECONDS);
		assert_contains(
			incident_evidence(only_incident(sim, fits ? CAUSE_UNKNOWN : CAUSE_MTU)),
			"path carries MTU 1024");
	}
}

static void test_a_job_that_ends_well_leaves_nothing(void **state)
{
	for (unsigned int run = 0, first = sim_seed() * 1000; run < SEEDS; run++) {
		SEEDED_SIM(sim, "", first + run, HOSTS);

		sim->hosts[1].ignores_rdma = sim->hosts[2].filters_probes = true;
		sim->hosts[3].loss_percent = sim_pick(sim, 2) * 10;
		sim->congested = sim_pick(sim, 2);
		start_jobs(sim, true);
		for (struct sim_flow *flow = sim->flows; flow; flow = flow->next)
			sim_close(sim, flow);
		sim_run(sim, USEC_PER_MINUTE);
		assert_int_equal(sim->incident_count, 0);
	}
}

static void test_two_faults_at_once_get_two_records(void **state)
{
	for (unsigned int run = 0, first = sim_seed() * 1000; run < SEEDS; run++) {
		SEEDED_SIM(sim, "", first + run, HOSTS);
		struct sim_flow *one = start_jobs(sim, false), *other;
		uint32_t causes = 0;

		sim->job = 2;
		other = sim_open_qp(sim, &sim->hosts[1], MTU_CODE_MAX);
		sim_run(sim, SECONDS);
		inject(sim, CAUSE_CLASS_BLOCKED, one);
		inject(sim, CAUSE_PEER_PROCESS_GONE, other);
		sim_run(sim, 20 * SECONDS);
		assert_int_equal(sim->incident_count, 2);
		for (size_t i = 0; i < 2; i++)
			causes |= 1U << sim->incidents[i].cause;
		assert_int_equal(causes, 1U << CAUSE_CLASS_BLOCKED | 1U << CAUSE_PEER_PROCESS_GONE);
	}
}

static void test_an_outage_replaces_peer_down_in_the_same_record(void **state)
{
	for (unsigned int run = 0, first = sim_seed() * 1000; run < SEEDS; run++) {
		SEEDED_SIM(sim, "", first + run, HOSTS);
		struct sim_flow *flow = start_jobs(sim, sim_pick(sim, 2));

		inject(sim, CAUSE_PEER_DOWN, flow);
		sim_run(sim, 10 * SECONDS);
		only_incident(sim, CAUSE_PEER_DOWN);
		flow->host->down = false;
		sim_run(sim, 5 * SECONDS);
		assert_in_range(only_incident(sim, CAUSE_OUTAGE)->outage_usec, 9 * SECONDS,
				12 * SECONDS);
		assert_contains(incident_advice(sim->incidents), "would have saved");
	}
}

/* The second time, only RDMA is lost, and ping goes on working. */
static void test_an_outage_that_is_ridden_out_is_recorded_and_learned(void **state)
{
	for (int rdma_only = 0; rdma_only < 2; rdma_only++) {
		SEEDED_SIM(sim, "defaults: {survive: 5s, adapt: {survive_max: 1min}}", sim_seed(),
			   HOSTS);
		bool *fault = rdma_only ? &sim->hosts->blocks_rdma : &sim->hosts->down;

		sim_connect_all(sim, 0);
		*fault = true;
		sim_run(sim, 3 * SECONDS);
		assert_int_equal(sim_verdict(sim, sim->hosts),
				 rdma_only ? VERDICT_BLOCKED : VERDICT_SILENT);
		sim_run(sim, 2 * SECONDS);
		*fault = false;
		sim_run(sim, 5 * SECONDS);
		assert_int_equal(only_incident(sim, CAUSE_OUTAGE)->failure, FAILURE_NONE);
		assert_in_range(sim->incidents->outage_usec, 4 * SECONDS, 6 * SECONDS);
		assert_in_range(sim_tuning(sim, sim->hosts).survive_ms, 5500, 8000);
		assert_int_equal(sim_verdict(sim, sim->hosts), VERDICT_HEALTHY);
	}
}

static void test_a_peer_that_answers_only_udp_is_down_with_a_hint(void **state)
{
	SEEDED_SIM(sim, "", sim_seed(), HOSTS);

	sim_open_qp(sim, sim->hosts, MTU_CODE_MAX);
	sim_run(sim, SECONDS);
	sim->hosts->filters_pings = sim->hosts->blocks_rdma = true;
	sim_run(sim, 10 * SECONDS);
	assert_contains(incident_evidence(only_incident(sim, CAUSE_PEER_DOWN)), "firewall");
	sim->hosts->filters_pings = sim->hosts->blocks_rdma = false;
	sim_run(sim, 5 * SECONDS);
	assert_in_range(only_incident(sim, CAUSE_OUTAGE)->outage_usec, 9 * SECONDS, 12 * SECONDS);
}

static void test_a_brief_outage_is_not_taken_for_a_process_that_went(void **state)
{
	for (unsigned int run = 0, first = sim_seed() * 1000; run < 2 * SEEDS; run++) {
		SEEDED_SIM(sim, "", first + run, HOSTS);
		bool *fault = sim_pick(sim, 2) ? &sim->hosts->blocks_rdma : &sim->hosts->down;

		sim->exact = sim_pick(sim, 2);
		sim_open_qp(sim, sim->hosts, MTU_CODE_MAX);
		sim_run(sim, SECONDS + sim_pick(sim, SECONDS));
		*fault = true;
		sim_run(sim, 480 * MSEC + sim_pick(sim, 500 * MSEC));
		*fault = false;
		sim_run(sim, 10 * SECONDS);
		assert_int_equal(sim->incident_count, 1);
		assert_true(1U << sim->incidents->cause &
			    (1U << CAUSE_OUTAGE | 1U << CAUSE_UNKNOWN |
			     (fault == &sim->hosts->blocks_rdma) << CAUSE_RDMA_BLOCKED));
	}
}

static void test_a_connection_torn_down_in_silence_is_recorded(void **state)
{
	SEEDED_SIM(sim, "defaults: {survive: 1min}", sim_seed(), HOSTS);
	struct sim_flow *flow = sim_connect(sim, sim->hosts, false);

	sim_connect_all(sim, 1);
	sim->hosts->down = true;
	sim_run(sim, 20 * SECONDS);
	sim_close(sim, flow);
	sim_run(sim, SECONDS);
	assert_int_equal(only_incident(sim, CAUSE_PEER_DOWN)->failure, FAILURE_TORN_DOWN);
	assert_int_equal(sim_verdict(sim, sim->hosts), VERDICT_DOWN);
}

static void test_a_stale_neighbour_is_resolved_afresh_once(void **state)
{
	for (unsigned int run = 0, first = sim_seed() * 1000; run < SEEDS; run++) {
		SEEDED_SIM(sim, "", first + run, HOSTS);

		inject(sim, CAUSE_STALE_NEIGHBOUR, start_jobs(sim, sim_pick(sim, 2)));
		sim_run(sim, 20 * SECONDS);
		assert_contains(
			incident_evidence(only_incident(sim, CAUSE_STALE_NEIGHBOUR)),
			"had 02:00:00:00:00:01, where nothing answered; resolved afresh it has 02:01:");
		assert_int_equal(sim->hosts->resolved, 1);
	}
}

/* The first check is still finding out that pings are filtered. */
static void go_stale_at_first_contact(bool entry_is_overwritten)
{
	for (uint64_t usec = 10 * MSEC; usec < SECONDS; usec += 20 * MSEC) {
		SEEDED_SIM(sim, "defaults: {ack_timeout: 30ms, retry_count: 2}", 1, HOSTS);

		sim->exact = sim->hosts->filters_pings = true;
		sim_connect(sim, sim->hosts, false);
		sim_run(sim, usec);
		sim->hosts->has_new_mac = true;
		/* Resolving it afresh then brings back the address that it first had. */
		sim->hosts->mac -= entry_is_overwritten;
		sim_run(sim, 20 * SECONDS);
		only_incident(sim, CAUSE_STALE_NEIGHBOUR);
	}
}

static void test_a_neighbour_that_goes_stale_at_first_contact(void **state)
{
	go_stale_at_first_contact(false);
}

static void test_a_neighbour_entry_that_is_overwritten_at_first_contact(void **state)
{
	go_stale_at_first_contact(true);
}

/* The disconnect comes while resends have the peer checked, so it may be a teardown in distress. */
static void disconnect_and_send_on(bool exact, enum cause cause, uint8_t retries)
{
	SEEDED_SIM(sim, "", 1, HOSTS);
	struct sim_flow *flow = sim_connect(sim, sim->hosts, false);
	const struct peer *peer;

	sim->exact = exact;
	sim_run(sim, 5 * SECONDS);
	flow->values.retry_count = retries;
	inject(sim, cause, flow);
	flow->host->filters_pings = true; /* so that a check takes some time */
	peer = sim_peer(sim, flow->host);
	while (!flow->failed && !(peer->probing && peer->by_counters))
		sim_run(sim, MSEC);
	assert_false(flow->failed);
	sim_emit(sim, (struct event){ EVENT_CLOSED, .flow = { .cm_id = flow->id } });
	sim_run(sim, 20 * SECONDS);
	assert_true(flow->failed);
	assert_int_equal(sim->incident_count, 1);
	assert_int_equal(sim->incidents->count, 1);
	assert_true(address_equal(&sim->incidents->flow.peer, &flow->host->address));
}

static void test_a_qp_that_fails_after_its_disconnect_has_one_record(void **state)
{
	for (uint8_t retries = 1; retries <= RETRY_MAX; retries++) {
		disconnect_and_send_on(true, CAUSE_PEER_PROCESS_GONE, retries);
		disconnect_and_send_on(false, CAUSE_PEER_PROCESS_GONE, retries);
		disconnect_and_send_on(true, CAUSE_PEER_DOWN, retries);
	}
}

static void test_a_count_explains_an_error_that_gives_no_reason(void **state)
{
	for (unsigned int run = 0; run < 40; run++) {
		SEEDED_SIM(sim, "", run, HOSTS);
		struct sim_flow *flow = start_jobs(sim, run % 4 == 0);
		enum cause cause = run % 2 ? CAUSE_RECEIVER_NOT_READY : CAUSE_PEER_DOWN;

		sim->exact = sim->vague = true;
		flow->values.rnr_retry = 0;
		flow->host->starved = cause == CAUSE_RECEIVER_NOT_READY;
		inject(sim, cause, flow);
		sim_run(sim, 60 * SECONDS);
		assert_true(
			address_equal(&only_incident(sim, cause)->flow.peer, &flow->host->address));
		assert_int_equal(sim->incidents->count, 1);
	}
}

/* With @reused, the program resets its QP and connects it again at once. */
static void fail_uncounted(bool reused)
{
	SEEDED_SIM(sim, "", 1, HOSTS);
	struct sim_flow *flow = sim_open_qp(sim, sim->hosts, MTU_CODE_MAX);
	struct flow qp = { flow->host->address, sim_local_address(), .qpn = flow->id,
			   .error = EIO };

	sim_run(sim, 5 * SECONDS);
	sim_emit(sim, (struct event){ EVENT_QP_ERROR, .flow = qp });
	if (reused)
		sim_emit(sim, (struct event){ EVENT_QP_READY, .flow = qp });
	sim_run(sim, SECONDS);
	assert_int_equal(only_incident(sim, CAUSE_UNKNOWN)->failure, FAILURE_QP_ERROR);
	assert_true(address_equal(&sim->incidents->flow.peer, &flow->host->address));
}

static void test_an_error_with_no_count_is_recorded_as_it_is(void **state)
{
	fail_uncounted(false);
	fail_uncounted(true);
}

static void test_observe_mode_leaves_the_neighbour_alone(void **state)
{
	SEEDED_SIM(sim, "mode: observe", sim_seed(), HOSTS);

	inject(sim, CAUSE_STALE_NEIGHBOUR, start_jobs(sim, false));
	sim_run(sim, 20 * SECONDS);
	assert_int_equal(sim->hosts->resolved, 0);
	sim->hosts->has_new_mac = false;
	sim->hosts->mac++;
	sim_run(sim, 5 * SECONDS);
	only_incident(sim, CAUSE_STALE_NEIGHBOUR);
}

static void test_loss_and_a_full_queue_are_loss(void **state)
{
	unsigned int first = sim_seed() * 1000, named = 0;

	for (unsigned int run = 0; run < 2 * SEEDS; run++) {
		SEEDED_SIM(sim, "", first + run, HOSTS);
		struct sim_flow *flow = start_jobs(sim, false);

		sim->hosts->behind_queue = run % 2 && !sim->hosts->filters_pings;
		sim->queue_room = 1000 + sim_pick(sim, 4000);
		/* The simulator's QPs do not fail of random loss, so this one is made to. */
		sim->hosts->loss_percent = sim->hosts->behind_queue ? 0 : 8 + sim_pick(sim, 25);
		sim->hosts->process_gone = true;
		sim_run(sim, 20 * SECONDS);
		assert_true(flow->failed && sim->incident_count == 1);
		/*
		 * A queue that no probe happened to meet leaves the other fault, which is true too.
		 */
		if (sim->incidents->cause != CAUSE_UNKNOWN &&
		    (sim->incidents->cause != CAUSE_PEER_PROCESS_GONE || !sim->hosts->behind_queue))
			named += !!only_incident(sim, CAUSE_LOSS);
	}
	printf("%u of %u were named\n", named, 2 * SEEDS);
	assert_true(named >= SEEDS);
}

static void test_the_link_takes_the_blame_when_it_falls(void **state)
{
	SEEDED_SIM(sim, "", sim_seed(), HOSTS);

	sim_open_qp(sim, sim->hosts, MTU_CODE_MAX);
	sim_connect_all(sim, 1);
	sim_set_link(sim, false, MTU_CODE_MAX);
	sim_emit(sim,
		 (struct event){ EVENT_LINK_COUNTERS, .link_counters.down_reason = "No cable" });
	sim_run(sim, 2 * SECONDS);
	assert_contains(incident_evidence(only_incident(sim, CAUSE_LOCAL_PORT)),
			"link of mlx5_0/1 was down; the driver's reason is \"No cable\"");
	sim_set_link(sim, true, MTU_CODE_MAX);
	sim_run(sim, 5 * SECONDS);
	assert_int_equal(sim->incident_count, 2);
	assert_int_equal(sim->incidents[0].outage_usec, 2 * SECONDS);
	assert_true(sim->incidents[1].failure == FAILURE_NONE &&
		    sim->incidents[1].count == HOSTS - 1);
}

static void test_connects_that_fail(void **state)
{
	static const enum cause causes[] = { CAUSE_NEVER_REACHED, CAUSE_RDMA_BLOCKED,
					     CAUSE_CLASS_BLOCKED, CAUSE_NO_ROUTE,
					     CAUSE_NO_LISTENER,	  CAUSE_OVERLOADED };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(causes); i++) {
		SEEDED_SIM(sim, "defaults: {connect: {timeout: 2s}}", 1, HOSTS);
		enum cause cause = causes[i / 2];

		sim->traffic_class = CLASS;
		inject(sim, cause, &(struct sim_flow){ .host = sim->hosts });
		sim->hosts->filters_pings = i % 2;
		/* Nothing shows that it ever worked without pings. */
		if (cause == CAUSE_RDMA_BLOCKED && i % 2)
			cause = CAUSE_NEVER_REACHED;
		sim->hosts->down = causes[i / 2] == CAUSE_NEVER_REACHED;
		sim->hosts->no_listener = cause == CAUSE_NO_LISTENER;
		sim->hosts->serve_usec = cause == CAUSE_OVERLOADED ? USEC_PER_HOUR : 0;
		for (int attempt = 0; attempt < 5; attempt++) {
			sim_connect(sim, sim->hosts, false);
			sim_run(sim, 5 * SECONDS);
		}
		assert_int_equal(only_incident(sim, cause)->count, 5);
	}
}

static void refuse_qp(struct sim *sim, struct flow flow)
{
	flow.peer = sim->hosts->address;
	flow.error = EINVAL;
	flow.pid = 7;
	sim_emit(sim, (struct event){ EVENT_PROCESS, .process = &(struct process){ 7, 1000, "a.out",
										   "77", "/j" } });
	sim_emit(sim, (struct event){ EVENT_QP_REFUSED, .flow = flow });
	sim_run(sim, SECONDS);
}

static void test_a_wrong_gid_is_named_with_the_right_one(void **state)
{
	const struct flow flows[] = {
		{ .gid_kind = GID_EMPTY, .gid_index = 9 },
		{ .local = { { 0xfe, 0x80, [15] = 1 } }, .gid_kind = GID_ROCE_V2 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(flows); i++) {
		SEEDED_SIM(sim, "", 1, HOSTS);

		refuse_qp(sim, flows[i]);
		assert_contains(incident_advice(only_incident(sim, CAUSE_WRONG_GID)),
				"Use GID index 3");
		assert_contains(incident_evidence(sim->incidents),
				i ? "family" : "index 9 is empty");
		assert_true(sim->incidents->process.uid == 1000);
		assert_string_equal(sim->incidents->process.job, "77");
	}
}

static void test_an_address_that_goes_while_in_use(void **state)
{
	SEEDED_SIM(sim, "", 1, HOSTS);
	struct event event = { EVENT_ADDRESS, .address = { sim_local_address() } };

	sim_open_qp(sim, sim->hosts, MTU_CODE_MAX);
	sim_run(sim, SECONDS);
	sim_emit(sim, event);
	sim->hosts->unrouted = true;
	sim_run(sim, 5 * SECONDS);
	assert_int_equal(only_incident(sim, CAUSE_ADDRESS_REMOVED)->failure,
			 FAILURE_RETRIES_EXHAUSTED);
	event.address = (typeof(event.address)){ sim_local_address(), true, true, 5 };
	sim_emit(sim, event);
	assert_contains(incident_evidence(only_incident(sim, CAUSE_ADDRESS_REMOVED)),
			"back, at GID index 5");
}

static void test_a_receiver_that_is_never_ready(void **state)
{
	for (int exact = 0; exact < 2; exact++) {
		SEEDED_SIM(sim, "", 1, HOSTS);

		sim->exact = exact;
		sim_connect_all(sim, 1);
		sim_open_qp(sim, sim->hosts, MTU_CODE_MAX)->values.rnr_retry = 1;
		sim->hosts->starved = true;
		sim_run(sim, 5 * SECONDS);
		assert_true(address_equal(&only_incident(sim, CAUSE_RECEIVER_NOT_READY)->flow.peer,
					  &sim->hosts->address));
	}
}

static void test_a_failure_with_no_known_qp_lists_its_suspects(void **state)
{
	SEEDED_SIM(sim, "", 1, HOSTS);

	sim_connect_all(sim, 0);
	sim->rise[COUNTER_EXHAUSTED] = 2;
	sim_run(sim, 3 * SECONDS);
	assert_true(address_is_null(&only_incident(sim, CAUSE_UNKNOWN)->flow.peer));
	assert_true(sim->incidents->suspect_count == HOSTS && sim->incidents->count == 2);
}

static void test_a_peer_that_ignores_rdma_probes_is_not_called_blocked(void **state)
{
	for (int cm = 0; cm < 2; cm++) {
		SEEDED_SIM(sim, "", 1, HOSTS);

		sim->hosts->ignores_rdma = true;
		if (cm)
			sim_connect(sim, sim->hosts, false);
		else
			sim_open_qp(sim, sim->hosts, MTU_CODE_MAX);
		sim_run(sim, 10 * SECONDS);
		sim->hosts->process_gone = true;
		sim_run(sim, 10 * SECONDS);
		assert_contains(incident_evidence(only_incident(sim, CAUSE_UNKNOWN)),
				"never answered an RDMA probe");
		assert_int_equal(sim->hosts->verdicts & ~(1U << VERDICT_UNKNOWN),
				 1U << VERDICT_HEALTHY);
	}
}

static void test_ping_alone_makes_no_peer_healthy(void **state)
{
	SEEDED_SIM(sim, "defaults: {survive: 1min}", 1, HOSTS);

	sim->hosts->blocks_rdma = true;
	sim_open_qp(sim, sim->hosts, MTU_CODE_MAX);
	sim_run(sim, 30 * SECONDS);
	assert_int_equal(sim->hosts->verdicts, 0);
}

static void test_a_clean_run_clears_never_reached_behind_a_filter(void **state)
{
	SEEDED_SIM(sim, "", 1, HOSTS);

	sim->hosts->filters_probes = sim->hosts->process_gone = true;
	sim_open_qp(sim, sim->hosts, MTU_CODE_MAX);
	sim_run(sim, 10 * SECONDS);
	assert_int_equal(sim_verdict(sim, sim->hosts), VERDICT_NEVER_REACHED);
	sim->hosts->process_gone = false;
	sim_open_qp(sim, sim->hosts, MTU_CODE_MAX);
	sim_run(sim, 5 * SECONDS);
	assert_int_equal(sim_verdict(sim, sim->hosts), VERDICT_HEALTHY);
}

static void test_a_peer_that_cannot_resolve_us_is_hardly_stalled(void **state)
{
	SEEDED_SIM(sim, "defaults: {connect: {timeout: 200ms}}", 1, HOSTS);

	sim->hosts->cannot_resolve = sim->congested = true;
	sim->hosts->serve_usec = USEC_PER_HOUR;
	sim_connect(sim, sim->hosts, true);
	sim_run(sim, 20 * SECONDS);
	assert_in_range(sim->hosts->stalled_by_us_usec, 1, 3 * SECONDS);
}

static void test_a_thousand_peers_fail_and_each_has_a_record(void **state)
{
	SIM(sim, "");
	bool seen[SIM_HOSTS] = {};

	sim_connect_all(sim, 0);
	for (unsigned int i = 1; i < SIM_HOSTS; i++)
		*(i % 2 ? &sim->hosts[i].down : &sim->hosts[i].blocks_rdma) = true;
	sim_run(sim, 3 * USEC_PER_MINUTE);
	assert_int_equal(sim->incident_count, SIM_HOSTS - 1);
	for (size_t n = 0; n < sim->incident_count; n++) {
		const uint8_t *bytes = sim->incidents[n].flow.peer.bytes;
		unsigned int i = (bytes[14] << 8 | bytes[15]) - 1;

		assert_false(seen[i]);
		seen[i] = true;
		assert_int_equal(sim->incidents[n].cause,
				 i % 2 ? CAUSE_PEER_DOWN : CAUSE_RDMA_BLOCKED);
	}
}

static void test_a_daemon_that_stops_first_announces_what_it_has(void **state)
{
	SEEDED_SIM(sim, "", 1, HOSTS);

	sim_emit(sim, (struct event){ EVENT_UNRESOLVED, .flow.peer = sim->hosts->address });
	assert_int_equal(sim->incident_count, 0);
	diagnosis_flush(sim->diagnosis);
	only_incident(sim, CAUSE_UNKNOWN);
}

static void test_probes_on_demand(void **state)
{
	static const enum cause causes[] = { CAUSE_UNKNOWN,	 CAUSE_NEVER_REACHED,
					     CAUSE_RDMA_BLOCKED, CAUSE_CLASS_BLOCKED,
					     CAUSE_BAD_PATH,	 CAUSE_MTU,
					     CAUSE_NO_ROUTE,	 CAUSE_LOSS };
	SEEDED_SIM(sim, "probes: off", sim_seed(), HOSTS);

	for (size_t i = 0; i < ARRAY_SIZE(causes); i++) {
		struct probe_request request = {
			i, { 0, 1 }, sim->hosts[i].address, CLASS, 8, true
		};

		inject(sim, causes[i], &(struct sim_flow){ .host = &sim->hosts[i] });
		sim->hosts[i].down = causes[i] == CAUSE_NEVER_REACHED;
		sim->hosts[i].loss_percent = causes[i] == CAUSE_LOSS ? 25 : 0;
		assert_int_equal(diagnosis_probe(sim->diagnosis, &request), 0);
	}
	assert_int_equal(sim->report_count, 0);
	sim_run(sim, 3 * SECONDS);
	assert_int_equal(sim->report_count, ARRAY_SIZE(causes));
	for (const struct probe_report *r = sim->reports; r < sim->reports + sim->report_count;
	     r++) {
		assert_int_equal(r->incident.cause, causes[r->request.cookie]);
		assert_int_equal(r->ok, r->request.cookie == 0);
		assert_int_equal(r->learned, r->incident.cause == CAUSE_MTU);
		assert_true(!r->ok || (r->incident.findings.paths_answered == 8 &&
				       r->incident.findings.mtu == MTU_CODE_MAX));
	}
	assert_int_equal(sim->incident_count, 0);
	assert_int_equal(sim_connect(sim, &sim->hosts[5], false)->values.mtu, MTU_CODE_1024);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_job_that_dies_gets_its_cause_in_time),
		cmocka_unit_test(test_with_all_icmp_filtered_no_cause_is_wrong),
		cmocka_unit_test(test_a_job_from_before_the_daemon_is_not_blamed_on_its_peer),
		cmocka_unit_test(test_a_job_from_before_the_daemon_may_have_an_mtu_that_fits),
		cmocka_unit_test(test_a_job_that_ends_well_leaves_nothing),
		cmocka_unit_test(test_two_faults_at_once_get_two_records),
		cmocka_unit_test(test_an_outage_replaces_peer_down_in_the_same_record),
		cmocka_unit_test(test_an_outage_that_is_ridden_out_is_recorded_and_learned),
		cmocka_unit_test(test_a_peer_that_answers_only_udp_is_down_with_a_hint),
		cmocka_unit_test(test_a_brief_outage_is_not_taken_for_a_process_that_went),
		cmocka_unit_test(test_a_connection_torn_down_in_silence_is_recorded),
		cmocka_unit_test(test_a_stale_neighbour_is_resolved_afresh_once),
		cmocka_unit_test(test_a_neighbour_that_goes_stale_at_first_contact),
		cmocka_unit_test(test_a_neighbour_entry_that_is_overwritten_at_first_contact),
		cmocka_unit_test(test_a_qp_that_fails_after_its_disconnect_has_one_record),
		cmocka_unit_test(test_a_count_explains_an_error_that_gives_no_reason),
		cmocka_unit_test(test_an_error_with_no_count_is_recorded_as_it_is),
		cmocka_unit_test(test_observe_mode_leaves_the_neighbour_alone),
		cmocka_unit_test(test_loss_and_a_full_queue_are_loss),
		cmocka_unit_test(test_the_link_takes_the_blame_when_it_falls),
		cmocka_unit_test(test_connects_that_fail),
		cmocka_unit_test(test_a_wrong_gid_is_named_with_the_right_one),
		cmocka_unit_test(test_an_address_that_goes_while_in_use),
		cmocka_unit_test(test_a_receiver_that_is_never_ready),
		cmocka_unit_test(test_a_failure_with_no_known_qp_lists_its_suspects),
		cmocka_unit_test(test_a_peer_that_ignores_rdma_probes_is_not_called_blocked),
		cmocka_unit_test(test_ping_alone_makes_no_peer_healthy),
		cmocka_unit_test(test_a_clean_run_clears_never_reached_behind_a_filter),
		cmocka_unit_test(test_a_peer_that_cannot_resolve_us_is_hardly_stalled),
		cmocka_unit_test(test_a_thousand_peers_fail_and_each_has_a_record),
		cmocka_unit_test(test_a_daemon_that_stops_first_announces_what_it_has),
		cmocka_unit_test(test_probes_on_demand),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
