// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/table-store.h"

void table_store_deinit(struct table_store *store)
{
	for (unsigned int i = 0; i < SEGMENT_COUNT; i++)
		free(store->segments[i]);
	*store = (struct table_store){};
}

/* In sorted order, what encloses an entry is the entry before it or one of that entry's parents. */
static void link_parents(struct table_segment *rules)
{
	for (uint32_t i = 0; i < rules->count; i++) {
		struct table_entry *entry = &rules->entries[i];

		entry->parent = i;
		while (entry->parent) {
			const struct table_entry *outer = &rules->entries[entry->parent - 1];

			if (outer->key.kind == entry->key.kind &&
			    outer->key.prefix < entry->key.prefix &&
			    address_covers(&outer->key.address, outer->key.prefix,
					   &entry->key.address))
				break;
			entry->parent = outer->parent;
		}
	}
}

static bool may_schedule(const struct table_entry *entry)
{
	const struct tuning *tuning = &entry->tuning;

	if (entry->key.kind > KIND_RULE_GUID && entry->key.kind != KIND_OVERRIDE)
		return false;
	return tuning->connect_timeout_ms || tuning->connect_max_ms ||
	       tuning->connect_retries != CODE_UNSET;
}

static void seal(struct table_segment *segment, unsigned int number)
{
	segment->magic = TABLE_MAGIC;
	segment->version = TABLE_VERSION;
	segment->number = number;
	segment->flags &= ~TABLE_SCHEDULES;
	for (uint32_t i = 0; i < segment->count; i++)
		if (may_schedule(&segment->entries[i]))
			segment->flags |= TABLE_SCHEDULES;
	segment->checksum = table_checksum(segment);
}

void table_rules_finish(struct table_segment *rules)
{
	for (uint32_t i = 0; i < rules->count; i++)
		if (rules->entries[i].key.port)
			rules->flags |= TABLE_RULE_PORTS;
	link_parents(rules);
	seal(rules, SEGMENT_RULES);
}

struct table_segment *table_store_swap_rules(struct table_store *store, struct table_segment *rules)
{
	struct table_segment *old = store->segments[SEGMENT_RULES];

	store->segments[SEGMENT_RULES] = rules;
	store->dirty[SEGMENT_RULES] = true;
	return old;
}

void table_store_set_rules(struct table_store *store, struct table_segment *rules)
{
	table_rules_finish(rules);
	free(table_store_swap_rules(store, rules));
}

const struct table_entry *table_store_find(const struct table_store *store,
					   const struct table_key *key)
{
	return table_find(store->segments[table_key_segment(key)], key);
}

static int insert(struct table_store *store, unsigned int number, const struct table_entry *entry)
{
	struct table_segment *segment = store->segments[number];
	uint32_t count = segment ? segment->count : 0;
	uint32_t rank = segment ? table_rank(segment, &entry->key) : 0;

	if (count >= TABLE_ENTRIES_MAX)
		return -E2BIG;
	if (!array_reserve((void **)&segment, &store->allocated[number],
			   table_segment_size(count + 1), 1) ||
	    !segment)
		return -ENOMEM;
	store->segments[number] = segment;
	memmove(&segment->entries[rank + 1], &segment->entries[rank],
		(count - rank) * sizeof(*entry));
	segment->entries[rank] = *entry;
	segment->count = count + 1;
	segment->flags = 0;
	store->dirty[number] = true;
	return 0;
}

int table_store_set(struct table_store *store, const struct table_entry *entry)
{
	struct table_entry *old = (struct table_entry *)table_store_find(store, &entry->key);
	unsigned int number = table_key_segment(&entry->key);

	if (!old)
		return insert(store, number, entry);
	/* The tuning is the union's largest member, and has no padding. */
	if (memcmp(&old->tuning, &entry->tuning, sizeof(entry->tuning)) != 0) {
		*old = *entry;
		store->dirty[number] = true;
	}
	return 0;
}

void table_store_remove(struct table_store *store, const struct table_key *key)
{
	struct table_entry *old = (struct table_entry *)table_store_find(store, key);
	unsigned int number = table_key_segment(key);
	struct table_segment *segment = store->segments[number];

	if (!old)
		return;
	segment->count--;
	memmove(old, old + 1, (segment->entries + segment->count - old) * sizeof(*old));
	store->dirty[number] = true;
}

const struct table_segment *table_store_segment(void *store, unsigned int number)
{
	return ((const struct table_store *)store)->segments[number];
}

bool table_store_lookup(const struct table_store *store, const struct table_query *query,
			struct table_answer *answer)
{
	return table_lookup(table_store_segment, (void *)store, query, answer);
}

static int each_of_kind(const struct table_segment *rules, uint8_t kind,
			const struct address *address, table_visit_fn visit, void *userdata)
{
	struct table_key key = { .address = *address, .kind = kind, .prefix = 0xff };

	for (uint32_t rank = table_rank(rules, &key); rank;
	     rank = rules->entries[rank - 1].parent) {
		const struct table_key *last = &rules->entries[rank - 1].key;

		if (last->kind != kind)
			break;
		if (!address_covers(&last->address, last->prefix, address))
			continue;
		for (uint32_t i = rank; i > 0; i--) {
			const struct table_entry *entry = &rules->entries[i - 1];
			int r;

			if (entry->key.kind != kind || entry->key.prefix != last->prefix ||
			    memcmp(&entry->key.address, &last->address, sizeof(last->address)) != 0)
				break;
			r = visit(userdata, entry);
			if (r != 0)
				return r;
		}
	}
	return 0;
}

int table_store_each_covering(const struct table_store *store, const struct table_query *query,
			      table_visit_fn visit, void *userdata)
{
	struct table_key names[] = { { query->gid },
				     { query->ip },
				     { query->gid, .kind = KIND_RULE_GUID } };
	const struct table_segment *rules = store->segments[SEGMENT_RULES];
	int r;

	memset(names[2].address.bytes, 0, 8);
	for (size_t i = 0; i < (query->infiniband ? ARRAY_SIZE(names) : 1); i++) {
		const struct address *address = &names[i].address;
		uint8_t family = address_is_ipv4(address) ? KIND_RULE_IPV4 : KIND_RULE_IPV6;

		r = address_is_null(address) ? 0
					     : each_of_kind(rules, names[i].kind ?: family, address,
							    visit, userdata);
		if (r != 0)
			return r;
	}
	return each_of_kind(rules, KIND_RULE_ANY, &(struct address){}, visit, userdata);
}

const struct table_segment *table_store_seal(struct table_store *store, unsigned int number)
{
	struct table_segment *segment = store->segments[number];

	store->dirty[number] = false;
	if (!segment || !segment->count)
		return nullptr;
	if (number == SEGMENT_PORTS)
		segment->flags = store->kernel_cm ? TABLE_KERNEL_CM : 0;
	/* The rules, which may be many, came sealed and are never edited. */
	if (number != SEGMENT_RULES)
		seal(segment, number);
	return segment;
}
