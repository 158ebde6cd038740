// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The subnet management agent, and the port attributes that it keeps. */
#include "vhca.h"

#define CLIENT_REREGISTER 0x80
#define WIDTH_4X 2

static void set_state(struct vhca_port *port, enum ib_port_state state)
{
	port->info.linkspeed_portstate = IB_SPEED_SDR << 4 | state;
}

void vhca_port_set_link(struct vhca_port *port, bool up)
{
	u8 physical = up ? IB_PORT_PHYS_STATE_LINK_UP : IB_PORT_PHYS_STATE_POLLING;

	set_state(port, up ? IB_PORT_INIT : IB_PORT_DOWN);
	port->info.sm_lid = 0;
	port->info.portphysstate_linkdown = physical << 4 | IB_PORT_PHYS_STATE_POLLING;
}

void vhca_port_init(struct vhca_port *port, u64 node_guid, u8 number)
{
	port->node = (struct ib_node_info){
		.base_version = 1,
		.class_version = 1,
		.node_type = RDMA_NODE_IB_CA,
		.num_ports = 1,
		.sys_guid = cpu_to_be64(node_guid),
		.node_guid = cpu_to_be64(node_guid),
		.port_guid = cpu_to_be64(node_guid + 1),
		.partition_cap = cpu_to_be16(VHCA_PKEYS),
		.local_port_num = number,
	};
	port->info = (struct ib_port_info){
		.gid_prefix = cpu_to_be64(0xfe80ULL << 48),
		.cap_mask = cpu_to_be32(IB_PORT_CLIENT_REG_SUP),
		.local_port_num = number,
		.link_width_enabled = WIDTH_4X,
		.link_width_supported = WIDTH_4X,
		.link_width_active = WIDTH_4X,
		.linkspeedactive_enabled = IB_SPEED_SDR << 4 | IB_SPEED_SDR,
		.neighbormtu_mastersmsl = IB_MTU_4096 << 4,
		.vlcap_inittype = 1 << 4,
		.inittypereply_mtucap = IB_MTU_4096,
		.operationalvl_pei_peo_fpi_fpo = 1 << 4,
		.guid_cap = 1,
	};
	port->pkeys[0] = cpu_to_be16(IB_DEFAULT_PKEY_FULL);
	vhca_port_set_link(port, true);
}

static unsigned long set_port_info(struct vhca_port *port, const struct ib_port_info *wanted)
{
	enum ib_port_state state = wanted->linkspeed_portstate & 0xf;
	struct ib_port_info *info = &port->info;
	unsigned long events = 0;

	if (wanted->lid != info->lid)
		events |= BIT(IB_EVENT_LID_CHANGE);
	if (wanted->sm_lid != info->sm_lid)
		events |= BIT(IB_EVENT_SM_CHANGE);
	if (wanted->gid_prefix != info->gid_prefix)
		events |= BIT(IB_EVENT_GID_CHANGE);
	if (wanted->clientrereg_resv_subnetto & CLIENT_REREGISTER)
		events |= BIT(IB_EVENT_CLIENT_REREGISTER);
	if (state == IB_PORT_ACTIVE && vhca_port_state(port) != state)
		events |= BIT(IB_EVENT_PORT_ACTIVE);

	info->lid = wanted->lid;
	info->sm_lid = wanted->sm_lid;
	info->gid_prefix = wanted->gid_prefix;
	info->neighbormtu_mastersmsl = wanted->neighbormtu_mastersmsl;
	info->clientrereg_resv_subnetto = wanted->clientrereg_resv_subnetto & ~CLIENT_REREGISTER;
	if (state != IB_PORT_NOP && vhca_port_state(port) != IB_PORT_DOWN)
		set_state(port, state == IB_PORT_DOWN ? IB_PORT_INIT : state);
	return events;
}

unsigned long vhca_port_answer(struct vhca_port *port, struct ib_smp *smp)
{
	bool set = smp->method == IB_MGMT_METHOD_SET;
	unsigned long events = 0;

	switch (smp->attr_id) {
	case IB_SMP_ATTR_NODE_DESC:
		strscpy_pad(smp->data, "virtual", sizeof(smp->data));
		break;
	case IB_SMP_ATTR_NODE_INFO:
		memcpy(smp->data, &port->node, sizeof(port->node));
		break;
	case IB_SMP_ATTR_PORT_INFO:
		if (set)
			events = set_port_info(port, (const struct ib_port_info *)smp->data);
		memcpy(smp->data, &port->info, sizeof(port->info));
		break;
	case IB_SMP_ATTR_PKEY_TABLE:
		if (set && memcmp(port->pkeys, smp->data, sizeof(port->pkeys))) {
			memcpy(port->pkeys, smp->data, sizeof(port->pkeys));
			events = BIT(IB_EVENT_PKEY_CHANGE);
		}
		memcpy(smp->data, port->pkeys, sizeof(port->pkeys));
		break;
	default:
		/* Forwarding and lane tables mean nothing here, so any value is fine. */
		if (!set)
			memset(smp->data, 0, sizeof(smp->data));
	}
	smp->method = IB_MGMT_METHOD_GET_RESP;
	if (smp->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		smp->status = IB_SMP_DIRECTION;
	return events;
}

void vhca_raise_events(struct vhca *vhca, unsigned long events)
{
	struct ib_event event = { .device = &vhca->device, .element.port_num = 1 };
	unsigned int type;

	for_each_set_bit(type, &events, BITS_PER_LONG) {
		event.event = type;
		ib_dispatch_event(&event);
	}
}

/* What we pass on goes to opensm, or gets the core's own "not supported". */
static int process_mad(struct ib_device *device, int flags, u32 port, const struct ib_wc *wc,
		       const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
		       size_t *out_size, u16 *out_pkey_index)
{
	const struct ib_mad_hdr *header = &in->mad_hdr;
	struct vhca *vhca = to_vhca(device);
	unsigned long events;

	if ((header->mgmt_class != IB_MGMT_CLASS_SUBN_LID_ROUTED &&
	     header->mgmt_class != IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE) ||
	    (header->method != IB_MGMT_METHOD_GET && header->method != IB_MGMT_METHOD_SET) ||
	    header->attr_id == IB_SMP_ATTR_SM_INFO)
		return IB_MAD_RESULT_SUCCESS;

	*out = *in;
	scoped_guard(spinlock_irqsave, &vhca_lock)
		events = vhca_port_answer(&vhca->port, (struct ib_smp *)out);
	vhca_raise_events(vhca, events);
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

static int query_port(struct ib_device *device, u32 number, struct ib_port_attr *attr)
{
	const struct vhca_port *port = &to_vhca(device)->port;

	*attr = (struct ib_port_attr){
		.state = vhca_port_state(port),
		.phys_state = port->info.portphysstate_linkdown >> 4,
		.max_mtu = IB_MTU_4096,
		.active_mtu = port->info.neighbormtu_mastersmsl >> 4,
		.gid_tbl_len = 1,
		.pkey_tbl_len = VHCA_PKEYS,
		.port_cap_flags = be32_to_cpu(port->info.cap_mask),
		.max_msg_sz = INT_MAX,
		.lid = be16_to_cpu(port->info.lid),
		.sm_lid = be16_to_cpu(port->info.sm_lid),
		.sm_sl = port->info.neighbormtu_mastersmsl & 0xf,
		.subnet_timeout = port->info.clientrereg_resv_subnetto & 0x1f,
		.max_vl_num = 1,
		.active_width = IB_WIDTH_4X,
		.active_speed = IB_SPEED_SDR,
	};
	return 0;
}

/* opensm announces itself through this. */
static int modify_port(struct ib_device *device, u32 number, int mask,
		       struct ib_port_modify *change)
{
	struct ib_port_info *info = &to_vhca(device)->port.info;

	guard(spinlock_irqsave)(&vhca_lock);
	info->cap_mask |= cpu_to_be32(change->set_port_cap_mask);
	info->cap_mask &= ~cpu_to_be32(change->clr_port_cap_mask);
	return 0;
}

static int get_port_immutable(struct ib_device *device, u32 number, struct ib_port_immutable *ret)
{
	ret->gid_tbl_len = 1;
	ret->pkey_tbl_len = VHCA_PKEYS;
	ret->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	ret->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static int query_gid(struct ib_device *device, u32 number, int index, union ib_gid *gid)
{
	*gid = vhca_port_gid(&to_vhca(device)->port);
	return 0;
}

static int query_pkey(struct ib_device *device, u32 number, u16 index, u16 *pkey)
{
	if (index >= VHCA_PKEYS)
		return -EINVAL;
	*pkey = be16_to_cpu(to_vhca(device)->port.pkeys[index]);
	return 0;
}

const struct ib_device_ops vhca_agent_ops = {
	.get_port_immutable = get_port_immutable,
	.modify_port = modify_port,
	.process_mad = process_mad,
	.query_gid = query_gid,
	.query_pkey = query_pkey,
	.query_port = query_port,
};
