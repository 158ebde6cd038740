// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * sim-direct FROM FIRST COUNT: asks the SA itself for the paths from node FROM to COUNT nodes, 64
 * at a time, and prints the seconds that it took. No resolver can be faster. It never resends.
 */
#include <err.h>
#include <infiniband/umad.h>

#include "infiniband/mad.h"
#include "sources/loop.h"
#include "tests/lab/ibsim/sim.h"

static constexpr unsigned int IN_FLIGHT = 64;
static constexpr int PATIENCE_MS = 5000;

static int port, agent;
static umad_port_t attributes;
static void *packet;

static void ask(unsigned int from, unsigned int to)
{
	const struct path_key key = { sim_gid(to), sim_gid(from), .fields = PATH_REVERSIBLE };
	union mad query;

	mad_build_path_query(&query, &key);
	query.header.tid = htobe64(to);
	memcpy(umad_get_mad(packet), &query, sizeof(query));
	umad_set_addr(packet, (int)attributes.sm_lid, 1, 0, (int)UMAD_QKEY);
	if (umad_send(port, agent, packet, sizeof(query), PATIENCE_MS, 0) < 0)
		err(1, "umad_send");
}

static void take_answer(void)
{
	int size = sizeof(union mad);
	union mad answer;

	if (umad_recv(port, packet, &size, PATIENCE_MS) < 0 ||
	    !mad_parse(umad_get_mad(packet), size, &answer) || mad_outcome(&answer) != MAD_OK)
		errx(1, "no path");
}

int main(int argc, char **argv)
{
	unsigned int from, first, count;
	uint64_t start_usec;

	if (argc != 4)
		errx(2, "usage: sim-direct FROM FIRST COUNT");
	from = strtoul(argv[1], nullptr, 10);
	first = strtoul(argv[2], nullptr, 10);
	count = strtoul(argv[3], nullptr, 10);
	port = umad_open_port(SIM_DEVICE, 1);
	agent = umad_register(port, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, 0, nullptr);
	packet = umad_alloc(1, umad_size() + sizeof(union mad));
	if (agent < 0 || !packet || umad_get_port(SIM_DEVICE, 1, &attributes) < 0)
		errx(1, "cannot open the port");

	start_usec = now_usec();
	for (unsigned int i = 0; i < count + IN_FLIGHT; i++) {
		if (i >= IN_FLIGHT)
			take_answer();
		if (i < count)
			ask(from, first + i);
	}
	printf("%.6f seconds\n", (double)(now_usec() - start_usec) / USEC_PER_SEC);
	fflush(stdout);
	return pause(); /* libumad2sim does not exit cleanly */
}
