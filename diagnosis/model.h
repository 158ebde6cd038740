/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What the daemon knows: its ports, their peers, and the connections to those. Any layer above may
 * read these records. Only the modules of this folder change them.
 *
 * A port owns its peers, and a peer is an address as seen from one port. A connection always has a
 * port, and has a peer once a trusted source has named one. Times are on the monotonic clock, and a
 * time of 0 means "never" or "not so".
 */
#pragma once

#include "base/hash.h"
#include "diagnosis/history.h"
#include "diagnosis/probe-plan.h"
#include "diagnosis/process.h"
#include "diagnosis/verdict.h"
#include "policy/config.h"
#include "table/codes.h"

enum learned_kind {
	LEARNED_MTU = HISTORY_MTU,	   /* a code; peers only */
	LEARNED_SURVIVE = HISTORY_SURVIVE, /* ms */
	LEARNED_CONNECT = HISTORY_CONNECT, /* ms */
	LEARNED_COUNT,
};

struct learned_values {
	uint64_t expires_usec[LEARNED_COUNT]; /* when a time halves, or an MTU is let go */
	uint32_t value[LEARNED_COUNT];	      /* 0 for none */
	bool mtu_by_reject;		      /* then probes that pass prove no repair */
};

static inline bool learned_any(const struct learned_values *learned)
{
	return learned->value[LEARNED_MTU] || learned->value[LEARNED_SURVIVE] ||
	       learned->value[LEARNED_CONNECT];
}

/* The held MTU that probes may raise again, or 0. */
static inline mtu_code_t learned_probed_mtu(const struct learned_values *learned)
{
	return learned->mtu_by_reject ? 0 : learned->value[LEARNED_MTU];
}

#define PORTS_MAX 4096
#define PORT_TIMELINE 64
/* More than the portals of one array or the ports of one host, which can fail together. */
#define PORT_FAILURES_TO_BLAME 16
#define REMOVED_ADDRESSES_MAX 16

struct removed_address {
	struct address address;
	uint64_t usec;	    /* when it went, or came back */
	uint16_t gid_index; /* once it is back */
	bool back;
};

/* Failures that the port's counters report, while their connections are being looked for. */
struct failure_search {
	uint64_t due_usec;
	uint64_t began_usec;
	uint64_t since_usec; /* connections that ended from then on may be the ones */
	uint32_t exhausted, rnr_exhausted;
	uint32_t known; /* failures that came with their QP, and are yet to show in the counters */
	uint64_t known_usec;
};

struct port_failure {
	const struct peer *peer; /* only compared */
	uint64_t usec;
	uint64_t since_usec;
	struct mac_address mac; /* all zero if it is not known */
};

/* It stays when its device goes, with what was learned about it and its peers. */
struct port {
	struct port *next;
	char device[REPORT_DEVICE_MAX]; /* empty for addresses that no RDMA port leads to */
	struct port_id id;		/* valid while link.present */
	uint64_t device_id;
	uint8_t number;
	struct link link;
	mtu_code_t adapter_mtu;
	enum verdict verdict;
	struct learned_values learned;
	struct symptom symptoms[PORT_SYMPTOM_COUNT];
	uint64_t deadline_usec;

	struct peer *active; /* peers with connections, in the order of their turns to be checked */
	uint32_t active_count;
	uint32_t peer_count;
	uint32_t verdicts[VERDICT_COUNT]; /* how many peers have each as their own */
	uint64_t used_usec;		  /* when its latest connection began */
	uint8_t other_class;		  /* the latest traffic class in use that is not 0 */

	/* How far ahead of time each allowance of sweep.c has been spent. */
	uint64_t visits_usec, reads_usec, stall_checks_usec;
	uint64_t resent_usec;	 /* the latest sign of resends, early ones too */
	uint64_t resending_usec; /* when they began, after a quiet spell */

	uint64_t counters[COUNTER_COUNT]; /* their rise since we started */
	uint64_t rose_usec[COUNTER_COUNT];
	uint64_t poll_span_usec;
	uint64_t resends_before_usec; /* the rise of COUNTER_RESENDS before the latest */
	struct failure_search search;
	uint64_t refused_usec; /* when a QP last could not be set up, and which */
	uint32_t refused_qpn;
	uint32_t selftest_qps;	/* that are live; their resends say nothing of any peer */
	uint64_t selftest_usec; /* when one last began or ended */
	struct link_counters link_totals, link_rise;
	uint64_t link_asked_usec, link_read_usec;
	struct removed_address removed[REMOVED_ADDRESSES_MAX]; /* newest first */

	struct peer *last_responder; /* the last to answer a probe */
	uint64_t answered_usec;
	uint64_t unanswered_usec; /* when a peer that used to answer last did not */
	struct port_failure
		failures[PORT_FAILURES_TO_BLAME]; /* since the last answer, newest first */
	uint64_t suspected_usec;		  /* when they became enough */
	uint32_t asked_count; /* peers that were then asked, and may still clear the port */
	bool blamed;
	uint64_t out_since_usec; /* while down or blamed, if we saw it begin */
	uint64_t recovered_usec;
	uint64_t outage_usec; /* the length of the last one */
	bool was_blamed;      /* in that one, or in this; otherwise the link was down */

	uint64_t slow_since_usec; /* connects to slow_peers peers have been slow since then */
	uint32_t slow_peers;
	uint64_t connect_step_usec;

	uint64_t outages;
	uint64_t longest_outage_usec; /* its peers' too */
	struct history_entry timeline[PORT_TIMELINE];
};

#define PEERS_MAX 200000
#define UNCONFIRMED_MAX \
	16384 /* peers that RDMA has never worked with; more while they have connections */
#define PEER_TIMELINE 8

/* What only a peer with a history has. A time of 0 means "not so". */
struct peer_faults {
	uint64_t failed_usec;	/* the last failure since the last success */
	uint64_t attempt_usec;	/* when the last connect that timed out began, until explained */
	uint64_t silent_usec;	/* since when nothing has been answered */
	uint64_t blocked_usec;	/* since when IP is answered and RDMA is not */
	uint64_t began_usec;	/* when the last of those to end had begun */
	uint64_t returned_usec; /* when it ended */
	uint64_t outage_usec;	/* how long it lasted; 0 if it may have been no outage */
	uint64_t recheck_usec;	/* when to probe again */
	uint64_t read_usec;	/* when to read its QPs again */
	uint64_t investigated_usec; /* when a failure last had it probed */
	uint64_t resent_usec;	    /* the last rise of the counters that was counted against it */
	uint64_t proven_usec;	    /* when probes last showed path_mtu */
	uint64_t found_usec;	    /* when they last found anything wrong */
	struct findings findings;   /* what that was */
	struct investigation *investigations;
	struct mac_address old_mac; /* of its neighbour entry, when it fell silent */
	uint8_t rdma_lost;	    /* probes, in this silence */
	bool silence_is_sure : 1;   /* and not perhaps a filter's doing */
	bool resolving : 1;	    /* its neighbour is still to be resolved afresh */
	bool resolved : 1;	    /* it has been, in this silence */
	bool host_is_up : 1;	    /* that worked, although it is silent */
	bool mtu_by_udp : 1;	    /* of path_mtu; see struct findings */
	bool has_old_mac : 1;
	bool mac_moved : 1;	  /* the last silence ended with another MAC address */
	bool returning : 1;	  /* probes are yet to confirm that the outage was not mere loss */
	bool outage_measured : 1; /* it was followed to its end */
	uint64_t large_failed_usec; /* when a connection last failed above path_mtu */
	uint64_t lowered_usec;
	uint64_t connect_step_usec;
	uint64_t slow_usec;
	struct symptom symptoms[SYMPTOM_COUNT];
	struct history_entry mismatch;
	char mismatch_comm[REPORT_COMM_MAX];
	char victim_comm[REPORT_COMM_MAX]; /* whose connection failed last */
	uint32_t victim_pid;
	uint32_t failures;
	uint8_t failure_reason;
	mtu_code_t path_mtu; /* if less than the link's */
	struct history_entry timeline[PEER_TIMELINE];
};

struct peer_key {
	struct port *port;
	struct address address;
};

struct peer {
	UT_hash_handle hh;
	struct peer_key key;
	struct address local; /* of the latest connection, as are service and traffic_class */
	struct learned_values learned;
	struct peer_faults *faults;
	struct connection *connections; /* also those that have just ended */
	struct peer *prev, *next;	/* among its port's active peers, or the idle unconfirmed */
	struct peer *prev_waiting, *next_waiting; /* for a probe session */
	uint64_t answered_usec;
	uint64_t checked_usec; /* when a probe session was last asked for */
	uint64_t rdma_usec;    /* when it last answered over RDMA */
	uint64_t cleared_usec; /* when it last passed every probe while its port was resending */
	uint64_t stall_checked_usec;
	uint64_t struggled_usec; /* when a full-size QP to it last kept moving amid resends */
	uint64_t udp_usec;	 /* how far ahead of time its answers to UDP have been spent */
	uint32_t holders;	 /* investigations and requests that point to it */
	uint32_t slot;
	uint32_t timer; /* 1 + its place in the heap, or 0 */
	uint16_t service;
	uint16_t lid;
	uint8_t traffic_class;
	uint8_t verdict;
	uint8_t quiet_checks;	/* how often resends have had it checked for nothing */
	enum probe_depth depth; /* of the session that it waits for */
	mtu_code_t passed_mtu;	/* the largest ping that it has answered */
	mtu_code_t adapter_mtu;
	bool worked : 1;
	bool answers_ip : 1;
	bool answers_rdma : 1;
	bool rdma_tried : 1;
	bool filters_pings : 1;
	bool filters_large : 1;
	bool moving : 1;	/* its QPs had made progress when they were last read */
	bool asked : 1;		/* for its suspected port's sake */
	bool waiting : 1;	/* for a probe session */
	bool probing : 1;	/* it has one now */
	bool by_counters : 1;	/* its port's counters prompted the probe session */
	bool marked_silent : 1; /* in the table */
	bool idle_unconfirmed : 1;
};

struct peer_table {
	struct peer **slots; /* no gaps; a new peer takes the slot of the one it evicts */
	size_t count;
	struct peer_index *index; /* private to peer.c */
};

#define CONNECTIONS_MAX 262144
#define CONNECTION_LINGER_USEC (10 * USEC_PER_SEC)
#define CONNECTIONS_LINGERING_MAX 16384
#define CONNECTIONS_UNTRUSTED_MAX 16384

enum connection_state {
	CONNECTION_CONNECTING,
	CONNECTION_ESTABLISHED,
	CONNECTION_CLOSED,
	CONNECTION_FAILED,
};

/* Both kinds of id are the device's, not the port's. */
struct connection_key {
	uint64_t device_id; /* the kernel's index */
	uint64_t id;
};

/* What a QP's packet sequence numbers have shown. */
struct progress {
	uint64_t read_usec;    /* when they were last read */
	uint64_t still_usec;   /* since when they have been seen as they are */
	uint64_t sending_usec; /* since when it has been sending, with no resends on its port */
	uint32_t send_psn;     /* the highest: it goes back on each retry */
	uint32_t receive_psn;
	bool moving;  /* between the last two readings */
	bool moved;   /* ever */
	bool checked; /* its peer was probed for this standstill */
};

struct connection {
	UT_hash_handle by_qp, by_cm;
	struct connection_key qp_key, cm_key;
	struct port *port;
	struct peer *peer; /* NULL if that is not known, or only by an ordinary user's word */
	struct connection *prev, *next;			/* of the peer */
	struct connection *prev_in_line, *next_in_line; /* among the awaited, or the ended */
	const struct process *owner;			/* or null */
	struct progress progress;
	struct flow flow; /* flow.untrusted is about asked and applied */
	uint64_t serial;
	uint64_t started_usec;
	uint64_t seen_usec; /* by any source */
	uint64_t ended_usec;
	enum connection_state state;
	bool has_cm_id;
	bool has_values;
	bool found;	   /* in a dump, not as it was set up */
	bool carried_data; /* it was established once */
	bool unverified;   /* only an ordinary user says that it exists */
	bool awaited;	   /* its connect is young, and has had no answer yet */
	bool examined;	   /* its end has been looked at */
	bool doubtful;	   /* it ended while something may have been wrong */
	bool torn_down;	   /* that doubt was taken up, and may yet come to nothing */
	bool recorded;	   /* an investigation has taken it up as failed */
	bool is_selftest;  /* it counts in port->selftest_qps */
};

struct connection_table {
	struct connection *by_qp; /* oldest first */
	struct connection *by_cm;
	struct connection *awaited; /* oldest first */
	struct connection *ended;   /* they linger, as evidence and for late reports */
	size_t ended_count;
	size_t unverified_count;
	uint64_t serial;
};

/* None may call back into the diagnosis, except to read. */
struct diagnosis_ops {
	/* Returns a negative errno if it cannot be done, and then no event follows. */
	int (*act)(void *userdata, const struct action *action);
	/* @peer is NULL for the port's own history. */
	void (*notice)(void *userdata, const struct port *port, const struct peer *peer,
		       const struct history_entry *entry);
	/* A peer has just been added to the table, or is about to be evicted. */
	void (*listed)(void *userdata, const struct peer *peer, bool listed);
	/* An incident is new, or has changed. May be null. */
	void (*incident)(void *userdata, const struct incident *incident);
	/* Answers a call of diagnosis_probe(). */
	void (*probed)(void *userdata, const struct probe_report *report);
};

struct diagnosis_counters {
	uint64_t events;
	uint64_t connects;
	uint64_t connect_failures;
	uint64_t changes; /* of learned values */
	uint64_t probes;
	uint64_t qp_reads;
	uint64_t evicted;
	uint64_t untracked; /* peers and connections that there was no room for */
};

struct diagnosis {
	const struct diagnosis_ops *ops;
	void *userdata;
	struct config *config;
	uint64_t now_usec;
	uint64_t lost_usec;	     /* when events were last lost */
	uint64_t revisited_under[4]; /* the settings at the last walk over all peers */
	bool frozen;
	bool unsaved; /* something that the state file holds has changed */
	struct diagnosis_counters counters;

	struct port *ports;
	struct peer_table peers;
	struct connection_table connections;
	struct peer *waiting;		 /* for a probe session */
	struct probe_sessions *sessions; /* private to probe-session.c */
	struct process_table processes;
	struct incident_table *incidents;      /* private to incident-table.c */
	struct investigations *investigations; /* private to investigation.c */
};

/* Whether @then_usec, which is 0 for never, lies within the last @span_usec. */
static inline bool diagnosis_within(const struct diagnosis *diagnosis, uint64_t then_usec,
				    uint64_t span_usec)
{
	return then_usec && diagnosis->now_usec < then_usec + span_usec;
}

/* The earlier of @deadline_usec and @other_usec, unless that is 0. */
static inline uint64_t deadline_min(uint64_t deadline_usec, uint64_t other_usec)
{
	return other_usec ? MIN(deadline_usec, other_usec) : deadline_usec;
}

/*
 * An allowance that refills with time. @spent_usec says how far ahead of time it has been used, and
 * each use costs @cost_usec. Returns false if more than @burst uses would be owed.
 */
static inline bool allowance_take(const struct diagnosis *diagnosis, uint64_t *spent_usec,
				  uint64_t cost_usec, unsigned int burst)
{
	uint64_t spent = MAX(*spent_usec, diagnosis->now_usec) + cost_usec;

	if (spent > diagnosis->now_usec + burst * cost_usec)
		return false;
	*spent_usec = spent;
	return true;
}
