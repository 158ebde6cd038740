// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "sources/netlink.h"

#define DATAGRAM_MAX 32768 /* the kernel fills no more for a dump */
#define DATAGRAMS_PER_WAKEUP 16
#define RECEIVE_QUEUE_BYTES (4 << 20)

struct netlink {
	struct mnl_socket *socket;
	uint32_t sequence;
	sd_event_source *source;
	const struct netlink_ops *ops;
	void *userdata;
};

union datagram {
	struct nlmsghdr first;
	char bytes[DATAGRAM_MAX];
};

int netlink_new(int protocol, struct netlink **ret)
{
	_cleanup_(netlink_freep) struct netlink *netlink = calloc(1, sizeof(*netlink));
	int on = 1;

	if (!netlink)
		return -ENOMEM;
	netlink->socket = mnl_socket_open2(protocol, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (!netlink->socket || mnl_socket_bind(netlink->socket, 0, MNL_SOCKET_AUTOPID) < 0)
		return -errno;
	/* Otherwise an error repeats the whole request. */
	(void)mnl_socket_setsockopt(netlink->socket, NETLINK_CAP_ACK, &on, sizeof(on));
	*ret = TAKE_PTR(netlink);
	return 0;
}

void netlink_free(struct netlink *netlink)
{
	if (!netlink)
		return;
	sd_event_source_disable_unref(netlink->source);
	if (netlink->socket)
		mnl_socket_close(netlink->socket);
	free(netlink);
}

/* Returns the datagram's size, which is 0 if it is not the kernel's. */
static int receive(struct netlink *netlink, union datagram *datagram)
{
	struct sockaddr_nl sender = {};
	socklen_t sender_size = sizeof(sender);
	ssize_t size = recvfrom(mnl_socket_get_fd(netlink->socket), datagram, sizeof(*datagram), 0,
				(struct sockaddr *)&sender, &sender_size);

	if (size < 0)
		return -errno;
	return sender.nl_pid == 0 ? (int)size : 0;
}

/* An acknowledgement and the end of a dump both begin with a negative errno, or 0. */
static int final_error(const struct nlmsghdr *message)
{
	if (mnl_nlmsg_get_payload_len(message) < sizeof(int))
		return 0;
	return MIN(*(const int *)mnl_nlmsg_get_payload(message), 0);
}

int netlink_send(struct netlink *netlink, const struct nlmsghdr *message)
{
	return mnl_socket_sendto(netlink->socket, message, message->nlmsg_len) < 0 ? -errno : 0;
}

uint32_t netlink_port_id(const struct netlink *netlink)
{
	return mnl_socket_get_portid(netlink->socket);
}

int netlink_call(struct netlink *netlink, struct nlmsghdr *request,
		 void (*reply)(void *userdata, const struct nlmsghdr *message), void *userdata)
{
	union datagram datagram;
	int size, r;

	request->nlmsg_flags |= NLM_F_REQUEST | NLM_F_ACK;
	request->nlmsg_seq = ++netlink->sequence;
	r = netlink_send(netlink, request);
	if (r < 0)
		return r;

	while ((size = receive(netlink, &datagram)) >= 0)
		for (const struct nlmsghdr *message = &datagram.first; mnl_nlmsg_ok(message, size);
		     message = mnl_nlmsg_next(message, &size)) {
			if (message->nlmsg_seq != request->nlmsg_seq)
				continue;
			if (message->nlmsg_type == NLMSG_ERROR || message->nlmsg_type == NLMSG_DONE)
				return final_error(message);
			if (reply)
				reply(userdata, message);
		}
	return size;
}

static void deliver_messages(struct netlink *netlink, const void *datagram, int size)
{
	for (const struct nlmsghdr *message = datagram; mnl_nlmsg_ok(message, size);
	     message = mnl_nlmsg_next(message, &size))
		netlink->ops->message(netlink->userdata, message);
}

static void deliver(struct netlink *netlink, size_t datagrams_max)
{
	union datagram datagram;
	bool overrun = false;

	/* The kernel announces a loss ahead of what it has queued, and queues no more till then. */
	for (size_t i = 0; i < datagrams_max || overrun; i++) {
		int size = receive(netlink, &datagram);

		if (size == -ENOBUFS)
			overrun = true;
		else if (size < 0)
			break;
		deliver_messages(netlink, &datagram, size);
	}
	if (overrun)
		netlink->ops->overrun(netlink->userdata);
}

void netlink_drain(struct netlink *netlink)
{
	deliver(netlink, SIZE_MAX);
}

static void deliver_batch(struct netlink *netlink)
{
	struct {
		struct sockaddr_nl sender;
		struct iovec part;
		alignas(struct nlmsghdr) char bytes[1024];
	} slots[DATAGRAMS_PER_WAKEUP];
	struct mmsghdr headers[DATAGRAMS_PER_WAKEUP];
	int count;

	for (size_t i = 0; i < ARRAY_SIZE(slots); i++) {
		slots[i].part = (struct iovec){ slots[i].bytes, sizeof(slots[i].bytes) };
		headers[i].msg_hdr = (struct msghdr){ &slots[i].sender, sizeof(slots[i].sender),
						      &slots[i].part, 1 };
	}
	count = recvmmsg(mnl_socket_get_fd(netlink->socket), headers, ARRAY_SIZE(headers), 0,
			 nullptr);
	if (count < 0 && errno == ENOBUFS) {
		netlink_drain(netlink);
		netlink->ops->overrun(netlink->userdata);
	}
	if (count > 0)
		netlink->ops->batch(netlink->userdata);
	for (int i = 0; i < count; i++)
		if (slots[i].sender.nl_pid == 0)
			deliver_messages(netlink, slots[i].bytes, (int)headers[i].msg_len);
}

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	struct netlink *netlink = userdata;

	/* The first is mostly the only one, and should not wait while we look for more. */
	deliver(netlink, netlink->ops->batch ? 1 : DATAGRAMS_PER_WAKEUP);
	if (netlink->ops->batch)
		deliver_batch(netlink);
	return 0;
}

int netlink_watch(struct netlink *netlink, sd_event *event, const struct netlink_ops *ops,
		  void *userdata)
{
	int fd = mnl_socket_get_fd(netlink->socket), size = RECEIVE_QUEUE_BYTES, r;

	(void)setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size));
	netlink->ops = ops;
	netlink->userdata = userdata;
	r = sd_event_add_io(event, &netlink->source, fd, EPOLLIN, on_readable, netlink);
	return r < 0 ? r : sd_event_source_set_priority(netlink->source, ops->priority);
}

static int set_membership(struct netlink *netlink, int option, unsigned int group)
{
	return mnl_socket_setsockopt(netlink->socket, option, &group, sizeof(group)) ? -errno : 0;
}

int netlink_join(struct netlink *netlink, unsigned int group)
{
	return set_membership(netlink, NETLINK_ADD_MEMBERSHIP, group);
}

int netlink_leave(struct netlink *netlink, unsigned int group)
{
	return set_membership(netlink, NETLINK_DROP_MEMBERSHIP, group);
}
