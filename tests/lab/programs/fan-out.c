// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * lab-fan-out PEER...: connects to lab-cm on each peer in turn, as a rank of a starting job does.
 */
#include <err.h>
#include <rdma/rdma_cma.h>

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		struct rdma_addrinfo hints = { RAI_NUMERICHOST, .ai_port_space = RDMA_PS_TCP },
				     *peer;
		struct ibv_qp_init_attr template = { .cap = { 1, 1, 1, 1 } };
		struct rdma_cm_id *id;

		if (rdma_getaddrinfo(argv[i], "7000", &hints, &peer) ||
		    rdma_create_ep(&id, peer, nullptr, &template) || rdma_connect(id, nullptr))
			err(1, "%s", argv[i]);
		rdma_freeaddrinfo(peer);
	}
	return 0;
}
