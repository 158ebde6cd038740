// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "infiniband/neighbours.h"

#include <assert.h>
#include <linux/if_infiniband.h>
#include <linux/neighbour.h>
#include <linux/rtnetlink.h>

#include "base/hash.h"

#include "base/address.h"

/* The kernel's own limit on its table bounds these. */
struct neighbour {
	struct address ip;
	int interface;
	uint16_t pkey; /* of the interface; 0 until it is needed */
	bool seen;     /* by the dump under way */
	struct host *host;
	struct neighbour *prev, *next;
	UT_hash_handle hh;
};

struct host {
	struct address gid;
	struct neighbour *addresses; /* the newest first */
	UT_hash_handle hh;
};

struct neighbours {
	struct netlink *calls, *notifications;
	struct neighbour *by_ip;
	struct host *hosts;
	neighbours_changed_fn changed;
	void *userdata;
};

DEFINE_CLEANUP(struct neighbours *, neighbours_free)

static bool parse_ip(const struct nlattr *attr, uint8_t family, struct address *ip)
{
	size_t size = family == AF_INET ? 4 : 16;

	if (!attr || (family != AF_INET && family != AF_INET6) ||
	    mnl_attr_get_payload_len(attr) != size)
		return false;
	*ip = (struct address){ .bytes = { [10] = 0xff, [11] = 0xff } };
	memcpy(ip->bytes + sizeof(*ip) - size, mnl_attr_get_payload(attr), size);
	return true;
}

/* An IPoIB address is flags and a QP number, then the GID. */
static bool parse_gid(const struct nlattr *attr, struct address *gid)
{
	if (!attr || mnl_attr_get_payload_len(attr) != INFINIBAND_ALEN)
		return false;
	memcpy(gid, (const uint8_t *)mnl_attr_get_payload(attr) + 4, sizeof(*gid));
	return gid->bytes[0] != 0xff && !address_is_null(gid);
}

/* An entry that failed has no address, but we keep the last: a failed connect needs its name. */
bool neighbour_message_parse(const struct nlmsghdr *message, struct neighbour_message *ret)
{
	const struct ndmsg *header = mnl_nlmsg_get_payload(message);
	size_t size = mnl_nlmsg_get_payload_len(message);
	const struct nlattr *attrs[NDA_LLADDR + 1] = {};

	if (size < sizeof(*header))
		return false;
	netlink_index(header + 1, size - sizeof(*header), attrs, ARRAY_SIZE(attrs));
	*ret = (struct neighbour_message){ .interface = header->ndm_ifindex };
	if (!parse_ip(attrs[NDA_DST], header->ndm_family, &ret->ip))
		return false;
	return message->nlmsg_type == RTM_DELNEIGH ||
	       (message->nlmsg_type == RTM_NEWNEIGH && parse_gid(attrs[NDA_LLADDR], &ret->gid));
}

/* The P_Key is in IPoIB's broadcast address. Sysfs lacks it for a child from "ip link add". */
static void take_pkey(void *pkey, const struct nlmsghdr *message)
{
	const struct nlattr *attr;

	mnl_attr_for_each(attr, message, sizeof(struct ifinfomsg)) {
		const uint8_t *address = mnl_attr_get_payload(attr);

		if (mnl_attr_get_type(attr) == IFLA_BROADCAST &&
		    mnl_attr_get_payload_len(attr) == INFINIBAND_ALEN)
			*(uint16_t *)pkey = address[8] << 8 | address[9];
	}
}

static void find_pkey(struct neighbours *neighbours, struct neighbour *neighbour)
{
	struct {
		struct nlmsghdr header;
		struct ifinfomsg body;
	} request = { { sizeof(request), RTM_GETLINK }, { .ifi_index = neighbour->interface } };

	if (!neighbour->pkey)
		(void)netlink_call(neighbours->calls, &request.header, take_pkey, &neighbour->pkey);
}

/* Ranks a peer's address as the one behind a request. Only IPv4 connects give a QoS class. */
static unsigned int likelihood(const struct neighbour *neighbour, const struct path_key *key)
{
	static const struct address link_local = { { 0xfe, 0x80 } };
	bool wants_ipv4 = key->fields & PATH_HAS_QOS_CLASS || !(key->fields & PATH_HAS_SERVICE_ID);
	bool same_partition =
		key->fields & PATH_HAS_PKEY && !((neighbour->pkey ^ key->pkey) & PKEY_BASE_MASK);
	bool routable = !address_covers(&link_local, 10, &neighbour->ip);
	bool same_family = address_is_ipv4(&neighbour->ip) == wants_ipv4;

	return same_partition << 2 | routable << 1 | same_family;
}

static size_t likeliest_ips(const struct host *host, const struct path_key *key,
			    struct address *ips, size_t max)
{
	const struct neighbour *neighbour;
	unsigned int best = 0;
	size_t count = 0;

	DL_FOREACH(host->addresses, neighbour)
		best = MAX(best, likelihood(neighbour, key));
	DL_FOREACH(host->addresses, neighbour)
		if (count < max && likelihood(neighbour, key) == best)
			ips[count++] = neighbour->ip;
	return count;
}

/* Also disposes of a host that has no address left. */
static void announce(struct neighbours *neighbours, struct host *host)
{
	static const struct path_key any;
	struct address ip;
	bool found = likeliest_ips(host, &any, &ip, 1);

	if (neighbours->changed)
		neighbours->changed(neighbours->userdata, &host->gid, found ? &ip : nullptr);
	if (!host->addresses) {
		assert(neighbours->hosts);
		HASH_DEL(neighbours->hosts, host);
		free(host);
	}
}

static struct host *find_host(const struct neighbours *neighbours, const struct address *gid)
{
	struct host *host;

	HASH_FIND(hh, neighbours->hosts, gid, sizeof(*gid), host);
	return host;
}

static struct host *need_host(struct neighbours *neighbours, const struct address *gid)
{
	struct host *known = find_host(neighbours, gid);
	_cleanup_free_ struct host *host = nullptr;

	if (known)
		return known;
	host = calloc(1, sizeof(*host));
	if (!host)
		return nullptr;
	host->gid = *gid;
	HASH_ADD(hh, neighbours->hosts, gid, sizeof(*gid), host);
	return host->hh.tbl ? TAKE_PTR(host) : nullptr;
}

static struct neighbour *find_neighbour(const struct neighbours *neighbours,
					const struct address *ip)
{
	struct neighbour *neighbour;

	HASH_FIND(hh, neighbours->by_ip, ip, sizeof(*ip), neighbour);
	return neighbour;
}

static void remove_neighbour(struct neighbours *neighbours, struct neighbour *neighbour)
{
	struct host *host = neighbour->host;

	if (neighbour->hh.tbl)
		HASH_DEL(neighbours->by_ip, neighbour);
	DL_DELETE(host->addresses, neighbour);
	free(neighbour);
	announce(neighbours, host);
}

static void add_neighbour(struct neighbours *neighbours, const struct neighbour_message *message)
{
	struct neighbour *neighbour = malloc(sizeof(*neighbour));

	if (!neighbour)
		return;
	*neighbour = (struct neighbour){ message->ip, message->interface, .seen = true };
	neighbour->host = need_host(neighbours, &message->gid);
	if (!neighbour->host) {
		free(neighbour);
		return;
	}
	DL_PREPEND(neighbour->host->addresses, neighbour);
	HASH_ADD(hh, neighbours->by_ip, ip, sizeof(neighbour->ip), neighbour);
	if (neighbour->hh.tbl)
		announce(neighbours, neighbour->host);
	else
		remove_neighbour(neighbours, neighbour);
}

static void on_message(void *userdata, const struct nlmsghdr *header)
{
	struct neighbours *neighbours = userdata;
	struct neighbour_message message;
	struct neighbour *known;

	if (!neighbour_message_parse(header, &message))
		return;
	known = find_neighbour(neighbours, &message.ip);
	if (address_is_null(&message.gid)) {
		if (known && known->interface == message.interface)
			remove_neighbour(neighbours, known);
	} else if (known && address_equal(&known->host->gid, &message.gid)) {
		known->seen = true;
	} else {
		if (known)
			remove_neighbour(neighbours, known);
		add_neighbour(neighbours, &message);
	}
}

static int synchronize(struct neighbours *neighbours)
{
	struct {
		struct nlmsghdr header;
		struct ndmsg body;
	} request = { { sizeof(request), RTM_GETNEIGH, NLM_F_DUMP } };
	struct neighbour *neighbour, *next;
	int r;

	HASH_ITER(hh, neighbours->by_ip, neighbour, next)
		neighbour->seen = false;
	r = netlink_call(neighbours->calls, &request.header, on_message, neighbours);
	if (r < 0)
		return r;
	HASH_ITER(hh, neighbours->by_ip, neighbour, next)
		if (!neighbour->seen)
			remove_neighbour(neighbours, neighbour);
	return 0;
}

static void on_overrun(void *userdata)
{
	(void)synchronize(userdata);
}

int neighbours_new(sd_event *event, neighbours_changed_fn changed, void *userdata,
		   struct neighbours **ret)
{
	/* Ahead of the path requests and trace events that follow from a new neighbour. */
	static const struct netlink_ops ops = { on_message, on_overrun,
						.priority = SD_EVENT_PRIORITY_IMPORTANT };
	_cleanup_(neighbours_freep) struct neighbours *neighbours = calloc(1, sizeof(*neighbours));
	int r;

	if (!neighbours)
		return -ENOMEM;
	neighbours->changed = changed;
	neighbours->userdata = userdata;
	r = netlink_new(NETLINK_ROUTE, &neighbours->calls);
	if (r < 0)
		return r;
	r = netlink_new(NETLINK_ROUTE, &neighbours->notifications);
	if (r < 0)
		return r;
	r = netlink_watch(neighbours->notifications, event, &ops, neighbours);
	if (r < 0)
		return r;
	r = netlink_join(neighbours->notifications, RTNLGRP_NEIGH);
	if (r < 0)
		return r;
	r = synchronize(neighbours);
	if (r < 0)
		return r;
	*ret = TAKE_PTR(neighbours);
	return 0;
}

void neighbours_free(struct neighbours *neighbours)
{
	if (!neighbours)
		return;
	neighbours->changed = nullptr;
	while (neighbours->by_ip)
		remove_neighbour(neighbours, neighbours->by_ip);
	netlink_free(neighbours->notifications);
	netlink_free(neighbours->calls);
	free(neighbours);
}

void neighbours_catch_up(struct neighbours *neighbours)
{
	netlink_drain(neighbours->notifications);
}

bool neighbours_gid_of_ip(struct neighbours *neighbours, const struct address *ip,
			  struct address *ret)
{
	const struct neighbour *neighbour;

	if (!find_neighbour(neighbours, ip))
		neighbours_catch_up(neighbours);
	neighbour = find_neighbour(neighbours, ip);
	if (neighbour)
		*ret = neighbour->host->gid;
	return neighbour;
}

size_t neighbours_ips_of_path(struct neighbours *neighbours, const struct path_key *key,
			      struct address *ips, size_t max)
{
	const struct host *host = find_host(neighbours, &key->dgid);
	struct neighbour *neighbour;

	if (!host)
		return 0;
	if (!host->addresses->next) {
		ips[0] = host->addresses->ip;
		return 1;
	}
	DL_FOREACH(host->addresses, neighbour)
		find_pkey(neighbours, neighbour);
	return likeliest_ips(host, key, ips, max);
}
