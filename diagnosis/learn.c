// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A learned time only ever lies between the rule's own value and its bound under "adapt". It grows
 * on evidence, at most once for each outage or wave of connects, and halves after each "decay" in
 * which nothing needed it. A learned MTU does not halve: it is held until probes show a repair or
 * nothing has renewed it for a long time.
 */
#include "diagnosis/learn.h"

#include "diagnosis/connection.h"
#include "diagnosis/notice.h"

/* A hop's MTU rarely changes, and a wrong guess costs a failed job: a day at the default decay. */
static constexpr unsigned int MTU_HOLD_DECAYS = 24;
/* A shorter time is within what any connection rides out anyway. */
static constexpr uint32_t LEARNED_MIN_MS = 1000;
/* A longer outage is a repair, which no connection should wait for. */
static constexpr uint64_t OUTAGE_MAX_USEC = 10 * USEC_PER_MINUTE;
/* Three such steps take a connect time from seconds to minutes. */
static constexpr unsigned int CONNECT_STEP = 4;
/* A quicker connect is not worth a look-up of its rule. */
static constexpr uint64_t SLOW_CONNECT_MIN_USEC = 50 * USEC_PER_MSEC;
/* When connects to so many peers are slow in so short a time, no single peer is the reason. */
static constexpr uint64_t SLOW_WITHIN_USEC = 10 * USEC_PER_SEC;
static constexpr unsigned int SLOW_PEERS = 5;
/* This bounds the work for a peer with thousands of connections. */
static constexpr unsigned int SERVICES_CONSULTED = 16;

static struct learned_values *learned_of(struct port *port, struct peer *peer)
{
	return peer ? &peer->learned : &port->learned;
}

static uint64_t hold_time_usec(const struct diagnosis *diagnosis, enum learned_kind kind)
{
	return diagnosis->config->host[KEY_DECAY] * (kind == LEARNED_MTU ? MTU_HOLD_DECAYS : 1);
}

void learned_hold(struct diagnosis *diagnosis, struct learned_values *learned,
		  enum learned_kind kind)
{
	uint64_t hold_usec = hold_time_usec(diagnosis, kind);

	/* Not every renewal is worth a write to disk. */
	if (learned->expires_usec[kind] < diagnosis->now_usec + hold_usec - hold_usec / 8) {
		learned->expires_usec[kind] = diagnosis->now_usec + hold_usec;
		diagnosis->unsaved = true;
	}
}

void learned_set(struct diagnosis *diagnosis, struct port *port, struct peer *peer,
		 struct history_entry change)
{
	struct learned_values *learned = learned_of(port, peer);

	change.from = learned->value[change.kind];
	learned->value[change.kind] = change.to;
	learned->expires_usec[change.kind] = 0;
	learned_hold(diagnosis, learned, change.kind);
	if (change.kind == LEARNED_MTU)
		learned->mtu_by_reject = change.reason == REASON_MTU_REJECTED;
	if (peer)
		peer_publish(diagnosis, peer);
	else
		port_publish(diagnosis, port);
	diagnosis->counters.changes++;
	diagnosis_note(diagnosis, port, peer, change);
}

/* How long a connect to a silent peer lasts under @tuning. */
static uint32_t connect_time_ms(const struct tuning *tuning)
{
	struct connect_schedule schedule;

	return tuning_schedule(tuning, &schedule) ?: CONNECT_STOCK_MS;
}

/* Half of a learned time, or 0 once the rule's own value is as long. */
static uint32_t halved(const struct diagnosis *diagnosis, const struct peer *peer,
		       enum learned_kind kind, uint32_t value)
{
	const struct config *config = diagnosis->config;
	uint32_t rule = peer ? peer_lookup(diagnosis, peer, peer->service).rule : 0;
	struct settings settings;
	struct tuning own;

	config_rule_settings(config, config->policy->rules[rule], &settings);
	own = peer ? settings_to_tuning(&settings) : TUNING_UNSET;
	value /= 2;
	if (kind == LEARNED_MTU || value < LEARNED_MIN_MS)
		return 0;
	if (kind == LEARNED_SURVIVE)
		return value > own.survive_ms ? value : 0;
	return !peer || value > connect_time_ms(&own) ? value : 0;
}

uint64_t adapt_decay(struct diagnosis *diagnosis, struct port *port, struct peer *peer)
{
	struct learned_values *learned = learned_of(port, peer);
	uint64_t deadline_usec = USEC_NEVER;

	for (int kind = 0; kind < LEARNED_COUNT && !diagnosis->frozen; kind++) {
		uint32_t value = learned->value[kind];

		if (!value)
			continue;
		/* The policy's decay may have been shortened since. */
		learned->expires_usec[kind] =
			MIN(learned->expires_usec[kind],
			    diagnosis->now_usec + hold_time_usec(diagnosis, kind));
		if (learned->expires_usec[kind] <= diagnosis->now_usec)
			learned_set(
				diagnosis, port, peer,
				(struct history_entry){ .kind = kind,
							.to = halved(diagnosis, peer, kind, value),
							.reason = REASON_QUIET });
		if (learned->value[kind])
			deadline_usec = MIN(deadline_usec, learned->expires_usec[kind]);
	}
	return deadline_usec;
}

unsigned int adapt_forget(struct diagnosis *diagnosis, struct port *port, struct peer *peer)
{
	unsigned int count = 0;

	for (int kind = 0; kind < LEARNED_COUNT; kind++)
		if (learned_of(port, peer)->value[kind]) {
			learned_set(
				diagnosis, port, peer,
				(struct history_entry){ .kind = kind, .reason = REASON_REVERTED });
			count++;
		}
	return count;
}

/* The survive that @wanted_ms comes to under a tuning's bounds, or 0 if that is nothing new. */
static uint32_t survive_step(struct tuning tuning, const struct adapter_traits *traits,
			     uint32_t needed_ms, uint32_t wanted_ms)
{
	uint32_t present_ms = tuning.survive_ms;

	tuning.survive_ms = MIN(wanted_ms, tuning.survive_max_ms);
	if (tuning.fail_within_ms) {
		struct qp_timers timers = tuning_timers(
			&tuning, traits, (struct qp_timers){ traits->ack_delay ?: 1, 1 });

		tuning.survive_ms =
			MIN(tuning.survive_ms, budget_shortest_ns(traits, timers) / 1000000);
	}
	return present_ms < needed_ms && tuning.survive_ms > present_ms ? tuning.survive_ms : 0;
}

/* Each of a peer's services may have a rule of its own; the hooks hold each to its own bounds. */
static uint32_t peer_survive_step(const struct diagnosis *diagnosis, const struct peer *peer,
				  uint32_t needed_ms, uint32_t wanted_ms)
{
	const struct connection *c = peer->connections;
	uint16_t service = peer->service;
	uint32_t step_ms = 0;

	for (unsigned int i = 0; i < SERVICES_CONSULTED; i++, c = c->next) {
		struct table_answer answer = peer_lookup(diagnosis, peer, service);

		step_ms = greater(
			step_ms, survive_step(answer.tuning, &answer.traits, needed_ms, wanted_ms));
		if (!c)
			break;
		service = c->flow.service;
	}
	return step_ms;
}

static uint32_t highest_survive_max_ms(const struct config *config)
{
	const struct table_segment *rules = config->table.segments[SEGMENT_RULES];
	uint64_t highest_usec = 0;

	for (uint32_t i = 0; i < rules->count; i++)
		highest_usec =
			MAX(highest_usec, rules->entries[i].tuning.survive_max_ms * USEC_PER_MSEC);
	for (const struct override *o = config->overrides; o; o = o->hh.next)
		if (o->value[KEY_SURVIVE_MAX] != VALUE_UNSET)
			highest_usec = MAX(highest_usec, o->value[KEY_SURVIVE_MAX]);
	return ms_from_usec(highest_usec);
}

void adapt_outage(struct diagnosis *diagnosis, struct port *port, struct peer *peer,
		  uint64_t length_usec)
{
	struct learned_values *learned = learned_of(port, peer);
	uint32_t length_ms = ms_from_usec(length_usec),
		 learned_ms = learned->value[LEARNED_SURVIVE];
	/*
	 * We learn more than is needed, so that the next outage of the same kind changes nothing.
	 */
	uint32_t needed_ms = length_ms + length_ms / 16,
		 wanted_ms = length_ms + length_ms / 4 + 500, step_ms = 0;

	if (diagnosis->frozen || length_usec > OUTAGE_MAX_USEC)
		return;
	if (peer)
		step_ms = peer_survive_step(diagnosis, peer, needed_ms, wanted_ms);
	else if (learned_ms < needed_ms)
		step_ms = lesser(wanted_ms, highest_survive_max_ms(diagnosis->config));

	if (step_ms > learned_ms)
		learned_set(diagnosis, port, peer,
			    (struct history_entry){ .kind = HISTORY_SURVIVE,
						    .to = step_ms,
						    .reason = REASON_OUTAGE,
						    .measured = length_ms });
	else if (learned_ms && needed_ms > learned_ms / 2)
		learned_hold(diagnosis, learned, LEARNED_SURVIVE);
}

/* One step for each wave: connects that began before the last step say nothing about it. */
static void step_connect(struct diagnosis *diagnosis, struct peer *slow, bool for_port,
			 uint64_t started_usec)
{
	struct port *port = slow->key.port;
	struct peer *peer = for_port ? nullptr : slow;
	struct learned_values *learned = learned_of(port, peer);
	uint64_t *step_usec = for_port ? &port->connect_step_usec
				       : &peer_need_faults(diagnosis, slow)->connect_step_usec;
	struct tuning tuning = peer_lookup(diagnosis, slow, slow->service).tuning;
	uint32_t present_ms = connect_time_ms(&tuning);
	uint32_t step_ms = lesser((uint64_t)present_ms * CONNECT_STEP, tuning.connect_max_ms);

	if (diagnosis->frozen || port_is_out(port))
		return;
	if (started_usec >= *step_usec &&
	    step_ms > MAX(present_ms, learned->value[LEARNED_CONNECT])) {
		*step_usec = diagnosis->now_usec;
		learned_set(diagnosis, port, peer,
			    (struct history_entry){ .kind = HISTORY_CONNECT,
						    .to = step_ms,
						    .reason = for_port ? REASON_SLOW_CONNECTS
								       : REASON_TIMEOUTS });
	} else if (learned->value[LEARNED_CONNECT]) {
		learned_hold(diagnosis, learned, LEARNED_CONNECT);
	}
}

void adapt_connect_timed_out(struct diagnosis *diagnosis, struct peer *peer, uint64_t started_usec)
{
	step_connect(diagnosis, peer, false, started_usec);
}

void adapt_connect_took(struct diagnosis *diagnosis, struct peer *peer, uint64_t started_usec,
			uint64_t took_usec)
{
	struct port *port = peer->key.port;
	struct peer_faults *faults;
	struct tuning tuning;

	if (took_usec < SLOW_CONNECT_MIN_USEC || started_usec < port->recovered_usec)
		return;
	/* It would not have made it after the next halving. */
	tuning = peer_lookup(diagnosis, peer, peer->service).tuning;
	if (took_usec < connect_time_ms(&tuning) * USEC_PER_MSEC * 2 / 5)
		return;
	if (peer->learned.value[LEARNED_CONNECT])
		learned_hold(diagnosis, &peer->learned, LEARNED_CONNECT);

	if (!diagnosis_within(diagnosis, port->slow_since_usec, SLOW_WITHIN_USEC)) {
		port->slow_since_usec = diagnosis->now_usec;
		port->slow_peers = 0;
	}
	faults = peer_need_faults(diagnosis, peer);
	port->slow_peers += faults->slow_usec < port->slow_since_usec;
	faults->slow_usec = diagnosis->now_usec;
	if (port->slow_peers >= SLOW_PEERS)
		step_connect(diagnosis, peer, true, started_usec);
}
