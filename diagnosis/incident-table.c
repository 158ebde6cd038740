// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * An incident is stored for good as soon as it is announced. It stays here only so that it can be
 * announced again, and one that has to go early loses nothing but that.
 */
#include "diagnosis/incident-table.h"

#include <assert.h>

#include "base/address.h"
#include "diagnosis/connection.h"

/* About 4 MB. */
static constexpr size_t KEPT_MAX = 4096;
/* As long as a silent peer is followed, so that its return can complete the record. */
static constexpr uint64_t KEEP_USEC = 11 * USEC_PER_MINUTE;
/* Longer than the pauses of a client that reconnects, such as NVMe's 10 s or the CM's own 74 s. */
static constexpr uint64_t EQUAL_WITHIN_USEC = 90 * USEC_PER_SEC;
static constexpr uint64_t COUNT_GAP_USEC = USEC_PER_SEC;

struct kept_key {
	const struct port *port;
	struct address peer;
};

struct kept {
	struct kept *prev, *next; /* by the time when it was last counted */
	struct kept *prev_of_peer, *next_of_peer;
	struct bucket *bucket;
	uint64_t counted_usec;
	bool count_is_new;
	struct incident incident;
};

/* The incidents of one peer, or of a port where the peer is not known; newest first. */
struct bucket {
	UT_hash_handle hh;
	struct kept_key key;
	struct kept *kept;
};

struct incident_table {
	struct bucket *buckets;
	struct kept *kept;
	size_t count;
	uint64_t serial;
	uint64_t counts_due_usec;
};

struct incident_table *incident_table_new(void)
{
	return calloc(1, sizeof(struct incident_table));
}

static void drop(struct incident_table *table, struct kept *kept)
{
	struct bucket *bucket = kept->bucket;

	DL_DELETE(table->kept, kept);
	DL_DELETE2(bucket->kept, kept, prev_of_peer, next_of_peer);
	table->count--;
	free(kept);
	if (bucket->kept)
		return;
	assert(table->buckets);
	HASH_DEL(table->buckets, bucket);
	free(bucket);
}

void incident_table_free(struct incident_table *table)
{
	while (table && table->kept)
		drop(table, table->kept);
	free(table);
}

static void name_process(const struct diagnosis *diagnosis, struct incident *incident)
{
	const struct flow *flow = &incident->flow;
	const struct process *process = process_find(&diagnosis->processes, flow->pid);

	incident->process = process ? *process : (struct process){ flow->pid, UID_UNKNOWN };
	if (!incident->process.comm[0])
		memcpy(incident->process.comm, flow->comm, sizeof(flow->comm));
	incident->pids[0] = flow->pid;
}

static void name_rule(const struct diagnosis *diagnosis, const struct port *port,
		      struct incident *incident)
{
	const struct config *config = diagnosis->config;
	struct table_query query = port_query(port, &incident->flow.peer, incident->flow.service);
	const struct peer *peer = peer_find(diagnosis, (struct port *)port, &incident->flow.peer);

	query.cm = incident->flow.cm;
	snprintf(incident->rule, sizeof(incident->rule), "%s",
		 config->policy->rules[config_lookup(config, &query).rule]->name);
	if (peer)
		incident->peer_ip = peer_query(diagnosis, peer, query.service).ip;
}

void incident_init(const struct diagnosis *diagnosis, const struct port *port,
		   const struct flow *flow, enum failure failure, struct incident *ret)
{
	*ret = (struct incident){
		.usec = diagnosis->now_usec,
		.last_usec = diagnosis->now_usec,
		.count = 1,
		.failure = failure,
		.port = port->number,
		.infiniband = port->link.infiniband,
		.flow = *flow,
		.probes_off = diagnosis->config->host[KEY_PROBES] == PROBES_OFF,
	};
	memcpy(ret->device, port->device, sizeof(ret->device));
	ret->flow.applied = QP_VALUES_UNSET;
	name_process(diagnosis, ret);
	if (!address_is_null(&flow->peer))
		name_rule(diagnosis, port, ret);
}

void incident_init_for(const struct diagnosis *diagnosis, const struct connection *connection,
		       enum failure failure, struct incident *ret)
{
	struct adapter_traits traits = port_traits(diagnosis, connection->port);
	struct qp_values values = connection_values(connection);
	struct flow flow = connection->flow;

	/* An ordinary user's word makes nobody the peer, but it does make a suspect. */
	if (!connection->peer)
		flow.peer = (struct address){};
	incident_init(diagnosis, connection->port, &flow, failure, ret);
	if (!connection->peer && !address_is_null(&connection->flow.peer))
		incident_add_suspect(ret, &connection->flow.peer);
	ret->class_unknown = !ret->infiniband && connection->carried_data &&
			     values.timeout == CODE_UNSET && !flow.traffic_class;
	ret->flow.applied = values;
	ret->flow.applied.mtu = connection_mtu(connection) ?: CODE_UNSET;
	if (values.timeout <= EXPONENT_MAX && values.retry_count <= RETRY_MAX) {
		uint64_t ns = budget_longest_ns(
			&traits, (struct qp_timers){ values.timeout, values.retry_count });

		ret->budget_usec = ns == BUDGET_ENDLESS ? USEC_NEVER : ns / 1000;
	}
}

void incident_add_suspect(struct incident *incident, const struct address *address)
{
	for (size_t i = 0; i < MIN(incident->suspect_count, SUSPECTS_MAX); i++)
		if (address_equal(&incident->suspects[i], address))
			return;
	if (incident->suspect_count < SUSPECTS_MAX)
		incident->suspects[incident->suspect_count] = *address;
	incident->suspect_count++;
}

bool incident_same_victim(const struct incident *a, const struct incident *b)
{
	return a->flow.service == b->flow.service &&
	       a->flow.traffic_class == b->flow.traffic_class && a->process.uid == b->process.uid &&
	       strncmp(a->process.comm, b->process.comm, sizeof(a->process.comm)) == 0 &&
	       strcmp(a->process.job, b->process.job) == 0 &&
	       strcmp(a->process.cgroup, b->process.cgroup) == 0;
}

static void add_pid(struct incident *incident, uint32_t pid)
{
	size_t i = 0;

	while (i < PIDS_MAX && incident->pids[i] && incident->pids[i] != pid)
		i++;
	if (i < PIDS_MAX)
		incident->pids[i] = pid;
}

void incident_merge(struct incident *incident, const struct incident *other)
{
	/* A connection that was counted while it lived is not counted again when it fails. */
	if (incident->failure == FAILURE_NONE && other->failure != FAILURE_NONE)
		incident->count = 0;
	if (incident->failure == FAILURE_NONE ||
	    (incident->failure == FAILURE_TORN_DOWN && other->failure != FAILURE_NONE))
		incident->failure = other->failure;
	incident->count += MIN(other->count, UINT32_MAX - incident->count);
	incident->last_usec = MAX(incident->last_usec, other->last_usec);
	for (size_t i = 0; i < PIDS_MAX && other->pids[i]; i++)
		add_pid(incident, other->pids[i]);
	for (size_t i = 0; i < MIN(other->suspect_count, SUSPECTS_MAX); i++)
		incident_add_suspect(incident, &other->suspects[i]);
}

static void announce(struct diagnosis *diagnosis, struct incident *incident, bool cause_is_new)
{
	incident->cause_is_new = cause_is_new || !incident->serial;
	if (incident->serial)
		incident->revision++;
	else
		incident->serial = ++diagnosis->incidents->serial;
	if (diagnosis->ops->incident)
		diagnosis->ops->incident(diagnosis->userdata, incident);
}

void incidents_announce(struct diagnosis *diagnosis, struct incident *incident)
{
	announce(diagnosis, incident, true);
}

static void announce_count(struct diagnosis *diagnosis, struct kept *kept)
{
	if (kept->count_is_new)
		announce(diagnosis, &kept->incident, false);
	kept->count_is_new = false;
}

static struct bucket *find_bucket(const struct incident_table *table, const struct port *port,
				  const struct address *address)
{
	const struct kept_key key = { port, *address };
	struct bucket *bucket;

	HASH_FIND(hh, table->buckets, &key, sizeof(key), bucket);
	return bucket;
}

static struct bucket *need_bucket(struct incident_table *table, const struct port *port,
				  const struct address *address)
{
	struct bucket *bucket = find_bucket(table, port, address);

	if (bucket)
		return bucket;
	bucket = calloc(1, sizeof(*bucket));
	if (!bucket)
		return nullptr;
	bucket->key = (struct kept_key){ port, *address };
	HASH_ADD(hh, table->buckets, key, sizeof(bucket->key), bucket);
	if (bucket->hh.tbl)
		return bucket;
	free(bucket);
	return nullptr;
}

/* Two outages are two records, since each has its own length. */
static bool is_equal(const struct incident *old, const struct incident *new)
{
	return old->cause == new->cause && old->outage_usec == new->outage_usec &&
	       new->usec < old->last_usec + EQUAL_WITHIN_USEC &&
	       (old->failure == new->failure || old->cause != CAUSE_UNKNOWN) &&
	       (new->failure != FAILURE_NONE || !new->outage_usec) &&
	       incident_same_victim(old, new);
}

static bool count_again(struct diagnosis *diagnosis, const struct port *port,
			const struct incident *incident)
{
	struct incident_table *table = diagnosis->incidents;
	struct bucket *bucket = find_bucket(table, port, &incident->flow.peer);
	struct kept *kept = bucket ? bucket->kept : nullptr;

	while (kept && !is_equal(&kept->incident, incident))
		kept = kept->next_of_peer;
	if (!kept)
		return false;
	incident_merge(&kept->incident, incident);
	kept->counted_usec = diagnosis->now_usec;
	kept->count_is_new = true;
	DL_DELETE(table->kept, kept);
	DL_APPEND(table->kept, kept);
	if (!table->counts_due_usec)
		table->counts_due_usec = diagnosis->now_usec + COUNT_GAP_USEC;
	return true;
}

void incidents_record(struct diagnosis *diagnosis, const struct port *port,
		      const struct incident *incident)
{
	struct incident_table *table = diagnosis->incidents;
	struct incident announced = *incident;
	struct bucket *bucket;
	struct kept *kept;

	if (!incident->serial && count_again(diagnosis, port, incident))
		return;
	announce(diagnosis, &announced, incident->cause != CAUSE_UNKNOWN);
	if (table->count == KEPT_MAX) {
		announce_count(diagnosis, table->kept);
		drop(table, table->kept);
	}
	kept = malloc(sizeof(*kept));
	bucket = kept ? need_bucket(table, port, &incident->flow.peer) : nullptr;
	if (!bucket) {
		free(kept);
		return;
	}
	*kept = (struct kept){ .bucket = bucket,
			       .counted_usec = diagnosis->now_usec,
			       .incident = announced };
	DL_APPEND(table->kept, kept);
	DL_PREPEND2(bucket->kept, kept, prev_of_peer, next_of_peer);
	table->count++;
}

unsigned int incidents_revise(struct diagnosis *diagnosis, const struct port *port,
			      const struct address *address, uint64_t since_usec,
			      incident_revise_fn revise, const void *userdata)
{
	struct incident_table *table = diagnosis->incidents;
	const struct bucket *bucket = address ? find_bucket(table, port, address) : nullptr;
	struct kept *kept = bucket ? bucket->kept : nullptr;
	unsigned int count = 0;

	for (kept = address ? kept : table->kept; kept;
	     kept = address ? kept->next_of_peer : kept->next) {
		enum cause before = kept->incident.cause;

		if (kept->bucket->key.port != port || kept->incident.last_usec < since_usec ||
		    !revise(&kept->incident, userdata))
			continue;
		announce(diagnosis, &kept->incident, kept->incident.cause != before);
		kept->count_is_new = false;
		count++;
	}
	return count;
}

void incidents_flush(struct diagnosis *diagnosis)
{
	struct incident_table *table = diagnosis->incidents;

	table->counts_due_usec = 0;
	for (struct kept *kept = table->kept; kept; kept = kept->next)
		announce_count(diagnosis, kept);
}

void incidents_tick(struct diagnosis *diagnosis)
{
	struct incident_table *table = diagnosis->incidents;

	if (table->counts_due_usec && table->counts_due_usec <= diagnosis->now_usec)
		incidents_flush(diagnosis);
	while (table->kept && !diagnosis_within(diagnosis, table->kept->counted_usec, KEEP_USEC))
		drop(table, table->kept);
}

uint64_t incidents_deadline(const struct diagnosis *diagnosis)
{
	const struct incident_table *table = diagnosis->incidents;

	/* A minute late, so that one tick frees a batch. */
	if (!table->kept)
		return USEC_NEVER;
	return deadline_min(table->kept->counted_usec + KEEP_USEC + USEC_PER_MINUTE,
			    table->counts_due_usec);
}
