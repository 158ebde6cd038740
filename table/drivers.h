/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The drivers that drivers.def describes: which values each honours, and what its counters mean. */
#pragma once

#include "table/keys.h"

enum driver {
#define DRIVER(id, ...) DRIVER_##id,
#include "table/drivers.def"
	DRIVER_COUNT,
};

enum counter {
	COUNTER_RESENDS,       /* timeouts, duplicates and sequence errors */
	COUNTER_EXHAUSTED,     /* a QP ran out of retries */
	COUNTER_RNR_RECEIVED,  /* a peer had no receive posted */
	COUNTER_RNR_SENT,      /* a program here had none */
	COUNTER_ACK_TIMEOUTS,  /* of the resends, those after a whole ACK timeout */
	COUNTER_EARLY_RESENDS, /* before the ACK timeout; a long or busy path causes them too */
	COUNTER_RNR_EXHAUSTED, /* a QP ran out of RNR retries */
	COUNTER_NO_BUFFER,     /* dropped here for want of a receive, datagrams included */
	COUNTER_CONGESTION,    /* ECN marks and congestion notices */
	COUNTER_CORRUPT,       /* packets with a bad CRC */
	COUNTER_COUNT,
};

struct counter_meaning {
	const char *name;
	uint16_t counters; /* of 1 << enum counter */
	int8_t failures;   /* its sign in the count of failed sends: see counter_reading_sums() */
};

struct driver_info {
	const char *name;
	uint8_t kernel_id;	      /* RDMA_DRIVER_* */
	struct adapter_traits traits; /* before the policy's "drivers" */
	bool own_timing;	      /* otherwise what a policy says of "other" holds for it too */
	/*
	 * Elsewhere a port's counters include QPs that no dump lists, such as those made by DEVX.
	 */
	bool counts_only_visible_qps;
	uint32_t least_hw_ver;			/* where one kernel driver has several rows */
	const struct counter_meaning *counters; /* NULL, or ends at a NULL name */
};

extern const struct driver_info driver_table[DRIVER_COUNT];
extern const char *const counter_names[COUNTER_COUNT];

/* Two columns of the table, as arrays. */
extern const char *const driver_names[DRIVER_COUNT];
extern const struct adapter_traits driver_traits[DRIVER_COUNT];

/* @hw_ver is from ibv_query_device(). With 0 the answer is the most cautious row of that driver. */
enum driver driver_find(uint32_t kernel_id, uint32_t hw_ver);

/* The settings that such an adapter takes no notice of, as a mask of 1 << key. */
uint32_t traits_ignored_keys(const struct adapter_traits *traits);

/* The keys of a driver under "drivers". */
constexpr size_t TRAIT_KEY_COUNT = 10;
extern const struct key_info trait_keys[TRAIT_KEY_COUNT];
uint8_t traits_get(const struct adapter_traits *traits, const struct key_info *key);
void traits_set(struct adapter_traits *traits, const struct key_info *key, uint8_t value);

/* One reading of a port's hardware counters. Zero it, add each counter, and take the sums. */
struct counter_reading {
	uint64_t sums[COUNTER_COUNT];
	uint32_t failures;  /* the counters that it is made of have 32 bits, and wrap */
	uint16_t present;   /* of 1 << enum counter */
	unsigned int known; /* how many of the names meant something */
};

/* A name means the same for every driver that has it, so the driver need not be known. */
void counter_reading_add(struct counter_reading *reading, const char *name, uint64_t value);
/*
 * Older mlx5 kernels do not count QPs that ran out of retries. There the failed sends stand in,
 * less those that were flushed or that the peer refused.
 */
void counter_reading_sums(const struct counter_reading *reading, uint64_t sums[COUNTER_COUNT]);
