// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The kernel sends each path request to a netlink group, and waits 2 s for a member to reply before
 * it asks the subnet administrator (SA) itself. We are a member only while the policy needs it, at
 * least one port has its MAD device open, and ibacm is not a member.
 *
 * A request is held on its port while the port's resolver finds the record, in the cache or at the
 * SA. The peer's rule is applied on the way out, so the cache keeps only what the SA said, and a
 * new policy holds from the next request on.
 *
 * Every request gets exactly one reply within the kernel's 2 s: a record, or a refusal that sends
 * the kernel to the SA. So whatever ends a port or our membership first declines what is held.
 *
 * Ports come, change and go while we observe an event, when a source must not emit. What follows
 * from that waits for settle_ports(), which the pacer runs in the next turn of the loop.
 */
#include "infiniband/infiniband.h"

#include <assert.h>
#include <endian.h>
#include <limits.h>
#include <sys/random.h>
#include <utlist.h>

#include "base/address.h"
#include "infiniband/neighbours.h"
#include "infiniband/notices.h"
#include "infiniband/path-listener.h"
#include "infiniband/path-request.h"
#include "infiniband/path-rule.h"
#include "infiniband/prober.h"
#include "infiniband/umad-link.h"
#include "sources/devices.h"
#include "sources/log.h"
#include "sources/loop.h"

/*
 * Nothing announces that ibacm or ib_umad came or went. We look this often while either keeps us
 * from listening. Otherwise we look only after a request or before a flush, so as to sleep when
 * idle.
 */
static constexpr uint64_t REVIEW_USEC = 2 * USEC_PER_SEC;
/* Each new LID rewrites a segment of the table, so those of a burst of connects are gathered. */
static constexpr uint64_t NAMES_DELAY_USEC = 100 * USEC_PER_MSEC;
/* Of the kernel's 2 s, this leaves 0.1 s for the request to reach us and the reply to return. */
static constexpr uint64_t REQUEST_DEADLINE_USEC = 1900 * USEC_PER_MSEC;
/* More than a subnet has LIDs, and at most 60 MiB with their queries. Further ones are declined. */
static constexpr unsigned int HELD_MAX = 65536;
/* Where a port that must send a GRH finds the SA: the kernel's IB_SA_WELL_KNOWN_GUID. */
static constexpr uint64_t SA_WELL_KNOWN_GUID = 0x0200000000000002;

struct infiniband {
	struct source source;
	sd_event *event;
	struct pacer *pacer;
	const struct table_store *table;
	const struct infiniband_ops *ops;
	void *userdata;

	struct infiniband_settings settings; /* owns its adapters */
	struct infiniband_status status;
	struct resolver_counters counters;
	struct ib_port *ports;
	struct ib_port *removed; /* closed, and to be freed by settle_ports() */
	struct query settle_alarm, names_alarm;
	struct neighbours *neighbours;	/* from the first port on */
	struct path_listener *listener; /* NULL unless we are in the kernel's group */
	sd_event_source *review_timer;
	uint64_t reviewed_usec;
	unsigned int held_count;
};

struct ib_port {
	struct infiniband *ib;
	char device[LS_DEVICE_NAME_MAX + 1];
	uint64_t device_id; /* the table's */
	struct port_info info;
	bool adapter_announced;
	bool warned_of_nodes;

	struct umad_link *link; /* NULL until it could be opened */
	struct mad_client client;
	struct resolver resolver;
	struct prober prober;
	struct notices notices;
	struct held_request *held;
	struct address *unnamed; /* peers whose EVENT_NAMES waits for names_alarm */
	size_t unnamed_count, unnamed_allocated;
	struct ib_port *prev, *next;
};

struct held_request {
	struct path_resolution resolution;
	struct ib_port *port;
	struct path_rule rule;
	uint32_t sequence;
	struct held_request *prev, *next;
};

static void emit(struct ib_port *port, struct event *event)
{
	event->usec = now_usec();
	event->port_id = port_info_id(&port->info);
	source_emit(&port->ib->source, event);
}

static mtu_code_t adapter_cap(const struct infiniband *ib, uint32_t vendor_id, uint32_t device_id)
{
	return adapter_mtu_find(ib->settings.adapters, ib->settings.adapter_count, vendor_id,
				device_id);
}

/* Announces what the cache knows of a peer, if that is news. */
static void port_name_peer(struct ib_port *port, const struct address *gid)
{
	struct path_peer *peer = path_cache_peer(&port->resolver.cache, gid);
	struct infiniband *ib = port->ib;
	struct event event = { EVENT_NAMES, .names.gid = *gid };

	if (!peer || !peer->lid || peer->announced)
		return;
	peer->announced = true;
	/* A router's LID, or one that virtual functions share, does not name the peer. */
	if (!peer->needs_grh && address_covers(&port->info.gid, 64, gid))
		event.names.lid = peer->lid;
	if (peer->adapter_known)
		event.names.adapter_mtu = adapter_cap(ib, peer->vendor_id, peer->device_id);
	emit(port, &event);
}

static void name_waiting_peers(struct infiniband *ib)
{
	struct ib_port *port;

	DL_FOREACH(ib->ports, port)
		while (port->unnamed_count) {
			struct address gid = port->unnamed[--port->unnamed_count];

			port_name_peer(port, &gid);
		}
}

static void on_names_alarm(struct query *alarm, uint64_t now_usec)
{
	name_waiting_peers(container_of(alarm, struct infiniband, names_alarm));
}

/*
 * A hook needs a peer's LID only for a QP without the CM. Such a QP may follow at once on a path of
 * IPoIB, over which its program has just exchanged addresses. An adapter's cap is needed at once
 * too.
 */
static void name_peer_of_path(struct ib_port *port, const struct path_key *key)
{
	static const struct query_ops ops = { .timed_out = on_names_alarm };
	struct path_peer *peer = path_cache_peer(&port->resolver.cache, &key->dgid);
	struct infiniband *ib = port->ib;

	if (!peer || peer->announced)
		return;
	if (!(key->fields & PATH_HAS_SERVICE_ID) || peer->adapter_known ||
	    !ARRAY_RESERVE(port->unnamed, port->unnamed_allocated, port->unnamed_count + 1)) {
		port_name_peer(port, &key->dgid);
		return;
	}
	port->unnamed[port->unnamed_count++] = key->dgid;
	ib->names_alarm.ops = &ops;
	if (ib->names_alarm.state == QUERY_IDLE)
		pacer_set_alarm(ib->pacer, &ib->names_alarm, queries_now_usec() + NAMES_DELAY_USEC);
}

static void settle_ports(struct infiniband *ib);

static void reply(struct infiniband *ib, uint32_t sequence, const struct path_record *record)
{
	union path_reply message;

	assert(ib->listener);
	ib->status.declined += !record;
	path_reply_build(&message, sequence, record);
	path_listener_reply(ib->listener, &message.header);
}

static void held_request_free(struct held_request *held)
{
	resolution_cancel(&held->resolution);
	DL_DELETE(held->port->held, held);
	held->port->ib->held_count--;
	path_rule_deinit(&held->rule);
	free(held);
}

static struct infiniband_path describe(const struct held_request *held)
{
	const struct path_key *key = &held->resolution.key;

	return (struct infiniband_path){
		.device = held->port->device,
		.port = held->port->info.number,
		.gid = key->dgid,
		.service = table_service_of_id(key->service_id),
		.asked = QP_VALUES_UNSET,
		.applied = QP_VALUES_UNSET,
	};
}

static void show_values(struct qp_values *shown, struct path_values values, time_exponent_t delay)
{
	shown->mtu = values.mtu;
	shown->timeout = cm_timeout_from_lifetime(delay, values.lifetime);
}

static void report_miss(struct infiniband *ib, const struct infiniband_path *path)
{
	ib->status.missed++;
	ib->ops->missed(ib->userdata, path);
}

static void answer_request(struct held_request *held)
{
	struct path_record *record = &held->resolution.record;
	struct path_values asked = path_record_values(record);
	struct path_ruling ruling;
	struct infiniband_path path;
	struct infiniband *ib = held->port->ib;

	/* First, since this puts an adapter's cap into the table. */
	name_peer_of_path(held->port, &held->resolution.key);
	ruling = path_rule_apply(&held->rule, asked, ib->settings.keep_lifetime);
	path_record_set_values(record, ruling.values);
	reply(ib, held->sequence, record);

	path = describe(held);
	show_values(&path.asked, asked, ruling.ack_delay);
	show_values(&path.applied, ruling.values, ruling.ack_delay);
	path.ambiguous = ruling.ambiguous;
	ib->ops->answered(ib->userdata, &path);
	if (path.ambiguous)
		report_miss(ib, &path);
}

static void miss_request(const struct held_request *held)
{
	struct infiniband_path path = describe(held);
	struct infiniband *ib = held->port->ib;

	reply(ib, held->sequence, nullptr);
	if (path_rule_changes_path(&held->rule))
		report_miss(ib, &path);
}

static void warn_if_nodes_are_ignored(struct ib_port *port)
{
	bool ignored = port->resolver.node_service == NODES_IGNORED;

	if (ignored && !port->warned_of_nodes)
		log_warning(
			"The SA on %s port %u does not answer queries for node records, so mtu_by_adapter cannot apply to peers.",
			port->device, port->info.number);
	port->warned_of_nodes = ignored;
}

static void on_resolved(struct path_resolution *resolution, enum resolution_result result,
			uint64_t now_usec)
{
	struct held_request *held = container_of(resolution, struct held_request, resolution);
	struct infiniband *ib = held->port->ib;

	warn_if_nodes_are_ignored(held->port);
	ib->status.stale += result == RESOLVED_STALE;
	if (result == RESOLUTION_FAILED)
		miss_request(held);
	else if (result == RESOLUTION_NO_PATH)
		reply(ib, held->sequence, nullptr);
	else
		answer_request(held);
	held_request_free(held);
}

/* A remembered "no path" would make a peer that has just come up connect without its rule. */
static bool on_ignores_failure(struct path_resolution *resolution)
{
	return path_rule_changes_path(
		&container_of(resolution, struct held_request, resolution)->rule);
}

static bool hold(struct ib_port *port, const struct path_key *key, uint32_t sequence)
{
	struct held_request *held = malloc(sizeof(*held));
	uint64_t now_usec = queries_now_usec();
	int r;

	if (!held)
		return false;
	*held = (struct held_request){
		.resolution = { .key = *key,
				.deadline_usec = now_usec + REQUEST_DEADLINE_USEC,
				.ignores_failure = on_ignores_failure,
				.done = on_resolved },
		.port = port,
		.rule = { .table = port->ib->table, .query.device = port->device_id },
		.sequence = sequence,
	};
	DL_APPEND(port->held, held);
	port->ib->held_count++;

	r = path_rule_match(&held->rule, key, port_info_id(&port->info), port->ib->neighbours);
	if (r < 0 || port->ib->held_count > HELD_MAX || !port->link)
		on_resolved(&held->resolution, RESOLUTION_FAILED, now_usec);
	else
		resolution_start(&held->resolution, &port->resolver, now_usec);
	return true;
}

static struct ib_port *port_of_request(const struct infiniband *ib,
				       const struct path_request *request)
{
	struct ib_port *port;

	DL_FOREACH(ib->ports, port)
		if (port->info.number == request->port &&
		    strcmp(port->device, request->device) == 0)
			break;
	return port;
}

static bool review_is_due(const struct infiniband *ib)
{
	return ib->ports && queries_now_usec() - ib->reviewed_usec >= REVIEW_USEC;
}

static void on_request(void *userdata, const struct nlmsghdr *message)
{
	struct infiniband *ib = userdata;
	struct path_request request;
	struct ib_port *port;
	int r = path_request_parse(message, &request);

	if (r == -ENOMSG)
		return;
	ib->status.requests++;
	settle_ports(ib);
	port = r < 0 ? nullptr : port_of_request(ib, &request);
	if (!port || !hold(port, &request.key, message->nlmsg_seq))
		reply(ib, message->nlmsg_seq, nullptr);
	if (review_is_due(ib))
		timer_set(ib->review_timer, 0);
}

/* No request may overtake the notification that gives its peer's IP address. */
static void on_burst(void *userdata)
{
	neighbours_catch_up(((struct infiniband *)userdata)->neighbours);
}

static void decline_held(struct ib_port *port)
{
	struct held_request *held, *next;

	DL_FOREACH_SAFE(port->held, held, next) {
		reply(port->ib, held->sequence, nullptr);
		held_request_free(held);
	}
}

static int send_mad(struct mad_client *client, const struct mad_address *to, const union mad *mad,
		    uint64_t wait_usec)
{
	struct ib_port *port = container_of(client, struct ib_port, client);

	if (!port->link || !port->info.active || !to->lid)
		return -ENETDOWN;
	return umad_link_send(port->link, to, mad, wait_usec);
}

static void on_mad(void *userdata, const union mad *mad, uint16_t source_lid)
{
	struct ib_port *port = userdata;
	struct address gid;

	if (!mad_is_report(mad)) {
		mad_client_receive(&port->client, mad, queries_now_usec());
	} else if (notices_receive(&port->notices, mad, source_lid, &gid)) {
		port->ib->status.notices++;
		resolver_forget(&port->resolver, &gid);
	}
}

static void on_found(struct prober *prober, const struct address *gid)
{
	port_name_peer(container_of(prober, struct ib_port, prober), gid);
}

static void on_probed(struct prober *prober, const struct probe_answer *answer)
{
	emit(container_of(prober, struct ib_port, prober),
	     &(struct event){ EVENT_PROBE, .probe = *answer });
}

static struct ib_port *port_new(struct infiniband *ib)
{
	static const struct prober_ops prober_ops = { on_found, on_probed };
	struct ib_port *port = malloc(sizeof(*port));
	uint32_t seed = 0;

	if (!port)
		return nullptr;
	*port = (struct ib_port){
		.ib = ib,
		.client = { ib->pacer, send_mad },
		.resolver = { &port->client, &ib->counters },
		.prober = { &prober_ops, &port->resolver },
		.notices = { &port->client },
	};
	/* Early in boot there may be no randomness, and then any first id will do. */
	(void)!getrandom(&seed, sizeof(seed), GRND_NONBLOCK);
	mad_client_init(&port->client, seed);
	DL_APPEND(ib->ports, port);
	return port;
}

static void port_close(struct ib_port *port)
{
	decline_held(port);
	notices_unsubscribe(&port->notices);
	umad_link_free(TAKE_PTR(port->link));
	DL_DELETE(port->ib->ports, port);
	DL_APPEND(port->ib->removed, port);
}

static void port_free(struct ib_port *port)
{
	prober_deinit(&port->prober);
	resolver_deinit(&port->resolver);
	mad_client_deinit(&port->client);
	free(port->unnamed);
	free(port);
}

static void announce_adapter(struct ib_port *port)
{
	mtu_code_t cap = adapter_cap(port->ib, port->info.vendor_id, port->info.device_id);

	port->adapter_announced = true;
	emit(port, &(struct event){ EVENT_ADAPTER, .adapter_mtu = cap });
}

static void settle_ports(struct infiniband *ib)
{
	struct ib_port *port;

	DL_FOREACH(ib->ports, port)
		if (!port->adapter_announced)
			announce_adapter(port);
	while ((port = ib->removed)) {
		DL_DELETE(ib->removed, port);
		prober_abort(&port->prober);
		port_free(port);
	}
}

static void on_settle_alarm(struct query *alarm, uint64_t now_usec)
{
	settle_ports(container_of(alarm, struct infiniband, settle_alarm));
}

static void settle_soon(struct infiniband *ib)
{
	static const struct query_ops ops = { .timed_out = on_settle_alarm };

	ib->settle_alarm.ops = &ops;
	pacer_set_alarm(ib->pacer, &ib->settle_alarm, queries_now_usec());
}

static void update_subscription(struct ib_port *port, bool renew)
{
	const struct infiniband *ib = port->ib;
	bool wanted = ib->settings.notices && ib->listener;
	int r;

	if (!port->link || (wanted == port->notices.wanted && !renew))
		return;
	r = umad_link_accept_reports(port->link, wanted);
	if (r < 0)
		log_warning(
			"Another program takes the SA's notices on %s port %u: paths expire by age",
			port->device, port->info.number);
	if (wanted && r >= 0)
		notices_subscribe(&port->notices, queries_now_usec());
	else
		notices_unsubscribe(&port->notices);
}

static int port_open(struct ib_port *port)
{
	int r;

	if (port->link)
		return 0;
	r = umad_link_new(port->ib->event, port->device, port->info.number, on_mad, port,
			  &port->link);
	update_subscription(port, false);
	return r;
}

static void port_configure(struct ib_port *port)
{
	struct infiniband *ib = port->ib;

	port->resolver.cache.lifetime_usec = ib->settings.cache_usec;
	port->prober.smp = ib->settings.smp;
	port->resolver.wants_adapters = ib->settings.adapter_count;
	port->adapter_announced = false;
	settle_soon(ib);
	update_subscription(port, false);
}

static struct mad_address sa_address(const struct port_info *info)
{
	struct mad_address sa = { .lid = info->sm_lid,
				  .pkey = MAD_DEFAULT_PKEY,
				  .sl = info->sm_sl };

	if (info->grh_required) {
		uint64_t guid = htobe64(SA_WELL_KNOWN_GUID);

		sa.gid = info->gid;
		memcpy(sa.gid.bytes + 8, &guid, sizeof(guid));
	}
	return sa;
}

/*
 * Port events come in any order, and some drivers leave some out. So after any of them we assume
 * that the SM, the paths and the P_Key table may all have changed.
 */
static void port_update(struct ib_port *port, const struct port_info *info)
{
	struct mad_address sa = sa_address(info);
	struct held_request *held;

	if (info->lid != port->info.lid || !address_equal(&info->gid, &port->info.gid))
		path_cache_invalidate(&port->resolver.cache, nullptr);
	else
		path_cache_suspect(&port->resolver.cache, nullptr);
	/* Another SM may be hardened where the last was not. */
	if (info->sm_lid != port->info.sm_lid)
		port->resolver.node_service = NODES_UNTRIED;

	snprintf(port->device, sizeof(port->device), "%s", info->device);
	port->device_id = table_device_id(port->device);
	DL_FOREACH(port->held, held)
		held->rule.query.device = port->device_id;
	port->info = *info;
	port->info.device = port->device;
	port->prober.gid = info->gid;
	port->prober.grh_required = info->grh_required;
	mad_client_set_sa(&port->client, &sa);
	if (port->link)
		(void)umad_link_load_pkeys(port->link, port->device, info->number);
	update_subscription(port, true);
	port_configure(port);
}

static struct ib_port *find_port(const struct infiniband *ib, struct port_id id)
{
	struct ib_port *port;

	DL_FOREACH(ib->ports, port)
		if (port_id_equal(port_info_id(&port->info), id))
			break;
	return port;
}

static void stop_listening(struct infiniband *ib)
{
	struct ib_port *port;

	DL_FOREACH(ib->ports, port)
		decline_held(port);
	path_listener_free(TAKE_PTR(ib->listener));
}

/* Succeeds if at least one port can reach its SA. */
static int start_listening(struct infiniband *ib)
{
	static const struct path_listener_ops ops = { on_request, on_burst };
	struct ib_port *port;
	int r = INT_MIN;

	DL_FOREACH(ib->ports, port) {
		int opened = port_open(port);

		r = MAX(r, opened);
	}
	if (r < 0 || ib->listener)
		return r;
	return path_listener_new(ib->event, &ops, ib, &ib->listener);
}

/* Joins or leaves the kernel's group, as the policy, the ports and ibacm demand. */
static void review(struct infiniband *ib)
{
	struct infiniband_status *status = &ib->status, before = *status;
	bool wanted = ib->settings.answer && ib->ports;
	struct ib_port *port;

	status->ibacm = ib->ports && path_listener_finds_ibacm(ib->listener);
	status->error = wanted && !status->ibacm ? start_listening(ib) : 0;
	if (!wanted || status->ibacm)
		stop_listening(ib);
	status->listening = ib->listener;

	ib->reviewed_usec = queries_now_usec();
	timer_set(ib->review_timer,
		  wanted && !ib->listener ? ib->reviewed_usec + REVIEW_USEC : USEC_NEVER);
	if (status->listening != before.listening)
		DL_FOREACH(ib->ports, port)
			port_configure(port);
	if (status->listening != before.listening || status->ibacm != before.ibacm ||
	    status->error != before.error)
		ib->ops->changed(ib->userdata);
}

static int on_review(sd_event_source *source, uint64_t usec, void *userdata)
{
	review(userdata);
	return 0;
}

static int set_port(struct infiniband *ib, const struct port_info *info)
{
	struct ib_port *port = find_port(ib, port_info_id(info));
	int r;

	if (!ib->neighbours) {
		r = neighbours_new(ib->event, ib->ops->ip, ib->userdata, &ib->neighbours);
		if (r < 0)
			return r;
	}
	if (!port)
		port = port_new(ib);
	if (!port)
		return -ENOMEM;
	port_update(port, info);
	review(ib);
	return 0;
}

static void take_port_event(struct infiniband *ib, const struct event *event)
{
	const struct port_info *info = devices_port(ib->source.context->devices, event->port_id);
	struct ib_port *port = find_port(ib, event->port_id);
	int r;

	/* Omni-Path has an SA of its own, with other records and longer LIDs. */
	if (event->link.present && info && info->infiniband && !info->omnipath) {
		r = set_port(ib, info);
		if (r < 0)
			log_warning_errno(r, "Cannot use %s port %u for path queries and probes",
					  info->device, info->number);
	} else if (port) {
		port_close(port);
		settle_soon(ib);
		review(ib);
	}
}

static void observe(struct source *source, const struct event *event)
{
	struct infiniband *ib = container_of(source, struct infiniband, source);
	struct ib_port *port;

	if (event->type == EVENT_PORT) {
		take_port_event(ib, event);
	} else if (event->type == EVENT_TIMED_OUT || event->type == EVENT_REJECTED) {
		port = find_port(ib, event->port_id);
		if (port && !event->flow.untrusted)
			path_cache_suspect(&port->resolver.cache, &event->flow.peer);
	}
}

static void flush(struct source *source)
{
	struct infiniband *ib = container_of(source, struct infiniband, source);

	settle_ports(ib);
	name_waiting_peers(ib);
	if (review_is_due(ib))
		review(ib);
}

static void infiniband_free(struct source *source)
{
	struct infiniband *ib = container_of(source, struct infiniband, source);
	struct ib_port *port, *next;

	stop_listening(ib);
	while (ib->ports)
		port_close(ib->ports);
	DL_FOREACH_SAFE(ib->removed, port, next)
		port_free(port);
	pacer_cancel(ib->pacer, &ib->settle_alarm);
	pacer_cancel(ib->pacer, &ib->names_alarm);
	neighbours_free(ib->neighbours);
	sd_event_source_disable_unref(ib->review_timer);
	free((void *)ib->settings.adapters);
	free(ib);
}

int infiniband_new(struct source_context *context, const struct table_store *table,
		   const struct infiniband_ops *ops, void *userdata, struct infiniband **ret)
{
	static const struct source_ops source_ops = { flush, observe, infiniband_free };
	_cleanup_free_ struct infiniband *ib = malloc(sizeof(*ib));
	int r;

	if (!ib)
		return -ENOMEM;
	*ib = (struct infiniband){
		.event = context->event,
		.pacer = queries_pacer(context->queries),
		.table = table,
		.ops = ops,
		.userdata = userdata,
	};
	r = timer_new(ib->event, &ib->review_timer, on_review, ib);
	if (r < 0)
		return r;
	source_add(context, &ib->source, &source_ops);
	*ret = TAKE_PTR(ib);
	return 0;
}

static void name_peers_again(struct ib_port *port)
{
	struct path_peer *peer = nullptr;

	while ((peer = path_cache_next_peer(&port->resolver.cache, peer))) {
		peer->announced = false;
		if (peer->adapter_known)
			port_name_peer(port, &peer->gid);
	}
}

int infiniband_configure(struct infiniband *ib, const struct infiniband_settings *settings)
{
	struct adapter_mtu *adapters = calloc(settings->adapter_count + 1, sizeof(*adapters));
	struct ib_port *port;

	if (!adapters)
		return -ENOMEM;
	for (size_t i = 0; i < settings->adapter_count; i++)
		adapters[i] = settings->adapters[i];
	free((void *)ib->settings.adapters);
	ib->settings = *settings;
	ib->settings.adapters = adapters;

	DL_FOREACH(ib->ports, port) {
		port_configure(port);
		name_peers_again(port);
	}
	settle_ports(ib);
	review(ib);
	return 0;
}

static int prepare_to_send(struct ib_port *port)
{
	if (!port)
		return -ENODEV;
	return port->info.active ? port_open(port) : -ENETDOWN;
}

/* An IPv6 address and a GID look alike. A GID is in the port's subnet, or has had a path. */
static bool find_gid(struct ib_port *port, const struct address *peer, struct address *ret)
{
	if (infiniband_gid_of_ip(port->ib, peer, ret))
		return true;
	*ret = *peer;
	return address_covers(&port->info.gid, 64, peer) ||
	       path_cache_peer(&port->resolver.cache, peer);
}

bool infiniband_takes_probe(struct infiniband *ib, const struct probe *probe)
{
	struct ib_port *port = find_port(ib, probe->port);
	struct address gid;

	return probe->infiniband &&
	       (probe->kind == PROBE_RDMA || !port || find_gid(port, &probe->peer, &gid));
}

int infiniband_probe(struct infiniband *ib, const struct probe *probe)
{
	struct ib_port *port = find_port(ib, probe->port);
	struct address gid;
	int r;

	if (probe->kind == PROBE_UDP || probe->size != PROBE_SMALL)
		return -EOPNOTSUPP;
	r = prepare_to_send(port);
	if (r < 0)
		return r;
	if (!find_gid(port, &probe->peer, &gid))
		return -EADDRNOTAVAIL;
	return prober_probe(&port->prober, probe->kind, &gid, probe->token);
}

void infiniband_identify(struct infiniband *ib, struct port_id id, const struct address *gid)
{
	struct ib_port *port = find_port(ib, id);

	if (prepare_to_send(port) >= 0)
		(void)prober_identify(&port->prober, gid);
}

bool infiniband_gid_of_ip(struct infiniband *ib, const struct address *ip, struct address *ret)
{
	return ib->neighbours && neighbours_gid_of_ip(ib->neighbours, ip, ret);
}

struct infiniband_status infiniband_status(const struct infiniband *ib)
{
	struct infiniband_status status = ib->status;
	struct ib_port *port;

	status.hits = ib->counters.hits;
	status.merged = ib->counters.merged;
	status.path_queries = ib->counters.path_queries;
	status.node_queries = ib->counters.node_queries;
	DL_FOREACH(ib->ports, port)
		status.cached += path_cache_size(&port->resolver.cache);
	return status;
}
