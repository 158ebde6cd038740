// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The daemon's ends of the hooks, bare: "status", "load SEGMENT FILE", "stage FILE" or "listen". */
#include <arpa/inet.h>
#include <err.h>
#include <infiniband/verbs.h>
#include <inttypes.h>

#include "base/file.h"
#include "sources/kernel-hook.h"
#include "sources/preload-hook.h"
#include "table/runtime.h"

static void check(int r, const char *what)
{
	errno = -r;
	if (r < 0)
		err(1, "%s", what);
}

static void print_values(const char *name, const struct qp_values *values)
{
	printf(", \"%s\": {\"timeout\": %u, \"retry_cnt\": %u, \"rnr_retry\": %u, "
	       "\"min_rnr_timer\": %u, \"mtu\": %u}",
	       name, values->timeout, values->retry_count, values->rnr_retry, values->rnr_timer,
	       mtu_is_size(values->mtu) ? 128U << values->mtu : 0);
}

static void print_device(uint32_t index)
{
	struct ibv_device **devices = ibv_get_device_list(nullptr);

	for (struct ibv_device **device = devices; device && *device; device++)
		if ((uint32_t)ibv_get_device_index(*device) == index)
			printf(", \"device\": \"%s\"", ibv_get_device_name(*device));
	ibv_free_device_list(devices);
}

static void print_report(const struct event *event)
{
	const struct flow *flow = &event->flow;
	char peer[INET6_ADDRSTRLEN], local[INET6_ADDRSTRLEN];
	unsigned int flags = (flow->cm ? REPORT_CM : 0) | (flow->passive ? REPORT_PASSIVE : 0) |
			     (flow->pid ? 0 : REPORT_KERNEL_CLIENT);

	printf("{\"event\": \"report\", \"flags\": %u, \"qpn\": %u, \"pid\": %u, \"service\": %u, "
	       "\"lid\": %u, \"peer\": \"%s\", \"local\": \"%s\", \"comm\": \"%s\"",
	       flags, flow->qpn, flow->pid, flow->service, flow->lid,
	       inet_ntop(AF_INET6, &flow->peer, peer, sizeof(peer)),
	       inet_ntop(AF_INET6, &flow->local, local, sizeof(local)), flow->comm);
	if (event->type == EVENT_QP_REFUSED)
		printf(", \"error\": %u, \"gid_index\": %u", flow->error, flow->gid_index);
	print_device(event->port_id.device_index);
	print_values("asked", &flow->asked);
	print_values("applied", &flow->applied);
	printf("}\n");
}

static void on_event(void *userdata, struct event *event)
{
	if (event->type == EVENT_LOST)
		printf("{\"event\": \"lost\"}\n");
	else
		print_report(event);
}

static void on_changed(void *userdata)
{
	printf("{\"event\": \"changed\"}\n");
}

static void print_status(struct kernel_hook_status status)
{
	printf("{\"usable\": %d, \"cm\": %d, \"qp\": %d, \"backoff\": %d, \"calls\": %" PRIu64
	       ", \"missed\": %" PRIu64 ", \"tracked\": %" PRIu64 "}\n",
	       status.usable, status.cm, status.qp, status.backoff, status.calls, status.missed,
	       status.tracked);
}

/* With no @number it only stages the rules. */
static void load(struct kernel_hook *hook, const char *number, const char *path)
{
	_cleanup_free_ struct table_segment *segment = nullptr;
	size_t size;

	check(file_read(path, SIZE_MAX, (char **)&segment, &size), path);
	if (size < sizeof(*segment) || size < table_segment_size(segment->count))
		errx(2, "%s is shorter than it says", path);
	if (number)
		check(kernel_hook_publish(hook, strtoul(number, nullptr, 0), segment), "load");
	else
		kernel_hook_stage(segment);
}

static void print_reports(struct source_context *context)
{
	check(preload_hook_listen(context, runtime_directory()), runtime_directory());
	printf("{\"event\": \"listening\"}\n");
	check(sd_event_loop(context->event), "listen");
}

int main(int argc, char **argv)
{
	struct source_context context = { .sink = on_event };
	struct kernel_hook *hook;

	setlinebuf(stdout);
	check(sd_event_new(&context.event), "event loop");
	check(kernel_hook_new(&context, on_changed, &hook), "generic netlink");
	if (argc == 2 && strcmp(argv[1], "status") == 0)
		print_status(kernel_hook_status(hook));
	else if (argc == 2 && strcmp(argv[1], "listen") == 0)
		print_reports(&context);
	else if (argc == 4 && strcmp(argv[1], "load") == 0)
		load(hook, argv[2], argv[3]);
	else if (argc == 3 && strcmp(argv[1], "stage") == 0)
		load(hook, nullptr, argv[2]);
	else
		errx(2, "expected status, listen, stage FILE, or load SEGMENT FILE");
	return 0;
}
