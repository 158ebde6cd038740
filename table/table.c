// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The table's format and its look-up.
 *
 * Rules are one array, sorted by kind, address and prefix length, and then by service and device.
 * In that order a prefix comes before all that it covers. So the longest prefix for an address is
 * the last entry at or before the address, or else one of that entry's parents, which the daemon
 * has linked. A look-up is one binary search and a walk of at most 128 steps.
 *
 * The kernel runs this on bytes from user space. table_validate() therefore checks all that the
 * look-up relies on: the order, that each parent comes earlier and has a shorter prefix, and that
 * each value is in range. The checksum only catches a damaged file; it is no defence.
 */
#include "table.h"

#define HASH_PRIME 0x9e3779b97f4a7c15ULL
#define SEGMENT_SMALL 64 /* entries */

/* One-to-one in each argument, so a change to a single word always shows. */
static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * HASH_PRIME;
	return hash ^ hash >> 32;
}

uint64_t table_device_id(const char *name)
{
	uint64_t id = HASH_PRIME;

	while (*name)
		id = mix(id, (uint8_t)*name++);
	return id | 1ULL << 63; /* which sets it apart from 0 and from a pattern */
}

uint32_t table_pattern_id(const char *prefix)
{
	return (uint32_t)table_device_id(prefix) ?: 1;
}

/* IBTA annex A11: 0x0000000001, the port space, then the port. */
uint16_t table_service_of_id(uint64_t service_id)
{
	return service_id >> 24 == 1 ? (uint16_t)service_id : 0;
}

struct table_key table_lid_key(uint64_t device, uint8_t port, uint16_t lid)
{
	struct table_key key = { .device = device, .kind = KIND_GID_OF_LID, .port = port };

	key.address.bytes[14] = lid >> 8;
	key.address.bytes[15] = lid & 0xff;
	return key;
}

static int order(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

/* A prefix sorts before all that it covers, and its services and devices stay together. */
static inline int compare_prefix(const struct table_key *a, const struct table_key *b)
{
	if (a->kind != b->kind)
		return order(a->kind, b->kind);
	for (unsigned int half = 0; half < 2; half++)
		if (address_half(&a->address, half) != address_half(&b->address, half))
			return order(address_half(&a->address, half),
				     address_half(&b->address, half));
	return order(a->prefix, b->prefix);
}

static inline int compare_keys(const struct table_key *a, const struct table_key *b)
{
	int by_prefix = compare_prefix(a, b);

	if (by_prefix)
		return by_prefix;
	if (a->service != b->service)
		return order(a->service, b->service);
	return a->device != b->device ? order(a->device, b->device) : order(a->port, b->port);
}

int table_key_compare(const struct table_key *a, const struct table_key *b)
{
	return compare_keys(a, b);
}

unsigned int table_key_segment(const struct table_key *key)
{
	uint64_t hash;

	if (key->kind <= KIND_RULE_GUID)
		return SEGMENT_RULES;
	if (key->kind == KIND_PORT || key->kind == KIND_DRIVER)
		return SEGMENT_PORTS;
	hash = mix(mix(0, address_half(&key->address, 0)), address_half(&key->address, 1));
	return SEGMENT_FIRST_SHARD + (uint32_t)(hash >> 48) % TABLE_SHARDS;
}

uint32_t table_rank(const struct table_segment *segment, const struct table_key *key)
{
	uint32_t low = 0, high = segment->count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		/* In a large table the time goes on waiting for memory. */
		if (segment->count > SEGMENT_SMALL) {
			__builtin_prefetch(&segment->entries[low + (middle - low) / 2]);
			__builtin_prefetch(&segment->entries[middle + (high - middle) / 2]);
		}
		if (compare_keys(&segment->entries[middle].key, key) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct table_entry *table_find(const struct table_segment *segment,
				     const struct table_key *key)
{
	uint32_t rank;

	/* Most keys that are not there are of a kind that the segment lacks. */
	if (!segment || !segment->count || key->kind < segment->entries[0].key.kind ||
	    key->kind > segment->entries[segment->count - 1].key.kind)
		return NULL;
	rank = table_rank(segment, key);
	if (!rank || compare_keys(&segment->entries[rank - 1].key, key) != 0)
		return NULL;
	return &segment->entries[rank - 1];
}

uint64_t table_checksum(const struct table_segment *segment)
{
	const uint8_t *bytes = (const uint8_t *)segment->entries;
	uint64_t sum = mix(mix(segment->number, segment->flags), segment->count), word;

	for (size_t i = 0; i < segment->count * sizeof(struct table_entry); i += sizeof(word)) {
		memcpy(&word, bytes + i, sizeof(word));
		sum = mix(sum, word);
	}
	return sum;
}

static bool learned_is_valid(const struct learned *learned)
{
	return learned->survive_ms <= TUNING_MS_MAX && learned->connect_ms <= TUNING_MS_MAX &&
	       learned->mtu <= MTU_CODE_MAX && learned->adapter_mtu <= MTU_CODE_MAX;
}

static bool value_is_valid(const struct table_entry *entry)
{
	switch (entry->key.kind) {
	case KIND_PORT:
	case KIND_DRIVER:
		return learned_is_valid(&entry->learned) && entry->traits.budget_factor &&
		       entry->traits.ack_delay <= EXPONENT_MAX &&
		       entry->traits.timeout_floor <= EXPONENT_MAX &&
		       entry->traits.timeout_max <= EXPONENT_MAX &&
		       entry->traits.zero_retries_as <= RETRY_MAX;
	case KIND_PEER:
		return learned_is_valid(&entry->learned);
	case KIND_IP_OF_GID:
	case KIND_GID_OF_LID:
		return true;
	default:
		return entry->key.kind < KIND_COUNT && tuning_is_valid(&entry->tuning);
	}
}

static bool entry_is_valid(const struct table_segment *segment, uint32_t index)
{
	const struct table_entry *entry = &segment->entries[index];

	if (entry->key.prefix > 128 || table_key_segment(&entry->key) != segment->number)
		return false;
	if (index && table_key_compare(&entry[-1].key, &entry->key) >= 0)
		return false;
	/* Each parent's prefix is shorter, which ends a walk within 129 steps. */
	if (entry->parent && (entry->parent > index ||
			      segment->entries[entry->parent - 1].key.prefix >= entry->key.prefix))
		return false;
	return value_is_valid(entry);
}

int table_validate(const void *bytes, size_t size, unsigned int number)
{
	const struct table_segment *segment = bytes;

	if (size < sizeof(*segment) || segment->magic != TABLE_MAGIC)
		return -EBADMSG;
	if (segment->version != TABLE_VERSION)
		return -EPROTONOSUPPORT;
	if (number >= SEGMENT_COUNT || segment->number != number ||
	    segment->count > TABLE_ENTRIES_MAX || size != table_segment_size(segment->count) ||
	    segment->checksum != table_checksum(segment))
		return -EBADMSG;
	for (uint32_t i = 0; i < segment->count; i++)
		if (!entry_is_valid(segment, i))
			return -EBADMSG;
	return 0;
}

/* What a rule may say of a connection besides its peer, and still match it. */
struct scope {
	uint64_t devices[1 + TABLE_PATTERNS_MAX + 1]; /* the most specific first, and then 0 */
	uint16_t service;
	uint8_t port; /* 0 if no rule names one */
};

static struct scope scope_of(const struct table_segment *rules, const struct table_query *query,
			     const struct table_entry *port)
{
	struct scope scope = { { query->device }, query->service };

	for (unsigned int i = 0; port && i < TABLE_PATTERNS_MAX; i++)
		scope.devices[1 + i] = port->patterns[i];
	if (rules->flags & TABLE_RULE_PORTS)
		scope.port = query->port;
	return scope;
}

static const struct table_entry *match_device(const struct table_segment *rules,
					      struct table_key key, const struct scope *scope)
{
	for (const uint64_t *device = scope->devices;; device++) {
		const struct table_entry *entry = NULL;

		key.device = *device;
		key.port = scope->port;
		if (key.device && key.port)
			entry = table_find(rules, &key);
		key.port = 0;
		if (!entry)
			entry = table_find(rules, &key);
		if (entry || !*device)
			return entry;
	}
}

/* The best of the rules that have the prefix of @last, which is the last of them. */
static const struct table_entry *match_scope(const struct table_segment *rules,
					     const struct table_entry *last,
					     const struct scope *scope)
{
	const struct table_entry *entry = NULL;
	struct table_key key = last->key;

	if (!key.service && !key.device)
		return last;
	key.service = scope->service;
	if (key.service && key.service <= last->key.service)
		entry = match_device(rules, key, scope);
	key.service = 0;
	return entry ?: match_device(rules, key, scope);
}

static const struct table_entry *match_kind(const struct table_segment *rules, uint8_t kind,
					    const struct address *address,
					    const struct scope *scope)
{
	struct table_key key = { .address = *address, .kind = kind, .prefix = 0xff };

	/* Most policies have no rule of the later kinds. */
	if (!rules->count || rules->entries[rules->count - 1].key.kind < kind)
		return NULL;
	for (uint32_t rank = table_rank(rules, &key); rank;
	     rank = rules->entries[rank - 1].parent) {
		const struct table_entry *entry = &rules->entries[rank - 1];

		if (entry->key.kind != kind)
			break;
		if (!address_covers(&entry->key.address, entry->key.prefix, address))
			continue;
		entry = match_scope(rules, entry, scope);
		if (entry)
			return entry;
	}
	return NULL;
}

static const struct table_entry *match_address(const struct table_segment *rules,
					       const struct address *address,
					       const struct scope *scope)
{
	if (address_is_null(address))
		return NULL;
	return match_kind(rules, address_is_ipv4(address) ? KIND_RULE_IPV4 : KIND_RULE_IPV6,
			  address, scope);
}

static unsigned int specificity(const struct table_entry *entry)
{
	unsigned int device;

	if (!entry)
		return 0;
	device = entry->key.device >> 63 ? 2 : !!entry->key.device;
	return 1 + entry->key.prefix * 16 + !!entry->key.service * 8 + device * 2 +
	       !!entry->key.port;
}

static const struct table_entry *more_specific(const struct table_entry *a,
					       const struct table_entry *b)
{
	return specificity(b) > specificity(a) ? b : a;
}

/* An InfiniBand peer has three names. Between equals, GID comes before GUID before IP. */
static const struct table_entry *match_rule(const struct table_segment *rules,
					    const struct table_query *query,
					    const struct table_entry *port)
{
	const struct scope scope = scope_of(rules, query, port);
	const struct table_entry *rule = match_address(rules, &query->gid, &scope);
	const struct address none = { 0 };

	if (query->infiniband) {
		struct address guid = query->gid;

		memset(guid.bytes, 0, 8);
		rule = more_specific(rule, match_kind(rules, KIND_RULE_GUID, &guid, &scope));
		rule = more_specific(rule, match_address(rules, &query->ip, &scope));
	}
	return rule ?: match_kind(rules, KIND_RULE_ANY, &none, &scope);
}

struct reader {
	table_segment_fn segment_fn;
	void *context;
};

static const struct table_entry *find(const struct reader *reader, struct table_key key)
{
	return table_find(reader->segment_fn(reader->context, table_key_segment(&key)), &key);
}

static void complete_names(const struct reader *reader, struct table_query *query)
{
	const struct table_entry *entry;

	if (address_is_null(&query->gid)) {
		entry = find(reader, table_lid_key(query->device, query->port, query->lid));
		if (entry)
			query->gid = entry->alias;
	}
	if (query->cm && address_is_null(&query->ip)) {
		entry = find(reader, (struct table_key){ query->gid, .kind = KIND_IP_OF_GID });
		if (entry)
			query->ip = entry->alias;
	}
}

static const struct table_entry *find_override(const struct reader *reader,
					       const struct address *address)
{
	if (address_is_null(address))
		return NULL;
	return find(reader, (struct table_key){ *address, .kind = KIND_OVERRIDE });
}

bool table_find_layers(table_segment_fn segment_fn, void *context, struct table_query *query,
		       struct table_layers *layers)
{
	const struct reader reader = { segment_fn, context };
	const struct table_segment *rules = segment_fn(context, SEGMENT_RULES);
	struct table_key key = { .device = query->device, .kind = KIND_PORT, .port = query->port };

	if (!rules)
		return false;
	if (query->infiniband)
		complete_names(&reader, query);
	layers->port = find(&reader, key);
	layers->rule = match_rule(rules, query, layers->port);
	if (!layers->rule)
		return false;

	layers->driver = NULL;
	if (!layers->port && query->driver)
		layers->driver = find(&reader, (struct table_key){ .device = query->driver,
								   .kind = KIND_DRIVER });
	key.kind = KIND_PEER;
	key.address = query->gid;
	layers->peer = find(&reader, key);
	layers->override_by_ip = find_override(&reader, &query->ip);
	layers->override_by_gid = find_override(&reader, &query->gid);
	layers->observe = rules->flags & TABLE_OBSERVE;
	return true;
}

void table_merge(const struct table_layers *layers, struct table_answer *answer)
{
	static const struct learned nothing;
	const struct table_entry *port = layers->port, *peer = layers->peer;
	bool overridden = layers->override_by_ip || layers->override_by_gid;
	struct tuning override = TUNING_UNSET;

	if (layers->override_by_ip)
		tuning_overlay(&override, &layers->override_by_ip->tuning);
	if (layers->override_by_gid)
		tuning_overlay(&override, &layers->override_by_gid->tuning);

	/* An override may set the bounds of what was learned, and it also has the last word. */
	answer->tuning = layers->rule->tuning;
	if (overridden)
		tuning_overlay(&answer->tuning, &override);
	tuning_adapt(&answer->tuning, peer ? &peer->learned : &nothing,
		     port ? &port->learned : &nothing);
	if (override.mtu == MTU_AUTO)
		override.mtu = CODE_UNSET;
	if (overridden)
		tuning_overlay(&answer->tuning, &override);

	if (!port)
		port = layers->driver;
	answer->traits = port ? port->traits : TRAITS_UNKNOWN;
	answer->rule = layers->rule->rule;
	answer->observe = layers->observe;
}

bool table_lookup(table_segment_fn segment_fn, void *context, const struct table_query *asked,
		  struct table_answer *answer)
{
	struct table_query query = *asked;
	struct table_layers layers;

	if (!table_find_layers(segment_fn, context, &query, &layers))
		return false;
	table_merge(&layers, answer);
	return true;
}
