/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * All that passes between the sources and the diagnosis. Events go down, into diagnosis_handle().
 * Actions come back: a probe to send, or something to read. What an action finds is an event again,
 * which is never delivered from inside the call that asked for it.
 */
#pragma once

#include "table/drivers.h"
#include "table/report.h"

enum event_type : uint8_t {
	EVENT_PORT,	    /* link: a port appeared, changed, was renamed or went */
	EVENT_COUNTERS,	    /* counters: some rose */
	EVENT_CONNECTING,   /* flow: we sent a CM request, or accepted one */
	EVENT_CONNECTED,    /* flow.cm_id */
	EVENT_REJECTED,	    /* flow.cm_id, flow.reason */
	EVENT_TIMED_OUT,    /* flow.cm_id */
	EVENT_CLOSED,	    /* flow.cm_id */
	EVENT_UNRESOLVED,   /* flow.peer, flow.local, flow.error: no neighbour, route or path */
	EVENT_QP_READY,	    /* flow: a hook or the trace probe saw a QP's attributes */
	EVENT_QP_REFUSED,   /* flow, with error and GID: a QP without the CM failed at RTR */
	EVENT_QP_ERROR,	    /* flow.qpn, flow.error: its driver, not its owner, failed it */
	EVENT_QP_DESTROYED, /* flow.qpn */
	EVENT_CM_FOUND,	    /* flow: in a dump */
	EVENT_QP_FOUND,	 /* flow.qpn, qp_state, pid and PSNs: in a dump, or after ACTION_READ_QP */
	EVENT_DUMP_DONE, /* dump: the port has no QPs but those just found */
	EVENT_LOST,	 /* some events before this one are missing */
	EVENT_PROBE,	 /* probe: how one ended */
	EVENT_NAMES,	 /* names: an InfiniBand peer's LID and adapter */
	EVENT_ADAPTER,	 /* adapter_mtu: the MTU that suits the port's own adapter */
	EVENT_ADDRESS,	 /* address: one of the port's own came or went */
	EVENT_LINK_COUNTERS, /* link_counters: after ACTION_READ_LINK */
	EVENT_PROCESS,	     /* process: who a pid is; before or after the events that name it */
};

/* A local port, as the kernel numbers it. A rename of the device leaves this as it is. */
struct port_id {
	uint32_t device_index;
	uint8_t number; /* from 1; 0 stands for no RDMA port at all */
};

static inline bool port_id_equal(struct port_id a, struct port_id b)
{
	return a.device_index == b.device_index && a.number == b.number;
}

struct link {
	bool present;
	bool active;
	bool infiniband;
	mtu_code_t mtu;
	time_exponent_t ack_delay;
	enum driver driver;
	char device[REPORT_DEVICE_MAX];
};

enum qp_state : uint8_t {
	QP_NOT_READY,
	QP_READY,
	QP_FAILED,
	QP_GONE, /* ACTION_READ_QP found no QP of that number */
};

/* What the port's GID table has at the index that a QP names. */
enum gid_kind : uint8_t {
	GID_UNKNOWN, /* and so is the index */
	GID_EMPTY,   /* or beyond the table */
	GID_INFINIBAND,
	GID_ROCE_V1,
	GID_ROCE_V2,
};

struct flow {
	struct address peer; /* null for a QP that is addressed by an unknown LID */
	struct address local;
	uint32_t cm_id;
	uint32_t qpn;
	uint32_t remote_qpn; /* 0 from the trace */
	uint32_t pid;	     /* 0 for the kernel */
	uint32_t send_psn, receive_psn;
	uint16_t service;
	uint16_t reason; /* of a reject */
	uint16_t error;	 /* an errno; of EVENT_QP_ERROR: ETIMEDOUT for retries, ENOBUFS for RNR, or
			    EIO if the reason is not known */
	uint16_t lid;	 /* of a peer without a GID; the daemon finds the GID by it */
	uint16_t gid_index;
	enum gid_kind gid_kind;
	uint8_t traffic_class;
	enum qp_state qp_state;
	bool has_psns;
	bool cm;
	bool passive;
	bool observed;	/* by the trace probe, which a hook's report outranks */
	bool untrusted; /* an ordinary user's word: it is shown, and is no evidence */
	struct qp_values asked;
	struct qp_values applied;
	char comm[REPORT_COMM_MAX]; /* for a kernel client, its module */
};

constexpr uint32_t UID_UNKNOWN = UINT32_MAX;

/* The texts end in a NUL, and may hold any other byte. */
struct process {
	uint32_t pid;
	uint32_t uid;
	char comm[REPORT_COMM_MAX];
	char job[64]; /* a Slurm job's number, a pod's UID, or empty */
	char cgroup[256];
};

enum probe_kind : uint8_t {
	PROBE_PING,    /* an ICMP echo request; on InfiniBand, a management datagram */
	PROBE_UDP,     /* to a closed port; an ICMP error from the peer itself is the answer */
	PROBE_RDMA,    /* a management datagram to the peer's QP 1 */
	PROBE_ROUTE,   /* sends nothing, but looks up the route and the neighbour entry */
	PROBE_RESOLVE, /* the same, and then has a dynamic neighbour entry resolved afresh */
};

constexpr mtu_code_t PROBE_SMALL = 0; /* in place of an MTU code */
constexpr unsigned int PROBE_PATHS_MAX = 64;

/*
 * Each is sent once, in the order given. The source of RDMA probes holds back those that a peer
 * might not bear: see base/probe-guard.h.
 */
struct probe {
	struct address peer;
	struct address local; /* null: the address that the port would use */
	uint32_t token;	      /* comes back with the result */
	struct port_id port;
	enum probe_kind kind;
	mtu_code_t size; /* pings and UDP: as long as a RoCE packet of this MTU, or PROBE_SMALL */
	uint8_t traffic_class;
	uint8_t path; /* RDMA: each number below PROBE_PATHS_MAX has a UDP source port of its own */
	bool infiniband;
};

enum probe_result : uint8_t {
	PROBE_ANSWERED,
	PROBE_LOST,	  /* also if there is no neighbour to send it to */
	PROBE_VOID,	  /* it could not be sent, which says nothing about the peer */
	PROBE_FRAGMENTED, /* answered, but in fragments */
	PROBE_HELD,	  /* it was not sent, to spare the peer */
};

enum neighbour_state : uint8_t {
	NEIGHBOUR_NONE, /* there is no entry, or it is being resolved */
	NEIGHBOUR_FAILED,
	NEIGHBOUR_DYNAMIC,
	NEIGHBOUR_STATIC,
};

struct mac_address {
	uint8_t bytes[6];
};

/* The way to a peer through one port. */
struct route {
	bool exists; /* the peer is in a subnet of the port, or a route through it leads there */
	bool has_gateway; /* then the neighbour is the gateway */
	bool has_gid;
	uint16_t gid_index; /* the port's RoCE v2 GID for the source address that suits the peer */
	struct port_id other; /* if there is no route: another RDMA port that has one, if any */
	enum neighbour_state neighbour;
	struct mac_address mac; /* as it was before PROBE_RESOLVE */
};

struct probe_answer {
	uint32_t token;
	enum probe_result result;
	uint32_t round_trip_usec;
	uint16_t source_port; /* RDMA on RoCE, answered or not; 0 if it is not known */
	struct route route;   /* PROBE_ROUTE and PROBE_RESOLVE, if answered */
};

enum link_counter : uint8_t {
	LINK_PAUSES,   /* pause and PFC frames, in both directions */
	LINK_ERRORS,   /* symbol, CRC and uncorrected FEC errors */
	LINK_TOO_LONG, /* frames that were dropped for their length */
	LINK_DISCARDS,
	LINK_DOWNS,
	LINK_COUNTER_COUNT,
};

struct link_counters {
	uint64_t total[LINK_COUNTER_COUNT]; /* 0 where the driver has none */
	char down_reason[64];		    /* why the link is down, where the driver says */
};

struct event {
	enum event_type type;
	uint64_t usec;		/* when it happened; sources may lag behind each other */
	struct port_id port_id; /* EVENT_LOST, EVENT_PROBE and EVENT_PROCESS have none */
	union {
		struct link link;
		struct flow flow;
		struct {
			uint64_t rise[COUNTER_COUNT];
			uint64_t span_usec; /* since they were last read */
		} counters;
		struct {
			uint64_t started_usec;
			bool with_cm_ids;
		} dump;
		struct probe_answer probe;
		struct {
			struct address gid;
			uint16_t lid;
			mtu_code_t adapter_mtu;
		} names;
		mtu_code_t adapter_mtu;
		struct {
			struct address address;
			bool present;
			bool has_gid;
			uint16_t gid_index; /* its RoCE v2 GID */
		} address;
		struct link_counters link_counters;
		const struct process *process; /* valid during the call */
	};
};

enum action_type : uint8_t {
	ACTION_PROBE,	  /* probe: exactly one EVENT_PROBE follows, unless the action fails */
	ACTION_READ_QP,	  /* qpn: EVENT_QP_FOUND follows, if the adapter answers */
	ACTION_READ_LINK, /* EVENT_LINK_COUNTERS follows, if the driver has any */
};

struct action {
	enum action_type type;
	struct port_id port_id;
	union {
		struct probe probe;
		uint32_t qpn;
	};
};
