// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "sources/socket-address.h"

#include "table/table.h"

#include <endian.h>

/* In sockaddr_ib, whose GID lies where sockaddr_in6's address does. */
static constexpr size_t IB_SERVICE_ID_OFFSET = 24;

/* A copy of a fixed size is a move or two, where one of any size would be a loop. */
#define TAKE(target, offset) \
	(size >= (offset) + sizeof(target) && memcpy(&(target), from + (offset), sizeof(target)))

struct endpoint endpoint_parse(const void *bytes, size_t size)
{
	struct endpoint endpoint = {};
	const char *from = bytes;
	struct sockaddr_in ipv4;
	uint64_t service_id;

	/* Every family has its number there, and IPv6 its port too. */
	if (!TAKE(ipv4, 0))
		return endpoint;
	if (ipv4.sin_family == AF_INET && ipv4.sin_addr.s_addr)
		endpoint.address = address_from_ipv4(&ipv4.sin_addr);
	if (ipv4.sin_family == AF_INET6 || ipv4.sin_family == AF_IB)
		(void)TAKE(endpoint.address, offsetof(struct sockaddr_in6, sin6_addr));

	if (ipv4.sin_family != AF_IB)
		endpoint.port = ntohs(ipv4.sin_port);
	else if (TAKE(service_id, IB_SERVICE_ID_OFFSET))
		endpoint.port = table_service_of_id(be64toh(service_id));
	return endpoint;
}

socklen_t socket_address_of(const struct address *address, unsigned int ifindex,
			    union socket_address *ret)
{
	if (address_is_ipv4(address)) {
		ret->ipv4 = (struct sockaddr_in){ .sin_family = AF_INET };
		memcpy(&ret->ipv4.sin_addr, address->bytes + 12, sizeof(ret->ipv4.sin_addr));
		return sizeof(ret->ipv4);
	}
	ret->ipv6 = (struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_scope_id = ifindex };
	memcpy(&ret->ipv6.sin6_addr, address, sizeof(*address));
	return sizeof(ret->ipv6);
}

struct address source_address_for(const struct address *peer)
{
	union socket_address name;
	socklen_t size = socket_address_of(peer, 0, &name);
	_cleanup_(closep) int fd = socket(name.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || connect(fd, &name.any, size) < 0 || getsockname(fd, &name.any, &size) < 0)
		return (struct address){};
	return endpoint_parse(&name, size).address;
}
