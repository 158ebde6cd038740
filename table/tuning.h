/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The values that a connection is to get, and the arithmetic that turns them and a program's own
 * values into QP attributes. The hooks, the path resolver and "explain" all call this one copy.
 * Nothing here allocates, sleeps or fails.
 */
#pragma once

#include "base/portable.h"

typedef uint8_t time_exponent_t; /* 4.096 us x 2^n; as an ACK timeout, 0 means never */
typedef uint8_t mtu_code_t;	 /* enum ib_mtu: 1 to 5 for 256 to 4096 bytes */
typedef uint8_t rnr_code_t;	 /* 1 to 31 for 10 us to 491 ms, and 0 for 655 ms */

#define CODE_UNSET 0xff /* in any 8-bit field; a time in ms is unset at 0 */
#define EXPONENT_MAX 31
#define RETRY_MAX 7
#define MTU_CODE_1024 3
#define MTU_CODE_MAX 5
#define MTU_AUTO 0	       /* may be lowered on proof */
#define MTU_KEEP 0xfe	       /* is never touched */
#define CONNECT_TRIES_MAX 16   /* the REQ holds the retry count in 4 bits */
#define CONNECT_STOCK_MS 73728 /* rdma_cm on RoCE: 16 tries of 4096 + 2 x 256 ms */
#define TUNING_MS_MAX 86400000
#define BUDGET_ENDLESS (~(uint64_t)0)

enum backoff {
	BACKOFF_EXPONENTIAL,
	BACKOFF_FIXED,
};

/*
 * An RNR retry count of 0 is deliberate in some protocols, so it is replaced only by a rule that
 * names the service and sets rnr_retry itself.
 */
#define TUNING_RAISES_ZERO_RNR 0x1
/*
 * The connect timeout was learned, for a rule that sets none. It holds only where it is longer than
 * the caller's own time, which is 270 s under NVIDIA's stack.
 */
#define TUNING_CONNECT_AT_LEAST 0x2

struct tuning {
	uint32_t survive_ms;
	uint32_t fail_within_ms;
	uint32_t connect_timeout_ms;
	uint32_t connect_initial_ms;
	uint32_t survive_max_ms;
	uint32_t connect_max_ms;
	time_exponent_t ack_timeout;
	uint8_t retry_count;
	uint8_t rnr_retry;
	rnr_code_t rnr_timer;
	mtu_code_t mtu; /* or MTU_AUTO, MTU_KEEP */
	uint8_t connect_retries;
	uint8_t connect_backoff;
	uint8_t flags; /* TUNING_* */
};

#define TUNING_UNSET_CODES                                                             \
	.ack_timeout = CODE_UNSET, .retry_count = CODE_UNSET, .rnr_retry = CODE_UNSET, \
	.rnr_timer = CODE_UNSET, .mtu = CODE_UNSET, .connect_retries = CODE_UNSET,     \
	.connect_backoff = CODE_UNSET
#define TUNING_UNSET ((struct tuning){ TUNING_UNSET_CODES })

/* What the daemon found out about a peer or a local port. Zero means nothing. */
struct learned {
	uint32_t survive_ms;
	uint32_t connect_ms;
	mtu_code_t mtu;		/* proven by probes */
	mtu_code_t adapter_mtu; /* from mtu_by_adapter */
	uint8_t silent;		/* the peer gets the rule's own connect time */
	uint8_t reserved;
};

#define IGNORES_TIMEOUT 0x01
#define IGNORES_RETRY_COUNT 0x02
#define IGNORES_RNR_RETRY 0x04
#define IGNORES_RNR_TIMER 0x08
#define RESENDS_EARLY 0x10

/*
 * In place of a boolean: survive cannot count on 7 retries being endless, nor fail_within on not.
 */
#define SEVEN_UNKNOWN 2

/* How an adapter spends a timeout and a retry count. */
struct adapter_traits {
	time_exponent_t ack_delay;
	time_exponent_t timeout_floor;
	uint8_t budget_factor;
	uint8_t seven_is_endless;    /* or SEVEN_UNKNOWN */
	time_exponent_t timeout_max; /* the driver drops a larger one; 0 for no limit */
	uint8_t zero_retries_as;     /* no retries may last as long as this many */
	uint8_t quirks;		     /* IGNORES_* and RESENDS_EARLY */
	uint8_t reserved;
};

/* The least favourable timing, for an adapter whose driver is not known. */
#define TRAITS_UNKNOWN ((struct adapter_traits){ 16, 16, 2, SEVEN_UNKNOWN })

struct qp_timers {
	time_exponent_t timeout;
	uint8_t retry_count;
};

struct connect_schedule {
	uint32_t tries;
	uint32_t wait_ms[CONNECT_TRIES_MAX];
};

static inline uint64_t exponent_ns(time_exponent_t exponent)
{
	return (uint64_t)4096 << exponent;
}

static inline bool mtu_is_size(mtu_code_t mtu)
{
	return mtu >= 1 && mtu <= MTU_CODE_MAX;
}

bool tuning_is_valid(const struct tuning *tuning);

/* Replaces the values that @above sets. A connect timeout and a retry count displace each other. */
void tuning_overlay(struct tuning *tuning, const struct tuning *above);

/* Moves a rule's values to what was learned, as far as the rule's bounds allow. */
void tuning_adapt(struct tuning *tuning, const struct learned *peer, const struct learned *port);

/* How long a QP lasts without an ACK, at least and at most, or BUDGET_ENDLESS. */
uint64_t budget_shortest_ns(const struct adapter_traits *traits, struct qp_timers timers);
uint64_t budget_longest_ns(const struct adapter_traits *traits, struct qp_timers timers);

/*
 * Each of these takes what the program asked for and returns what it is to get, which is the same
 * if the tuning has no say. They are idempotent, and return a value that is out of range as it is.
 */
struct qp_timers tuning_timers(const struct tuning *tuning, const struct adapter_traits *traits,
			       struct qp_timers asked);
mtu_code_t tuning_mtu(const struct tuning *tuning, mtu_code_t asked);
uint8_t tuning_rnr_retry(const struct tuning *tuning, uint8_t asked);
/* @sender_tuned: we gave the other end its RNR retry count, without which no timer is shortened. */
rnr_code_t tuning_rnr_timer(const struct tuning *tuning, rnr_code_t asked, bool sender_tuned);

/* The ACK timeout that the CM derives from a path, and the lifetime that gives a timeout. */
time_exponent_t cm_timeout_from_lifetime(time_exponent_t ack_delay, time_exponent_t lifetime);
time_exponent_t cm_lifetime_for_timeout(time_exponent_t ack_delay, time_exponent_t timeout);

/* Returns the sum of the waits in ms, or 0 if the tuning leaves connects alone. */
uint32_t tuning_schedule(const struct tuning *tuning, struct connect_schedule *schedule);
/* Moves each resend by up to a sixteenth of the shorter wait beside it. The sum stays. */
void schedule_jitter(struct connect_schedule *schedule, uint32_t random);

uint32_t rnr_code_usec(rnr_code_t code);
