/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The command line that lab-verbs and lab-cm share. */
#pragma once

#include <sys/socket.h>

/* Numbers are -1 where neither the user nor a default has set them. */
struct options {
	struct sockaddr_storage peer, source; /* a server has no peer; both carry their port */
	char **peers;			      /* lab-verbs may have several; "peer" is the first */
	int peer_count;
	struct sockaddr_storage peer_gid;
	int port;
	int timeout, retries, rnr_retries, rnr_timer, mtu, tos, gid_index;
	int size, messages, duration_ms, interval_ms, give_up_ms;
	int late_ms, accept_ms, unregister;
	int qps, connects, parallel, attempts, hold_ms;
	int abort, quiet;
};

constexpr int QPS_MAX = 256;

void options_parse_address(struct sockaddr_storage *address, const char *text, int port);

/* Exits on a mistake. Also makes standard output line-buffered. */
void options_parse(struct options *options, int argc, char **argv);
