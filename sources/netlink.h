/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A netlink socket to the kernel. Use one for calls and another for notifications, so that neither
 * finds the other's messages. Whatever the kernel did not send is dropped.
 */
#pragma once

#include <libmnl/libmnl.h>
#include <systemd/sd-event.h>

#include "base/util.h"

struct netlink;

struct netlink_ops {
	void (*message)(void *userdata, const struct nlmsghdr *message);
	/* Notifications were lost. Those from before the loss have all been delivered. */
	void (*overrun)(void *userdata);
	int64_t priority; /* of the event source; 0 is normal */
	/*
	 * Optional, for notifications of under 1 KiB. Those that wait behind the first are then
	 * read in one system call, and this is called before they are delivered.
	 */
	void (*batch)(void *userdata);
};

int netlink_new(int protocol, struct netlink **ret);
void netlink_free(struct netlink *netlink);
DEFINE_CLEANUP(struct netlink *, netlink_free)

/*
 * Sends @request, after setting its sequence number, NLM_F_REQUEST and NLM_F_ACK, and gives each
 * reply to @reply, which may be NULL. The kernel does the work while we send or read, so a
 * request that reaches a driver or takes the RTNL lock blocks, and belongs on a worker.
 * Returns the kernel's error, or -EAGAIN if it did not answer.
 */
int netlink_call(struct netlink *netlink, struct nlmsghdr *request,
		 void (*reply)(void *userdata, const struct nlmsghdr *message), void *userdata);
/* Sends @message as it is, and expects nothing back. */
int netlink_send(struct netlink *netlink, const struct nlmsghdr *message);
uint32_t netlink_port_id(const struct netlink *netlink);

/* Delivers notifications from the event loop. The callbacks must not free @netlink. */
int netlink_watch(struct netlink *netlink, sd_event *event, const struct netlink_ops *ops,
		  void *userdata);
/* Delivers now all notifications that are queued. */
void netlink_drain(struct netlink *netlink);
int netlink_join(struct netlink *netlink, unsigned int group);
int netlink_leave(struct netlink *netlink, unsigned int group);

/* Fills @index[type] for each attribute in @size bytes whose type is below @count. */
static inline void netlink_index(const void *payload, size_t size, const struct nlattr **index,
				 size_t count)
{
	const struct nlattr *attr;

	mnl_attr_for_each_payload(payload, size)
		if (mnl_attr_get_type(attr) < count)
			index[mnl_attr_get_type(attr)] = attr;
}

/* An unsigned attribute of any width, or 0 if @attr is NULL or is no number. */
static inline uint64_t netlink_number(const struct nlattr *attr)
{
	switch (attr ? mnl_attr_get_payload_len(attr) : 0) {
	case sizeof(uint8_t):
		return mnl_attr_get_u8(attr);
	case sizeof(uint16_t):
		return mnl_attr_get_u16(attr);
	case sizeof(uint32_t):
		return mnl_attr_get_u32(attr);
	case sizeof(uint64_t):
		return mnl_attr_get_u64(attr);
	default:
		return 0;
	}
}

/* A string attribute, or "" if @attr is NULL or is not terminated. */
static inline const char *netlink_string(const struct nlattr *attr)
{
	return attr && mnl_attr_validate(attr, MNL_TYPE_NUL_STRING) == 0 ? mnl_attr_get_str(attr)
									 : "";
}
