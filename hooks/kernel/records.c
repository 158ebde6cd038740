// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * One record for each CM id and each connected QP, freed with it. Past the limit the oldest
 * goes, which is almost surely one whose connection was made long ago.
 */
#include "hooks/kernel/records.h"

#include <linux/hashtable.h>
#include <linux/random.h>
#include <linux/siphash.h>
#include <linux/slab.h>

#define RECORDS_MAX 262144
#define HASH_BITS_OF_RECORDS 14

/* Keys are hashed and compared as bytes, so they must have no padding. */
static_assert(sizeof(struct record_key) ==
	      sizeof(void *) + 2 * sizeof(u32) + sizeof(struct address));
/* The records take 64 MB at most, as the manual says. */
static_assert(sizeof(struct record) <= 256);

DEFINE_SPINLOCK(records_lock);
static DEFINE_HASHTABLE(by_key, HASH_BITS_OF_RECORDS);
static DEFINE_HASHTABLE(by_cm_id, HASH_BITS_OF_RECORDS);
static LIST_HEAD(by_age);
static unsigned int count;
static hsiphash_key_t secret; /* peers choose part of a key */

/* Only the key of a request that was received needs the keyed hash, which is dear. */
static u32 key_hash(const struct record_key *key)
{
	if (key->psn)
		return key->psn ^ key->qpn << 8;
	if (!key->qpn && address_is_null(&key->peer))
		return hash32_ptr(key->owner);
	return hsiphash(key, sizeof(*key), &secret);
}

static struct record *find_by_hash(const struct record_key *key, u32 hash)
{
	struct record *record;

	lockdep_assert_held(&records_lock);
	hash_for_each_possible(by_key, record, by_key, hash)
		if (!memcmp(&record->key, key, sizeof(*key)))
			return record;
	return NULL;
}

struct record *record_find(const struct record_key *key)
{
	return find_by_hash(key, key_hash(key));
}

struct record *record_find_cm_id(__be32 cm_id)
{
	struct record *record;

	lockdep_assert_held(&records_lock);
	hash_for_each_possible(by_cm_id, record, by_cm_id, (__force u32)cm_id)
		if (record->cm_id == cm_id)
			return record;
	return NULL;
}

void record_free(struct record *record)
{
	if (!record)
		return;
	hash_del(&record->by_key);
	hash_del(&record->by_cm_id);
	list_del(&record->by_age);
	WRITE_ONCE(count, count - 1);
	kfree(record);
}

struct record *record_add(const struct record_key *key, const struct setup *setup)
{
	struct record *record = kzalloc(sizeof(*record), GFP_ATOMIC | __GFP_NOWARN);
	u32 hash = key_hash(key);

	/* @setup may be in the record that makes way. */
	if (record)
		record->setup = *setup;
	record_free(find_by_hash(key, hash));
	if (!record)
		return NULL;
	if (count >= RECORDS_MAX)
		record_free(list_first_entry(&by_age, struct record, by_age));

	record->key = *key;
	hash_add(by_key, &record->by_key, hash);
	list_add_tail(&record->by_age, &by_age);
	WRITE_ONCE(count, count + 1);
	return record;
}

/* A CM id that timed out or was rejected can send another request. */
void record_set_cm_id(struct record *record, __be32 cm_id)
{
	record_free(record_find_cm_id(cm_id));
	record->cm_id = cm_id;
	hash_add(by_cm_id, &record->by_cm_id, (__force u32)cm_id);
}

void records_init(void)
{
	get_random_bytes(&secret, sizeof(secret));
}

void records_flush(void)
{
	for (unsigned int left = records_count(); left; left--) {
		spin_lock_irq(&records_lock);
		record_free(list_first_entry_or_null(&by_age, struct record, by_age));
		spin_unlock_irq(&records_lock);
		cond_resched();
	}
}

unsigned int records_count(void)
{
	return READ_ONCE(count);
}
