// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "tests/infiniband/fake-subnet.h"

#include <infiniband/sa.h>
#include <linux/rtnetlink.h>

#include "infiniband/ibacm.h"
#include "infiniband/path-request.h"
#include "infiniband/route-search.h"
#include "infiniband/umad-link.h"
#include "sources/devices.h"
#include "tests/lab/programs/path-message.h"
#include "tests/table/table-builder.h"

struct fake_subnet fake;

struct netlink {
	int protocol;
	const struct netlink_ops *ops;
	void *userdata;
};

static struct umad_link {
	umad_link_receive_fn receive;
	void *userdata;
} links[FAKE_PORTS];

static struct netlink *watched[NETLINK_RDMA + 1];
static uint32_t neighbour_message[32];
static struct source_context context;
static struct source outside = { .context = &context };

uint64_t queries_now_usec(void)
{
	return fake.now_usec;
}

struct pacer *queries_pacer(struct queries *queries)
{
	return &fake.pacer;
}

bool ibacm_is_listening(const char *root, uint32_t own_port_id)
{
	return fake.ibacm;
}

int netlink_new(int protocol, struct netlink **ret)
{
	*ret = calloc(1, sizeof(**ret));
	if (!*ret)
		return -ENOMEM;
	(*ret)->protocol = protocol;
	return 0;
}

void netlink_free(struct netlink *netlink)
{
	if (netlink && netlink->ops)
		watched[netlink->protocol] = nullptr;
	free(netlink);
}

int netlink_call(struct netlink *netlink, struct nlmsghdr *request,
		 void (*reply)(void *userdata, const struct nlmsghdr *message), void *userdata)
{
	return netlink->protocol == NETLINK_RDMA ? fake.netlink_error : 0;
}

int netlink_send(struct netlink *netlink, const struct nlmsghdr *message)
{
	struct fake_reply *reply = &fake.replies[message->nlmsg_seq % FAKE_LOG_SIZE];
	struct path_record record;

	reply->count++;
	reply->declined = message->nlmsg_flags & RDMA_NL_LS_F_ERR;
	if (reply->declined)
		return 0;
	memcpy(&record, (char *)mnl_nlmsg_get_payload_tail(message) - sizeof(record),
	       sizeof(record));
	reply->lid = path_record_address(&record).lid;
	reply->values = path_record_values(&record);
	return 0;
}

uint32_t netlink_port_id(const struct netlink *netlink)
{
	return 1;
}

int netlink_watch(struct netlink *netlink, sd_event *unused, const struct netlink_ops *ops,
		  void *userdata)
{
	netlink->ops = ops;
	netlink->userdata = userdata;
	watched[netlink->protocol] = netlink;
	return 0;
}

void netlink_drain(struct netlink *netlink)
{
	struct nlmsghdr *message = (struct nlmsghdr *)neighbour_message;

	if (netlink->protocol != NETLINK_ROUTE || !message->nlmsg_len)
		return;
	fake_deliver_netlink(NETLINK_ROUTE, message);
	message->nlmsg_len = 0;
}

int netlink_join(struct netlink *netlink, unsigned int group)
{
	fake.member |= netlink->protocol == NETLINK_RDMA;
	return 0;
}

int netlink_leave(struct netlink *netlink, unsigned int group)
{
	fake.member = false;
	return 0;
}

int umad_link_new(sd_event *unused, const char *device, uint8_t port, umad_link_receive_fn receive,
		  void *userdata, struct umad_link **ret)
{
	*ret = &links[strcmp(device, fake.ports[0].device) != 0];
	**ret = (struct umad_link){ receive, userdata };
	return 0;
}

void umad_link_free(struct umad_link *link)
{
	if (link)
		link->receive = nullptr;
}

int umad_link_load_pkeys(struct umad_link *link, const char *device, uint8_t port)
{
	return 0;
}

int umad_link_accept_reports(struct umad_link *link, bool accept)
{
	return 0;
}

int umad_link_send(struct umad_link *link, const struct mad_address *to, const union mad *mad,
		   uint64_t wait_usec)
{
	if (fake.no_smi && mad->header.mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED)
		return -EPROTONOSUPPORT;
	fake.sent[fake.sent_count++ % FAKE_LOG_SIZE] =
		(struct fake_sent){ link - links, *to, *mad };
	return 0;
}

const struct port_info *devices_port(const struct devices *devices, struct port_id id)
{
	return &fake.ports[id.device_index];
}

size_t route_search(struct port_id port, uint16_t service, struct address *ips, size_t count)
{
	fake.searches++;
	if (fake.connects_to_all)
		return count;
	ips[0] = ips[count - 1];
	return 1;
}

/* Plays the diagnosis. */
static void on_event(void *userdata, struct event *event)
{
	const char *device = fake.ports[event->port_id.device_index].device;
	struct table_entry entry = { { .device = table_device_id(device), .port = 1 } };

	if (event->type == EVENT_NAMES) {
		fake.announced_lid = event->names.lid;
		entry.key.kind = KIND_PEER;
		entry.key.address = event->names.gid;
		entry.learned.adapter_mtu = event->names.adapter_mtu;
		store_entry(&fake.table, entry);
	} else if (event->type == EVENT_ADAPTER) {
		entry.key.kind = KIND_PORT;
		entry.learned.adapter_mtu = event->adapter_mtu;
		entry.traits = (struct adapter_traits){ 15, 0, 1, 0 };
		store_entry(&fake.table, entry);
	} else if (event->type == EVENT_PROBE) {
		fake.answer = event->probe;
		fake.probed[event->probe.result]++;
	}
}

static void on_ip(void *userdata, const struct address *gid, const struct address *ip)
{
	fake.announced_ip = ip ? *ip : (struct address){};
}

static void on_answered(void *userdata, const struct infiniband_path *path)
{
	fake.answered = *path;
}

static void on_missed(void *userdata, const struct infiniband_path *path)
{
	fake.missed++;
}

static void on_changed(void *userdata)
{
}

void fake_start(void)
{
	static const struct infiniband_ops ops = { on_ip, on_answered, on_missed, on_changed };

	memset(&fake, 0, sizeof(fake));
	memset(neighbour_message, 0, sizeof(neighbour_message));
	fake.now_usec = USEC_PER_SEC;
	fake.settings = (struct infiniband_settings){ true, .cache_usec = 5 * USEC_PER_SEC };
	pacer_init(&fake.pacer, 1, nullptr);
	store_defaults(&fake.table, TUNING(.mtu = MTU_AUTO), TRAITS_UNKNOWN, 0);
	context = (struct source_context){ .sink = on_event };
	if (sd_event_new(&context.event) < 0 ||
	    infiniband_new(&context, &fake.table, &ops, nullptr, &fake.ib) < 0)
		abort();
	for (unsigned int i = 0; i < FAKE_PORTS; i++) {
		fake.ports[i] = (struct port_info){
			.device = i ? "hca1" : "hca0",
			.device_index = i,
			.number = 1,
			.active = true,
			.infiniband = true,
			.lid = 2,
			.sm_lid = FAKE_SM_LID,
			.gid = fake_gid(i, 2),
		};
		fake_port_event(i);
	}
	fake_configure();
}

void fake_stop(void)
{
	source_context_deinit(&context);
	sd_event_unref(context.event);
	table_store_deinit(&fake.table);
	if (pacer_run(&fake.pacer, fake.now_usec) != USEC_NEVER || fake.pacer.servers)
		abort();
}

void fake_configure(void)
{
	if (infiniband_configure(fake.ib, &fake.settings) < 0)
		abort();
	fake_advance(0);
}

static void emit(unsigned int port, struct event event)
{
	event.port_id = port_info_id(&fake.ports[port]);
	source_emit(&outside, &event);
	fake_advance(0);
}

void fake_port_event(unsigned int port)
{
	emit(port, (struct event){ EVENT_PORT, .link = { .present = true, .infiniband = true } });
}

void fake_remove_port(unsigned int port)
{
	emit(port, (struct event){ EVENT_PORT, .link.infiniband = true });
}

void fake_connect_failed(unsigned int port, const struct address *gid)
{
	emit(port, (struct event){ EVENT_TIMED_OUT, .flow.peer = *gid });
}

int fake_probe(unsigned int port, enum probe_kind kind, const struct address *gid)
{
	return infiniband_probe(fake.ib,
				&(struct probe){ *gid, .port = port_info_id(&fake.ports[port]),
						 .kind = kind, .infiniband = true });
}

void fake_advance(uint64_t usec)
{
	uint64_t end_usec = fake.now_usec + usec, next_usec;

	while ((next_usec = pacer_run(&fake.pacer, fake.now_usec)) <= end_usec)
		fake.now_usec = next_usec;
	fake.now_usec = end_usec;
}

struct address fake_gid(unsigned int port, uint8_t node)
{
	return (struct address){ { 0xfe, 0x80, [7] = port, [8] = 2, [15] = node } };
}

struct path_key fake_key(unsigned int port, uint8_t node, uint16_t service)
{
	return (struct path_key){ fake_gid(port, node), fake.ports[port].gid,
				  FAKE_SERVICE_ID(service), MAD_DEFAULT_PKEY,
				  .fields = PATH_HAS_SERVICE_ID | PATH_HAS_PKEY |
					    PATH_HAS_QOS_CLASS | PATH_REVERSIBLE };
}

struct fake_reply *fake_ask(unsigned int port, const struct path_key *key)
{
	uint32_t buffer[64], sequence = fake.request_count++;
	struct fake_reply *reply = &fake.replies[sequence % FAKE_LOG_SIZE];

	*reply = (struct fake_reply){};
	fake_deliver_netlink(NETLINK_RDMA,
			     path_message_build(buffer, fake.ports[port].device, key, sequence));
	fake_advance(0);
	return reply;
}

union mad fake_response(const struct fake_sent *sent, uint16_t lid, uint16_t status)
{
	union mad mad = sent->mad;
	struct ibv_path_record path;

	mad.header.method = UMAD_METHOD_GET_RESP;
	mad.header.status = htobe16(status);
	if (be16toh(mad.header.attr_id) != UMAD_SA_ATTR_PATH_REC)
		return mad;
	memcpy(&path, mad.sa.data, sizeof(path));
	path.flowlabel_hoplimit = htobe32(fake.hop_limit);
	path.dlid = htobe16(lid);
	path.slid = htobe16(fake.ports[sent->port].lid);
	path.mtu = umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, MTU_CODE_MAX);
	path.packetlifetime = umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, 18);
	memcpy(mad.sa.data, &path, sizeof(path));
	return mad;
}

void fake_deliver_mad(unsigned int port, const union mad *mad, uint16_t source_lid)
{
	if (links[port].receive)
		links[port].receive(links[port].userdata, mad, source_lid);
	fake_advance(0);
}

void fake_deliver_netlink(int protocol, const struct nlmsghdr *message)
{
	struct netlink *netlink = watched[protocol];

	if (!netlink)
		return;
	/* As one of several, so that it is the code's own job to see a queued neighbour first. */
	if (netlink->ops->batch)
		netlink->ops->batch(netlink->userdata);
	netlink->ops->message(netlink->userdata, message);
}

void fake_queue_neighbour(const struct address *ip, const struct address *gid)
{
	bool ipv4 = address_is_ipv4(ip);
	uint8_t hardware[20] = {};
	struct nlmsghdr *message;
	struct ndmsg *header;

	netlink_drain(watched[NETLINK_ROUTE]);
	message = mnl_nlmsg_put_header(neighbour_message);
	message->nlmsg_type = gid ? RTM_NEWNEIGH : RTM_DELNEIGH;
	header = mnl_nlmsg_put_extra_header(message, sizeof(*header));
	header->ndm_family = ipv4 ? AF_INET : AF_INET6;
	mnl_attr_put(message, NDA_DST, ipv4 ? 4 : 16, ip->bytes + (ipv4 ? 12 : 0));
	if (!gid)
		return;
	memcpy(hardware + 4, gid, sizeof(*gid));
	mnl_attr_put(message, NDA_LLADDR, sizeof(hardware), hardware);
}

void fake_neighbour_overrun(void)
{
	watched[NETLINK_ROUTE]->ops->overrun(watched[NETLINK_ROUTE]->userdata);
}
