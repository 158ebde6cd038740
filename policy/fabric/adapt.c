// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/fabric/fabric.h"

#define EVIDENCE_FRESH_USEC (5 * USEC_PER_SEC)
#define FILTERED_PEERS 8 /* if none of so many passes a large probe, suspect a filter */
#define YOUNG_USEC (30 * USEC_PER_SEC)
#define MTU_HOLD_DECAYS 24
#define OUTAGE_MAX_USEC (10 * USEC_PER_MINUTE) /* a longer one is a repair, not a flap */
#define LESSON_MIN_MS 1000
#define CONNECT_STEP 4
#define SLOW_CONNECT_MIN_USEC (50 * USEC_PER_MSEC)
#define SLOW_WITHIN_USEC (10 * USEC_PER_SEC)
#define SLOW_PEERS 5
#define SERVICES_CONSULTED 16

static struct lessons *lessons_of(struct port *port, struct peer *peer)
{
	return peer ? &peer->lessons : &port->lessons;
}

static uint64_t hold_time_usec(const struct fabric *fabric, enum lesson lesson)
{
	return fabric->config->host[KEY_DECAY] * (lesson == LESSON_MTU ? MTU_HOLD_DECAYS : 1);
}

static void hold(struct fabric *fabric, struct lessons *lessons, enum lesson lesson)
{
	uint64_t hold_usec = hold_time_usec(fabric, lesson);

	/* Not every renewal is worth a write to disk. */
	if (lessons->expires_usec[lesson] < fabric->now_usec + hold_usec - hold_usec / 8) {
		lessons->expires_usec[lesson] = fabric->now_usec + hold_usec;
		fabric->unsaved = true;
	}
}

/* @change has the kind, the new value, the reason and what was measured. */
static void learn(struct fabric *fabric, struct port *port, struct peer *peer, struct moment change)
{
	struct lessons *lessons = lessons_of(port, peer);

	change.from = lessons->value[change.kind];
	lessons->value[change.kind] = change.to;
	lessons->expires_usec[change.kind] = 0;
	hold(fabric, lessons, change.kind);
	if (change.kind == LESSON_MTU)
		lessons->mtu_by_reject = change.reason == REASON_MTU_REJECTED;
	if (peer)
		peer_publish(fabric, peer);
	else
		port_publish(fabric, port);
	fabric->counters.changes++;
	fabric_note(fabric, port, peer, change);
}

/* Without a hold by us, would connections to this service be free to be lowered? */
static bool mtu_is_auto(const struct fabric *fabric, const struct peer *peer, uint16_t service)
{
	struct table_answer answer = peer_lookup(fabric, peer, service);
	struct target target = target_of_peer(&peer->key.address);
	struct settings settings;

	config_rule_settings(fabric->config, fabric->config->policy->rules[answer.rule], &settings);
	config_overlay(fabric->config, &target, &settings);
	return settings.key[KEY_MTU].value == VALUE_UNSET ||
	       settings.key[KEY_MTU].value == VALUE_MTU_AUTO;
}

static bool lower_mtu(struct fabric *fabric, struct peer *peer, uint16_t service, mtu_code_t mtu,
		      enum reason reason)
{
	mtu_code_t held = peer->lessons.value[LESSON_MTU];

	if (fabric->frozen || (held && held <= mtu) || !mtu_is_auto(fabric, peer, service))
		return false;
	peer_need_trouble(fabric, peer)->lowered_usec = fabric->now_usec;
	learn(fabric, peer->key.port, peer,
	      (struct moment){ .kind = MOMENT_MTU, .to = mtu, .reason = reason });
	return true;
}

/*
 * A firewall that drops large pings looks like a black hole, and the counters are the whole port's.
 * So where a peer is one of several and has never passed a large probe, resends count only against
 * a young connection, and only if nothing else explains them.
 */
static bool resends_are_evidence(const struct fabric *fabric, const struct connection *c)
{
	const struct port *port = c->port;

	if (c->peer->passed_large || port->active_count == 1)
		return true;
	return fabric_within(fabric, c->started_usec, YOUNG_USEC) &&
	       !fabric_within(fabric, port->lossy_usec, USEC_PER_MINUTE) &&
	       !fabric_within(fabric, port->stranded_usec, EVIDENCE_FRESH_USEC) &&
	       (port->passes_large || port->active_count < FILTERED_PEERS);
}

static bool rose_during(const struct fabric *fabric, const struct connection *c,
			enum counter counter)
{
	uint64_t rose_usec = c->port->rose_usec[counter];

	return fabric_within(fabric, rose_usec, EVIDENCE_FRESH_USEC) &&
	       rose_usec >= c->started_usec &&
	       (connection_is_live(c) || rose_usec <= c->ended_usec + USEC_PER_SEC);
}

static bool suffers(const struct fabric *fabric, const struct connection *c, mtu_code_t path_mtu)
{
	mtu_code_t mtu = connection_values(c).mtu;

	if (!c->carried_data || (mtu_is_size(mtu) ? mtu : c->port->link.mtu) <= path_mtu)
		return false;
	if (!connection_is_live(c) && rose_during(fabric, c, COUNTER_EXHAUSTED))
		return true;
	return rose_during(fabric, c, COUNTER_RESENDS) && resends_are_evidence(fabric, c);
}

/* Whether a CM connection ignored a hold that was in the table when it began. */
static bool escaped_hold(const struct connection *c, mtu_code_t path_mtu)
{
	mtu_code_t held = c->peer->lessons.value[LESSON_MTU];

	return !held || held > path_mtu ||
	       (c->started_usec > peer_trouble(c->peer)->lowered_usec + USEC_PER_SEC &&
		!c->flow.untrusted);
}

void adapt_consider_mtu(struct fabric *fabric, struct peer *peer)
{
	mtu_code_t path_mtu = peer_trouble(peer)->path_mtu;
	bool observing = fabric->config->host[KEY_MODE] == MODE_OBSERVE;
	const struct connection *c, *stuck = NULL;

	if (!path_mtu || port_is_out(peer->key.port) ||
	    !fabric_within(fabric, peer_trouble(peer)->proven_usec, EVIDENCE_FRESH_USEC))
		return;
	DL_FOREACH(peer->connections, c) {
		if (!suffers(fabric, c, path_mtu))
			continue;
		if (c->flow.cm)
			lower_mtu(fabric, peer, c->flow.service, path_mtu, REASON_BLACK_HOLE);
		if (!stuck && (!c->flow.cm || observing || escaped_hold(c, path_mtu)))
			stuck = c;
	}
	if (stuck)
		peer_mismatch(fabric, peer, stuck, path_mtu, REASON_PATH);
	else if (lessons_probed_mtu(&peer->lessons) && !peer_trouble(peer)->recheck_usec)
		inquiry_demand(fabric, peer);
}

void adapt_path_probed(struct fabric *fabric, struct peer *peer, mtu_code_t mtu)
{
	mtu_code_t held = lessons_probed_mtu(&peer->lessons);
	struct port *port = peer->key.port;
	struct trouble *trouble;

	if (!mtu)
		peer->passed_large = port->passes_large = true;
	if (!mtu && !held && !peer_trouble(peer)->path_mtu)
		return;
	trouble = peer_need_trouble(fabric, peer);
	if (mtu != trouble->path_mtu)
		fabric_note(fabric, port, peer,
			    (struct moment){ .kind = MOMENT_PATH, .to = mtu ?: port->link.mtu });
	trouble->path_mtu = mtu;
	trouble->proven_usec = fabric->now_usec;
	if (!mtu && trouble->mismatch.reason == REASON_PATH)
		trouble->symptoms[SYMPTOM_MISMATCH] = (struct symptom){ 0 };

	if (held && (!mtu || mtu > held) && !fabric->frozen)
		learn(fabric, port, peer,
		      (struct moment){ .kind = MOMENT_MTU, .to = mtu, .reason = REASON_REPAIRED });
	else if (held)
		hold(fabric, &peer->lessons, LESSON_MTU);
	adapt_consider_mtu(fabric, peer);
}

void adapt_mtu_rejected(struct fabric *fabric, struct peer *peer, mtu_code_t rejected)
{
	if (mtu_is_size(rejected) && rejected > MTU_CODE_1024)
		lower_mtu(fabric, peer, peer->service, rejected - 1, REASON_MTU_REJECTED);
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
static uint32_t peer_survive_step(const struct fabric *fabric, const struct peer *peer,
				  uint32_t needed_ms, uint32_t wanted_ms)
{
	const struct connection *c = peer->connections;
	uint16_t service = peer->service;
	uint32_t step_ms = 0;

	for (unsigned int i = 0; i < SERVICES_CONSULTED; i++, c = c->next) {
		struct table_answer answer = peer_lookup(fabric, peer, service);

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

void adapt_outage(struct fabric *fabric, struct port *port, struct peer *peer, uint64_t length_usec)
{
	struct lessons *lessons = lessons_of(port, peer);
	uint32_t length_ms = ms_from_usec(length_usec), learned_ms = lessons->value[LESSON_SURVIVE];
	/* We learn more than is needed, so that the next outage of the same kind changes nothing.
	 */
	uint32_t needed_ms = length_ms + length_ms / 16,
		 wanted_ms = length_ms + length_ms / 4 + 500, step_ms = 0;

	if (fabric->frozen || length_usec > OUTAGE_MAX_USEC)
		return;
	if (peer)
		step_ms = peer_survive_step(fabric, peer, needed_ms, wanted_ms);
	else if (learned_ms < needed_ms)
		step_ms = lesser(wanted_ms, highest_survive_max_ms(fabric->config));

	if (step_ms > learned_ms)
		learn(fabric, port, peer,
		      (struct moment){ .kind = MOMENT_SURVIVE,
				       .to = step_ms,
				       .reason = REASON_OUTAGE,
				       .measured = length_ms });
	else if (learned_ms && needed_ms > learned_ms / 2)
		hold(fabric, lessons, LESSON_SURVIVE);
}

static uint32_t connect_time_ms(const struct tuning *tuning)
{
	struct connect_schedule schedule;

	return tuning_schedule(tuning, &schedule) ?: CONNECT_STOCK_MS;
}

/* One step an incident: connects that began before the last step say nothing about it. */
static void step_connect(struct fabric *fabric, struct peer *witness, bool for_port,
			 uint64_t started_usec)
{
	struct port *port = witness->key.port;
	struct peer *peer = for_port ? NULL : witness;
	struct lessons *lessons = lessons_of(port, peer);
	uint64_t *step_usec = for_port ? &port->connect_step_usec
				       : &peer_need_trouble(fabric, witness)->connect_step_usec;
	struct tuning tuning = peer_lookup(fabric, witness, witness->service).tuning;
	uint32_t present_ms = connect_time_ms(&tuning);
	uint32_t step_ms = lesser((uint64_t)present_ms * CONNECT_STEP, tuning.connect_max_ms);

	if (fabric->frozen || port_is_out(port))
		return;
	if (started_usec >= *step_usec &&
	    step_ms > MAX(present_ms, lessons->value[LESSON_CONNECT])) {
		*step_usec = fabric->now_usec;
		learn(fabric, port, peer,
		      (struct moment){ .kind = MOMENT_CONNECT,
				       .to = step_ms,
				       .reason =
					       for_port ? REASON_SLOW_CONNECTS : REASON_TIMEOUTS });
	} else if (lessons->value[LESSON_CONNECT]) {
		hold(fabric, lessons, LESSON_CONNECT);
	}
}

void adapt_connect_timed_out(struct fabric *fabric, struct peer *peer, uint64_t started_usec)
{
	step_connect(fabric, peer, false, started_usec);
}

void adapt_connect_took(struct fabric *fabric, struct peer *peer, uint64_t started_usec,
			uint64_t took_usec)
{
	struct port *port = peer->key.port;
	struct trouble *trouble;
	struct tuning tuning;

	if (took_usec < SLOW_CONNECT_MIN_USEC || started_usec < port->recovered_usec)
		return;
	/* It would not have made it after the next halving. */
	tuning = peer_lookup(fabric, peer, peer->service).tuning;
	if (took_usec < connect_time_ms(&tuning) * USEC_PER_MSEC * 2 / 5)
		return;
	if (peer->lessons.value[LESSON_CONNECT])
		hold(fabric, &peer->lessons, LESSON_CONNECT);

	if (!fabric_within(fabric, port->slow_since_usec, SLOW_WITHIN_USEC)) {
		port->slow_since_usec = fabric->now_usec;
		port->slow_peers = 0;
	}
	trouble = peer_need_trouble(fabric, peer);
	port->slow_peers += trouble->slow_usec < port->slow_since_usec;
	trouble->slow_usec = fabric->now_usec;
	if (port->slow_peers >= SLOW_PEERS)
		step_connect(fabric, peer, true, started_usec);
}

/* Half of a learned time, or 0 once the rule's own value is as long. */
static uint32_t halved(const struct fabric *fabric, const struct peer *peer, enum lesson lesson,
		       uint32_t value)
{
	const struct config *config = fabric->config;
	uint32_t rule = peer ? peer_lookup(fabric, peer, peer->service).rule : 0;
	struct settings settings;
	struct tuning own;

	config_rule_settings(config, config->policy->rules[rule], &settings);
	own = peer ? settings_to_tuning(&settings) : TUNING_UNSET;
	value /= 2;
	if (lesson == LESSON_MTU || value < LESSON_MIN_MS)
		return 0;
	if (lesson == LESSON_SURVIVE)
		return value > own.survive_ms ? value : 0;
	return !peer || value > connect_time_ms(&own) ? value : 0;
}

uint64_t adapt_decay(struct fabric *fabric, struct port *port, struct peer *peer)
{
	struct lessons *lessons = lessons_of(port, peer);
	uint64_t deadline_usec = USEC_NEVER;

	for (int lesson = 0; lesson < LESSON_COUNT && !fabric->frozen; lesson++) {
		uint32_t value = lessons->value[lesson];

		/* The policy's decay may have been shortened since. */
		lessons->expires_usec[lesson] =
			MIN(lessons->expires_usec[lesson],
			    fabric->now_usec + hold_time_usec(fabric, lesson));
		if (value && lessons->expires_usec[lesson] <= fabric->now_usec)
			learn(fabric, port, peer,
			      (struct moment){ .kind = lesson,
					       .to = halved(fabric, peer, lesson, value),
					       .reason = REASON_QUIET });
		if (lessons->value[lesson])
			deadline_usec = MIN(deadline_usec, lessons->expires_usec[lesson]);
	}
	return deadline_usec;
}

unsigned int adapt_forget(struct fabric *fabric, struct port *port, struct peer *peer)
{
	unsigned int count = 0;

	for (int lesson = 0; lesson < LESSON_COUNT; lesson++)
		if (lessons_of(port, peer)->value[lesson]) {
			learn(fabric, port, peer,
			      (struct moment){ .kind = lesson, .reason = REASON_REVERTED });
			count++;
		}
	return count;
}
