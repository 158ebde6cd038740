// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A port gets a sender, with QPs and a worker of its own, when it is first to send a probe.
 *
 * To make an address handle the kernel resolves the next hop, and waits up to 1 s if that is dead.
 * So the neighbour entry is seen to first, and a handle is made only for a valid one. The entries
 * of a pod cannot be seen from here, which is why the worker has several threads. A handle holds a
 * MAC address, so it serves only the probes that came while it was being made.
 *
 * A probe waits on its handle's list, then on its QP's list until that has a buffer free for the
 * answer, and then in the pacer.
 *
 * Any error that the QPs report retires the sender: its probes end as PROBE_VOID, and the next one
 * makes a new sender. A retired sender lives on while a call on the worker refers to its QPs.
 */
#include "sources/rdma-probes.h"

#include <assert.h>

#include "sources/log.h"
#include "sources/loop.h"
#include "sources/probe-qps.h"
#include "sources/worker.h"

static constexpr unsigned int THREADS = 4;
/* Beyond this the adapter is taken to hang, and probes are refused. */
static constexpr size_t CALLS_MAX = 16384;
/* After a port's QPs could not be made. Each try costs the firmware some commands. */
static constexpr uint64_t RETRY_USEC = 10 * USEC_PER_SEC;
static constexpr uint64_t EXIT_WAIT_USEC = USEC_PER_SEC;

struct rdma_probes {
	struct probe_table *table;
	struct next_hops *next_hops;
	struct sender *senders;
	int error;
};

struct sender {
	struct sender *prev, *next;
	struct rdma_probes *owner;
	struct port_id port;
	enum driver driver;
	struct worker *worker;
	struct probe_qps *qps; /* NULL until they are made */
	sd_event_source *readable;
	sd_event_source *timer;	 /* retires it */
	int error;		 /* why the QPs could not be made */
	bool failed;		 /* it is about to be retired, or has been */
	unsigned int references; /* one until it is retired, and one for each handle and call */
	struct handle *unmade;	 /* by destination */
	struct rdma_probe *probes;
	struct queue {
		struct rdma_probe *waiting;
		unsigned int room; /* for probes in the pacer */
	} queues[PROBE_QPS_MAX];
};

struct handle {
	UT_hash_handle hh;
	struct probe_destination destination;
	struct sender *sender;
	struct egress egress;
	struct ibv_ah *ah;
	unsigned int references; /* one until it is made, and one for each probe */
	struct rdma_probe *waiting;
};

struct rdma_probe {
	struct pending_probe pending;
	struct rdma_probe *prev, *next, **list; /* on which it waits, or NULL in the pacer */
	struct rdma_probe *sender_prev, *sender_next;
	struct handle *handle;
};

/* What the worker gets. Each kind of call uses a part. */
struct call {
	struct sender *sender; /* these two are for the loop alone */
	struct handle *handle;
	struct port_id port;
	enum driver driver;
	struct probe_qps *qps;
	struct probe_destination destination;
	struct ibv_ah *ah;
	int error;
};

static int submit_call(struct sender *sender, const struct work_ops *ops, struct call call)
{
	struct call *copy = malloc(sizeof(*copy));

	if (!copy)
		return -ENOMEM;
	*copy = call;
	copy->sender = sender;
	copy->qps = sender->qps;
	return worker_submit(sender->worker, ops, copy);
}

static void run_close(void *data)
{
	probe_qps_close(((struct call *)data)->qps);
}

static void sender_unref(struct sender *sender)
{
	static const struct work_ops ops = { run_close };

	if (--sender->references > 0)
		return;
	assert(!sender->probes && !sender->unmade);
	DL_DELETE(sender->owner->senders, sender);
	if (sender->qps)
		(void)submit_call(sender, &ops, (struct call){});
	worker_free(sender->worker);
	free(sender);
}

static void run_destroy_ah(void *data)
{
	(void)ibv_destroy_ah(((struct call *)data)->ah);
}

static void on_ah_destroyed(void *data)
{
	sender_unref(((struct call *)data)->sender);
}

static void handle_unref(struct handle *handle)
{
	static const struct work_ops ops = { run_destroy_ah, on_ah_destroyed };

	if (--handle->references > 0)
		return;
	if (!handle->ah || submit_call(handle->sender, &ops, (struct call){ .ah = handle->ah }) < 0)
		sender_unref(handle->sender);
	free(handle);
}

static void move(struct rdma_probe *probe, struct rdma_probe **list)
{
	if (probe->list) {
		assert(probe->next || probe->prev == probe || probe != *probe->list);
		DL_DELETE(*probe->list, probe);
	}
	probe->list = list;
	if (list)
		DL_APPEND(*list, probe);
}

static struct queue *queue_of(const struct rdma_probe *probe)
{
	struct sender *sender = probe->handle->sender;

	return &sender->queues[probe_qps_index(sender->qps, probe->pending.probe.path)];
}

static void queue_advance(struct queue *queue)
{
	while (queue->waiting && queue->room) {
		struct rdma_probe *probe = queue->waiting;

		move(probe, nullptr);
		queue->room--;
		pending_probe_queue(&probe->pending);
	}
}

/* The handle is made, or else its probes end with @result. */
static void handle_settle(struct handle *handle, enum probe_result result)
{
	HASH_DEL(handle->sender->unmade, handle);
	while (handle->waiting) {
		struct rdma_probe *probe = handle->waiting;

		assert(probe->list == &handle->waiting);
		if (handle->sender->qps)
			probe->pending.answer.source_port = probe_qps_source_port(
				handle->sender->qps, probe->pending.probe.path);
		if (handle->ah) {
			move(probe, &queue_of(probe)->waiting);
			queue_advance(queue_of(probe));
		} else {
			pending_probe_end(&probe->pending, result);
		}
	}
	handle_unref(handle);
}

static void run_create_ah(void *data)
{
	struct call *call = data;

	call->error = probe_qps_create_ah(call->qps, &call->destination, &call->ah);
}

static void on_ah_created(void *data)
{
	const struct call *call = data;

	call->handle->ah = call->ah;
	handle_settle(call->handle, call->error == -ETIMEDOUT ? PROBE_LOST : PROBE_VOID);
}

static int handle_create_ah(struct handle *handle)
{
	static const struct work_ops ops = { run_create_ah, on_ah_created };

	return submit_call(handle->sender, &ops,
			   (struct call){ .handle = handle, .destination = handle->destination });
}

static void on_neighbour(void *userdata, const struct neighbour_report *report)
{
	struct handle *handle = userdata;

	if (!report->error && !report->valid)
		handle_settle(handle, PROBE_LOST);
	else if (report->error || !handle->waiting || handle_create_ah(handle) < 0)
		handle_settle(handle, PROBE_VOID);
}

static int handle_start(struct handle *handle)
{
	if (address_is_null(&handle->egress.next_hop))
		return handle_create_ah(handle);
	return next_hops_start(handle->sender->owner->next_hops, NEIGHBOUR_RESOLVE,
			       handle->egress.from.ifindex, &handle->egress.next_hop, on_neighbour,
			       handle);
}

/* Returns the handle with a reference for the caller, or NULL. */
static struct handle *handle_get(struct sender *sender, const struct probe_destination *destination,
				 const struct egress *egress)
{
	struct handle *handle;

	HASH_FIND(hh, sender->unmade, destination, sizeof(*destination), handle);
	if (handle) {
		handle->references++;
		return handle;
	}
	handle = malloc(sizeof(*handle));
	if (!handle)
		return nullptr;
	*handle = (struct handle){
		.destination = *destination, .sender = sender, .egress = *egress, .references = 2
	};
	HASH_ADD(hh, sender->unmade, destination, sizeof(*destination), handle);
	if (handle->hh.tbl && (!sender->qps || handle_start(handle) >= 0)) {
		sender->references++;
		return handle;
	}
	if (handle->hh.tbl)
		HASH_DEL(sender->unmade, handle);
	free(handle);
	return nullptr;
}

static void sender_fail(struct sender *sender)
{
	if (sender->failed)
		return;
	sender->failed = true;
	timer_set(sender->timer, 0);
}

static void sender_retire(struct sender *sender)
{
	sender->failed = true;
	sender->readable = sd_event_source_disable_unref(sender->readable);
	sender->timer = sd_event_source_disable_unref(sender->timer);
	while (sender->probes)
		pending_probe_end(&sender->probes->pending, PROBE_VOID);
	sender_unref(sender);
}

static int on_timer(sd_event_source *source, uint64_t usec, void *sender)
{
	sender_retire(sender);
	return 0;
}

static void on_answer(void *userdata, uint64_t cookie)
{
	struct pending_probe *pending = probe_table_find_sent(userdata, cookie);

	if (pending && pending->probe.kind == PROBE_RDMA)
		pending_probe_answered(pending, PROBE_ANSWERED, PROOF_RDMA);
}

static void sender_receive(struct sender *sender)
{
	if (probe_qps_receive(sender->qps, on_answer, sender->owner->table) < 0)
		sender_fail(sender);
}

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *sender)
{
	sender_receive(sender);
	return 0;
}

static void run_open(void *data)
{
	struct call *call = data;

	call->error = probe_qps_open(call->port, call->driver, &call->qps);
}

static void on_opened(void *data)
{
	const struct call *call = data;
	struct sender *sender = call->sender;
	struct rdma_probes *owner = sender->owner;
	struct handle *handle, *next, *unstarted = nullptr;
	int r = call->error;

	sender->qps = call->qps;
	if (r >= 0 && !sender->failed)
		r = sd_event_add_io(owner->table->source->context->event, &sender->readable,
				    probe_qps_fd(sender->qps), EPOLLIN, on_readable, sender);
	if (r < 0 && !sender->failed) {
		if (owner->error != r)
			(void)log_warning_errno(r, "Cannot make the QPs for RDMA probes");
		sender->error = r;
		timer_set(sender->timer, now_usec() + RETRY_USEC);
	}
	owner->error = MIN(r, 0);

	/* Once one cannot start, no more are added: the sender has an error, or has failed. */
	HASH_ITER(hh, sender->unmade, handle, next)
		if (sender->error || sender->failed || handle_start(handle) < 0) {
			unstarted = handle;
			break;
		}
	if (unstarted && !sender->error)
		sender_fail(sender);
	for (handle = unstarted; handle; handle = next) {
		next = handle->hh.next;
		handle_settle(handle, PROBE_VOID);
	}
	sender_unref(sender);
}

static struct sender *sender_find(const struct rdma_probes *probes, struct port_id port)
{
	struct sender *sender;

	DL_FOREACH(probes->senders, sender)
		if (!sender->failed && port_id_equal(sender->port, port))
			break;
	return sender;
}

static int sender_new(struct rdma_probes *probes, struct port_id port, enum driver driver,
		      struct sender **ret)
{
	static const struct work_ops ops = { run_open, on_opened };
	sd_event *event = probes->table->source->context->event;
	_cleanup_(sd_event_source_disable_unrefp) sd_event_source *timer = nullptr;
	_cleanup_(worker_freep) struct worker *worker = nullptr;
	_cleanup_free_ struct sender *sender = calloc(1, sizeof(*sender));
	int r;

	if (!sender)
		return -ENOMEM;
	r = timer_new(event, &timer, on_timer, sender);
	if (r < 0)
		return r;
	r = worker_new(event, "rdma-probes", THREADS, &worker);
	if (r < 0)
		return r;
	*sender = (struct sender){
		.owner = probes, .port = port, .driver = driver, .worker = worker, .references = 2
	};
	for (unsigned int i = 0; i < PROBE_QPS_MAX; i++)
		sender->queues[i].room = probe_qp_depth(i);
	r = submit_call(sender, &ops, (struct call){ .port = port, .driver = driver });
	if (r < 0)
		return r;
	sender->timer = TAKE_PTR(timer);
	sender->worker = TAKE_PTR(worker);
	DL_APPEND(probes->senders, sender);
	*ret = TAKE_PTR(sender);
	return 0;
}

static int send_probe(struct pending_probe *pending)
{
	const struct handle *handle = container_of(pending, struct rdma_probe, pending)->handle;

	return probe_qps_send(handle->sender->qps, pending->probe.path, handle->ah,
			      pending->cookie);
}

static void receive_for(struct pending_probe *pending)
{
	struct sender *sender = container_of(pending, struct rdma_probe, pending)->handle->sender;
	struct probe_table *table = pending->table;
	uint64_t cookie = pending->cookie;

	sender_receive(sender);
	pending = probe_table_find_sent(table, cookie);
	if (pending && sender->failed)
		pending_probe_end(pending, PROBE_VOID);
}

static void release_probe(struct pending_probe *pending)
{
	struct rdma_probe *probe = container_of(pending, struct rdma_probe, pending);

	if (!probe->handle)
		return;
	if (probe->list) {
		move(probe, nullptr);
	} else {
		queue_of(probe)->room++;
		queue_advance(queue_of(probe));
	}
	DL_DELETE2(probe->handle->sender->probes, probe, sender_prev, sender_next);
	handle_unref(probe->handle);
}

int rdma_probes_submit(struct rdma_probes *probes, const struct probe *probe,
		       const struct egress *egress)
{
	static const struct pending_probe_ops ops = { send_probe, receive_for, release_probe };
	const struct devices *devices = probes->table->source->context->devices;
	const struct port_info *port = devices_port(devices, probe->port);
	struct sender *sender = sender_find(probes, probe->port);
	struct probe_destination destination;
	struct rdma_probe *added;
	int r;

	if (!port || !port->active)
		return -ENETDOWN;
	/* An address handle has one byte for the index. */
	if (egress->from.gid_index < 0 || egress->from.gid_index > UINT8_MAX)
		return -EADDRNOTAVAIL;
	if (!sender) {
		r = sender_new(probes, probe->port,
			       devices_find(devices, probe->port.device_index)->adapter.driver,
			       &sender);
		if (r < 0)
			return r;
	}
	if (sender->error)
		return sender->error;
	if (worker_pending(sender->worker) >= CALLS_MAX || HASH_COUNT(sender->unmade) >= CALLS_MAX)
		return -EBUSY;

	added = probe_table_add(probes->table, sizeof(*added), &ops, probe, egress);
	if (!added)
		return -ENOMEM;
	destination = (struct probe_destination){ probe->peer, egress->from.gid_index,
						  probe->traffic_class,
						  probe_flow_of_path(sender->driver, probe->path) };
	added->handle = handle_get(sender, &destination, egress);
	if (!added->handle) {
		pending_probe_drop(&added->pending);
		return -ENOMEM;
	}
	DL_APPEND2(sender->probes, added, sender_prev, sender_next);
	move(added, &added->handle->waiting);
	pending_probe_prepare(&added->pending);
	return 0;
}

void rdma_probes_remove_port(struct rdma_probes *probes, struct port_id port)
{
	struct sender *sender = sender_find(probes, port);

	if (sender)
		sender_fail(sender);
}

int rdma_probes_error(const struct rdma_probes *probes)
{
	return probes->error;
}

int rdma_probes_new(struct probe_table *table, struct next_hops *next_hops,
		    struct rdma_probes **ret)
{
	struct rdma_probes *probes = malloc(sizeof(*probes));

	if (!probes)
		return -ENOMEM;
	*probes = (struct rdma_probes){ table, next_hops };
	*ret = probes;
	return 0;
}

void rdma_probes_free(struct rdma_probes *probes)
{
	uint64_t deadline_usec = now_usec() + EXIT_WAIT_USEC;
	struct sender *sender, *next;

	if (!probes)
		return;
	DL_FOREACH_SAFE(probes->senders, sender, next) {
		sender->references++;
		if (sender->timer)
			sender_retire(sender);
		/* What a hung adapter still uses is left to the kernel. */
		if (worker_wait(sender->worker, deadline_usec))
			sender_unref(sender);
		else
			worker_free(sender->worker);
	}
	free(probes);
}
