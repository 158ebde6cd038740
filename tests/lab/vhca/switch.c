// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* As much of a switch as a subnet manager must see. Packets with a LID find their own way. */
#include "vhca.h"

#define SWITCH_GUID (VHCA_GUID_BASE + 0xff00)
#define LINEAR_TABLE_SIZE 1024
#define MULTICAST_TABLE_SIZE 256

static struct vhca_port ports[VHCA_ADAPTERS_MAX + 1];

/* IBTA 14.2.5.4. */
static struct {
	__be16 linear_capacity;
	__be16 random_capacity;
	__be16 multicast_capacity;
	__be16 linear_top;
} switch_info = { cpu_to_be16(LINEAR_TABLE_SIZE), 0, cpu_to_be16(MULTICAST_TABLE_SIZE) };

void vhca_switch_init(void)
{
	for (unsigned int i = 0; i <= vhca_count; i++) {
		vhca_port_init(&ports[i], SWITCH_GUID, i);
		ports[i].node.node_type = RDMA_NODE_IB_SWITCH;
		ports[i].node.num_ports = vhca_count;
		ports[i].node.port_guid = ports[i].node.node_guid;
	}
}

void vhca_switch_set_link(const struct vhca *vhca, bool up)
{
	vhca_port_set_link(&ports[vhca->index + 1], up);
}

static void answer(struct ib_smp *smp, unsigned int entry_port)
{
	unsigned int number = entry_port;

	if (smp->attr_id == IB_SMP_ATTR_PORT_INFO)
		number = min(be32_to_cpu(smp->attr_mod) & 0xff, vhca_count);
	else if (smp->attr_id == IB_SMP_ATTR_PKEY_TABLE)
		number = 0;
	else if (smp->attr_id == IB_SMP_ATTR_SWITCH_INFO && smp->method == IB_MGMT_METHOD_SET)
		switch_info.linear_top = ((typeof(switch_info) *)smp->data)->linear_top;

	vhca_port_answer(&ports[number], smp);
	if (smp->attr_id == IB_SMP_ATTR_PORT_INFO)
		((struct ib_port_info *)smp->data)->local_port_num = entry_port;
	else if (smp->attr_id == IB_SMP_ATTR_SWITCH_INFO)
		memcpy(smp->data, &switch_info, sizeof(switch_info));
}

static struct vhca *behind_port(unsigned int number)
{
	return number >= 1 && number <= vhca_count ? vhca_adapters[number - 1] : NULL;
}

/* IBTA 14.2.2, for routes that end here or one hop further. */
struct vhca *vhca_switch_direct(struct vhca *from, struct ib_smp *smp)
{
	if (ib_get_smp_direction(smp)) {
		smp->hop_ptr = 1;
		return behind_port(smp->return_path[1]);
	}
	smp->return_path[1] = from->index + 1;
	if (smp->hop_cnt == 1) {
		answer(smp, from->index + 1);
		return from;
	}
	smp->hop_ptr = 2;
	return smp->hop_cnt == 2 ? behind_port(smp->initial_path[2]) : NULL;
}
