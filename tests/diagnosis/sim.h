/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A host with one RoCE port and its peers, in simulated time. The real diagnosis, pacer, probe
 * guard and table see only what a daemon would: CM events, hook reports, port-wide counters, PSNs
 * that are asked for, and answers to probes.
 */
#pragma once

#include "base/pacer.h"
#include "base/probe-guard.h"
#include "daemon/journal.h"

#define SIM_HOSTS 1000
#define MSEC USEC_PER_MSEC
#define SECONDS USEC_PER_SEC

/* Faults are set between runs. */
struct sim_host {
	struct address address;
	mtu_code_t path_mtu;	   /* 0 for no limit */
	unsigned int loss_percent; /* each way */
	bool down;
	bool filters_probes; /* all of them */
	bool filters_pings;
	bool filters_large_probes; /* large pings */
	bool filters_udp;
	bool ignores_rdma;	/* RDMA probes, as some arrays do */
	bool replies_in_pieces; /* to large pings */
	bool cannot_resolve;	/* our address, so that only established QPs work */
	bool behind_queue;	/* see queue_room */
	uint8_t blocked_class;	/* 0 for none */
	uint16_t bad_paths;	/* of 1 << path */
	bool has_new_mac;	/* which our neighbour entry lacks until it is resolved afresh */
	bool unrouted;
	bool no_listener;
	bool process_gone;
	bool blocks_rdma;
	bool starved;
	uint64_t serve_usec; /* the time that it spends on each connect */
	uint64_t busy_until_usec;

	uint64_t udp_usec;
	uint8_t mac;
	unsigned int resolved;
	uint64_t stalled_by_us_usec; /* its connects, while it tried to resolve us */
	unsigned int connected, timed_out;
	unsigned int changes; /* of learned values */
	unsigned int turns;   /* times that a learned value changed direction */
	bool rising;
	uint32_t verdicts; /* all that it has had, of 1 << verdict */
	uint64_t verdict_usec;
	uint64_t outage_usec; /* as last measured */
};

/* A connection that sends all the time. */
struct sim_flow {
	struct sim_flow *next;
	struct sim_host *host;
	uint32_t id;
	uint32_t job; /* those of one job end together; 0 for none */
	uint32_t psn;
	uint8_t traffic_class, path;
	bool idle;
	bool small_messages;
	bool starved; /* for the present poll, behind the queue */
	struct qp_values values;
	bool cm, retrying, open, failed;
	uint64_t started_usec, ended_usec, stalled_usec, counted_usec;
};

struct sim {
	struct config config;
	struct diagnosis *diagnosis;
	struct port *port;
	struct pacer pacer;
	struct journal journal;
	uint64_t now_usec, poll_usec;
	unsigned int random;
	unsigned int host_count;
	bool link_down, uplink_down;
	bool congested; /* resends that no probe shows the cause of */
	bool exact;	/* failed and destroyed QPs are reported one by one, as on soft-RoCE */
	bool vague;	/* and such a report does not say why, as for a QP with no retries */
	bool blind;	/* to how connections are set up, as a daemon that starts after them is */
	enum driver driver;
	/* For the QPs that are opened next. */
	uint32_t job;
	uint8_t traffic_class;
	struct qp_timers timers_asked;
	/* A full queue has up to so many bytes of room at any moment, and QPs stall behind it. */
	unsigned int queue_room, room_left;
	uint64_t room_usec;
	unsigned int pings_per_second; /* 0 for no limit; 8 may go at once */
	uint64_t ping_usec;
	uint64_t rise[COUNTER_COUNT];
	struct probe_guard guard;
	struct incident *incidents; /* by serial number, from 1 */
	uint64_t *announced_usec;   /* when each got its present cause */
	size_t incident_count;
	struct probe_report *reports;
	size_t report_count;
	struct sim_flow **by_id;
	struct sim_host hosts[SIM_HOSTS];
	struct sim_flow *flows;
	uint32_t flow_count;
	struct sim_timer *timers;
	struct sim_probe *probes;
	uint32_t port_verdicts;
	unsigned int mismatches;
};

/* The seed comes from $SEED, or is fixed; it is printed. */
unsigned int sim_seed(void);
void sim_load_policy(struct config *config, const char *yaml);

struct sim *sim_new(const char *yaml);
/* With a seed of its own, and only the first @hosts hosts. */
struct sim *sim_new_seeded(const char *yaml, unsigned int seed, unsigned int hosts);
void sim_free(struct sim *sim);
DEFINE_CLEANUP(struct sim *, sim_free)
#define SIM(name, yaml) _cleanup_(sim_freep) struct sim *(name) = sim_new(yaml)

#define SEEDED_SIM(name, yaml, seed, hosts) \
	_cleanup_(sim_freep) struct sim *(name) = sim_new_seeded(yaml, seed, hosts)

/* A number below @count. */
unsigned int sim_pick(struct sim *sim, unsigned int count);
void sim_emit(struct sim *sim, struct event event);
struct address sim_local_address(void);

void sim_run(struct sim *sim, uint64_t span_usec);
void sim_set_link(struct sim *sim, bool up, mtu_code_t mtu);

/* As rdma_cm, which asks for timeout 17 and 7 retries; with @retrying, until it works. */
struct sim_flow *sim_connect(struct sim *sim, struct sim_host *host, bool retrying);
/* As a verbs program, which asks for timeout 14 and 6 retries. */
struct sim_flow *sim_open_qp(struct sim *sim, struct sim_host *host, mtu_code_t mtu);
void sim_close(struct sim *sim, struct sim_flow *flow);
/* One CM connection to each host from @first on, and a second for them to settle. */
void sim_connect_all(struct sim *sim, unsigned int first);

struct peer *sim_peer(struct sim *sim, const struct sim_host *host);
enum verdict sim_verdict(struct sim *sim, const struct sim_host *host);
struct tuning sim_tuning(struct sim *sim, const struct sim_host *host);
