/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The command line that lab-verbs and lab-cm share. */
#pragma once

#include <sys/socket.h>

/* Numbers are -1 where neither the user nor a default has set them. */
struct options {
	struct sockaddr_storage peer, source; /* a server has no peer; both carry their port */
	int port;
	int timeout, retries, rnr_retries, rnr_timer, mtu, tos;
	int size, messages, duration_ms, interval_ms, give_up_ms;
	int late_ms, accept_ms;
	int connects, parallel, attempts, hold_ms;
	int quiet;
};

/* Exits on a mistake. Also makes standard output line-buffered. */
void options_parse(struct options *options, int argc, char **argv);
