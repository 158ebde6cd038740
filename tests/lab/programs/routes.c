// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* lab-routes PEER COUNT: resolves the route to one peer again and again, and prints the median. */
#include <arpa/inet.h>
#include <err.h>
#include <rdma/rdma_cma.h>

#include "base/util.h"
#include "tests/lab/programs/traffic.h"

#define TIMEOUT_MS 5000
#define SERVICE 7000
#define PAUSE_USEC 1000 /* so that each request finds the listener asleep */

/* With no event channel, each call waits for its result. */
static double time_route(struct sockaddr_in *peer)
{
	struct rdma_cm_id *id;
	double start, seconds;

	if (rdma_create_id(nullptr, &id, nullptr, RDMA_PS_TCP) ||
	    rdma_resolve_addr(id, nullptr, (struct sockaddr *)peer, TIMEOUT_MS))
		err(1, "resolving the address");
	usleep(PAUSE_USEC);
	start = now_seconds();
	if (rdma_resolve_route(id, TIMEOUT_MS))
		err(1, "resolving the route");
	seconds = now_seconds() - start;
	rdma_destroy_id(id);
	return seconds;
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
	struct sockaddr_in peer = { AF_INET, htons(SERVICE) };
	size_t count = argc == 3 ? strtoul(argv[2], nullptr, 10) : 0;
	_cleanup_free_ double *seconds = calloc(count + 1, sizeof(*seconds));

	if (!count || !seconds || inet_pton(AF_INET, argv[1], &peer.sin_addr) != 1)
		errx(2, "usage: lab-routes PEER COUNT");
	for (size_t i = 0; i < count; i++)
		seconds[i] = time_route(&peer);
	qsort(seconds, count, sizeof(*seconds), compare);
	printf("%.9f\n", seconds[count / 2]);
	return 0;
}
