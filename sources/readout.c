// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A dump cannot be trusted to be whole. The kernel resumes it by position after each datagram, so
 * it skips a live resource whenever an earlier one goes meanwhile. And one QP that its driver
 * cannot query ends it. So whatever we expected and did not find is asked for by its number. That
 * costs the firmware nothing if it is really gone.
 */
#include "sources/readout.h"

#include <limits.h>

#include "sources/loop.h"
#include "sources/sysfs.h"

struct round {
	struct readout *readout;
	uint64_t qps_listed; /* of any type */
	bool short_of_memory;
	uint8_t listening[(UINT16_MAX + 1) / 8]; /* by port number */
};

struct readout *readout_new(const struct nldev_device *device, enum driver driver)
{
	struct readout *readout =
		calloc(1, sizeof(*readout) + device->ports * sizeof(*readout->ports));

	if (!readout)
		return nullptr;
	readout->device = *device;
	readout->driver = driver;
	return readout;
}

void readout_free(void *data)
{
	struct readout *readout = data;

	netlink_free(readout->netlink);
	free(readout->names);
	free(readout->entries.items);
	free(readout);
}

static void add_entry(struct round *round, struct resource_name name, const struct flow *flow)
{
	struct readout_entries *entries = &round->readout->entries;

	if (ARRAY_RESERVE(entries->items, entries->allocated, entries->count + 1))
		entries->items[entries->count++] =
			(struct readout_entry){ name, now_usec(), *flow };
	else
		round->short_of_memory = true;
}

static void take_qp(void *round, const struct nldev_resource *resource)
{
	add_entry(round, (struct resource_name){ RESOURCE_QP, resource->port, resource->flow.qpn },
		  &resource->flow);
}

static void take_qps(void *round, const struct nlmsghdr *message)
{
	((struct round *)round)->qps_listed += nldev_read_qps(message, take_qp, round);
}

/* The dump goes by age, so a listener comes before the ids that it accepted. */
static void take_cm_id(void *userdata, const struct nldev_resource *resource)
{
	struct round *round = userdata;
	struct flow flow = resource->flow;

	if (resource->listening) {
		setbit(round->listening, resource->local.port);
		return;
	}
	flow.cm = true;
	flow.peer = resource->peer.address;
	flow.local = resource->local.address;
	flow.passive = isset(round->listening, resource->local.port);
	flow.service = flow.passive ? resource->local.port : resource->peer.port;
	add_entry(round, (struct resource_name){ RESOURCE_CM_ID, resource->port, flow.cm_id },
		  &flow);
}

static void take_cm_ids(void *round, const struct nlmsghdr *message)
{
	nldev_read_cm_ids(message, take_cm_id, round);
}

static const struct {
	int command;
	uint16_t number_attribute;
	void (*take)(void *round, const struct nlmsghdr *message);
} kinds[] = {
	[RESOURCE_CM_ID] = { RDMA_NLDEV_CMD_RES_CM_ID_GET, RDMA_NLDEV_ATTR_RES_CM_IDN,
			     take_cm_ids },
	[RESOURCE_QP] = { RDMA_NLDEV_CMD_RES_QP_GET, RDMA_NLDEV_ATTR_RES_LQPN, take_qps },
};

/* Returns 0 also if there is none. The kernel says EAGAIN for one that is on another port. */
static int ask_for(struct round *round, struct resource_name name)
{
	union nldev_request request;
	int r;

	nldev_request(&request, kinds[name.kind].command, false, round->readout->device.index,
		      name.port);
	mnl_attr_put_u32(&request.header, kinds[name.kind].number_attribute, name.number);
	r = netlink_call(round->readout->netlink, &request.header, kinds[name.kind].take, round);
	return r == -ENOENT || r == -EAGAIN ? 0 : r;
}

static void read_qps(struct round *round)
{
	struct readout *readout = round->readout;

	for (size_t i = 0; i < readout->name_count; i++) {
		struct resource_name name = readout->names[i];
		size_t before = readout->entries.count;

		/* A firmware that has timed out once would do so for each of the others. */
		if (ask_for(round, name) < 0)
			return;
		if (readout->entries.count == before && !round->short_of_memory)
			add_entry(round, name,
				  &(struct flow){ .qpn = name.number, .qp_state = QP_GONE });
	}
}

/* Both a name and an entry begin with a name. */
static int by_number(const void *left, const void *right)
{
	const struct resource_name *a = left, *b = right;

	static_assert(offsetof(struct readout_entry, name) == 0);
	return (a->number > b->number) - (a->number < b->number);
}

static bool dump_kind(struct round *round, enum resource_kind kind)
{
	struct readout *readout = round->readout;
	struct readout_entries *entries = &readout->entries;
	size_t first = entries->count, listed;
	union nldev_request request;

	nldev_request(&request, kinds[kind].command, true, readout->device.index, 0);
	if (netlink_call(round->readout->netlink, &request.header, kinds[kind].take, round) < 0)
		readout->complete = false;
	listed = entries->count - first;
	if (listed)
		qsort(entries->items + first, listed, sizeof(*entries->items), by_number);

	for (size_t i = 0; i < readout->name_count; i++) {
		const struct resource_name *name = &readout->names[i];

		if (name->kind != kind || (listed && bsearch(name, entries->items + first, listed,
							     sizeof(*entries->items), by_number)))
			continue;
		if (ask_for(round, *name) < 0)
			return false;
	}
	return !round->short_of_memory;
}

static void take_summary(void *summary, const struct nlmsghdr *message)
{
	*(struct nldev_summary *)summary = nldev_read_summary(message);
}

static void count_qps(struct round *round)
{
	struct readout *readout = round->readout;
	union nldev_request request;

	nldev_request(&request, RDMA_NLDEV_CMD_RES_GET, false, readout->device.index, 0);
	readout->counted = netlink_call(round->readout->netlink, &request.header, take_summary,
					&readout->summary) >= 0;
}

static void dump(struct round *round)
{
	struct readout *readout = round->readout;
	uint64_t before;

	count_qps(round);
	before = readout->summary.qps;
	readout->complete = true;
	readout->conclusive = dump_kind(round, RESOURCE_CM_ID) && dump_kind(round, RESOURCE_QP);
	count_qps(round);
	readout->complete &= readout->conclusive && before == round->qps_listed &&
			     readout->summary.qps == before;
}

/*
 * In switchdev mode mlx5 keeps its function's counters for the device, where only sysfs shows them.
 * Those of a port are then a vport's. The kernel caches them for 10 ms, so this is one reading.
 */
static bool read_device_counters(const struct readout *readout, struct readout_port *port)
{
	_cleanup_(closedirp) DIR *folder = nullptr;
	struct counter_reading reading = {};
	const struct dirent *entry;
	char path[PATH_MAX];
	int length;

	length = snprintf(path, sizeof(path), SYSFS_DEVICES "/%s/hw_counters/",
			  readout->device.name);
	folder = opendir(path);
	if (!folder)
		return false;
	while ((entry = readdir(folder))) {
		uint64_t value;

		snprintf(path + length, sizeof(path) - length, "%s", entry->d_name);
		if (entry->d_name[0] == '.')
			continue;
		/* Half a reading would look like a fall, and the next like a rise. */
		if (sysfs_read_number(path, &value) < 0)
			return true;
		counter_reading_add(&reading, entry->d_name, value);
	}
	counter_reading_sums(&reading, port->counters);
	port->has_counters = reading.known;
	return true;
}

static void take_counters(void *userdata, const struct nlmsghdr *message)
{
	struct readout_port *port = userdata;

	port->has_counters = nldev_read_counters(message, port->counters);
}

static void read_counters(struct round *round, uint8_t number)
{
	struct readout *readout = round->readout;
	struct readout_port *port = &readout->ports[number - 1];
	union nldev_request request;

	nldev_request(&request, RDMA_NLDEV_CMD_STAT_GET, false, readout->device.index, number);
	if (readout->driver != DRIVER_MLX5 || !read_device_counters(readout, port))
		(void)netlink_call(round->readout->netlink, &request.header, take_counters, port);
	port->usec = now_usec();
}

void readout_run(void *data)
{
	struct readout *readout = data;
	struct round round = { readout };

	readout->started_usec = now_usec();
	if (!readout->netlink && netlink_new(NETLINK_RDMA, &readout->netlink) < 0)
		return;
	if (readout->dump)
		dump(&round);
	else
		read_qps(&round);
	if (readout->count && !readout->dump)
		count_qps(&round);
	/* Last, so that they count the failure of a QP that was found to be gone. */
	for (uint32_t i = 0; i < readout->device.ports; i++)
		if (readout->ports[i].wanted)
			read_counters(&round, i + 1);
}
