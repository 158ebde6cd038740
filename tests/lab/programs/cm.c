// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* An rdma_cm client and server, for one connection with traffic or for thousands without. */
#include <err.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <utlist.h>

#include "base/util.h"
#include "tests/lab/programs/traffic.h"

#define RESOLVE_TIMEOUT_MS 5000

struct connection {
	struct rdma_cm_id *id;
	double start;
	int attempts;
	struct connection *prev, *next;
};

static struct options options;
static struct rdma_event_channel *events;
static struct adapter adapter;
static struct connection *connections;
static struct {
	int started, in_flight, connected, failed, failed_attempts, failed_transfers;
} tally;

static void create_qp(struct rdma_cm_id *id, bool receives)
{
	struct ibv_qp_init_attr template;

	if (!adapter.context)
		adapter_init(&adapter, id->verbs);
	if (adapter.context != id->verbs)
		errx(1, "connections on a second device: choose one with --source");
	if (receives)
		adapter_register(&adapter);
	template = adapter_qp_template(&adapter);
	if (rdma_create_qp(id, adapter.pd, &template))
		err(1, "rdma_create_qp");
}

static void set_option(struct rdma_cm_id *id, int name, int value)
{
	uint8_t byte = value;

	if (value >= 0 && rdma_set_option(id, RDMA_OPTION_ID, name, &byte, sizeof(byte)))
		err(1, "rdma_set_option");
}

static struct connection *connection_new(void)
{
	struct connection *connection = calloc(1, sizeof(*connection));

	if (!connection)
		err(1, "calloc");
	DL_PREPEND(connections, connection);
	return connection;
}

static void destroy_id(struct rdma_cm_id *id)
{
	if (id->qp)
		rdma_destroy_qp(id);
	rdma_destroy_id(id);
}

static void connection_free(struct connection *connection)
{
	destroy_id(connection->id);
	DL_DELETE(connections, connection);
	free(connection);
}

/* A copy, since an id cannot be destroyed while one of its events is held. */
static struct rdma_cm_event next_event(bool *ret_sends)
{
	struct rdma_cm_event *event, copy;

	if (rdma_get_cm_event(events, &event))
		err(1, "rdma_get_cm_event");
	copy = *event;
	if (ret_sends && copy.event == RDMA_CM_EVENT_CONNECT_REQUEST)
		*ret_sends = *(const char *)event->param.conn.private_data;
	rdma_ack_cm_event(event);
	return copy;
}

static void client_attempt(struct connection *connection)
{
	struct sockaddr *source = (struct sockaddr *)&options.source;

	connection->attempts++;
	connection->start = now_seconds();
	if (rdma_create_id(events, &connection->id, connection, RDMA_PS_TCP))
		err(1, "rdma_create_id");
	set_option(connection->id, RDMA_OPTION_ID_TOS, options.tos);
	if (rdma_resolve_addr(connection->id, source->sa_family ? source : nullptr,
			      (struct sockaddr *)&options.peer, RESOLVE_TIMEOUT_MS)) {
		failure_print("rdma_resolve_addr", -errno, now_seconds() - connection->start);
		exit(1);
	}
}

static void client_connect(struct connection *connection)
{
	char sends = options.messages > 0;
	struct rdma_conn_param parameters = {
		.private_data = &sends,
		.private_data_len = sizeof(sends),
		.retry_count = options.retries,
		.rnr_retry_count = options.rnr_retries,
	};

	create_qp(connection->id, false);
	connection->start = now_seconds();
	if (rdma_connect(connection->id, &parameters))
		err(1, "rdma_connect");
}

static void transfer(struct ibv_qp *const *qps, int count)
{
	if (!options.messages || traffic_send(&adapter, qps, count, &options))
		return;
	if (options.abort)
		exit(1);
	tally.failed_transfers++;
}

/* With --qps, all are connected before any sends. */
static void transfer_over_all(void)
{
	struct ibv_qp *qps[QPS_MAX];
	struct connection *connection;
	int count = 0;

	DL_FOREACH(connections, connection)
		qps[count++] = connection->id->qp;
	if (count)
		transfer(qps, count);
}

static void client_established(struct connection *connection)
{
	tally.in_flight--;
	tally.connected++;
	if (!options.quiet)
		qp_print(connection->id->qp, now_seconds() - connection->start);
	if (options.qps > 1)
		return;
	transfer(&connection->id->qp, 1);
	if (!options.hold_ms) {
		rdma_disconnect(connection->id);
		connection_free(connection);
	}
	if (!options.messages && options.interval_ms)
		usleep(options.interval_ms * USEC_PER_MSEC);
}

static void client_failed(struct connection *connection, const struct rdma_cm_event *event)
{
	tally.failed_attempts++;
	if (!options.quiet)
		failure_print(rdma_event_str(event->event), event->status,
			      now_seconds() - connection->start);
	if (options.abort)
		exit(1);
	if (connection->attempts < options.attempts) {
		destroy_id(connection->id);
		client_attempt(connection);
		return;
	}
	tally.in_flight--;
	tally.failed++;
	connection_free(connection);
}

static void client_handle(struct rdma_cm_event event)
{
	switch (event.event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		set_option(event.id, RDMA_OPTION_ID_ACK_TIMEOUT, options.timeout);
		if (rdma_resolve_route(event.id, RESOLVE_TIMEOUT_MS))
			err(1, "rdma_resolve_route");
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		client_connect(event.id->context);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		client_established(event.id->context);
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
	case RDMA_CM_EVENT_TIMEWAIT_EXIT:
		break;
	default:
		client_failed(event.id->context, &event);
	}
}

/* With traffic, --duration-ms is the length of each transfer; without, of the whole run. */
static bool client_wants_more(double start)
{
	if (options.qps > 1)
		return tally.started < options.qps;
	return tally.started < options.connects ||
	       (!options.messages && now_seconds() - start < options.duration_ms / 1e3);
}

static int run_client(void)
{
	double start = now_seconds();

	for (;;) {
		while (tally.in_flight < options.parallel && client_wants_more(start)) {
			tally.started++;
			tally.in_flight++;
			client_attempt(connection_new());
		}
		if (!tally.in_flight)
			break;
		client_handle(next_event(nullptr));
	}
	if (options.qps > 1)
		transfer_over_all();
	printf("{\"event\": \"done\", \"connected\": %d, \"failed\": %d, \"failed_attempts\": %d, "
	       "\"seconds\": %.6f}\n",
	       tally.connected, tally.failed, tally.failed_attempts, now_seconds() - start);
	usleep(options.hold_ms * USEC_PER_MSEC);
	return tally.failed || tally.failed_transfers;
}

static void server_accept(struct rdma_cm_id *id, bool client_sends)
{
	struct rdma_conn_param parameters = { .rnr_retry_count = options.rnr_retries };
	struct connection *connection = connection_new();

	connection->id = id;
	id->context = connection;
	if (options.accept_ms)
		usleep(options.accept_ms * USEC_PER_MSEC);
	create_qp(id, client_sends);
	if (client_sends)
		traffic_start_receiving(&adapter, id->qp, options.late_ms);
	/* The client may have given up by now. */
	if (rdma_accept(id, &parameters))
		connection_free(connection);
	else if (!options.quiet)
		qp_print(id->qp, 0);
}

static void server_handle_event(void)
{
	bool client_sends = false;
	struct rdma_cm_event event = next_event(&client_sends);

	if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST)
		server_accept(event.id, client_sends);
	else if (event.event != RDMA_CM_EVENT_ESTABLISHED && event.id->context)
		connection_free(event.id->context);
}

static void server_handle_completions(void)
{
	struct connection *connection;
	struct ibv_wc wc;

	while (adapter_poll(&adapter, &wc, 0)) {
		if (wc.status != IBV_WC_SUCCESS)
			continue;
		DL_FOREACH(connections, connection)
			if (connection->id->qp->qp_num == wc.qp_num)
				traffic_receive(&adapter, connection->id->qp, options.late_ms);
	}
}

static int run_server(void)
{
	struct pollfd fds[2] = { { .fd = events->fd, .events = POLLIN },
				 { .fd = -1, .events = POLLIN } };
	struct rdma_cm_id *listener;

	if (rdma_create_id(events, &listener, nullptr, RDMA_PS_TCP) ||
	    rdma_bind_addr(listener, (struct sockaddr *)&options.source) ||
	    rdma_listen(listener, 4096))
		err(1, "listening");
	printf("{\"event\": \"listening\"}\n");
	while (poll(fds, ARRAY_SIZE(fds), -1) > 0) {
		if (fds[0].revents)
			server_handle_event();
		if (adapter.mr) {
			fds[1].fd = adapter.channel->fd;
			server_handle_completions();
		}
	}
	err(1, "poll");
}

int main(int argc, char **argv)
{
	options_parse(&options, argc, argv);
	events = rdma_create_event_channel();
	if (!events)
		err(1, "rdma_create_event_channel");
	return options.peer.ss_family ? run_client() : run_server();
}
