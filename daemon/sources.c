// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Events go one way: from a source to on_event(), which adds what only the daemon knows, and then
 * to the diagnosis. Requests go the other way, through the manager's kernel_ops.
 */
#include "daemon/sources.h"

#include "daemon/handover.h"
#include "daemon/sources-ib.h"
#include "sources/devices.h"
#include "sources/link-counters.h"
#include "sources/loop.h"
#include "sources/poller.h"
#include "sources/preload-hook.h"
#include "sources/probes.h"
#include "sources/process.h"
#include "sources/queries.h"
#include "sources/socket-address.h"

/* How long the first table waits for the ports. An adapter that is slower is added later. */
static constexpr uint64_t START_WAIT_USEC = 2 * USEC_PER_SEC;

struct sources {
	struct manager *manager;
	struct source_context context;
	struct poller *poller;
	struct link_reader *link_reader;
	struct trace *trace;
	struct probes *probes;
	struct ib_source *ib;
	struct kernel_hook *kernel_hook;

	struct handover *handover;
	struct process_cache processes;
	struct trace_status trace_status;
	uint64_t flushed_iteration;
};

static bool has_flow(const struct event *event)
{
	return event->type >= EVENT_CONNECTING && event->type <= EVENT_QP_FOUND;
}

/* The peer of an InfiniBand QP that has only a LID. */
static void resolve_lid(const struct sources *s, const struct port *port, struct flow *flow)
{
	struct table_key key = table_lid_key(port->device_id, port->number, flow->lid);
	const struct table_entry *entry = table_store_find(&s->manager->config.table, &key);

	if (entry)
		flow->peer = entry->alias;
}

/* A source knows either the index of a QP's GID, which it marks as GID_EMPTY, or its address. */
static void complete_gid(struct sources *s, struct port_id port, struct flow *flow)
{
	const struct device *device = devices_find(s->context.devices, port.device_index);
	const struct local_address *gid;

	if (!device || !device->gids.entries) {
		flow->gid_kind = GID_UNKNOWN;
		return;
	}
	if (flow->gid_kind == GID_UNKNOWN)
		gid = gid_table_find(&device->gids, port.number, &flow->local);
	else
		gid = gid_table_at(&device->gids, port.number, flow->gid_index);
	if (!gid)
		return;
	flow->local = gid->address;
	flow->gid_index = gid->gid_index;
	flow->gid_kind = gid->gid_kind;
}

/* The tracepoints say when a QP number began to mean a new connection, so they go first. */
static void flush_once_a_turn(struct sources *s)
{
	uint64_t iteration = 0;

	(void)sd_event_get_iteration(s->context.event, &iteration);
	if (iteration == s->flushed_iteration)
		return;
	s->flushed_iteration = iteration;
	source_context_flush(&s->context);
}

static void complete_flow(struct sources *s, struct event *event)
{
	struct port *port = diagnosis_port_by_id(s->manager->diagnosis, event->port_id);
	struct process process;

	if (event->type == EVENT_QP_READY && !event->flow.observed)
		flush_once_a_turn(s);
	if (event->type == EVENT_QP_READY || event->type == EVENT_QP_REFUSED)
		complete_gid(s, event->port_id, &event->flow);
	if (port && port->link.infiniband) {
		if (event->type == EVENT_QP_READY && address_is_null(&event->flow.peer))
			resolve_lid(s, port, &event->flow);
		ib_source_complete(s->ib, port, event);
	}
	if (process_identify(&s->processes, &event->flow, event->usec, &process))
		diagnosis_handle(s->manager->diagnosis, &(struct event){ EVENT_PROCESS, event->usec,
									 .process = &process });
}

static void on_event(void *userdata, struct event *event)
{
	struct sources *s = userdata;
	struct event set_up;

	if (has_flow(event))
		complete_flow(s, event);
	diagnosis_handle(s->manager->diagnosis, event);
	if (event->type != EVENT_QP_FOUND ||
	    !handover_recall(s->handover, s->manager->diagnosis, event, &set_up))
		return;
	complete_flow(s, &set_up);
	diagnosis_handle(s->manager->diagnosis, &set_up);
}

/* The kernel hook reports all that the trace probe would, and costs a connect less. */
static void start_trace(void *userdata)
{
	struct sources *s = userdata;
	struct kernel_hook_status hook = kernel_hook_status(s->kernel_hook);

	if (devices_first(s->context.devices))
		s->trace_status = trace_start(s->trace, !(hook.usable && hook.qp));
	poller_set_traced(s->poller, !s->trace_status.cm_error && !s->trace_status.probe_error);
}

static void on_hook_changed(void *userdata)
{
	struct sources *s = userdata;

	log_info("The kernel hook is %s.",
		 kernel_hook_status(s->kernel_hook).loaded ? "loaded" : "gone");
	manager_hooks_changed(s->manager);
	ib_source_configure(s->ib);
	start_trace(s);
}

static int send_probe(struct sources *s, const struct probe *p)
{
	if (ib_source_takes(s->ib, p))
		return ib_source_probe(s->ib, p);
	return probes_submit(s->probes, p);
}

static int act(void *kernel, const struct action *action)
{
	struct sources *s = kernel;

	switch (action->type) {
	case ACTION_PROBE:
		return send_probe(s, &action->probe);
	case ACTION_READ_QP:
		return poller_read_qp(s->poller, action->port_id, action->qpn);
	case ACTION_READ_LINK:
		return link_reader_read(s->link_reader, action->port_id);
	}
	return -EOPNOTSUPP;
}

static int publish(void *kernel, unsigned int number, const struct table_segment *segment)
{
	return kernel_hook_publish(((struct sources *)kernel)->kernel_hook, number, segment);
}

static void configure(void *kernel)
{
	struct sources *s = kernel;
	const uint64_t *host = s->manager->config.host;
	const struct pacer_settings settings = {
		.window = host[KEY_QUERY_WINDOW],
		.window_max = host[KEY_QUERY_WINDOW_MAX],
		.retries = host[KEY_QUERY_RETRIES],
		.widen_after_usec = host[KEY_QUERY_WIDEN_AFTER],
		.timeout_usec = host[KEY_QUERY_TIMEOUT],
	};

	pacer_configure(queries_pacer(s->context.queries), &settings);
	ib_source_configure(s->ib);
}

static struct kernel_status get_status(void *kernel)
{
	struct sources *s = kernel;
	struct devices_status devices = devices_status(s->context.devices);
	struct poller_status poller = poller_status(s->poller);

	return (struct kernel_status){
		.hook = kernel_hook_status(s->kernel_hook),
		.infiniband = infiniband_status(ib_source_infiniband(s->ib)),
		.queries = queries_pacer(s->context.queries)->counters,
		.trace = s->trace_status,
		.netlink_error = devices.error,
		.icmp_error = probes_status(s->probes).icmp_error,
		.rdma_probe_error = probes_status(s->probes).rdma_error,
		.devices = devices.devices,
		.devices_without_verbs = devices.without_verbs,
		.ports_without_counters = poller.ports_without_counters,
		.infiniband_ports = devices.infiniband_ports,
		.lost_events = s->context.lost_events,
		.dumps = poller.dumps,
	};
}

static bool gid_of_ip(void *kernel, const struct address *ip, struct address *ret)
{
	return infiniband_gid_of_ip(ib_source_infiniband(((struct sources *)kernel)->ib), ip, ret);
}

static bool port_towards(void *kernel, const struct address *peer, struct port_id *ret)
{
	struct address source = source_address_for(peer);

	return !address_is_null(&source) &&
	       devices_port_of_address(((struct sources *)kernel)->context.devices, &source, ret);
}

static void catch_up(void *kernel)
{
	source_context_flush(&((struct sources *)kernel)->context);
}

/* Sources are flushed in this order, and freed in the opposite one. */
static int add_sources(struct sources *s)
{
	struct source_context *context = &s->context;
	int r;

	r = devices_new(context, start_trace, &context->devices);
	if (r < 0)
		return r;
	r = poller_new(context, &s->poller);
	if (r < 0)
		return r;
	r = link_reader_new(context, &s->link_reader);
	if (r < 0)
		return r;
	r = trace_new(context, &s->trace);
	if (r < 0)
		return r;
	r = kernel_hook_new(context, on_hook_changed, &s->kernel_hook);
	if (r < 0)
		return r;
	r = preload_hook_listen(context, s->manager->paths.runtime_directory);
	if (r < 0)
		return r;
	r = probes_new(context, &s->probes);
	if (r < 0)
		return r;
	return ib_source_new(context, s->manager, &s->ib);
}

int sources_new(struct manager *manager, struct sources **ret)
{
	static const struct kernel_ops ops = {
		.act = act,
		.publish = publish,
		.stage = kernel_hook_stage,
		.configure = configure,
		.status = get_status,
		.gid_of_ip = gid_of_ip,
		.port_towards = port_towards,
		.catch_up = catch_up,
	};
	_cleanup_(sources_freep) struct sources *s = calloc(1, sizeof(*s));
	int r;

	if (!s)
		return -ENOMEM;
	s->manager = manager;
	s->context = (struct source_context){ manager->event, on_event, s };
	s->trace_status = (struct trace_status){ -ENODEV, -ENODEV };
	r = queries_new(manager->event, &s->context.queries);
	if (r < 0)
		return r;
	r = handover_new(manager->event, manager->paths.runtime_directory, &s->handover);
	if (r < 0)
		return r;
	r = add_sources(s);
	if (r < 0)
		return r;

	manager->kernel_ops = &ops;
	manager->kernel = s;
	devices_wait(s->context.devices, now_usec() + START_WAIT_USEC);
	*ret = TAKE_PTR(s);
	return 0;
}

void sources_free(struct sources *s)
{
	if (!s)
		return;
	handover_write(s->manager->diagnosis, s->manager->paths.runtime_directory);
	handover_free(s->handover);
	source_context_deinit(&s->context);
	queries_free(s->context.queries);
	free(s);
}
