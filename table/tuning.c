// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "tuning.h"

#define NSEC_PER_MS 1000000ULL
#define FIRST_WAIT_MS 1000

static bool code_in_range(uint8_t code, uint8_t max)
{
	return code <= max || code == CODE_UNSET;
}

bool tuning_is_valid(const struct tuning *t)
{
	return t->survive_ms <= TUNING_MS_MAX && t->fail_within_ms <= TUNING_MS_MAX &&
	       t->connect_timeout_ms <= TUNING_MS_MAX && t->connect_initial_ms <= TUNING_MS_MAX &&
	       t->survive_max_ms <= TUNING_MS_MAX && t->connect_max_ms <= TUNING_MS_MAX &&
	       t->ack_timeout != 0 && code_in_range(t->ack_timeout, EXPONENT_MAX) &&
	       code_in_range(t->retry_count, RETRY_MAX) && code_in_range(t->rnr_retry, RETRY_MAX) &&
	       code_in_range(t->rnr_timer, EXPONENT_MAX) &&
	       (code_in_range(t->mtu, MTU_CODE_MAX) || t->mtu == MTU_KEEP) &&
	       code_in_range(t->connect_retries, CONNECT_TRIES_MAX - 1) &&
	       code_in_range(t->connect_backoff, BACKOFF_FIXED);
}

static uint8_t code_or(uint8_t code, uint8_t otherwise)
{
	return code != CODE_UNSET ? code : otherwise;
}

void tuning_overlay(struct tuning *t, const struct tuning *above)
{
	if (above->connect_timeout_ms || above->connect_retries != CODE_UNSET) {
		t->connect_timeout_ms = above->connect_timeout_ms;
		t->connect_retries = above->connect_retries;
		t->flags &= ~TUNING_CONNECT_AT_LEAST;
	}
	t->survive_ms = above->survive_ms ?: t->survive_ms;
	t->fail_within_ms = above->fail_within_ms ?: t->fail_within_ms;
	t->connect_initial_ms = above->connect_initial_ms ?: t->connect_initial_ms;
	t->survive_max_ms = above->survive_max_ms ?: t->survive_max_ms;
	t->connect_max_ms = above->connect_max_ms ?: t->connect_max_ms;
	t->ack_timeout = code_or(above->ack_timeout, t->ack_timeout);
	t->retry_count = code_or(above->retry_count, t->retry_count);
	t->rnr_retry = code_or(above->rnr_retry, t->rnr_retry);
	t->rnr_timer = code_or(above->rnr_timer, t->rnr_timer);
	t->mtu = code_or(above->mtu, t->mtu);
	t->connect_backoff = code_or(above->connect_backoff, t->connect_backoff);
}

static void cap_mtu(struct tuning *t, mtu_code_t cap)
{
	if (cap && t->mtu != MTU_KEEP && (!mtu_is_size(t->mtu) || cap < t->mtu))
		t->mtu = cap;
}

void tuning_adapt(struct tuning *t, const struct learned *peer, const struct learned *port)
{
	uint32_t survive_ms =
		lesser(greater(peer->survive_ms, port->survive_ms), t->survive_max_ms);
	uint32_t connect_ms =
		lesser(greater(peer->connect_ms, port->connect_ms), t->connect_max_ms);
	struct connect_schedule schedule;
	uint32_t own_ms = connect_ms ? tuning_schedule(t, &schedule) : 0;

	t->survive_ms = greater(t->survive_ms, survive_ms);
	if (connect_ms && !peer->silent && connect_ms > (own_ms ?: CONNECT_STOCK_MS)) {
		t->flags |= own_ms ? 0 : TUNING_CONNECT_AT_LEAST;
		t->connect_timeout_ms = connect_ms;
		t->connect_retries = CODE_UNSET;
	}
	if (!mtu_is_size(t->mtu))
		cap_mtu(t, peer->mtu);
	cap_mtu(t, peer->adapter_mtu);
	cap_mtu(t, port->adapter_mtu);
}

static bool may_be_endless(const struct adapter_traits *traits, struct qp_timers timers)
{
	return timers.timeout == 0 || (timers.retry_count == RETRY_MAX && traits->seven_is_endless);
}

uint64_t budget_shortest_ns(const struct adapter_traits *traits, struct qp_timers timers)
{
	if (may_be_endless(traits, timers) &&
	    (!timers.timeout || traits->seven_is_endless != SEVEN_UNKNOWN))
		return BUDGET_ENDLESS;
	return timers.retry_count * exponent_ns(timers.timeout);
}

static uint64_t finite_longest_ns(const struct adapter_traits *traits, struct qp_timers timers)
{
	return traits->budget_factor * ((timers.retry_count ?: traits->zero_retries_as) + 1) *
	       exponent_ns(greater(timers.timeout, traits->timeout_floor));
}

uint64_t budget_longest_ns(const struct adapter_traits *traits, struct qp_timers timers)
{
	return may_be_endless(traits, timers) ? BUDGET_ENDLESS : finite_longest_ns(traits, timers);
}

static uint64_t excess(uint64_t value, uint64_t limit)
{
	return value > limit ? value - limit : 0;
}

/* What is wrong with a choice of timers, gravest first. The least cost wins. */
enum {
	COST_TOO_SLOW,	/* beyond fail_within */
	COST_TOO_HASTY, /* short of survive */
	COST_STALL, /* a longer timeout: retries are free, a stall after each lost packet is not */
	COST_PATIENCE, /* less of it than the program asked for */
	COST_RETRIES_MOVED,
	COST_TIMEOUT_MOVED,
	COST_COUNT,
};

struct choice {
	struct qp_timers timers;
	uint64_t cost[COST_COUNT];
};

static struct choice weigh(const struct tuning *t, const struct adapter_traits *traits,
			   struct qp_timers asked, struct qp_timers timers)
{
	uint64_t limit_ns = t->fail_within_ms ? t->fail_within_ms * NSEC_PER_MS : BUDGET_ENDLESS;
	/* Without retries no timeout survives anything, and zero retries are deliberate. */
	uint64_t survive_ns = asked.retry_count ? t->survive_ms * NSEC_PER_MS : 0;
	uint64_t shortest_ns = budget_shortest_ns(traits, timers);
	unsigned int asked_timeout = asked.timeout ?: EXPONENT_MAX + 1;
	unsigned int timeout = timers.timeout ?: EXPONENT_MAX + 1;
	struct choice choice = { timers };

	choice.cost[COST_TOO_SLOW] = excess(budget_longest_ns(traits, timers), limit_ns);
	choice.cost[COST_TOO_HASTY] = excess(survive_ns, shortest_ns);
	choice.cost[COST_STALL] = excess(timeout, asked_timeout);
	choice.cost[COST_PATIENCE] = excess(budget_shortest_ns(traits, asked), shortest_ns);
	choice.cost[COST_RETRIES_MOVED] = greater(timers.retry_count, asked.retry_count) -
					  lesser(timers.retry_count, asked.retry_count);
	choice.cost[COST_TIMEOUT_MOVED] = excess(asked_timeout, timeout);
	return choice;
}

static bool is_better(const struct choice *a, const struct choice *b)
{
	for (unsigned int i = 0; i < COST_COUNT; i++)
		if (a->cost[i] != b->cost[i])
			return a->cost[i] < b->cost[i];
	return false;
}

static bool meets_rule(const struct choice *choice)
{
	return !choice->cost[COST_TOO_SLOW] && !choice->cost[COST_TOO_HASTY];
}

/* Improves @best, if it can, by @timeout with some retry count. */
static void try_timeout(const struct tuning *t, const struct adapter_traits *traits,
			struct qp_timers asked, time_exponent_t timeout, struct choice *best)
{
	bool count_is_free = t->retry_count == CODE_UNSET && asked.retry_count;

	for (int count = RETRY_MAX; count >= 0; count--) {
		struct qp_timers timers = { timeout, count };
		struct choice choice;

		/* We never choose that one lost packet ends a connection, or that nothing does. */
		if (timers.retry_count != asked.retry_count &&
		    (!count_is_free || !timers.retry_count || may_be_endless(traits, timers)))
			continue;
		choice = weigh(t, traits, asked, timers);
		if (is_better(&choice, best))
			*best = choice;
		/* Fewer retries than the program's are of use only against fail_within. */
		if (count <= asked.retry_count && !choice.cost[COST_TOO_SLOW])
			break;
	}
}

/* The search runs in each connect. These two keep it to a few timeouts, and change no result. */
static bool next_is_better(const struct tuning *t, const struct adapter_traits *traits,
			   struct qp_timers asked, time_exponent_t timeout)
{
	struct qp_timers next = { timeout + 1, RETRY_MAX };

	if (t->fail_within_ms && finite_longest_ns(traits, next) > t->fail_within_ms * NSEC_PER_MS)
		return false;
	return timeout < asked.timeout || !asked.timeout ||
	       (asked.retry_count &&
		RETRY_MAX * exponent_ns(timeout) < t->survive_ms * NSEC_PER_MS);
}

static bool longer_may_help(const struct tuning *t, const struct choice *best,
			    struct qp_timers asked, time_exponent_t timeout)
{
	if (t->fail_within_ms && !best->cost[COST_TOO_SLOW] &&
	    exponent_ns(timeout) > t->fail_within_ms * NSEC_PER_MS)
		return false;
	return !meets_rule(best) || !asked.timeout || timeout < asked.timeout;
}

struct qp_timers tuning_timers(const struct tuning *t, const struct adapter_traits *traits,
			       struct qp_timers asked)
{
	time_exponent_t most = traits->timeout_max ?: EXPONENT_MAX;
	time_exponent_t timeout = lesser(greater(traits->ack_delay, 1), most);
	struct choice best;

	if (asked.timeout > EXPONENT_MAX || asked.retry_count > RETRY_MAX)
		return asked;
	if (t->ack_timeout != CODE_UNSET)
		asked.timeout = lesser(greater(t->ack_timeout, traits->ack_delay), most);
	if (asked.retry_count)
		asked.retry_count = code_or(t->retry_count, asked.retry_count);

	if (!t->survive_ms && !t->fail_within_ms)
		return asked;
	best = weigh(t, traits, asked, asked);
	if (meets_rule(&best))
		return asked;

	/* The program's own timeout is always a choice, even under the adapter's delay. */
	if (asked.timeout && (t->ack_timeout != CODE_UNSET || asked.timeout < timeout))
		try_timeout(t, traits, asked, asked.timeout, &best);
	if (t->ack_timeout != CODE_UNSET)
		return best.timers;

	while (timeout < most && next_is_better(t, traits, asked, timeout))
		timeout++;
	for (; timeout <= most; timeout++) {
		try_timeout(t, traits, asked, timeout, &best);
		if (!longer_may_help(t, &best, asked, timeout))
			break;
	}
	return best.timers;
}

mtu_code_t tuning_mtu(const struct tuning *t, mtu_code_t asked)
{
	return mtu_is_size(t->mtu) && mtu_is_size(asked) ? lesser(t->mtu, asked) : asked;
}

uint8_t tuning_rnr_retry(const struct tuning *t, uint8_t asked)
{
	if (asked > RETRY_MAX || (!asked && !(t->flags & TUNING_RAISES_ZERO_RNR)))
		return asked;
	return code_or(t->rnr_retry, asked);
}

rnr_code_t tuning_rnr_timer(const struct tuning *t, rnr_code_t asked, bool sender_tuned)
{
	if (t->rnr_timer == CODE_UNSET || asked > EXPONENT_MAX)
		return asked;
	if (rnr_code_usec(t->rnr_timer) < rnr_code_usec(asked) &&
	    (!sender_tuned || t->rnr_retry == CODE_UNSET))
		return asked;
	return t->rnr_timer;
}

/* IBTA 9.7.5.2.8: from code 2 on, even codes double from 20 us and odd ones from 30 us. */
uint32_t rnr_code_usec(rnr_code_t code)
{
	unsigned int step = code ?: 32;

	return step == 1 ? 10 : (step % 2 ? 30U : 20U) << (step / 2 - 1);
}

/* The sum of the delay and twice the lifetime, rounded as the kernel's cm_ack_timeout() does. */
time_exponent_t cm_timeout_from_lifetime(time_exponent_t ack_delay, time_exponent_t lifetime)
{
	unsigned int high = greater(ack_delay, lifetime + 1), low = lesser(ack_delay, lifetime + 1);

	return lesser(high + (high - low <= 1), EXPONENT_MAX);
}

time_exponent_t cm_lifetime_for_timeout(time_exponent_t ack_delay, time_exponent_t timeout)
{
	time_exponent_t lifetime;

	timeout = greater(timeout, ack_delay);
	/* A lifetime gives a timeout that is longer by one at least. */
	lifetime = lesser(greater(timeout, 1), EXPONENT_MAX) - 1;
	while (lifetime && cm_timeout_from_lifetime(ack_delay, lifetime) > timeout)
		lifetime--;
	return lifetime;
}

/*
 * Four tries fit a bare timeout: 1 + 2 + 4 + 8 first waits, or 4 of them. Two fit any timeout, so
 * that one lost request does not end the connect.
 */
static uint32_t first_wait_ms(const struct tuning *t, bool fixed)
{
	uint32_t total_ms = t->connect_timeout_ms, wait_ms = t->connect_initial_ms;

	if (!total_ms)
		return wait_ms ?: FIRST_WAIT_MS;
	if (!wait_ms)
		wait_ms = lesser(FIRST_WAIT_MS, total_ms / (fixed ? 4 : 15));
	return greater(lesser(wait_ms, total_ms / 2), fixed ? total_ms / CONNECT_TRIES_MAX : 0)
		       ?: 1;
}

uint32_t tuning_schedule(const struct tuning *t, struct connect_schedule *schedule)
{
	bool fixed = t->connect_backoff == BACKOFF_FIXED;
	uint32_t total_ms = t->connect_timeout_ms ?: TUNING_MS_MAX, sum_ms = 0;
	uint32_t tries = t->connect_timeout_ms ? CONNECT_TRIES_MAX : t->connect_retries + 1U;
	uint32_t first_ms = first_wait_ms(t, fixed), wait_ms = first_ms;

	schedule->tries = 0;
	if (!t->connect_timeout_ms && t->connect_retries == CODE_UNSET)
		return 0;

	/* A try with less than the first wait left to be answered in is not worth sending. */
	do {
		wait_ms = lesser(wait_ms, total_ms - sum_ms);
		schedule->wait_ms[schedule->tries++] = wait_ms;
		sum_ms += wait_ms;
		wait_ms *= fixed ? 1 : 2;
	} while (schedule->tries < tries && total_ms - sum_ms >= first_ms);

	if (!t->connect_timeout_ms)
		return sum_ms;
	schedule->wait_ms[schedule->tries - 1] += total_ms - sum_ms;
	return total_ms;
}

void schedule_jitter(struct connect_schedule *schedule, uint32_t random)
{
	for (uint32_t i = 0; i + 1 < schedule->tries; i++) {
		uint32_t *wait_ms = &schedule->wait_ms[i];
		uint32_t reach_ms = lesser(wait_ms[0], wait_ms[1]) / 16;
		uint32_t shift_ms;

		random = random * 1664525 + 1013904223;
		shift_ms = (random >> 8) % (2 * reach_ms + 1);
		wait_ms[0] = wait_ms[0] + shift_ms - reach_ms;
		wait_ms[1] = wait_ms[1] + reach_ms - shift_ms;
	}
}
