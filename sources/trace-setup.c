// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "sources/trace-setup.h"

#include <sys/stat.h>

#include "base/text.h"
#include "sources/trace-fetch.h"

#define NAME "rdmatune" /* of the instance, and of the probes' group */

/* A connect leaves about 1 KiB. One CPU may make all of them, but many CPUs share the total. */
static constexpr int BUFFER_KIB_MIN = 128;
static constexpr int BUFFER_KIB_MAX = 512;
static constexpr int BUFFERS_KIB = 16384;
/* The kernel keeps a page for the reader and one for the writer, and arm64 has large ones. */
static constexpr int BUFFER_PAGES_MIN = 4;
/* Calls that a return probe can follow at once. One for a dead peer sleeps for 1 s. */
static constexpr int CALLS_MAX = 512;

static int failure(void)
{
	return errno ? -errno : -EIO;
}

static const char *system_of(const struct trace_point_info *point)
{
	return point->function ? NAME : "rdma_cma";
}

struct event_file {
	char path[96];
};

static struct event_file event_file(const struct trace_point_info *point, const char *file)
{
	struct event_file name;

	snprintf(name.path, sizeof(name.path), "events/%s/%s/%s", system_of(point), point->name,
		 file);
	return name;
}

static int write_file(struct tracefs_instance *instance, const char *path, const char *text)
{
	return tracefs_instance_file_write(instance, path, text) < 0 ? failure() : 0;
}

/* It must be disabled. */
static void remove_probe(const struct trace_point_info *point)
{
	char line[64];

	if (!point->function || !tracefs_file_exists(nullptr, event_file(point, "id").path))
		return;
	snprintf(line, sizeof(line), "-:" NAME "/%s", point->name);
	(void)tracefs_instance_file_append(nullptr, "kprobe_events", line);
}

static void remove_probes(struct tracefs_instance *instance)
{
	if (tracefs_file_exists(instance, "events/" NAME "/enable"))
		(void)write_file(instance, "events/" NAME "/enable", "0");
	for (int i = 0; i < TRACE_POINT_COUNT; i++)
		remove_probe(&trace_points[i]);
}

/* @name is that of an instance, or "..", which leads from them to the top. */
static int has_events_of_others(const char *name, void *userdata)
{
	_cleanup_free_ char *state = nullptr;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "instances/%s/events/enable", name);
	state = tracefs_instance_file_read(nullptr, path, nullptr);
	return strcmp(name, NAME) != 0 && (!state || state[0] != '0');
}

/*
 * While any event is on, the kernel notes the tasks' names at every context switch of the host,
 * unless it is told not to. That order also hits the events that other tracers have on. But where
 * there are some, the host pays for the names already.
 */
static void spare_context_switches(struct tracefs_instance *instance)
{
	if (!has_events_of_others("..", nullptr) &&
	    tracefs_instances_walk(has_events_of_others, nullptr) == 0)
		(void)write_file(instance, "trace_options", "norecord-cmd");
}

static int configure(struct tracefs_instance *instance, int cpu_count)
{
	int kib = MAX(MIN(BUFFERS_KIB / cpu_count, BUFFER_KIB_MAX), BUFFER_KIB_MIN), r;
	char size[16];

	snprintf(size, sizeof(size), "%d", MAX(kib, BUFFER_PAGES_MIN * getpagesize() / 1024));
	r = write_file(instance, "buffer_size_kb", size);
	if (r < 0)
		return r;
	/* This also empties the buffers. */
	r = write_file(instance, "trace_clock", "mono");
	if (r < 0)
		return r;
	/* One record is to wake the reader. */
	return write_file(instance, "buffer_percent", "0");
}

int trace_setup_open(struct trace_setup *setup, int cpu_count)
{
	int r;

	tracefs_set_loglevel(TEP_LOG_NONE);
	setup->instance = tracefs_instance_create(NAME);
	if (!setup->instance)
		return errno ? -errno : -ENOENT;
	remove_probes(setup->instance);
	spare_context_switches(setup->instance);
	r = configure(setup->instance, cpu_count);
	if (r < 0)
		trace_setup_deinit(setup);
	return r;
}

void trace_setup_deinit(struct trace_setup *setup)
{
	if (!setup->instance)
		return;
	remove_probes(setup->instance);
	(void)tracefs_instance_destroy(setup->instance);
	tracefs_instance_free(TAKE_PTR(setup->instance));
}

static int define_probe(const struct trace_point_info *point, const struct fetch_plan *plan)
{
	char line[sizeof(plan->arguments) + 128] = "p";

	if (point->on_return)
		snprintf(line, sizeof(line), "r%d", CALLS_MAX);
	text_append(line, sizeof(line), ":" NAME "/%s %s%s", point->name, point->function,
		    plan->arguments);
	if (tracefs_instance_file_append(nullptr, "kprobe_events", line) < 0)
		return errno == EINVAL ? -EOPNOTSUPP : failure();
	return 0;
}

static int read_layout(const struct trace_point_info *point, struct trace_layout *layout)
{
	int size = 0;
	_cleanup_free_ char *format =
		tracefs_instance_file_read(nullptr, event_file(point, "format").path, &size);
	struct tep_event *event = nullptr;
	struct tep_handle *tep;

	if (!format)
		return -ENOENT;
	tep = tep_alloc();
	if (!tep)
		return -ENOMEM;
	if (tep_parse_format(tep, &event, format, size, system_of(point)) == 0)
		layout->id = event->id;
	for (int i = 0; layout->id && i < TRACE_FIELD_COUNT; i++) {
		const struct tep_format_field *field =
			tep_find_any_field(event, trace_field_names[i]);

		layout->field[i].offset = field ? field->offset : 0;
		layout->field[i].size = field ? field->size : 0;
	}
	tep_free(tep);
	return layout->id ? 0 : -EBADMSG;
}

static int install(struct trace_setup *setup, enum trace_point index, struct kernel_types *types)
{
	const struct trace_point_info *point = &trace_points[index];
	struct fetch_plan plan = {};
	int r;

	if (point->function) {
		r = fetch_plan_make(&plan, point, kernel_types_of(types, point->module));
		if (r >= 0)
			r = define_probe(point, &plan);
		if (r < 0)
			return r;
	}
	r = read_layout(point, &setup->layouts[index]);
	if (r < 0)
		return r;
	fetch_plan_unpack(&plan, &setup->layouts[index]);
	if (!point->filter)
		return 0;
	return write_file(setup->instance, event_file(point, "filter").path, point->filter);
}

static int set_enabled(struct trace_setup *setup, enum trace_point index, bool enabled)
{
	if (setup->points[index].enabled == enabled)
		return 0;
	setup->points[index].enabled = enabled;
	return write_file(setup->instance, event_file(&trace_points[index], "enable").path,
			  enabled ? "1" : "0");
}

/* Each load of a module has another, and may have other offsets. 0 if it is absent or built in. */
static ino_t module_instance(const char *module)
{
	struct stat status;
	char path[64];

	snprintf(path, sizeof(path), "/sys/module/%s", module);
	return stat(path, &status) < 0 ? 0 : status.st_ino;
}

static void update_point(struct trace_setup *setup, enum trace_point index, bool wanted,
			 struct kernel_types *types)
{
	struct trace_point_state *state = &setup->points[index];
	ino_t module = module_instance(trace_points[index].module);

	if (state->tried && state->module != module) {
		(void)set_enabled(setup, index, false);
		remove_probe(&trace_points[index]);
		setup->layouts[index] = (struct trace_layout){};
		*state = (struct trace_point_state){};
	}
	if (wanted && !state->tried)
		*state = (struct trace_point_state){ module, install(setup, index, types), true };
	if (!state->error)
		state->error = set_enabled(setup, index, wanted);
}

void trace_setup_update(struct trace_setup *setup, bool hook_reports_qps)
{
	_cleanup_(kernel_types_deinit) struct kernel_types types = {};

	for (int i = 0; i < TRACE_POINT_COUNT; i++)
		update_point(setup, i, !(hook_reports_qps && trace_points[i].hook_reports_it),
			     &types);
}
