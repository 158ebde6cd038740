// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "report/incident.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/address.h"
#include "table/codes.h"

/* To a tenth of a second, which is as well as any of these times is known. */
static struct short_text format_rough(uint64_t usec)
{
	return format_usec(usec < USEC_PER_SEC ? usec - usec % USEC_PER_MSEC
					       : usec - usec % (100 * USEC_PER_MSEC));
}

static struct short_text format_mac(const struct mac_address *mac)
{
	const uint8_t *b = mac->bytes;
	struct short_text out;

	snprintf(out.text, sizeof(out.text), "%02x:%02x:%02x:%02x:%02x:%02x", b[0], b[1], b[2],
		 b[3], b[4], b[5]);
	return out;
}

static struct short_text format_port(const char *device, uint8_t number)
{
	struct short_text out;

	snprintf(out.text, sizeof(out.text), "%.56s/%u", device, number);
	text_sanitize(out.text);
	return out;
}

static unsigned int dscp(uint8_t traffic_class)
{
	return traffic_class >> 2;
}

static void say_failure(const struct incident *incident, struct text_buffer *out)
{
	const struct flow *flow = &incident->flow;

	switch (incident->failure) {
	case FAILURE_RETRIES_EXHAUSTED:
		say(out, "A QP ran out of retries (status 12)");
		if (incident->budget_usec && incident->budget_usec != USEC_NEVER)
			say(out, ", with a budget of at most %s",
			    format_rough(incident->budget_usec).text);
		break;
	case FAILURE_RNR_EXHAUSTED:
		say(out, "A QP ran out of RNR retries (status 13)");
		break;
	case FAILURE_QP_ERROR:
		say(out, "The driver put a QP into the error state");
		break;
	case FAILURE_TORN_DOWN:
		say(out, "A connection was closed by its owner while it could not get through");
		if (incident->waited_usec)
			say(out, ", after %s", format_rough(incident->waited_usec).text);
		break;
	case FAILURE_CONNECT_TIMEOUT:
		say(out, "A connect timed out after %s", format_rough(incident->waited_usec).text);
		break;
	case FAILURE_CONNECT_ABANDONED:
		say(out, "%s connect was given up after %s", flow->passive ? "An accepted" : "A",
		    format_rough(incident->waited_usec).text);
		break;
	case FAILURE_REJECTED:
		say(out, "A connect was rejected with reason %u", flow->reason);
		break;
	case FAILURE_UNRESOLVED:
		say(out, "The peer's address or path could not be resolved");
		break;
	case FAILURE_QP_REFUSED:
		say(out, "ibv_modify_qp failed");
		break;
	default:
		return;
	}
	if (flow->error && incident->failure >= FAILURE_UNRESOLVED)
		say(out, " (error %u, %s)", flow->error, strerrorname_np(flow->error) ?: "unknown");
	say(out, ". ");
}

void findings_say_block(const struct findings *f, struct text_buffer *out)
{
	if (f->reach == REACH_CLASS_BLOCKED) {
		say(out,
		    "RDMA probes with DSCP %u (traffic class %u) are all lost, while those with DSCP %u are answered",
		    dscp(f->traffic_class), f->traffic_class, dscp(f->other_class));
	} else if (f->reach == REACH_BAD_PATH) {
		say(out,
		    "RDMA probes are always lost on %u of %u paths, and answered on the others",
		    f->paths - f->paths_answered, f->paths);
		for (size_t i = 0; i < FINDINGS_PORTS_MAX && f->lost_ports[i]; i++)
			say(out, "%s%u", i ? ", " : "; the UDP source ports that are lost include ",
			    f->lost_ports[i]);
	} else {
		say(out, "the peer answers %s, but none of %u RDMA probes on %u path%s",
		    f->filters_pings ? "IP" : "ping", f->rdma.sent, f->paths,
		    f->paths == 1 ? "" : "s");
		if (f->other_class != f->traffic_class)
			say(out, " with DSCP %u, nor any with DSCP %u", dscp(f->traffic_class),
			    dscp(f->other_class));
	}
}

void link_counters_say(const struct link_counters *rise, struct text_buffer *out)
{
	static const char *const names[LINK_COUNTER_COUNT] = {
		[LINK_PAUSES] = "pause frames",	     [LINK_ERRORS] = "symbol or FEC errors",
		[LINK_TOO_LONG] = "overlong frames", [LINK_DISCARDS] = "discards",
		[LINK_DOWNS] = "link failures",
	};
	bool any = false;

	for (int i = 0; i < LINK_COUNTER_COUNT; i++) {
		if (!rise->total[i])
			continue;
		say(out, "%s%" PRIu64 " %s", any ? ", " : "; this port has lately counted ",
		    rise->total[i], names[i]);
		any = true;
	}
}

static void say_outcome(const struct incident *incident, struct text_buffer *out)
{
	if (incident->failure == FAILURE_NONE && incident->outage_usec)
		say(out, ", and the connection lived");
}

static void say_outage(const struct incident *incident, struct text_buffer *out)
{
	if (incident->outage_usec)
		say(out, "the peer could not be reached for %s and then came back",
		    format_rough(incident->outage_usec).text);
	else
		say(out, "the peer could not be reached for a while and then came back");
	say_outcome(incident, out);
}

static void say_loss(const struct incident *incident, struct text_buffer *out)
{
	const struct findings *f = &incident->findings;

	if (f->lost >= 2)
		say(out, "%u%% of %s were lost at random", f->loss_percent,
		    f->reach == REACH_RDMA ? "RDMA probes" : "pings");
	else if (f->large_loss_percent)
		say(out,
		    "%u%% of full-size probes were lost while smaller ones passed, as in a full queue",
		    f->large_loss_percent);
	else
		say(out, "probes pass now");
	if (incident->congestion)
		say(out, "; the port's congestion counters rose");
	link_counters_say(&incident->link, out);
}

static void say_mtu(const struct incident *incident, struct text_buffer *out)
{
	const struct findings *f = &incident->findings;
	uint32_t own = mtu_bytes(incident->flow.applied.mtu);

	if (incident->failure == FAILURE_REJECTED)
		say(out, "the peer does not accept the MTU");
	else if (f->mtu_limited)
		say(out,
		    "the path carries MTU %u and loses larger packets, though the link carries %u",
		    mtu_bytes(f->mtu), mtu_bytes(f->link_mtu));
	else
		say(out, "the link carries MTU %u", mtu_bytes(f->mtu));
	if (own)
		say(out, "; the QP had %u", own);
}

static void say_no_route(const struct incident *incident, struct text_buffer *out)
{
	if (!incident->port)
		say(out, "no route leads to the peer through any RDMA port");
	else if (incident->infiniband)
		say(out, "the SA knows the peer, but has no path to it from %s",
		    format_port(incident->device, incident->port).text);
	else
		say(out,
		    "the peer is in no subnet of %s, and no route through that port leads there",
		    format_port(incident->device, incident->port).text);
	if (incident->other_device[0])
		say(out, "; %s does reach it",
		    format_port(incident->other_device, incident->findings.route.other.number)
			    .text);
}

static void say_wrong_gid(const struct incident *incident, struct text_buffer *out)
{
	const struct flow *flow = &incident->flow;

	say(out, "the source GID");
	if (flow->gid_kind != GID_UNKNOWN)
		say(out, " at index %u", flow->gid_index);
	if (flow->gid_kind == GID_EMPTY)
		say(out, " is empty");
	else if (address_is_ipv4(&flow->local) != address_is_ipv4(&flow->peer))
		say(out, " is %s, which is of another address family than the peer",
		    address_format(&flow->local).text);
	else if (flow->gid_kind == GID_ROCE_V1)
		say(out, " is for RoCE v1, which does not cross the router on the way to the peer");
	else
		say(out, " is %s, which is link-local, and the peer's address is not",
		    address_format(&flow->local).text);
}

static void say_local_port(const struct incident *incident, struct text_buffer *out)
{
	char reason[sizeof(incident->link.down_reason)];

	text_copy(reason, sizeof(reason), incident->link.down_reason, sizeof(reason));
	say(out, incident->link_down ? "the link of %s was down" : "nobody answered on %s",
	    format_port(incident->device, incident->port).text);
	if (incident->outage_usec) {
		say(out, " for %s", format_rough(incident->outage_usec).text);
		say_outcome(incident, out);
	}
	if (reason[0])
		say(out, "; the driver's reason is \"%s\"", reason);
	link_counters_say(&incident->link, out);
}

static void say_passed(const struct findings *f, struct text_buffer *out)
{
	say(out, "%u of %u RDMA probes with DSCP %u were answered, on %u path%s", f->rdma.answered,
	    f->rdma.sent, dscp(f->traffic_class), f->paths_answered,
	    f->paths_answered == 1 ? "" : "s");
}

/* What was ruled out, or why nothing could be. */
static void say_unknown(const struct incident *incident, struct text_buffer *out)
{
	const struct findings *f = &incident->findings;

	if (incident->failure == FAILURE_REJECTED)
		say(out, incident->flow.reason == REJECT_BY_PROGRAM
				 ? "a program refused it, so the network is not at fault"
				 : "that is an answer, so the network is not at fault");
	else if (incident->failure == FAILURE_QP_ERROR)
		say(out,
		    "only the program was told why; a refused request can do that, such as one with a bad key, or one to a peer whose job is just ending");
	else if (address_is_null(&incident->flow.peer))
		say(out, "its peer is not known");
	else if (incident->probes_off)
		say(out, "probes are off, so nothing could be ruled out");
	else if (f->reach == REACH_RDMA)
		say_passed(f, out);
	else if (f->reach == REACH_IP_ONLY)
		say(out, "the peer answers IP, but %s",
		    incident->peer_ignores_probes ? "it has never answered an RDMA probe"
						  : "no RDMA probe could be sent");
	else if (f->reach == REACH_SILENT)
		say(out, "probes get no answer, but that may be a filter's doing");
	else
		say(out, "probes have not shown anything yet");
	if (f->reach == REACH_RDMA && incident->class_unknown)
		say(out,
		    "; but rdmatuned did not see the QP being set up, so its traffic class is not known, and may be blocked");
	else if (f->reach == REACH_RDMA && incident->failure == FAILURE_RETRIES_EXHAUSTED)
		say(out, "; no lasting fault is on the way, but a brief one is not ruled out");
	if (f->mtu_limited && !mtu_is_size(incident->flow.applied.mtu))
		say(out, "; the path carries MTU %u, and the QP's is not known", mtu_bytes(f->mtu));
	if (f->large_lost)
		say(out,
		    "; large probes are lost, which a filter, a full queue or a small MTU may do");
}

static void say_cause(const struct incident *incident, struct text_buffer *out)
{
	const struct findings *f = &incident->findings;

	switch (incident->cause) {
	case CAUSE_PEER_DOWN:
		say(out, "the peer used to answer, and now answers neither ping nor RDMA");
		if (incident->silent_usec)
			say(out, "; it had been silent for %s when this was recorded",
			    format_rough(incident->silent_usec).text);
		break;
	case CAUSE_OUTAGE:
		say_outage(incident, out);
		break;
	case CAUSE_NEVER_REACHED:
		say(out, "that address has answered neither ping nor RDMA since rdmatuned started");
		break;
	case CAUSE_PEER_PROCESS_GONE:
		say(out,
		    "the way to the peer was open while the QP was still trying, and afterwards ");
		say_passed(f, out);
		break;
	case CAUSE_RDMA_BLOCKED:
	case CAUSE_CLASS_BLOCKED:
	case CAUSE_BAD_PATH:
		findings_say_block(f, out);
		if (incident->outage_usec)
			say(out, "; that ended after %s", format_rough(incident->outage_usec).text);
		break;
	case CAUSE_LOSS:
		say_loss(incident, out);
		break;
	case CAUSE_MTU:
		say_mtu(incident, out);
		break;
	case CAUSE_NO_ROUTE:
		say_no_route(incident, out);
		break;
	case CAUSE_WRONG_GID:
		say_wrong_gid(incident, out);
		break;
	case CAUSE_STALE_NEIGHBOUR:
		say(out,
		    "the neighbour entry had %s, where nothing answered; resolved afresh it has %s, and the peer answers",
		    format_mac(&f->old_mac).text, format_mac(&f->route.mac).text);
		break;
	case CAUSE_ADDRESS_REMOVED:
		say(out, "the local address %s was removed while it was in use",
		    address_format(&incident->flow.local).text);
		if (incident->address_back)
			say(out, "; it is back, at GID index %u", f->route.gid_index);
		break;
	case CAUSE_LOCAL_PORT:
		say_local_port(incident, out);
		break;
	case CAUSE_RECEIVER_NOT_READY:
		say(out, "the peer answered each time that it had no receive posted");
		if (incident->flow.applied.rnr_retry <= RETRY_MAX)
			say(out, ", and the QP at this end had rnr_retry %u",
			    incident->flow.applied.rnr_retry);
		break;
	case CAUSE_OVERLOADED:
		say(out, "meanwhile the peer answered probes or other connects");
		break;
	case CAUSE_NO_LISTENER:
		say(out, "nothing listens on port %u there", incident->flow.service);
		break;
	default:
		say_unknown(incident, out);
	}
}

struct text_buffer incident_evidence(const struct incident *incident)
{
	struct text_buffer out = { "" };
	size_t start;

	say_failure(incident, &out);
	start = strlen(out.text);
	say_cause(incident, &out);
	out.text[start] = (char)toupper((unsigned char)out.text[start]);
	if (incident->findings.answers_udp)
		say(&out,
		    "; it does answer a UDP datagram, so a firewall is more likely than a dead host");
	say(&out, ".");
	return out;
}

static const char *const advice[CAUSE_COUNT] = {
	[CAUSE_UNKNOWN] =
		"Read the program's own messages at both ends, and run \"rdmatunectl why\" on the peer.",
	[CAUSE_PEER_DOWN] = "Check the peer, its cable and its switch port.",
	[CAUSE_OUTAGE] =
		"Look for a link flap, a reboot or a switch event on the way to the peer at that time.",
	[CAUSE_NEVER_REACHED] =
		"Check that the address is right, that the peer is up, and that both ends are in the same VLAN or partition.",
	[CAUSE_PEER_PROCESS_GONE] =
		"Look at the job on the peer, not at the network: its process has ended, or has destroyed its QP.",
	[CAUSE_RDMA_BLOCKED] =
		"Check that UDP port 4791 is open in both directions, that both ends use RoCE v2, and that the peer's RDMA driver is loaded.",
	[CAUSE_CLASS_BLOCKED] =
		"Check the ACLs, the DSCP trust and the PFC settings for that class on each switch, or give the job a class that passes.",
	[CAUSE_BAD_PATH] =
		"One member of an ECMP group or a bond drops packets. Trace the route with UDP port 4791 and one of those source ports to find it.",
	[CAUSE_LOSS] =
		"Look for discards and symbol errors along the path, and check PFC and ECN for this traffic class.",
	[CAUSE_MTU] =
		"Raise the MTU of the hop or the peer that drops large frames, or give the program an MTU that fits.",
	[CAUSE_NO_ROUTE] =
		"Have the job use a port that reaches the peer, or add a route through this one.",
	[CAUSE_WRONG_GID] =
		"Give the job the GID index of a RoCE v2 address that reaches the peer.",
	[CAUSE_STALE_NEIGHBOUR] =
		"Find out why the peer's MAC address changed, or whether two hosts answer for its address. Connections from before may have to be made again.",
	[CAUSE_ADDRESS_REMOVED] =
		"Find what removed the address, such as a DHCP lease or a network manager, and make the connections again.",
	[CAUSE_LOCAL_PORT] = "Check this host's cable, transceiver and switch port.",
	[CAUSE_RECEIVER_NOT_READY] =
		"Have the receiver post buffers sooner. The count of RNR retries is this end's, and with rdma_cm the peer grants it; the wait between them is the peer's \"rnr_timer\".",
	[CAUSE_OVERLOADED] =
		"Spread the connects out, or give the rule a longer \"connect.timeout\" or an \"adapt.connect_max\".",
	[CAUSE_NO_LISTENER] = "Start the service on the peer, or correct the port or the address.",
};

static const char *const infiniband_advice[CAUSE_COUNT] = {
	[CAUSE_RDMA_BLOCKED] =
		"The peer's adapter answers, but its kernel or the data lanes do not. Check that the peer is not hung, and the SL-to-VL tables.",
	[CAUSE_LOSS] = "Look for discards and symbol errors along the path, with ibqueryerrors.",
	[CAUSE_NO_ROUTE] =
		"Check that both ports share a partition, with \"smpquery pkeys\" and in partitions.conf.",
	[CAUSE_WRONG_GID] = "Give the job GID index 0.",
	[CAUSE_LOCAL_PORT] = "Check this host's cable and switch port, and the subnet manager.",
};

struct text_buffer incident_advice(const struct incident *incident)
{
	const char *special = incident->infiniband ? infiniband_advice[incident->cause] : nullptr;
	const struct findings *f = &incident->findings;
	struct text_buffer out = { "" };

	if (f->answers_udp &&
	    (incident->cause == CAUSE_PEER_DOWN || incident->cause == CAUSE_NEVER_REACHED))
		special = advice[CAUSE_RDMA_BLOCKED];
	if (incident->cause == CAUSE_WRONG_GID && !special && f->has_route && f->route.has_gid)
		say(&out,
		    "Use GID index %u, for example with NCCL_IB_GID_INDEX or UCX_IB_GID_INDEX.",
		    f->route.gid_index);
	else
		say(&out, "%s", special ?: advice[incident->cause]);
	if (!incident->outage_usec || incident->cause == CAUSE_STALE_NEIGHBOUR)
		return out;
	if (incident->failure == FAILURE_RETRIES_EXHAUSTED)
		say(&out, " A \"survive\" above %s in its rule would have saved the connection.",
		    format_rough(incident->outage_usec).text);
	else if (incident->failure == FAILURE_TORN_DOWN)
		say(&out, " To ride it out, the program's own timer must be longer than %s.",
		    format_rough(incident->outage_usec).text);
	return out;
}

static void write_address(struct writer *w, const char *name, const struct address *address)
{
	w->string(w, name, address_is_null(address) ? nullptr : address_format(address).text);
}

/* Null if it is empty. */
static void write_text(struct writer *w, const char *name, const char *text, size_t size)
{
	char safe[sizeof(((struct process *)nullptr)->cgroup)];

	w->string(w, name, text[0] ? text_copy(safe, sizeof(safe), text, size) : nullptr);
}

static void write_place(struct writer *w, const struct incident *incident)
{
	write_text(w, "device", incident->device, sizeof(incident->device));
	w->number(w, "port", incident->port ?: NUMBER_NONE);
	w->number(w, "traffic_class",
		  incident->class_unknown ? NUMBER_NONE : incident->flow.traffic_class);
}

static void write_suspects(struct writer *w, const struct incident *incident)
{
	struct short_text texts[SUSPECTS_MAX];
	const char *values[SUSPECTS_MAX];
	size_t count = 0;

	for (; count < MIN(incident->suspect_count, SUSPECTS_MAX); count++) {
		texts[count] = address_format(&incident->suspects[count]);
		values[count] = texts[count].text;
	}
	w->strings(w, "suspects", values, count);
	w->number(w, "suspect_count", incident->suspect_count);
}

static void write_victim(struct writer *w, const struct incident *incident)
{
	const struct process *process = &incident->process;
	char texts[PIDS_MAX][sizeof("4294967295")];
	const char *values[PIDS_MAX];
	size_t count = 0;

	for (; count < PIDS_MAX && incident->pids[count]; count++) {
		snprintf(texts[count], sizeof(texts[count]), "%" PRIu32, incident->pids[count]);
		values[count] = texts[count];
	}
	write_text(w, "process", process->comm, sizeof(process->comm));
	w->number(w, "pid", process->pid ?: NUMBER_NONE);
	w->strings(w, "pids", values, count);
	w->number(w, "uid", process->uid == UID_UNKNOWN ? NUMBER_NONE : process->uid);
	write_text(w, "cgroup", process->cgroup, sizeof(process->cgroup));
	write_text(w, "job", process->job, sizeof(process->job));
}

void describe_incident(struct writer *w, const struct incident *incident)
{
	const struct flow *flow = &incident->flow;

	w->string(w, "cause", cause_names[incident->cause]);
	w->string(w, "failure",
		  incident->failure == FAILURE_NONE ? nullptr : failure_names[incident->failure]);
	write_address(w, "peer", &flow->peer);
	write_address(w, "peer_ip", &incident->peer_ip);
	write_suspects(w, incident);
	write_address(w, "local_address", &flow->local);
	write_place(w, incident);
	w->number(w, "service", flow->service ?: NUMBER_NONE);
	write_victim(w, incident);
	write_text(w, "rule", incident->rule, sizeof(incident->rule));
	w->number(w, "count", incident->count);
	w->flag(w, "survived", incident->failure == FAILURE_NONE);
	w->number(w, "outage_usec", incident->outage_usec ?: NUMBER_NONE);
	/* For ever is null too. */
	static_assert(USEC_NEVER == NUMBER_NONE);
	w->number(w, "budget_usec", incident->budget_usec ?: NUMBER_NONE);
	w->number(w, "timeout", code_or_none(flow->applied.timeout));
	w->number(w, "retry_count", code_or_none(flow->applied.retry_count));
	w->string(w, "evidence", incident_evidence(incident).text);
	w->string(w, "advice", incident_advice(incident).text);
}

void describe_probe_report(struct writer *w, const struct probe_report *report)
{
	const struct incident *incident = &report->incident;
	const struct findings *f = &incident->findings;
	struct probe_count count = f->reach == REACH_IP_ONLY ? f->ip : f->rdma;

	write_address(w, "address", &report->request.peer);
	write_place(w, incident);
	w->flag(w, "ok", report->ok);
	w->string(w, "cause", report->ok ? nullptr : cause_names[incident->cause]);
	w->number(w, "mtu", mtu_bytes(f->mtu) ?: NUMBER_NONE);
	w->number(w, "paths", f->paths);
	w->number(w, "paths_answered", f->paths_answered);
	w->number(w, "sent", count.sent);
	w->number(w, "lost", count.sent - count.answered);
	w->number(w, "loss_percent", MAX(f->loss_percent, f->large_loss_percent));
	w->number(w, "rtt_usec", f->round_trip_usec ?: NUMBER_NONE);
	w->flag(w, "learned", report->learned);
	w->string(w, "evidence", incident_evidence(incident).text);
	w->string(w, "advice", report->ok ? nullptr : incident_advice(incident).text);
}
