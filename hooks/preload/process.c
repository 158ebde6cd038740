// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "hooks/preload/process.h"

#include <pthread.h>

#define HASH_NONFATAL_OOM 1
/* The keys are pointers, which one multiplication spreads well. */
#define HASH_FUNCTION(key, size, hash) \
	((hash) = (uintptr_t)*(const void *const *)(key) * 0x9e3779b97f4a7c15 >> 32)
#include <uthash.h>

#include "base/util.h"
#include "hooks/preload/reporter.h"
#include "hooks/preload/segments.h"
#include "table/runtime.h"

#define PORTS_REMEMBERED 64

struct entry {
	const void *owner;
	struct record record;
	UT_hash_handle hh;
};

/* Asking for a port's link layer can cost a firmware command. */
struct port {
	uint64_t device;
	uint8_t number;
	bool infiniband;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct entry *entries;
static struct segments segments;
static struct reporter reporter;
static struct port ports[PORTS_REMEMBERED];

/* Around a call that may set errno or be a cancellation point. */
struct caller {
	int saved_errno;
	int cancel_state;
};

static struct caller caller_save(void)
{
	struct caller caller = { errno };

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &caller.cancel_state);
	return caller;
}

static void caller_restore(struct caller *caller)
{
	pthread_setcancelstate(caller->cancel_state, nullptr);
	errno = caller->saved_errno;
}

#define SHIELD_CALLER \
	[[maybe_unused]] _cleanup_(caller_restore) struct caller caller_ = caller_save()

static void lock_mutex(void)
{
	pthread_mutex_lock(&mutex);
}

static void unlock_mutex(void)
{
	pthread_mutex_unlock(&mutex);
}

/* Not in a constructor: a program that makes no RDMA call runs no code of ours. */
static void guard_forks(void)
{
	pthread_atfork(lock_mutex, unlock_mutex, unlock_mutex);
}

/* Returns errno, for unlock() to put back. */
static int lock(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int saved_errno = errno;

	pthread_once(&once, guard_forks);
	lock_mutex();
	return saved_errno;
}

static void unlock(const int *saved_errno)
{
	unlock_mutex();
	errno = *saved_errno;
}

#define LOCK_FOR_SCOPE [[maybe_unused]] _cleanup_(unlock) int saved_errno_ = lock()

static struct entry *find_entry(const void *owner)
{
	struct entry *entry;

	HASH_FIND_PTR(entries, &owner, entry);
	return entry;
}

struct record record_get(const void *owner)
{
	LOCK_FOR_SCOPE;
	const struct entry *entry = find_entry(owner);

	return entry ? entry->record : (struct record){};
}

bool record_put(const void *owner, const struct record *record)
{
	LOCK_FOR_SCOPE;
	struct entry *entry = find_entry(owner);

	if (!entry) {
		entry = malloc(sizeof(*entry));
		if (!entry)
			return false;
		entry->owner = owner;
		HASH_ADD_PTR(entries, owner, entry);
		if (!entry->hh.tbl) {
			free(entry);
			return false;
		}
	}
	entry->record = *record;
	return true;
}

void record_forget(const void *owner)
{
	LOCK_FOR_SCOPE;
	struct entry *entry = find_entry(owner);

	if (!entry)
		return;
	HASH_DEL(entries, entry);
	free(entry);
}

static bool recall_port(struct port *slot, struct port *port)
{
	LOCK_FOR_SCOPE;

	port->infiniband = slot->infiniband;
	return slot->device == port->device && slot->number == port->number;
}

static void remember_port(struct port *slot, struct port port)
{
	LOCK_FOR_SCOPE;

	*slot = port;
}

static bool find_link_layer(struct ibv_context *context, struct table_query *query)
{
	struct port *slot = &ports[(query->device + query->port) % PORTS_REMEMBERED];
	struct port port = { query->device, query->port };
	struct ibv_port_attr attr = { .max_mtu = IBV_MTU_256, .active_mtu = IBV_MTU_256 };

	if (!recall_port(slot, &port)) {
		SHIELD_CALLER;

		if (VERBS(ibv_query_port, context, port.number, (void *)&attr) != 0)
			return false;
		port.infiniband = attr.link_layer != IBV_LINK_LAYER_ETHERNET;
		remember_port(slot, port);
	}
	query->infiniband = port.infiniband;
	return true;
}

static bool look_up(struct setup *setup, const struct table_query *query)
{
	SHIELD_CALLER;
	LOCK_FOR_SCOPE;

	return segments_begin_setup(&segments, runtime_directory(), setup, query);
}

bool process_begin_setup(struct setup *setup, struct ibv_context *context, struct table_query query)
{
	if (!context || context->device->transport_type != IBV_TRANSPORT_IB)
		return false;
	query.device = table_device_id(context->device->name);
	if (!find_link_layer(context, &query))
		return false;
	if (!query.infiniband) {
		query.ip = (struct address){};
		query.lid = 0;
	}
	return look_up(setup, &query);
}

void process_report(struct hook_report report, struct ibv_context *context)
{
	SHIELD_CALLER;

	report.device_index =
		REAL(VERBS_LIBRARY, "IBVERBS_1.9", -1, ibv_get_device_index, context->device);
	memcpy(report.comm, program_invocation_short_name,
	       strnlen(program_invocation_short_name, sizeof(report.comm) - 1));

	LOCK_FOR_SCOPE;
	reporter_send(&reporter, runtime_directory(), segments.changes, &report);
}
