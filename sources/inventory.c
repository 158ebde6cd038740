// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * An item is live or ended. An ended one is kept for two reasons only: a readout on its way may
 * still list it, or it is a CM id whose connect failed, which the kernel lists as connected until
 * its owner destroys it.
 */
#include "sources/inventory.h"

#include "base/hash.h"
#include "sources/loop.h"

/* A QP and an id for each of the connections that the diagnosis can hold. */
static constexpr unsigned int ITEMS_MAX = 1 << 19;

struct inventory_item {
	uint64_t key;
	struct resource_name name;
	bool live;
	uint64_t event_usec; /* when the last event about it happened */
	uint64_t heard_usec; /* when an event or a readout last told us of it */
	UT_hash_handle hh;
};

static uint64_t key_of(struct resource_name name)
{
	return (uint64_t)name.kind << 32 | name.number;
}

static struct inventory_item *find(const struct inventory *inventory, struct resource_name name)
{
	uint64_t key = key_of(name);
	struct inventory_item *item;

	HASH_FIND(hh, inventory->items, &key, sizeof(key), item);
	return item;
}

static void drop(struct inventory *inventory, struct inventory_item *item)
{
	inventory->live[item->name.port] -= item->live;
	HASH_DEL(inventory->items, item);
	free(item);
}

static struct inventory_item *add(struct inventory *inventory, struct resource_name name)
{
	struct inventory_item *item;

	if (HASH_COUNT(inventory->items) >= ITEMS_MAX)
		return nullptr;
	item = malloc(sizeof(*item));
	if (!item)
		return nullptr;
	*item = (struct inventory_item){ key_of(name), name };
	HASH_ADD(hh, inventory->items, key, sizeof(item->key), item);
	if (item->hh.tbl)
		return item;
	free(item);
	return nullptr;
}

static void set(struct inventory *inventory, struct resource_name name, bool live,
		uint64_t event_usec)
{
	struct inventory_item *item = find(inventory, name);

	if (!item)
		item = add(inventory, name);
	if (!item)
		return;
	inventory->live[item->name.port] -= item->live;
	inventory->live[name.port] += live;
	item->name = name;
	item->live = live;
	item->event_usec = MAX(item->event_usec, event_usec);
	item->heard_usec = now_usec();
}

static void end(struct inventory *inventory, struct resource_name name, uint64_t usec)
{
	struct inventory_item *item;

	if (inventory->reading) {
		set(inventory, name, false, usec);
		return;
	}
	item = find(inventory, name);
	if (item)
		drop(inventory, item);
}

void inventory_observe(struct inventory *inventory, const struct event *event)
{
	struct resource_name id = { RESOURCE_CM_ID, event->port_id.number, event->flow.cm_id };
	struct resource_name qp = { RESOURCE_QP, event->port_id.number, event->flow.qpn };

	switch (event->type) {
	case EVENT_CONNECTING:
		set(inventory, id, true, event->usec);
		set(inventory, qp, true, event->usec);
		break;
	case EVENT_QP_READY:
		set(inventory, qp, true, event->usec);
		break;
	case EVENT_REJECTED:
	case EVENT_TIMED_OUT:
		set(inventory, id, false, event->usec);
		break;
	case EVENT_CLOSED:
		end(inventory, id, event->usec);
		break;
	case EVENT_QP_DESTROYED:
		end(inventory, qp, event->usec);
		break;
	default:
		break;
	}
}

bool inventory_admit(struct inventory *inventory, const struct readout_entry *entry)
{
	struct resource_name qp = { RESOURCE_QP, entry->name.port, entry->flow.qpn };
	struct inventory_item *item = find(inventory, entry->name);

	/*
	 * The kernel reads a datagram's entries before we get it, so an entry may be a little older
	 * than its time says. CM ids are not used again, and a QP number is only with an event.
	 */
	if (item && (item->event_usec > entry->usec || !item->live)) {
		if (entry->name.kind == RESOURCE_CM_ID)
			item->heard_usec = now_usec();
		return false;
	}
	if (entry->flow.qp_state != QP_GONE)
		set(inventory, entry->name, true, 0);
	else if (item)
		drop(inventory, item);
	/* The next dump must account for the id's QP, in case this one ended before it. */
	if (entry->name.kind == RESOURCE_CM_ID && !find(inventory, qp))
		set(inventory, qp, true, 0);
	return true;
}

void inventory_prune(struct inventory *inventory, uint64_t started_usec)
{
	struct inventory_item *item, *next;

	HASH_ITER(hh, inventory->items, item, next)
		if (item->heard_usec < started_usec ||
		    (!item->live && item->name.kind == RESOURCE_QP))
			drop(inventory, item);
}

int inventory_list(const struct inventory *inventory, struct resource_name **ret, size_t *ret_count)
{
	struct resource_name *names = calloc(HASH_COUNT(inventory->items) + 1, sizeof(*names));
	size_t count = 0;

	if (!names)
		return -ENOMEM;
	for (const struct inventory_item *item = inventory->items; item; item = item->hh.next)
		if (item->live)
			names[count++] = item->name;
	*ret = names;
	*ret_count = count;
	return 0;
}

void inventory_deinit(struct inventory *inventory)
{
	struct inventory_item *item = inventory->items, *next;

	HASH_CLEAR(hh, inventory->items);
	for (; item; item = next) {
		next = item->hh.next;
		free(item);
	}
}
