// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The manager holds the policy and the diagnosis, and keeps the hooks' table in step with both.
 *
 * Whatever changes the table only marks the segments that it touched. They are published before the
 * loop sleeps, so a burst of events costs one write for each segment. An administrator's change is
 * published at once, since its reply promises that the next connection gets it. A segment that a
 * hook would not take is tried again every second, and the hook keeps the older one meanwhile.
 *
 * Nothing is published before manager_start(), so the table of the previous run stays in force
 * until ours is complete.
 */
#include "daemon/manager.h"

#include <assert.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "report/incident.h"
#include "sources/loop.h"
#include "sources/preload-hook.h"
#include "table/runtime.h"

static constexpr uint64_t PUBLISH_RETRY_USEC = USEC_PER_SEC;

struct manager_private {
	struct manager shared;
	int lock_fd;
	sd_event_source *timer;
	uint64_t timer_usec;
	const struct watcher_ops *watcher_ops; /* may be null */
	void *watcher;

	bool unpublished[SEGMENT_COUNT];
	const char *
		staged_rules; /* during manager_adopt_policy(), a file that holds the new segment */
	int publish_error;
	uint64_t publish_retry_usec;
	struct problem refusal;	       /* of the policy files, or empty */
	struct text_buffer unenforced; /* as last logged */
	uint64_t first_incident_id;    /* random, so that ids are unique with no clock or file */
	uint64_t incidents[CAUSE_COUNT];
};

static struct manager_private *own(const struct manager *m)
{
	return container_of(m, struct manager_private, shared);
}

#define tell_watcher(m, what, ...)                                               \
	do {                                                                     \
		if (own(m)->watcher_ops)                                         \
			own(m)->watcher_ops->what(own(m)->watcher, __VA_ARGS__); \
	} while (0)

void manager_watch(struct manager *m, const struct watcher_ops *ops, void *watcher)
{
	assert(!ops || !own(m)->watcher_ops);
	own(m)->watcher_ops = ops;
	own(m)->watcher = watcher;
}

void manager_catch_up(struct manager *m)
{
	m->kernel_ops->catch_up(m->kernel);
	diagnosis_tick(m->diagnosis, now_usec());
}

static uint64_t last_used_usec(const struct peer *peer)
{
	return MAX(MAX(peer->answered_usec, peer->checked_usec), peer_faults(peer)->failed_usec);
}

struct peer *manager_find_peer(const struct manager *m, const struct address *address,
			       const char *device)
{
	struct address gid = *address;
	struct peer *best = nullptr;
	struct port *port;

	(void)m->kernel_ops->gid_of_ip(m->kernel, address, &gid);
	LL_FOREACH(m->diagnosis->ports, port) {
		struct peer *peer = peer_find(m->diagnosis, port, &gid);

		if (!peer)
			peer = peer_find(m->diagnosis, port, address);
		if (peer && (!device[0] || strcmp(device, port->device) == 0) &&
		    (!best || last_used_usec(peer) > last_used_usec(best)))
			best = peer;
	}
	return best;
}

const struct port *manager_port_towards(const struct manager *m, const struct address *address)
{
	const struct port *port, *best = nullptr;
	const struct peer *peer;
	struct address gid;
	struct port_id id;

	if (m->kernel_ops->port_towards(m->kernel, address, &id))
		return diagnosis_port_by_id(m->diagnosis, id);
	peer = manager_find_peer(m, address, "");
	if (peer)
		return peer->key.port;
	/* No routing table knows a GID. */
	if (address_is_ipv4(address) && !m->kernel_ops->gid_of_ip(m->kernel, address, &gid))
		return nullptr;
	LL_FOREACH(m->diagnosis->ports, port)
		if (port->link.present && port->link.infiniband &&
		    (!best || port->link.active > best->link.active))
			best = port;
	return best;
}

/* An exchange, since it would take as long to free a large old file as to write a new one. */
static bool swap_in_staged_rules(struct manager *m)
{
	const char *staged = TAKE_PTR(own(m)->staged_rules);
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/" RUNTIME_SEGMENT_FORMAT, m->paths.runtime_directory,
		 SEGMENT_RULES);
	return staged && renameat2(AT_FDCWD, staged, AT_FDCWD, path, RENAME_EXCHANGE) == 0;
}

static int publish_segment(struct manager *m, unsigned int number,
			   const struct table_segment *segment)
{
	int for_kernel = m->kernel_ops->publish(m->kernel, number, segment);
	int for_preload = 0;

	if (number != SEGMENT_RULES || !swap_in_staged_rules(m))
		for_preload = preload_hook_publish(m->paths.runtime_directory, number, segment);
	return for_preload < 0 ? for_preload : for_kernel;
}

/* The rules go last: they are what turns the hooks on. */
int manager_publish(struct manager *m)
{
	struct table_store *table = &m->config.table;
	bool retry = own(m)->publish_error && now_usec() >= own(m)->publish_retry_usec,
	     tried = false;
	int error = 0;

	/* This runs on every turn of the loop. */
	if (!own(m)->publish_error && !memchr(table->dirty, true, sizeof(table->dirty)))
		return 0;
	for (int number = SEGMENT_COUNT - 1; number >= 0 && m->started; number--) {
		int r;

		if (!table->dirty[number] && !(retry && own(m)->unpublished[number])) {
			error = own(m)->unpublished[number] ? own(m)->publish_error : error;
			continue;
		}
		r = publish_segment(m, number, table_store_seal(table, number));
		own(m)->unpublished[number] = r < 0;
		error = r < 0 ? r : error;
		tried = true;
	}
	if (error && !own(m)->publish_error)
		log_error_errno(error, "Cannot publish the table, so connections get older values");
	if (error && tried)
		own(m)->publish_retry_usec = now_usec() + PUBLISH_RETRY_USEC;
	own(m)->publish_error = error;
	return error;
}

void manager_withdraw(struct manager *m)
{
	m->started = false;
	for (unsigned int number = 0; number < SEGMENT_COUNT; number++)
		(void)publish_segment(m, number, nullptr);
}

struct status manager_status(const struct manager *m)
{
	struct kernel_status k = m->kernel_ops->status(m->kernel);

	return (struct status){
		.diagnosis = m->diagnosis,
		.config = &m->config,
		.now_usec = now_usec(),
		.reach = {
			.kernel_cm = k.hook.usable && k.hook.cm,
			.kernel_qp = k.hook.usable && k.hook.qp,
			.kernel_backoff = k.hook.usable && k.hook.backoff,
			.paths = k.infiniband.listening,
			.observing = m->config.host[KEY_MODE] == MODE_OBSERVE,
		},
		.refusal = own(m)->refusal.text,
		.published = m->started && !own(m)->publish_error,
		.publish_error = own(m)->publish_error,
		.state_error = state_file_error(m->state_file),
		.incidents = own(m)->incidents,
		.incident_error = incident_store_status(m->incidents).error,
		.incidents_dropped = incident_store_status(m->incidents).dropped,
		.log_entries_dropped = m->journal.held_back_total,
		.devices = k.devices,
		.devices_without_verbs = k.devices_without_verbs,
		.ports_without_counters = k.ports_without_counters,
		.infiniband_ports = k.infiniband_ports,
		.netlink_error = k.netlink_error,
		.cm_trace_error = k.trace.cm_error,
		.qp_trace_error = k.trace.probe_error,
		.icmp_error = k.icmp_error,
		.rdma_probe_error = k.rdma_probe_error,
		.lost_events = k.lost_events,
		.dumps = k.dumps,
		.hook = { k.hook.loaded, k.hook.usable, k.hook.calls, k.hook.missed, k.hook.tracked, k.hook.outdated },
		.queries = { k.queries.in_flight, k.queries.waiting, k.queries.timed_out },
		.paths = { k.infiniband.ibacm, k.infiniband.error, k.infiniband.requests, k.infiniband.hits, k.infiniband.path_queries, k.infiniband.declined, k.infiniband.missed },
	};
}

struct reach manager_reach(const struct manager *m)
{
	return manager_status(m).reach;
}

void manager_warn_unenforced(struct manager *m)
{
	struct reach reach = manager_reach(m);
	struct text_buffer text =
		reach_shortfall(&reach, reach.observing ? 0 : m->config.used_keys);

	if (text.text[0] && strcmp(text.text, own(m)->unenforced.text) != 0)
		log_message(LOG_WARNING, MESSAGE_NOT_ENFORCED, "Without the kernel hook, %s.",
			    text.text);
	own(m)->unenforced = text;
}

void manager_hooks_changed(struct manager *m)
{
	struct reach reach = manager_reach(m);

	m->config.table.kernel_cm = reach.kernel_cm && reach.kernel_qp;
	memset(m->config.table.dirty, true, sizeof(m->config.table.dirty));
	(void)manager_publish(m);
	manager_warn_unenforced(m);
}

int manager_put_in_force(struct manager *m, const struct target *target, struct problem *problem)
{
	int r;

	diagnosis_reconfigure(m->diagnosis);
	m->kernel_ops->configure(m->kernel);
	r = manager_publish(m);
	manager_warn_unenforced(m);
	tell_watcher(m, changed, target);
	if (r < 0)
		problem_set(
			problem, NOWHERE,
			"the change is accepted but not yet in force: cannot publish the table: %s",
			strerror(-r));
	return r < 0 ? -EIO : 0;
}

int manager_adopt_policy(struct manager *m, struct config_draft *draft, const char *staged,
			 struct problem *problem)
{
	uint64_t checksum = config_draft_rules(draft)->checksum;
	int r;

	if (config_adopt(&m->config, draft) < 0)
		return problem_out_of_memory(problem);
	if (!m->started)
		return 0;
	tell_watcher(m, rules, config_draft_policy(draft));
	if (m->config.table.segments[SEGMENT_RULES]->checksum == checksum)
		own(m)->staged_rules = staged;
	r = manager_put_in_force(m, nullptr, problem);
	own(m)->staged_rules = nullptr;
	return r;
}

void manager_set_refusal(struct manager *m, const struct problem *problem)
{
	own(m)->refusal = problem ? *problem : (struct problem){};
}

/* The state file holds each expiry, so there is no need to write it first. */
static void expire_overrides(struct manager *m, uint64_t now_usec)
{
	int count = config_expire(&m->config, now_usec);
	struct text_buffer what = { "" };
	struct problem problem;

	if (count <= 0)
		return;
	say(&what, "took back %d overridden value%s of every rule and peer", count,
	    count == 1 ? "" : "s");
	journal_change("Expiry", what.text);
	m->diagnosis->unsaved = true;
	(void)manager_put_in_force(m, nullptr, &problem);
}

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct manager *m = userdata;
	uint64_t now = now_usec();

	diagnosis_tick(m->diagnosis, now);
	expire_overrides(m, now);
	return 0;
}

static int before_sleep(sd_event_source *source, void *userdata)
{
	struct manager *m = userdata;
	uint64_t deadline_usec = MIN(diagnosis_deadline(m->diagnosis), m->config.deadline_usec);

	if (manager_publish(m) < 0)
		deadline_usec = MIN(deadline_usec, own(m)->publish_retry_usec);
	state_file_poke(m->state_file);
	if (deadline_usec == own(m)->timer_usec)
		return 0;
	own(m)->timer_usec = deadline_usec;
	return sd_event_source_set_time(source, deadline_usec);
}

static int act(void *userdata, const struct action *action)
{
	struct manager *m = userdata;

	return m->kernel_ops->act(m->kernel, action);
}

static void on_notice(void *userdata, const struct port *port, const struct peer *peer,
		      const struct history_entry *entry)
{
	struct manager *m = userdata;

	journal_notice(&m->journal, m->diagnosis, port, peer, entry);
	tell_watcher(m, notice, port, peer, entry);
}

static void on_listed(void *userdata, const struct peer *peer, bool listed)
{
	tell_watcher((struct manager *)userdata, listed, peer, listed);
}

static void on_incident(void *userdata, const struct incident *incident)
{
	_cleanup_json_ struct json_object *record = json_object_new_object();
	struct manager *m = userdata;
	uint64_t to_wall_usec = clock_usec(CLOCK_REALTIME) - now_usec();
	struct json_writer writer;
	struct writer *w = json_writer_init(&writer, record);

	own(m)->incidents[incident->cause] += incident->cause_is_new;
	if (!record)
		return;
	incident_header_write(
		w, &(struct incident_header){ own(m)->first_incident_id + incident->serial,
					      incident->revision, incident->usec + to_wall_usec,
					      incident->last_usec + to_wall_usec });
	describe_incident(w, incident);
	incident_store_add(m->incidents, record);
	journal_incident(&m->journal, incident, record, now_usec());
	tell_watcher(m, incident, incident, record);
}

static void on_probed(void *userdata, const struct probe_report *report)
{
	tell_watcher((struct manager *)userdata, probed, report);
}

/* Anyone who can open a file can lock it, so the lock is not on the folder itself. */
static int take_lock(const char *runtime_directory, int *fd)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/lock", runtime_directory);
	if (mkdir(runtime_directory, 0755) < 0 && errno != EEXIST)
		return log_error_errno(errno, "Cannot make %s", runtime_directory);
	*fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (*fd < 0)
		return log_error_errno(errno, "Cannot open %s", path);
	if (flock(*fd, LOCK_EX | LOCK_NB) < 0) {
		log_error("Another rdmatuned is running: it holds %s.", path);
		return -EBUSY;
	}
	return 0;
}

int manager_withdraw_leftover(const char *runtime_directory)
{
	_cleanup_(closep) int lock_fd = -1;
	int error;

	error = take_lock(runtime_directory, &lock_fd);
	if (error < 0)
		return error;
	error = kernel_hook_withdraw();
	for (unsigned int number = 0; number < SEGMENT_COUNT; number++) {
		int r = preload_hook_publish(runtime_directory, number, nullptr);

		error = r < 0 ? r : error;
	}
	return error < 0 ? log_error_errno(error, "Cannot withdraw the table") : 0;
}

static int make_parts(struct manager *m)
{
	static const struct diagnosis_ops ops = { .act = act,
						  .notice = on_notice,
						  .listed = on_listed,
						  .incident = on_incident,
						  .probed = on_probed };
	struct manager_private *p = own(m);
	int r;

	if (getrandom(&p->first_incident_id, sizeof(p->first_incident_id), GRND_INSECURE) < 0)
		return -errno;
	/* Many readers of JSON keep only 53 bits of a number. */
	p->first_incident_id >>= 12;
	r = diagnosis_new(&m->config, &ops, m, &m->diagnosis);
	if (r < 0)
		return r;
	r = state_file_new(m->event, m->paths.state_directory, m->diagnosis, &m->state_file);
	if (r < 0)
		return r;
	r = incident_store_new(m->event, m->paths.state_directory, &m->incidents);
	if (r < 0)
		return r;
	r = timer_new(m->event, &p->timer, on_timer, m);
	if (r < 0)
		return r;
	r = sd_event_source_set_prepare(p->timer, before_sleep);
	if (r < 0)
		return r;
	return sd_event_source_set_enabled(p->timer, SD_EVENT_ON);
}

int manager_new(sd_event *event, const struct manager_paths *paths, struct manager **ret)
{
	struct policy *policy = policy_new();
	struct manager_private *p = malloc(sizeof(*p));
	_cleanup_(manager_freep) struct manager *m = p ? &p->shared : nullptr;
	int r;

	if (p)
		*p = (struct manager_private){ .shared = { event, *paths },
					       .lock_fd = -1,
					       .timer_usec = USEC_NEVER };
	if (!m || !policy || config_set_policy(&m->config, policy) < 0) {
		policy_free(policy);
		return log_error_errno(ENOMEM, "Cannot start");
	}
	journal_init(&m->journal);
	r = take_lock(paths->runtime_directory, &p->lock_fd);
	if (r < 0)
		return r;
	if (mkdir(paths->state_directory, 0700) < 0 && errno != EEXIST)
		log_warning_errno(errno, "Cannot make %s", paths->state_directory);
	r = make_parts(m);
	if (r < 0)
		return log_error_errno(r, "Cannot start");
	*ret = TAKE_PTR(m);
	return 0;
}

int manager_start(struct manager *m)
{
	assert(m->kernel_ops && !m->started);
	diagnosis_tick(m->diagnosis, now_usec());
	diagnosis_reconfigure(m->diagnosis);
	m->kernel_ops->configure(m->kernel);
	m->started = true;
	manager_hooks_changed(m);
	return own(m)->publish_error;
}

void manager_free(struct manager *m)
{
	if (!m)
		return;
	sd_event_source_disable_unref(own(m)->timer);
	incident_store_free(m->incidents);
	state_file_free(m->state_file);
	diagnosis_free(m->diagnosis);
	config_deinit(&m->config);
	closep(&own(m)->lock_fd);
	free(own(m));
}
