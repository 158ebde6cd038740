// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Prints how many events the diagnosis takes in a second of CPU time, with a given number of peers.
 */
#include <time.h>

#include "diagnosis/diagnosis.h"
#include "tests/table/table-builder.h"

#define OPEN_CONNECTIONS 4096
#define PORTS 4
#define EVENTS_PER_ROUND 2000000
#define ROUNDS 5
#define STEP_USEC 20

static const char policy_text[] =
	"defaults: {survive: 4s, adapt: {survive_max: 60s}}\n"
	"rules:\n"
	"- {name: a, match: {peers: 10.0.0.0/9, service: 4420}, connect: {timeout: 2s}}\n"
	"- {name: b, match: {peers: \"fd00::/16\"}, adapt: {connect_max: 2min}}\n";

static struct diagnosis *diagnosis;
static struct event opened[OPEN_CONNECTIONS], probes[4096];
static size_t probe_count;
static uint64_t now_usec = USEC_PER_SEC, seed = 1;

static int probe(void *userdata, const struct action *action)
{
	if (action->type != ACTION_PROBE)
		return 0;
	probes[probe_count++] =
		(struct event){ EVENT_PROBE, .probe = { action->probe.token, PROBE_ANSWERED } };
	return 0;
}

static void notice(void *userdata, const struct port *port, const struct peer *peer,
		   const struct history_entry *entry)
{
}

static void listed(void *userdata, const struct peer *peer, bool is_listed)
{
}

static void feed(struct event *event, enum event_type type)
{
	event->type = type;
	event->usec = now_usec += STEP_USEC;
	diagnosis_handle(diagnosis, event);
}

/* One connection ends and another begins, to any peer. One in fifty is rejected or times out. */
static void churn(uint32_t peers)
{
	static uint32_t id;
	struct event *event = &opened[draw(&seed, OPEN_CONNECTIONS)];
	uint32_t peer = draw(&seed, peers), scattered = (peer + 1) * 0x9e3779b1,
		 fate = draw(&seed, 100);
	struct address address = { .bytes = { 0xfd } };

	if (event->port_id.number)
		feed(event, EVENT_CLOSED);
	if (peer % 2)
		address = (struct address){ .bytes = { [10] = 0xff, 0xff, 10 } };
	memcpy(address.bytes + 13, &scattered, 3);
	id++;
	*event = (struct event){ .port_id = { 0, 1 + peer / 2 % PORTS },
				 .flow = { address, .cm_id = id, .qpn = id, .pid = 1,
					   .service = 4420 + id % 2, .cm = true,
					   .applied = { 18, 6, 7, 0, MTU_CODE_MAX } } };
	feed(event, EVENT_CONNECTING);
	if (fate > 1)
		feed(event, EVENT_QP_READY);
	feed(event, fate > 1 ? EVENT_CONNECTED : fate ? EVENT_REJECTED : EVENT_TIMED_OUT);
	while (probe_count) {
		struct event answer = probes[--probe_count];

		feed(&answer, EVENT_PROBE);
	}
	if (id % 64 == 0)
		diagnosis_tick(diagnosis, now_usec);
}

static double run_round(uint32_t peers)
{
	uint64_t first = diagnosis->counters.events;
	clock_t start = clock();

	while (diagnosis->counters.events - first < EVENTS_PER_ROUND)
		churn(peers);
	return (double)EVENTS_PER_ROUND * CLOCKS_PER_SEC / (clock() - start);
}

int main(int argc, char **argv)
{
	static const struct diagnosis_ops ops = { probe, notice, listed };
	_cleanup_(config_deinit) struct config config = {};
	struct policy *policy = policy_new();
	struct problem problem;
	uint64_t peers;

	if (argc != 2 || parse_number(argv[1], &peers) < 0 ||
	    policy_add_file(policy, "bench", policy_text, strlen(policy_text), &problem) < 0 ||
	    policy_finish(policy, &problem) < 0 || config_set_policy(&config, policy) < 0 ||
	    diagnosis_new(&config, &ops, nullptr, &diagnosis) < 0)
		return EXIT_FAILURE;
	for (int i = 0; i < PORTS; i++) {
		feed(&(struct event){ .port_id = { 0, i + 1 },
				      .link = { true, true, false, MTU_CODE_MAX, 16, DRIVER_MLX5,
						"mlx5_0" } },
		     EVENT_PORT);
	}
	for (int round = 0; round < ROUNDS; round++)
		printf("%.0f\n", run_round(peers));
	diagnosis_free(diagnosis);
	return 0;
}
