/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The table that the daemon publishes and both hooks read.
 *
 * It comes in segments, each a header and a sorted array of entries in host byte order. A segment
 * is replaced whole and never edited in place, so one learned value costs one small segment. A
 * missing segment is empty. Without the rules segment there is no table, and hooks change nothing.
 */
#pragma once

#include "tuning.h"

#define TABLE_MAGIC 0x6e757472 /* "rtun" */
#define TABLE_VERSION 2
#define TABLE_ENTRIES_MAX 1000000
#define TABLE_SHARDS 64

enum {
	SEGMENT_RULES,
	SEGMENT_PORTS,
	SEGMENT_FIRST_SHARD, /* whatever is keyed by one peer */
	SEGMENT_COUNT = SEGMENT_FIRST_SHARD + TABLE_SHARDS,
};

#define TABLE_OBSERVE 0x1    /* in the rules segment: report, but change nothing */
#define TABLE_SCHEDULES 0x2  /* in any segment: an entry may ask for a connect schedule */
#define TABLE_RULE_PORTS 0x4 /* in the rules segment: a rule names a port */
#define TABLE_KERNEL_CM 0x8  /* in the ports segment: the kernel hook tunes CM connections */

/* How many device patterns, such as mlx5_*, may cover one device. */
#define TABLE_PATTERNS_MAX 3

enum table_kind {
	KIND_RULE_ANY,	 /* a rule without peers; the defaults are one */
	KIND_RULE_IPV4,	 /* prefix counts from the start of the mapped address */
	KIND_RULE_IPV6,	 /* also GIDs */
	KIND_RULE_GUID,	 /* in the low half of the address; prefix is 128 */
	KIND_PORT,	 /* by device and port */
	KIND_OVERRIDE,	 /* by address */
	KIND_PEER,	 /* by address, device and port */
	KIND_IP_OF_GID,	 /* by address */
	KIND_GID_OF_LID, /* by device, port and the LID in the address's last two bytes */
	KIND_DRIVER,	 /* for a device with no port entry; its RDMA_DRIVER_* is in "device" */
	KIND_COUNT,
};

/* Fields that a kind does not use are zero. So are a rule's service, device and port, for "any". */
struct table_key {
	struct address address;
	uint64_t device; /* table_device_id(), or in a rule also table_pattern_id() */
	uint16_t service;
	uint8_t kind;
	uint8_t prefix;
	uint8_t port;
	uint8_t reserved[3];
};

struct table_entry {
	struct table_key key;
	uint32_t parent; /* rules: 1 + index of the last entry of the enclosing prefix, or 0 */
	uint32_t rule;	 /* rules: the daemon's number for it */
	union {
		struct tuning tuning; /* rules and overrides */
		struct address alias;
		struct {
			struct learned learned;		       /* peers and ports */
			struct adapter_traits traits;	       /* ports and drivers */
			uint32_t patterns[TABLE_PATTERNS_MAX]; /* ports: that cover it, longest
								  first */
		};
	};
};

struct table_segment {
	uint32_t magic;
	uint16_t version;
	uint16_t number;
	uint32_t flags;
	uint32_t count;
	uint64_t checksum;
	struct table_entry entries[];
};

/* All that a hook knows of a connection. Leave zero what is not known. */
struct table_query {
	struct address gid; /* the peer's; on RoCE that is its IP address */
	struct address ip;  /* InfiniBand: the peer's IP address, from the CM request */
	uint64_t device;
	uint16_t service; /* the listener's port */
	uint16_t lid;	  /* InfiniBand: the peer's, for a QP without a GID */
	uint8_t port;
	uint8_t driver; /* RDMA_DRIVER_* */
	bool infiniband;
	bool cm; /* set up by the CM */
};

struct table_answer {
	struct tuning tuning; /* rule, learned values and overrides, merged */
	struct adapter_traits traits;
	uint32_t rule;
	bool observe;
};

/* Returns a validated segment, or NULL if it is missing. It must stay valid during the look-up. */
typedef const struct table_segment *(*table_segment_fn)(void *context, unsigned int number);

static inline size_t table_segment_size(size_t count)
{
	return sizeof(struct table_segment) + count * sizeof(struct table_entry);
}

uint64_t table_device_id(const char *name);
/* For the devices whose names begin with @prefix. It is never 0. */
uint32_t table_pattern_id(const char *prefix);
/* The listener's port in a CM service id (host order), or 0 if rdma_cm did not make the id. */
uint16_t table_service_of_id(uint64_t service_id);
struct table_key table_lid_key(uint64_t device, uint8_t port, uint16_t lid);
int table_key_compare(const struct table_key *a, const struct table_key *b);
unsigned int table_key_segment(const struct table_key *key);
/* The number of entries that sort before @key or equal it. */
uint32_t table_rank(const struct table_segment *segment, const struct table_key *key);
const struct table_entry *table_find(const struct table_segment *segment,
				     const struct table_key *key);
uint64_t table_checksum(const struct table_segment *segment);

/*
 * Checks @size untrusted bytes, aligned to 8, in linear time. Returns 0, -EPROTONOSUPPORT for
 * another version, or -EBADMSG. No other function may be given a segment that did not pass.
 */
int table_validate(const void *bytes, size_t size, unsigned int number);

/* The entries that bear on one connection. All but the rule may be NULL. */
struct table_layers {
	const struct table_entry *rule;
	const struct table_entry *port;
	const struct table_entry *driver; /* only where there is no port */
	const struct table_entry *peer;
	const struct table_entry *override_by_ip;
	const struct table_entry *override_by_gid;
	bool observe;
};

/* The two halves of table_lookup(). The first adds the peer's other names to @query. */
bool table_find_layers(table_segment_fn segment_fn, void *context, struct table_query *query,
		       struct table_layers *layers);
void table_merge(const struct table_layers *layers, struct table_answer *answer);

/* Returns false if there is no table. Neither allocates nor sleeps. */
bool table_lookup(table_segment_fn segment_fn, void *context, const struct table_query *query,
		  struct table_answer *answer);
