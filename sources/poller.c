// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * What an adapter is asked, and when. On mlx5 a reading of counters costs 3 firmware commands and
 * each QP that is read or dumped costs 1, in the queue that also sets up every job's connections.
 * We keep below 200 a second for the whole host: 96 for counters, 40 for dumps, and 56 for the QPs
 * that the diagnosis asks for.
 *
 * A port is busy while it has connections, and for 10 s more. Only then are its counters polled and
 * its device's QPs counted, which costs no firmware. The QPs are dumped when their number has
 * changed or a new one was announced. Other devices are only counted, all in one call: the sweep.
 *
 * Each device has at most one readout at a time: first on the device's worker, and then on the
 * loop, where its entries are emitted a few at a turn. So a device whose firmware hangs is simply
 * not asked again until it has answered.
 */
#include "sources/poller.h"

#include <string.h>
#include <utlist.h>

#include "sources/devices.h"
#include "sources/inventory.h"
#include "sources/log.h"
#include "sources/loop.h"

/* Counters are read 4 times a second on up to 8 ports, and less often on more. */
static constexpr uint64_t POLL_USEC = 250 * USEC_PER_MSEC;
static constexpr unsigned int PORTS_PER_POLL = 8;
static constexpr uint64_t LINGER_USEC = 10 * USEC_PER_SEC;

/* Without events, only a sweep finds a first connection. With them, it is a safety net. */
static constexpr uint64_t SWEEP_UNTRACED_USEC = 2 * USEC_PER_SEC;
static constexpr uint64_t SWEEP_TRACED_USEC = USEC_PER_MINUTE;
/*
 * A program may have QPs that the kernel does not list, as UCX has through DEVX. So a device that
 * others have open gets its counters read about once a minute. If there are many, they take turns,
 * at one reading in 4 s for the host.
 */
static constexpr uint64_t SHARED_POLL_USEC = 55 * USEC_PER_SEC;
static constexpr uint64_t SHARED_GAP_USEC = 4 * USEC_PER_SEC;

/* The gap between two dumps of a device is a fixed part, and a part for each of its QPs. */
static constexpr uint64_t DUMP_GAP_USEC = USEC_PER_SEC;
static constexpr uint64_t DUMP_GAP_PER_QP_USEC = 25 * USEC_PER_MSEC;
/*
 * For a dump after a failure or a loss of events, for a driver with no firmware, and for a count.
 */
static constexpr uint64_t SHORT_GAP_PER_QP_USEC = 2 * USEC_PER_MSEC;
/* A dump that left doubt is repeated after 1 s, and then after twice the time, up to 17 minutes. */
static constexpr unsigned int REPEAT_DOUBLINGS_MAX = 10;
/* Without events, nothing else shows that one connection has taken the place of another. */
static constexpr uint64_t DUMP_UNTRACED_USEC = 10 * USEC_PER_SEC;

/* Firmware answers in well under a second, and the driver gives up on it after 60 s. */
static constexpr uint64_t STUCK_USEC = 10 * USEC_PER_SEC;

static constexpr size_t ENTRIES_PER_TURN = 64;
static constexpr size_t READS_MAX = 4096;

struct polled_port {
	uint64_t busy_until_usec;
	bool asked;		  /* for its counters, at least once */
	uint64_t unused_usec;	  /* nothing could move its counters until about then */
	struct readout_port last; /* the last reading that had any */
};

/* A readout that has come back. */
struct answers {
	struct readout_entries entries;
	size_t emitted;
	bool dump, conclusive;
	uint64_t started_usec;
};

struct polled {
	struct polled *next;
	struct poller *poller;
	const struct device *device;
	sd_event_source *timer;
	uint64_t timer_usec;
	bool asking;   /* a readout is on the worker */
	bool stuck;    /* for so long that we have said so */
	bool emitting; /* its answers */
	struct answers answers;
	struct netlink *netlink; /* kept between polls, unless a dump may have left replies in it */
	struct inventory inventory;
	struct resource_name *reads; /* the QPs that the diagnosis waits for */
	size_t read_count, reads_allocated;

	uint64_t poll_usec; /* when counters are next read, or USEC_NEVER */
	uint64_t polled_usec, counted_usec;
	uint64_t qp_count;
	bool shared; /* another program has it open */

	uint64_t dump_wanted_usec; /* or USEC_NEVER */
	uint64_t dumped_usec;
	bool dump_urgent;
	unsigned int repeats;

	struct polled_port ports[];
};

struct poller {
	struct source source;
	struct polled *list;
	struct worker *worker; /* for sweeps */
	sd_event_source *sweep_timer;
	bool traced;
	unsigned int busy_ports; /* as last counted */
	uint64_t busy_ports_usec;
	uint64_t shared_usec; /* up to when the turns of shared devices have been used */
	uint64_t dumps;
};

struct sweep {
	struct poller *poller; /* for the loop */
	uint64_t usec;
	struct nldev_summary *summaries;
	size_t count, allocated;
};

static struct polled *find_polled(const struct poller *poller, uint32_t index)
{
	struct polled *polled;

	LL_SEARCH_SCALAR(poller->list, polled, device->id.index, index);
	return polled;
}

static bool port_is_busy(const struct polled *polled, uint32_t number, uint64_t now)
{
	return polled->inventory.live[number] || now < polled->ports[number - 1].busy_until_usec;
}

static unsigned int count_busy_ports(const struct polled *polled, uint64_t now)
{
	unsigned int count = 0;

	for (uint32_t number = 1; number <= polled->device->id.ports; number++)
		count += port_is_busy(polled, number, now);
	return count;
}

static unsigned int busy_ports_of_host(struct poller *poller, uint64_t now)
{
	const struct polled *polled;

	if (now >= poller->busy_ports_usec + POLL_USEC) {
		poller->busy_ports = 0;
		poller->busy_ports_usec = now;
		LL_FOREACH(poller->list, polled)
			poller->busy_ports += count_busy_ports(polled, now);
	}
	return MAX(poller->busy_ports, 1);
}

/* It is a multiple of the interval, so that all devices share one wake-up. */
static uint64_t next_poll_usec(struct poller *poller, uint64_t now)
{
	uint64_t interval = POLL_USEC * howmany(busy_ports_of_host(poller, now), PORTS_PER_POLL);

	return (now / interval + 1) * interval;
}

/* The gap follows the present number of QPs, so the end of a large job is seen at once. */
static uint64_t dump_due_usec(const struct polled *polled, uint64_t now)
{
	uint64_t gap = polled->dump_urgent ? POLL_USEC : DUMP_GAP_USEC;

	if (polled->dump_wanted_usec == USEC_NEVER || !polled->dumped_usec)
		return polled->dump_wanted_usec;
	if (polled->dump_urgent || polled->device->adapter.driver == DRIVER_RXE)
		gap += polled->qp_count * SHORT_GAP_PER_QP_USEC;
	else
		gap += polled->qp_count * DUMP_GAP_PER_QP_USEC *
		       busy_ports_of_host(polled->poller, now);
	return MAX(polled->dump_wanted_usec, polled->dumped_usec + gap);
}

static void schedule(struct polled *polled)
{
	uint64_t now = now_usec(), usec;

	if (polled->asking)
		return;
	if (polled->emitting || polled->read_count)
		usec = MIN(now, polled->timer_usec);
	else
		usec = MIN(polled->poll_usec, dump_due_usec(polled, now));
	if (usec != polled->timer_usec)
		timer_set(polled->timer, usec);
	polled->timer_usec = usec;
}

static void want_dump(struct polled *polled, uint64_t usec)
{
	polled->dump_wanted_usec = MIN(polled->dump_wanted_usec, usec);
}

static void want_urgent_dump(struct polled *polled)
{
	polled->dump_urgent = true;
	polled->repeats = 0;
	want_dump(polled, now_usec());
}

static void make_busy(struct polled *polled, uint8_t number, uint64_t now)
{
	struct polled_port *port = &polled->ports[number - 1];

	if (now >= port->busy_until_usec && !polled->shared)
		port->unused_usec = now - MIN(now, SWEEP_UNTRACED_USEC);
	port->busy_until_usec = now + LINGER_USEC;
	if (polled->poll_usec == USEC_NEVER)
		polled->poll_usec = next_poll_usec(polled->poller, now);
}

static void emit(struct polled *polled, uint8_t port, struct event *event)
{
	event->port_id = (struct port_id){ polled->device->id.index, port };
	if (device_port(polled->device, port))
		source_emit(&polled->poller->source, event);
}

/* A reading that failed changes nothing, so that the next one shows the whole rise. */
static void take_counters(struct polled *polled, uint8_t number, const struct readout_port *reading)
{
	struct polled_port *port = &polled->ports[number - 1];
	uint64_t since_usec = MIN(MAX(port->last.usec, port->unused_usec), reading->usec);
	struct event event = {
		.type = EVENT_COUNTERS,
		.usec = reading->usec,
		.counters.span_usec = reading->usec - since_usec,
	};
	bool rose = false;

	port->asked = true;
	if (!reading->has_counters)
		return;
	for (int i = 0; i < COUNTER_COUNT && port->last.has_counters; i++) {
		event.counters.rise[i] =
			reading->counters[i] - MIN(reading->counters[i], port->last.counters[i]);
		rose |= event.counters.rise[i] > 0;
	}
	port->last = *reading;
	if (rose)
		emit(polled, number, &event);
	if (event.counters.rise[COUNTER_EXHAUSTED] || event.counters.rise[COUNTER_RNR_EXHAUSTED])
		want_urgent_dump(polled);
}

static void take_summary(struct polled *polled, const struct nldev_summary *summary, uint64_t usec)
{
	if (summary->qps != polled->qp_count) {
		polled->repeats = 0;
		want_dump(polled, usec);
	}
	polled->qp_count = summary->qps;
	polled->shared = summary->contexts > 1;
	polled->counted_usec = usec;
}

static void finish_answers(struct polled *polled)
{
	struct answers *answers = &polled->answers;

	if (answers->dump && answers->conclusive) {
		inventory_prune(&polled->inventory, answers->started_usec);
		for (uint32_t number = 1; number <= polled->device->id.ports; number++)
			emit(polled, number,
			     &(struct event){
				     .type = EVENT_DUMP_DONE,
				     .usec = now_usec(),
				     .dump = { answers->started_usec, .with_cm_ids = true },
			     });
	}
	free(answers->entries.items);
	*answers = (struct answers){};
	polled->emitting = polled->inventory.reading = false;
}

static void emit_answers(struct polled *polled)
{
	struct answers *answers = &polled->answers;
	size_t end = MIN(answers->emitted + ENTRIES_PER_TURN, answers->entries.count);

	/* The tracepoints say when a QP number began to mean a new connection, so they go first. */
	if (answers->dump || answers->entries.count)
		source_context_flush(polled->poller->source.context);
	for (; answers->emitted < end; answers->emitted++) {
		const struct readout_entry *entry = &answers->entries.items[answers->emitted];

		if (!device_port(polled->device, entry->name.port) ||
		    !inventory_admit(&polled->inventory, entry))
			continue;
		make_busy(polled, entry->name.port, entry->usec);
		emit(polled, entry->name.port,
		     &(struct event){
			     .type = entry->name.kind == RESOURCE_QP ? EVENT_QP_FOUND
								     : EVENT_CM_FOUND,
			     .usec = entry->usec,
			     .flow = entry->flow,
		     });
	}
	if (end == answers->entries.count)
		finish_answers(polled);
}

/* To get ready changes no count, so without events we must look again at a QP that is not. */
static bool leaves_doubt(const struct poller *poller, const struct readout *readout)
{
	for (size_t i = 0; !poller->traced && i < readout->entries.count; i++)
		if (readout->entries.items[i].name.kind == RESOURCE_QP &&
		    readout->entries.items[i].flow.qp_state == QP_NOT_READY)
			return true;
	return !readout->complete;
}

static void take_dump(struct polled *polled, const struct readout *readout)
{
	polled->dumped_usec = readout->started_usec;
	if (readout->counted)
		polled->qp_count = readout->summary.qps;
	if (!polled->poller->traced && readout->entries.count)
		want_dump(polled, now_usec() + DUMP_UNTRACED_USEC);
	if (!leaves_doubt(polled->poller, readout)) {
		polled->repeats = 0;
		return;
	}
	want_dump(polled,
		  now_usec() + (DUMP_GAP_USEC << MIN(polled->repeats, REPEAT_DOUBLINGS_MAX)));
	polled->repeats++;
}

static void on_answers(void *data)
{
	struct readout *readout = data;
	struct polled *polled = readout->owner;

	if (polled->stuck)
		log_notice("The call to RDMA device %s has returned.", polled->device->id.name);
	polled->stuck = false;
	if (readout->dump)
		take_dump(polled, readout);
	if (readout->counted)
		take_summary(polled, &readout->summary, readout->started_usec);
	for (uint32_t i = 0; i < readout->device.ports; i++)
		if (readout->ports[i].usec)
			take_counters(polled, i + 1, &readout->ports[i]);

	polled->answers = (struct answers){
		.entries = readout->entries,
		.dump = readout->dump,
		.conclusive = readout->conclusive,
		.started_usec = readout->started_usec,
	};
	readout->entries.items = nullptr;
	if (polled->poll_usec != USEC_NEVER && !readout->dump)
		polled->netlink = TAKE_PTR(readout->netlink);
	polled->emitting = true;
	emit_answers(polled);
	polled->asking = false;
	schedule(polled);
}

static void plan_poll(struct polled *polled, struct readout *readout, uint64_t now)
{
	bool busy = count_busy_ports(polled, now) > 0;

	for (uint32_t number = 1; number <= readout->device.ports; number++) {
		if (polled->inventory.live[number])
			polled->ports[number - 1].busy_until_usec = now + LINGER_USEC;
		readout->ports[number - 1].wanted = device_port(polled->device, number) &&
						    (!busy || port_is_busy(polled, number, now));
	}
	/*
	 * To count QPs, the kernel walks all that the device has. With events it is a safety net.
	 */
	readout->count = now >= polled->counted_usec + polled->qp_count * SHORT_GAP_PER_QP_USEC *
							       (polled->poller->traced ? 2 : 1);
	polled->polled_usec = now;
	polled->poll_usec = busy ? next_poll_usec(polled->poller, now) : USEC_NEVER;
}

static void plan_dump(struct polled *polled, struct readout *readout, uint64_t now)
{
	polled->dumped_usec = now;
	if (inventory_list(&polled->inventory, &readout->names, &readout->name_count) < 0)
		return;
	readout->dump = true;
	polled->dump_wanted_usec = USEC_NEVER;
	polled->dump_urgent = false;
	polled->poller->dumps++;
	for (uint32_t number = 1; number <= readout->device.ports; number++)
		readout->ports[number - 1].wanted |= polled->inventory.live[number] > 0;
}

static int ask(struct polled *polled, uint64_t now)
{
	static const struct work_ops ops = { readout_run, on_answers, readout_free };
	const struct device *device = polled->device;
	struct readout *readout = readout_new(&device->id, device->adapter.driver);
	uint64_t dump_usec = dump_due_usec(polled, now);

	if (!readout)
		return -ENOMEM;
	readout->owner = polled;
	readout->netlink = TAKE_PTR(polled->netlink);
	if (polled->poll_usec <= now)
		plan_poll(polled, readout, now);
	/* Reads go first, but must not put a dump off for ever. */
	if (polled->read_count && now - MIN(now, dump_usec) < POLL_USEC) {
		readout->names = TAKE_PTR(polled->reads);
		readout->name_count = polled->read_count;
		polled->read_count = polled->reads_allocated = 0;
	} else if (dump_usec <= now) {
		plan_dump(polled, readout, now);
	}
	polled->inventory.reading = readout->dump;
	return worker_submit(device->worker, &ops, readout);
}

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct polled *polled = userdata;
	uint64_t now = now_usec();

	polled->timer_usec = USEC_NEVER;
	if (polled->asking) {
		log_warning("RDMA device %s does not answer; its firmware may be stuck.",
			    polled->device->id.name);
		polled->stuck = true;
		return 0;
	}
	if (polled->emitting) {
		emit_answers(polled);
		schedule(polled);
		return 0;
	}
	polled->asking = ask(polled, now) >= 0;
	if (polled->asking) {
		polled->timer_usec = now + STUCK_USEC + polled->qp_count * SHORT_GAP_PER_QP_USEC;
	} else {
		want_dump(polled, now);
		polled->timer_usec = now + DUMP_GAP_USEC;
	}
	timer_set(polled->timer, polled->timer_usec);
	return 0;
}

int poller_read_qp(struct poller *poller, struct port_id port, uint32_t qpn)
{
	struct polled *polled = find_polled(poller, port.device_index);

	if (!polled || !device_port(polled->device, port.number))
		return -ENODEV;
	if (polled->read_count >= READS_MAX ||
	    !ARRAY_RESERVE(polled->reads, polled->reads_allocated, polled->read_count + 1))
		return -ENOBUFS;
	polled->reads[polled->read_count++] =
		(struct resource_name){ RESOURCE_QP, port.number, qpn };
	schedule(polled);
	return 0;
}

static void take_swept(void *userdata, const struct nlmsghdr *message)
{
	struct sweep *sweep = userdata;

	if (ARRAY_RESERVE(sweep->summaries, sweep->allocated, sweep->count + 1))
		sweep->summaries[sweep->count++] = nldev_read_summary(message);
}

static void run_sweep(void *data)
{
	_cleanup_(netlink_freep) struct netlink *netlink = nullptr;
	union nldev_request request;

	if (netlink_new(NETLINK_RDMA, &netlink) >= 0)
		(void)netlink_call(netlink,
				   nldev_request(&request, RDMA_NLDEV_CMD_RES_GET, true, -1, 0),
				   take_swept, data);
}

static void free_sweep(void *data)
{
	free(((struct sweep *)data)->summaries);
	free(data);
}

static void schedule_sweep(struct poller *poller)
{
	uint64_t interval = poller->traced ? SWEEP_TRACED_USEC : SWEEP_UNTRACED_USEC;

	timer_set(poller->sweep_timer, poller->list ? now_usec() + interval : USEC_NEVER);
}

/* The idle, shared device that has waited longest for a reading, if it is due. */
static struct polled *next_shared_device(const struct poller *poller, uint64_t now)
{
	struct polled *polled, *oldest = nullptr;

	LL_FOREACH(poller->list, polled)
		if (polled->shared && polled->poll_usec == USEC_NEVER &&
		    (!oldest || polled->polled_usec < oldest->polled_usec))
			oldest = polled;
	return oldest && now >= oldest->polled_usec + SHARED_POLL_USEC ? oldest : nullptr;
}

static void poll_shared_devices(struct poller *poller, uint64_t now)
{
	struct polled *polled;

	poller->shared_usec = MAX(poller->shared_usec, now - MIN(now, SWEEP_TRACED_USEC));
	while (poller->shared_usec + SHARED_GAP_USEC <= now &&
	       (polled = next_shared_device(poller, now))) {
		poller->shared_usec += SHARED_GAP_USEC;
		polled->poll_usec = now;
		schedule(polled);
	}
}

static void on_swept(void *data)
{
	const struct sweep *sweep = data;

	for (size_t i = 0; i < sweep->count; i++) {
		struct polled *polled = find_polled(sweep->poller, sweep->summaries[i].index);

		if (!polled || polled->asking || polled->counted_usec >= sweep->usec)
			continue;
		take_summary(polled, &sweep->summaries[i], sweep->usec);
		schedule(polled);
	}
	poll_shared_devices(sweep->poller, now_usec());
}

static int on_sweep_timer(sd_event_source *source, uint64_t usec, void *userdata)
{
	static const struct work_ops ops = { run_sweep, on_swept, free_sweep };
	struct poller *poller = userdata;
	const struct polled *polled;
	struct sweep *sweep;

	schedule_sweep(poller);
	/* A busy device counts for itself, at a pace that suits its size. */
	LL_SEARCH_SCALAR(poller->list, polled, poll_usec, USEC_NEVER);
	if (!polled || worker_pending(poller->worker))
		return 0;
	sweep = malloc(sizeof(*sweep));
	if (!sweep)
		return 0;
	*sweep = (struct sweep){ poller, now_usec() };
	(void)worker_submit(poller->worker, &ops, sweep);
	return 0;
}

static void add_polled(struct poller *poller, uint32_t index)
{
	struct source_context *context = poller->source.context;
	const struct device *device = devices_find(context->devices, index);
	struct polled *polled =
		calloc(1, sizeof(*polled) + device->id.ports * sizeof(*polled->ports));

	if (!polled)
		return;
	polled->poller = poller;
	polled->device = device;
	polled->timer_usec = USEC_NEVER;
	polled->poll_usec = polled->dump_wanted_usec = now_usec();
	if (timer_new(context->event, &polled->timer, on_timer, polled) < 0) {
		free(polled);
		return;
	}
	LL_APPEND(poller->list, polled);
	schedule(polled);
	if (!timer_is_set(poller->sweep_timer))
		schedule_sweep(poller);
}

/* The device's worker goes with the device, so no answer comes after this. */
static void remove_polled(struct poller *poller, struct polled *polled)
{
	LL_DELETE(poller->list, polled);
	sd_event_source_disable_unref(polled->timer);
	netlink_free(polled->netlink);
	inventory_deinit(&polled->inventory);
	free(polled->answers.entries.items);
	free(polled->reads);
	free(polled);
}

static void resync(struct poller *poller)
{
	struct polled *polled;

	LL_FOREACH(poller->list, polled) {
		want_urgent_dump(polled);
		schedule(polled);
	}
}

static void observe_port(struct poller *poller, const struct event *event)
{
	struct polled *polled = find_polled(poller, event->port_id.device_index);

	if (event->link.present && !polled)
		add_polled(poller, event->port_id.device_index);
	else if (!event->link.present && polled)
		remove_polled(poller, polled);
}

/*
 * A new connection may have taken the place of one whose end nobody announced, and its own report
 * may be late. Either leaves the count as it was, so it asks for a dump, once its burst is over.
 */
static void observe_connection(struct poller *poller, const struct event *event)
{
	struct polled *polled = find_polled(poller, event->port_id.device_index);
	uint64_t now;
	bool is_news;

	if (!polled || !device_port(polled->device, event->port_id.number))
		return;
	/*
	 * The trace has told of a CM connection's QP, and perhaps of its end, before a hook does.
	 */
	if (event->type != EVENT_QP_READY || !event->flow.cm || !poller->traced)
		inventory_observe(&polled->inventory, event);
	if (event->type != EVENT_CONNECTING && event->type != EVENT_QP_READY)
		return;
	now = now_usec();
	is_news = polled->poll_usec == USEC_NEVER || polled->dump_wanted_usec > now + DUMP_GAP_USEC;
	make_busy(polled, event->port_id.number, now);
	want_dump(polled, now + DUMP_GAP_USEC);
	if (is_news)
		schedule(polled);
}

static void poller_observe(struct source *source, const struct event *event)
{
	struct poller *poller = container_of(source, struct poller, source);

	switch (event->type) {
	case EVENT_PORT:
		observe_port(poller, event);
		break;
	case EVENT_CONNECTING:
	case EVENT_REJECTED:
	case EVENT_TIMED_OUT:
	case EVENT_CLOSED:
	case EVENT_QP_READY:
	case EVENT_QP_DESTROYED:
		observe_connection(poller, event);
		break;
	case EVENT_LOST:
		resync(poller);
		break;
	default:
		break;
	}
}

void poller_set_traced(struct poller *poller, bool traced)
{
	if (traced == poller->traced)
		return;
	poller->traced = traced;
	schedule_sweep(poller);
	resync(poller);
}

struct poller_status poller_status(const struct poller *poller)
{
	struct poller_status status = { poller->dumps };
	const struct polled *polled;

	LL_FOREACH(poller->list, polled)
		for (uint32_t i = 0; i < polled->device->id.ports; i++)
			status.ports_without_counters +=
				polled->ports[i].asked && !polled->ports[i].last.has_counters;
	return status;
}

static void poller_free(struct source *source)
{
	struct poller *poller = container_of(source, struct poller, source);

	while (poller->list)
		remove_polled(poller, poller->list);
	worker_free(poller->worker);
	sd_event_source_disable_unref(poller->sweep_timer);
	free(poller);
}

int poller_new(struct source_context *context, struct poller **ret)
{
	static const struct source_ops ops = { .observe = poller_observe, .free = poller_free };
	struct poller *poller = calloc(1, sizeof(*poller));
	int r;

	if (!poller)
		return -ENOMEM;
	source_add(context, &poller->source, &ops);
	r = worker_new(context->event, "sweep", 1, &poller->worker);
	if (r < 0)
		return r;
	r = timer_new(context->event, &poller->sweep_timer, on_sweep_timer, poller);
	if (r < 0)
		return r;
	*ret = poller;
	return 0;
}
