// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A new socket for each report would be the dearest thing that the hook does, so one is kept. A
 * program may close descriptors that it did not open, and get the number again for a file of its
 * own. We therefore check the socket's cookie before each use, and never close the descriptor
 * ourselves.
 */
#include "hooks/preload/reporter.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/util.h"
#include "table/runtime.h"

/* The kernel gives no two sockets the same. 0 if @fd is no socket. */
static uint64_t cookie_of(int fd)
{
	uint64_t cookie = 0;

	(void)getsockopt(fd, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){ sizeof(cookie) });
	return cookie;
}

static bool has_socket(const struct reporter *reporter)
{
	return reporter->cookie && cookie_of(reporter->fd) == reporter->cookie;
}

static bool make_socket(struct reporter *reporter)
{
	_cleanup_(closep) int first = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	/* In the place of a closed stderr, it would carry what the program prints. */
	_cleanup_(closep) int fd =
		first < 0 ? -1 : fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	uint64_t cookie = cookie_of(fd);

	if (!cookie)
		return false;
	*reporter = (struct reporter){ cookie, TAKE_FD(fd) };
	return true;
}

static bool connect_to_daemon(int fd, const char *directory)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t length = strlen(directory);

	if (length + sizeof("/" RUNTIME_REPORT_SOCKET) > sizeof(address.sun_path))
		return false;
	memcpy(mempcpy(address.sun_path, directory, length), "/" RUNTIME_REPORT_SOCKET,
	       sizeof("/" RUNTIME_REPORT_SOCKET));
	return connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0;
}

/* Returns false if the daemon that we were connected to has gone. */
static bool send_report(int fd, const struct hook_report *report)
{
	return send(fd, report, sizeof(*report), MSG_NOSIGNAL) >= 0 || errno == EAGAIN;
}

void reporter_send(struct reporter *reporter, const char *directory, uint64_t changes,
		   const struct hook_report *report)
{
	if (reporter->absent_at == changes || (!has_socket(reporter) && !make_socket(reporter)))
		return;
	if (reporter->connected && send_report(reporter->fd, report))
		return;
	reporter->connected =
		connect_to_daemon(reporter->fd, directory) && send_report(reporter->fd, report);
	if (!reporter->connected)
		reporter->absent_at = changes;
}
