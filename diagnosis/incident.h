/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The record of something that went wrong for a connection, and the result of a probe that was
 * asked for. Both hold facts only: report/incident.h turns them into fields and sentences.
 *
 * An incident is announced when its cause is known, or as "unknown" after 3 s. For some minutes it
 * may be announced again under the same serial number, with a higher count or a better cause. Each
 * announcement is the whole record and replaces the one before. A change of the count alone is
 * announced at most once a second.
 */
#pragma once

#include "diagnosis/event.h"

enum cause : uint8_t {
	CAUSE_UNKNOWN,
	CAUSE_PEER_DOWN,
	CAUSE_OUTAGE,
	CAUSE_NEVER_REACHED,
	CAUSE_PEER_PROCESS_GONE,
	CAUSE_RDMA_BLOCKED,
	CAUSE_CLASS_BLOCKED,
	CAUSE_BAD_PATH,
	CAUSE_LOSS,
	CAUSE_MTU,
	CAUSE_NO_ROUTE,
	CAUSE_WRONG_GID,
	CAUSE_STALE_NEIGHBOUR,
	CAUSE_ADDRESS_REMOVED,
	CAUSE_LOCAL_PORT,
	CAUSE_RECEIVER_NOT_READY,
	CAUSE_OVERLOADED,
	CAUSE_NO_LISTENER,
	CAUSE_COUNT,
};

extern const char *const cause_names[CAUSE_COUNT];

/* What happened to the connection. */
enum failure : uint8_t {
	FAILURE_NONE, /* it lived */
	FAILURE_RETRIES_EXHAUSTED,
	FAILURE_RNR_EXHAUSTED,
	FAILURE_QP_ERROR,  /* of a working QP, for no known reason */
	FAILURE_TORN_DOWN, /* by its owner, while the peer could not be reached */
	FAILURE_CONNECT_TIMEOUT,
	FAILURE_CONNECT_ABANDONED,
	FAILURE_REJECTED,
	FAILURE_UNRESOLVED,
	FAILURE_QP_REFUSED,
	FAILURE_COUNT,
};

extern const char *const failure_names[FAILURE_COUNT];

/* What one session of probes says of RDMA on the way to a peer. */
enum reachability : uint8_t {
	REACH_UNTESTED,
	REACH_SILENT,	     /* nothing was answered */
	REACH_IP_ONLY,	     /* IP is answered, and no RDMA probe could be sent */
	REACH_RDMA_BLOCKED,  /* IP is answered, and RDMA in no class */
	REACH_CLASS_BLOCKED, /* RDMA is answered only in another class */
	REACH_BAD_PATH,	     /* some source ports are always lost */
	REACH_RDMA,
};

static inline bool reach_is_blocked(enum reachability reach)
{
	return reach >= REACH_RDMA_BLOCKED && reach <= REACH_BAD_PATH;
}

/* The CM's reasons for a reject that we tell apart; IBTA 12.6.7.2 has them all. */
constexpr uint16_t REJECT_INVALID_SERVICE = 8;
constexpr uint16_t REJECT_INVALID_PATH_MTU = 26;
constexpr uint16_t REJECT_BY_PROGRAM = 28;

struct probe_count {
	uint16_t sent, answered;
};

constexpr unsigned int FINDINGS_PORTS_MAX = 8;

/* What one session of probes found. */
struct findings {
	enum reachability reach;
	bool deep;	  /* it looked for loss on every path and at every size */
	bool undecided;	  /* something that could not be tried yet would tell more */
	bool unchanged;	  /* one probe showed that the known fault is still there */
	bool interrupted; /* for a moment everything was lost, and then nothing */
	uint8_t traffic_class;
	uint8_t other_class;	  /* the one that it is compared with */
	struct probe_count ip;	  /* pings of a size that passes, where they were counted */
	struct probe_count rdma;  /* in the traffic class */
	uint32_t round_trip_usec; /* the shortest; by RDMA, if that was answered */
	uint8_t lost;		  /* at random, there or back */
	uint8_t loss_percent;
	uint8_t large_loss_percent; /* of full-size pings, while smaller ones pass */

	uint8_t paths, paths_answered;
	uint8_t lost_path;
	uint16_t lost_ports[FINDINGS_PORTS_MAX]; /* the first source ports that are always lost */

	mtu_code_t link_mtu;
	mtu_code_t mtu;	    /* the largest that was seen to pass, or 0 */
	bool mtu_limited;   /* larger ones are shown not to pass */
	bool mtu_by_udp;    /* with no pings to compare, which is a weaker proof */
	bool large_lost;    /* they are lost, but that may be a filter's or a queue's doing */
	bool filters_large; /* large pings are lost, and large datagrams pass */
	bool filters_pings;
	bool answers_udp; /* though it is silent to ping and RDMA */

	bool has_route; /* it was looked up */
	struct route route;
	struct mac_address old_mac; /* for stale-neighbour */
};

/* One lost probe may be chance. */
static inline bool findings_show_loss(const struct findings *findings)
{
	return findings->lost >= 2 || findings->large_loss_percent;
}

static inline bool findings_are_clean(const struct findings *findings)
{
	return (findings->reach == REACH_RDMA || findings->reach == REACH_IP_ONLY) &&
	       !findings->lost && !findings->large_loss_percent && !findings->large_lost &&
	       !findings->interrupted;
}

constexpr unsigned int SUSPECTS_MAX = 16;
constexpr unsigned int PIDS_MAX = 16;

struct incident {
	uint64_t serial;	  /* from 1, in this run of the daemon */
	uint32_t revision;	  /* 0 when it is first announced */
	bool cause_is_new;	  /* at first, and when the cause has changed: worth a log entry */
	uint64_t usec, last_usec; /* the first and the last failure, on the monotonic clock */
	uint32_t count;		  /* of connections */
	enum cause cause;
	enum failure failure;

	char device[REPORT_DEVICE_MAX]; /* empty if no RDMA port leads to the peer */
	uint8_t port;
	bool infiniband;
	struct flow flow;	/* the first connection; flow.peer is null if it is not known */
	struct address peer_ip; /* on InfiniBand, if it is known */
	struct address suspects[SUSPECTS_MAX];
	uint32_t suspect_count;	 /* may be more than are listed */
	struct process process;	 /* pid 0 and a comm for a kernel client */
	uint32_t pids[PIDS_MAX]; /* of the equal processes that were hurt; the rest are 0 */
	char rule[64];

	/* Times are 0 where they are not known or do not apply. */
	uint64_t budget_usec; /* how long the QP lasts without an ACK; USEC_NEVER if for ever */
	uint64_t waited_usec; /* how long the connect, or the owner who tore it down, waited */
	uint64_t silent_usec; /* how long the peer had been silent when the cause was found */
	uint64_t outage_usec; /* its whole length, once it is over */

	struct findings findings;
	bool peer_ignores_probes; /* it has never answered an RDMA probe, though RDMA worked */
	bool answered_throughout; /* also while the connection was still trying */
	bool class_unknown;	  /* the QP's set-up was not seen, so it is probed in class 0 */
	bool congestion;	  /* the port's congestion counters rose */
	bool probes_off;
	bool link_down;			      /* for local-port; otherwise it reaches nobody */
	bool address_back;		      /* for address-removed, at findings.route.gid_index */
	struct link_counters link;	      /* their rise since they were read before */
	char other_device[REPORT_DEVICE_MAX]; /* that of findings.route.other */
};

struct probe_request {
	uint64_t cookie;	/* comes back in the report */
	struct port_id port_id; /* the caller finds it by the route; number 0 if there is none */
	struct address peer;
	uint8_t traffic_class;
	uint8_t paths; /* 1 to PROBE_PATHS_MAX */
	bool learn;
};

struct probe_report {
	struct probe_request request;
	bool ok;
	bool learned; /* a smaller MTU is held for the peer */
	/* With failure FAILURE_NONE. Its cause counts only if the peer is not ok. */
	struct incident incident;
};
