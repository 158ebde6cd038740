// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * An RC client and server that connect without the CM, as NCCL and MPI do: they swap QP numbers
 * over TCP, and each uses the GID of its own end of that socket. Both take the client's values.
 */
#include <err.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

#include "base/util.h"
#include "tests/lab/programs/traffic.h"

struct end {
	struct adapter adapter;
	struct ibv_qp *qp; /* the newest */
	struct ibv_gid_entry gid;
};

struct greeting {
	union ibv_gid gid;
	uint32_t qpn;
	struct options options;
};

static union ibv_gid gid_of(const struct sockaddr_storage *address)
{
	union ibv_gid gid = { .raw = { [10] = 0xff, [11] = 0xff } };

	if (address->ss_family == AF_INET)
		memcpy(gid.raw + 12, &((const struct sockaddr_in *)address)->sin_addr, 4);
	else
		memcpy(gid.raw, &((const struct sockaddr_in6 *)address)->sin6_addr, 16);
	return gid;
}

static union ibv_gid socket_gid(int fd)
{
	struct sockaddr_storage address = {};
	socklen_t size = sizeof(address);

	if (getsockname(fd, (struct sockaddr *)&address, &size))
		err(1, "getsockname");
	return gid_of(&address);
}

static struct ibv_context *open_by_gid(union ibv_gid gid, struct ibv_gid_entry *ret)
{
	static struct ibv_gid_entry entries[1024];
	struct ibv_device **devices = ibv_get_device_list(nullptr);

	for (int i = 0; devices && devices[i]; i++) {
		struct ibv_context *context = ibv_open_device(devices[i]);
		ssize_t count;

		if (!context)
			err(1, "ibv_open_device");
		count = ibv_query_gid_table(context, entries, ARRAY_SIZE(entries), 0);
		while (count-- > 0)
			if (!memcmp(entries[count].gid.raw, gid.raw, sizeof(gid.raw))) {
				*ret = entries[count];
				ibv_free_device_list(devices);
				return context;
			}
		ibv_close_device(context);
	}
	errx(1, "no RDMA device has the socket's address");
}

static void modify(struct ibv_qp *qp, struct ibv_qp_attr *attr, enum ibv_qp_state state, int mask)
{
	double start = now_seconds();
	int error;

	attr->qp_state = state;
	error = ibv_modify_qp(qp, attr, IBV_QP_STATE | mask);
	if (!error)
		return;
	failure_print("ibv_modify_qp", error, now_seconds() - start);
	exit(1);
}

/* All QPs of a process use the device and the GID of its first socket. */
static void end_open(struct end *end, int fd)
{
	if (!end->adapter.context)
		adapter_init(&end->adapter, open_by_gid(socket_gid(fd), &end->gid));
}

static void end_add_qp(struct end *end)
{
	struct ibv_qp_attr attr = { .path_mtu = IBV_MTU_256 };
	struct ibv_qp_init_attr template = adapter_qp_template(&end->adapter);

	end->qp = ibv_create_qp(end->adapter.pd, &template);
	if (!end->qp)
		err(1, "ibv_create_qp");
	attr.port_num = end->gid.port_num;
	modify(end->qp, &attr, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
}

static enum ibv_mtu choose_mtu(const struct end *end, int bytes)
{
	struct ibv_port_attr port;

	if (bytes > 0)
		return ffs(bytes) - ffs(128);
	if (ibv_query_port(end->adapter.context, end->gid.port_num, &port))
		err(1, "ibv_query_port");
	return port.active_mtu;
}

static void end_connect(struct end *end, const struct greeting *peer, const struct options *options)
{
	struct ibv_qp_attr attr = {
		.path_mtu = choose_mtu(end, options->mtu),
		.dest_qp_num = peer->qpn,
		.min_rnr_timer = options->rnr_timer,
		.timeout = options->timeout < 0 ? 14 : options->timeout,
		.retry_cnt = options->retries,
		.rnr_retry = options->rnr_retries,
		.ah_attr = { .is_global = 1,
			     .port_num = end->gid.port_num,
			     .grh = { .dgid = peer->gid,
				      .sgid_index = end->gid.gid_index,
				      .hop_limit = 64,
				      .traffic_class = MAX(options->tos, 0) } },
	};

	modify(end->qp, &attr, IBV_QPS_RTR,
	       IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
		       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
	modify(end->qp, &attr, IBV_QPS_RTS,
	       IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
		       IBV_QP_MAX_QP_RD_ATOMIC);
}

static void greet(int fd, const struct end *end, const struct options *options)
{
	struct greeting greeting = { end->gid.gid, end->qp->qp_num, *options };

	if (send(fd, &greeting, sizeof(greeting), 0) != sizeof(greeting))
		err(1, "greeting the peer");
}

static void await_greeting(int fd, struct greeting *greeting)
{
	if (recv(fd, greeting, sizeof(*greeting), MSG_WAITALL) != sizeof(*greeting))
		errx(1, "the peer sent no greeting");
}

static int open_socket(int family, const struct options *options)
{
	int fd = socket(family, SOCK_STREAM, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)))
		err(1, "socket");
	if (options->source.ss_family &&
	    bind(fd, (const struct sockaddr *)&options->source, sizeof(options->source)))
		err(1, "bind");
	return fd;
}

/* The socket stays open, since the server keeps its QP only for so long. */
static struct ibv_qp *connect_to(struct end *end, const char *peer, const struct options *options)
{
	double start = now_seconds();
	struct sockaddr_storage address = {};
	struct greeting server;
	int fd;

	options_parse_address(&address, peer, options->port);
	fd = open_socket(address.ss_family, options);
	if (connect(fd, (const struct sockaddr *)&address, sizeof(address)))
		err(1, "connect");
	end_open(end, fd);
	end_add_qp(end);
	greet(fd, end, options);
	await_greeting(fd, &server);
	if (options->gid_index >= 0)
		end->gid.gid_index = options->gid_index;
	if (options->peer_gid.ss_family)
		server.gid = gid_of(&options->peer_gid);
	end_connect(end, &server, options);
	qp_print(end->qp, now_seconds() - start);
	return end->qp;
}

static int run_client(const struct options *options)
{
	int count = options->qps * options->peer_count;
	struct ibv_qp *qps[QPS_MAX];
	struct end end = {};

	for (int i = 0; i < count; i++)
		qps[i] = connect_to(&end, options->peers[i % options->peer_count], options);
	return options->messages && !traffic_send(&end.adapter, qps, count, options);
}

/* Receives until the client closes its socket. */
static int serve_client(int fd, const struct options *options)
{
	struct pollfd fds[2] = { { .fd = fd, .events = POLLIN }, { .events = POLLIN } };
	struct greeting client;
	struct ibv_wc wc;
	struct end end = {};

	end_open(&end, fd);
	adapter_register(&end.adapter);
	end_add_qp(&end);
	await_greeting(fd, &client);
	end_connect(&end, &client, &client.options);
	traffic_start_receiving(&end.adapter, end.qp, options->late_ms);
	if (options->unregister) {
		ibv_dereg_mr(end.adapter.mr);
		end.adapter.mr = nullptr;
	}
	qp_print(end.qp, 0);
	greet(fd, &end, options);

	fds[1].fd = end.adapter.channel->fd;
	do {
		while (adapter_poll(&end.adapter, &wc, 0))
			if (wc.status == IBV_WC_SUCCESS)
				traffic_receive(&end.adapter, end.qp, options->late_ms);
	} while (poll(fds, ARRAY_SIZE(fds), -1) > 0 && !fds[0].revents);
	return 0;
}

static int run_server(const struct options *options)
{
	int listener = open_socket(options->source.ss_family, options);

	signal(SIGCHLD, SIG_IGN);
	if (listen(listener, SOMAXCONN))
		err(1, "listen");
	printf("{\"event\": \"listening\"}\n");
	for (int fd; (fd = accept(listener, nullptr, nullptr)) >= 0; close(fd))
		if (!fork()) {
			close(listener);
			return serve_client(fd, options);
		}
	err(1, "accept");
}

int main(int argc, char **argv)
{
	struct options options;

	options_parse(&options, argc, argv);
	return options.peer_count ? run_client(&options) : run_server(&options);
}
