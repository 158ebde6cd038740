// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "infiniband/path-listener.h"

#include "infiniband/ibacm.h"
#include "infiniband/path-request.h"

struct path_listener {
	struct netlink *netlink;
	const struct path_listener_ops *ops; /* NULL while we leave */
	void *userdata;
};

DEFINE_CLEANUP(struct path_listener *, path_listener_free)

static void on_message(void *userdata, const struct nlmsghdr *message)
{
	struct path_listener *listener = userdata;
	union path_reply reply;

	if (listener->ops) {
		listener->ops->request(listener->userdata, message);
	} else if (message->nlmsg_type == PATH_REQUEST_TYPE) {
		path_reply_build(&reply, message->nlmsg_seq, nullptr);
		path_listener_reply(listener, &reply.header);
	}
}

static void on_batch(void *userdata)
{
	struct path_listener *listener = userdata;

	listener->ops->burst(listener->userdata);
}

/* The kernel saw that we had no room for those requests, and has asked the SA. */
static void on_overrun(void *userdata)
{
}

/*
 * Anyone may join the group, but replies need CAP_NET_ADMIN and the initial network namespace,
 * and a member that cannot reply delays every connect. Setting no timeout tests just that.
 */
static int check_permission(struct netlink *netlink)
{
	struct nlmsghdr request = {
		.nlmsg_len = sizeof(request),
		.nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_LS, RDMA_NL_LS_OP_SET_TIMEOUT),
	};

	return netlink_call(netlink, &request, nullptr, nullptr);
}

int path_listener_new(sd_event *event, const struct path_listener_ops *ops, void *userdata,
		      struct path_listener **ret)
{
	static const struct netlink_ops socket_ops = { on_message, on_overrun, .batch = on_batch };
	_cleanup_(path_listener_freep) struct path_listener *listener =
		calloc(1, sizeof(*listener));
	int r;

	if (!listener)
		return -ENOMEM;
	r = netlink_new(NETLINK_RDMA, &listener->netlink);
	if (r < 0)
		return r;
	r = check_permission(listener->netlink);
	if (r < 0)
		return r;
	r = netlink_watch(listener->netlink, event, &socket_ops, listener);
	if (r < 0)
		return r;
	r = netlink_join(listener->netlink, RDMA_NL_GROUP_LS);
	if (r < 0)
		return r;
	listener->ops = ops;
	listener->userdata = userdata;
	*ret = TAKE_PTR(listener);
	return 0;
}

void path_listener_free(struct path_listener *listener)
{
	if (!listener)
		return;
	if (listener->ops) {
		listener->ops = nullptr;
		(void)netlink_leave(listener->netlink, RDMA_NL_GROUP_LS);
		netlink_drain(listener->netlink);
	}
	netlink_free(listener->netlink);
	free(listener);
}

void path_listener_reply(struct path_listener *listener, const struct nlmsghdr *reply)
{
	(void)netlink_send(listener->netlink, reply);
}

bool path_listener_finds_ibacm(const struct path_listener *listener)
{
	return ibacm_is_listening("", listener ? netlink_port_id(listener->netlink) : 0);
}
