// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "tests/service/fake-kernel.h"

#include "base/address.h"
#include "policy/peers.h"
#include "sources/loop.h"

void fake_feed(struct fake_kernel *fake, struct event event)
{
	struct diagnosis *diagnosis = fake->sources.manager->diagnosis;

	event.usec = MAX(now_usec(), diagnosis->now_usec + 1);
	diagnosis_handle(diagnosis, &event);
}

static struct fake_way way_to(const struct fake_kernel *fake, const struct address *peer)
{
	struct fake_way way = { .port = fake->first_port };

	for (size_t i = 0; i < fake->way_count; i++)
		if (address_key_covers(&fake->ways[i].peers, &(struct table_query){ *peer }))
			way = fake->ways[i];
	if (address_equal(peer, &fake->silent))
		way.fault = FAULT_DEAD;
	return way;
}

static bool is_lost(enum fault fault, const struct probe *probe)
{
	switch (fault) {
	case FAULT_NONE:
		return false;
	case FAULT_RDMA:
		return probe->kind == PROBE_RDMA;
	case FAULT_CLASS:
		return probe->kind == PROBE_RDMA && probe->traffic_class != 0;
	case FAULT_PATH:
		return probe->kind == PROBE_RDMA && probe->path % 4 == 3;
	case FAULT_MTU:
		return probe->size > MTU_CODE_1024;
	default:
		return true;
	}
}

static struct probe_answer answer(const struct fake_kernel *fake, const struct probe *probe)
{
	enum fault fault = way_to(fake, &probe->peer).fault;

	if (probe->kind == PROBE_ROUTE || probe->kind == PROBE_RESOLVE)
		return (struct probe_answer){ probe->token, PROBE_ANSWERED,
					      .route = { .exists = fault != FAULT_NO_ROUTE,
							 .has_gid = true,
							 .gid_index = 1,
							 .neighbour = NEIGHBOUR_STATIC } };
	return (struct probe_answer){ probe->token,
				      is_lost(fault, probe) ? PROBE_LOST : PROBE_ANSWERED,
				      .round_trip_usec = 50,
				      .source_port =
					      probe->kind == PROBE_RDMA ? 49152 + probe->path : 0 };
}

static int act(void *kernel, const struct action *action)
{
	struct fake_kernel *fake = kernel;

	if (action->type != ACTION_PROBE)
		return -EOPNOTSUPP;
	if (fake->probe_count == FAKE_PROBES_MAX)
		return -ENOBUFS;
	fake->probes[(fake->first_probe + fake->probe_count++) % FAKE_PROBES_MAX] =
		answer(fake, &action->probe);
	return sd_event_source_set_enabled(fake->prober, SD_EVENT_ONESHOT);
}

static void answer_next(struct fake_kernel *fake)
{
	fake->probe_count--;
	fake_feed(fake,
		  (struct event){ EVENT_PROBE,
				  .probe = fake->probes[fake->first_probe++ % FAKE_PROBES_MAX] });
}

void fake_answer_probes(struct fake_kernel *fake)
{
	while (fake->probe_count)
		answer_next(fake);
}

/* A batch in each turn of the loop, as from a socket. */
static int on_probes(sd_event_source *source, void *userdata)
{
	struct fake_kernel *fake = userdata;

	for (int i = 0; i < 256 && fake->probe_count; i++)
		answer_next(fake);
	return sd_event_source_set_enabled(source,
					   fake->probe_count ? SD_EVENT_ONESHOT : SD_EVENT_OFF);
}

static _Atomic uint64_t staged_checksum;

/* As the module does, these two validate what they are given, once. */
static void stage(const struct table_segment *rules)
{
	if (table_validate(rules, table_segment_size(rules->count), SEGMENT_RULES) == 0)
		staged_checksum = rules->checksum;
}

static int publish(void *kernel, unsigned int number, const struct table_segment *segment)
{
	const struct fake_kernel *fake = kernel;

	if (fake->publish_error || !segment || !fake->status.hook.loaded ||
	    segment->checksum == staged_checksum)
		return fake->publish_error;
	return table_validate(segment, table_segment_size(segment->count), number);
}

static struct kernel_status status(void *kernel)
{
	return ((struct fake_kernel *)kernel)->status;
}

static bool gid_of_ip(void *kernel, const struct address *ip, struct address *ret)
{
	return false;
}

static bool port_towards(void *kernel, const struct address *peer, struct port_id *ret)
{
	*ret = way_to(kernel, peer).port;
	return ret->number;
}

static void nothing(void *kernel)
{
}

/* The other end sends one line and waits for its answer. It has gone when a test was killed. */
static int on_command(sd_event_source *source, int fd, uint32_t events, void *fake)
{
	char line[1024];

	if (!fgets(line, sizeof(line), stdin))
		return sd_event_exit(sd_event_source_get_event(source), 0);
	fake_run_command(fake, line);
	return 0;
}

static int on_turn(sd_event_source *source, void *userdata)
{
	struct fake_kernel *fake = userdata;
	uint64_t now = clock_usec(CLOCK_THREAD_CPUTIME_ID);

	fake->longest_turn_usec = MAX(fake->longest_turn_usec, now - fake->turn_began_usec);
	fake->turn_began_usec = now;
	return 0;
}

int sources_new(struct manager *manager, struct sources **ret)
{
	static const struct kernel_ops ops = { .act = act,
					       .publish = publish,
					       .stage = stage,
					       .configure = nothing,
					       .status = status,
					       .gid_of_ip = gid_of_ip,
					       .port_towards = port_towards,
					       .catch_up = nothing };
	static struct fake_kernel fake;

	fake.status.hook = (struct kernel_hook_status){ true, true, true, true, true };
	manager->kernel_ops = &ops;
	manager->kernel = &fake;
	fake.sources.manager = manager;
	*ret = &fake.sources;
	if (sd_event_add_io(manager->event, &fake.commands, STDIN_FILENO, EPOLLIN, on_command,
			    &fake) < 0 ||
	    sd_event_source_set_prepare(fake.commands, on_turn) < 0 ||
	    sd_event_add_defer(manager->event, &fake.prober, on_probes, &fake) < 0)
		return -EIO;
	return 0;
}

void sources_free(struct sources *sources)
{
	struct fake_kernel *fake = container_of(sources, struct fake_kernel, sources);

	sd_event_source_disable_unref(fake->commands);
	sd_event_source_disable_unref(fake->prober);
}
