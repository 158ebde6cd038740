/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The daemon's central object: the policy in force, the diagnosis, and the table they publish. */
#pragma once

#include "daemon/incident-store.h"
#include "daemon/journal.h"
#include "daemon/state-file.h"
#include "infiniband/infiniband.h"
#include "report/status.h"
#include "sources/kernel-hook.h"
#include "sources/trace.h"

/* An error is 0 where that source works. */
struct kernel_status {
	struct kernel_hook_status hook;
	struct infiniband_status infiniband;
	struct pacer_counters queries;
	struct trace_status trace;
	int netlink_error;
	int icmp_error;
	int rdma_probe_error;
	unsigned int devices;
	unsigned int devices_without_verbs;
	unsigned int ports_without_counters;
	unsigned int infiniband_ports;
	uint64_t lost_events;
	uint64_t dumps;
};

/* The kernel, as the manager sees it: sources.c, or a test's fake. */
struct kernel_ops {
	int (*act)(void *kernel, const struct action *action);
	int (*publish)(void *kernel, unsigned int number, const struct table_segment *segment);
	/* Prepares to publish these rules. It runs on a worker. */
	void (*stage)(const struct table_segment *rules);
	/* The policy or an override has changed. */
	void (*configure)(void *kernel);
	struct kernel_status (*status)(void *kernel);
	bool (*gid_of_ip)(void *kernel, const struct address *ip, struct address *ret);
	/* The RDMA port that the routing table leads to, if it leads to one. */
	bool (*port_towards)(void *kernel, const struct address *peer, struct port_id *ret);
	/* Hands over the events that it has batched, so that an answer is up to date. */
	void (*catch_up)(void *kernel);
};

/* Whoever tells clients of changes. */
struct watcher_ops {
	void (*notice)(void *watcher, const struct port *port, const struct peer *peer,
		       const struct history_entry *entry);
	void (*listed)(void *watcher, const struct peer *peer, bool listed);
	/* Overrides of @target have changed; null stands for any value. */
	void (*changed)(void *watcher, const struct target *target);
	/* The rules have been replaced; @old is about to be freed. */
	void (*rules)(void *watcher, const struct policy *old);
	/* Each revision of an incident, with its record as it is stored. */
	void (*incident)(void *watcher, const struct incident *incident,
			 struct json_object *record);
	/* The answer to diagnosis_probe(). */
	void (*probed)(void *watcher, const struct probe_report *report);
};

struct manager_paths {
	const char *policy_file; /* null for the usual places */
	const char *runtime_directory;
	const char *state_directory;
};

/*
 * What the sources, admin.c and the bus may use. The rest of the manager is private to manager.c.
 */
struct manager {
	sd_event *event;
	struct manager_paths paths;
	struct config config;
	struct diagnosis *diagnosis;
	struct journal journal;
	struct state_file *state_file;
	struct incident_store *incidents;
	bool started; /* between manager_start() and manager_withdraw() */

	/* Set by sources_new(). */
	const struct kernel_ops *kernel_ops;
	void *kernel;
};

/* Takes the lock and restores the state. Its policy is the defaults. Logs its errors. */
int manager_new(sd_event *event, const struct manager_paths *paths, struct manager **ret);
/* Leaves the table in force. */
void manager_free(struct manager *manager);
DEFINE_CLEANUP(struct manager *, manager_free)

/* There is one watcher at most. Null @ops remove it. */
void manager_watch(struct manager *manager, const struct watcher_ops *ops, void *watcher);

/* Publishes the first table. The kernel must have been set. */
int manager_start(struct manager *manager);
void manager_withdraw(struct manager *manager);
/* The same for a table that an earlier run left behind. It fails if a daemon runs, and logs. */
int manager_withdraw_leftover(const char *runtime_directory);

/* Puts what has changed in force. It is also done before the loop sleeps. */
int manager_publish(struct manager *manager);
/* The kernel hook has come, and needs the whole table, or has gone. */
void manager_hooks_changed(struct manager *manager);
/* Logs which values nothing enforces, if that is news. */
void manager_warn_unenforced(struct manager *manager);

/*
 * These two publish a change at once, or return -EIO and say in @problem why they cannot. A null
 * @target stands for any. @draft holds the old policy afterwards. @staged is null, or a file in the
 * runtime directory that holds the draft's rules already; the caller removes it.
 */
int manager_put_in_force(struct manager *manager, const struct target *target,
			 struct problem *problem);
int manager_adopt_policy(struct manager *manager, struct config_draft *draft, const char *staged,
			 struct problem *problem);
/*
 * Why the policy files are not in force, for the status and the metrics. Null says that they are.
 */
void manager_set_refusal(struct manager *manager, const struct problem *problem);

/* Brings the diagnosis up to the present, for a client's question. */
void manager_catch_up(struct manager *manager);
/* It points into @manager, and is good until the loop goes on. */
struct status manager_status(const struct manager *manager);
struct reach manager_reach(const struct manager *manager);
/* The port that a new connection to that address would use, or null if none is known to. */
const struct port *manager_port_towards(const struct manager *manager,
					const struct address *address);
/* The peer with that address or IPoIB address, on @device or on the port that it last used. */
struct peer *manager_find_peer(const struct manager *manager, const struct address *address,
			       const char *device);
