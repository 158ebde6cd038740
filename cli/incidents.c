// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/incidents.h"

#include "cli/cli.h"
#include "cli/client.h"
#include "cli/timestamp.h"
#include "policy/peers.h"

int incidents_parse_since(const char *text, struct incident_query *query)
{
	if (!text || timestamp_parse(text, timestamp_now(), &query->since_usec) == 0)
		return 0;
	return complain(
		EXIT_USAGE,
		"--since \"%s\" is not a time; write 2h, yesterday, 14:30 or \"2027-01-05 14:30\".",
		text);
}

static int append_peers(sd_bus_message *call, const struct incident_query *query)
{
	int r = sd_bus_message_open_container(call, 'e', "sv");

	if (r >= 0)
		r = sd_bus_message_append(call, "s", "peers");
	if (r >= 0)
		r = sd_bus_message_open_container(call, 'v', "as");
	if (r >= 0)
		r = sd_bus_message_open_container(call, 'a', "s");
	for (size_t i = 0; r >= 0 && i < query->peer_count; i++)
		r = sd_bus_message_append(call, "s", address_format_peers(&query->peers[i]).text);
	for (int open = 3; r >= 0 && open > 0; open--)
		r = sd_bus_message_close_container(call);
	return r;
}

static int append_filter(sd_bus_message *call, const struct incident_query *query)
{
	int r = sd_bus_message_open_container(call, 'a', "{sv}");

	if (r >= 0 && query->peer_count)
		r = append_peers(call, query);
	if (r >= 0 && query->job)
		r = sd_bus_message_append(call, "{sv}", "job", "s", query->job);
	if (r >= 0)
		r = sd_bus_message_append(call, "{sv}{sv}{sv}", "pid", "u", query->pid,
					  "since_usec", "t", query->since_usec, "until_usec", "t",
					  query->until_usec);
	return r < 0 ? r : sd_bus_message_close_container(call);
}

static void read_page(sd_bus_message *reply, void *page)
{
	*(struct json_object **)page = json_from_message(reply);
}

static int add_page(const struct incident_query *query, uint64_t *cursor, struct json_object *all)
{
	_cleanup_message_ sd_bus_message *call = nullptr;
	_cleanup_json_ struct json_object *page = nullptr;
	struct json_object *record;
	int r = client_new_call("ListIncidents", &call);

	if (r)
		return r;
	r = append_filter(call, query);
	if (r < 0)
		return client_fail(r);
	r = client_fetch_page(call, cursor, read_page, (void *)&page);
	if (r)
		return r;
	FOREACH_ITEM(record, page, nullptr) {
		json_object_array_add(all, json_object_get(record));
		if (json_object_array_length(all) == query->limit) {
			*cursor = 0;
			break;
		}
	}
	return 0;
}

static int ask_daemon(const struct incident_query *query, struct json_object **ret)
{
	_cleanup_json_ struct json_object *all = json_object_new_array();
	uint64_t cursor = 0;
	int r;

	do
		r = add_page(query, &cursor, all);
	while (r == -EAGAIN || (!r && cursor));
	if (!r)
		*ret = TAKE_PTR(all);
	return r;
}

int incidents_walk(const struct incident_query *query, incident_visit_fn visit, void *userdata)
{
	int r = incident_file_walk(state_directory(), query, visit, userdata, nullptr);

	if (r == -EACCES) {
		_cleanup_json_ struct json_object *records = nullptr;
		struct json_object *record;

		r = ask_daemon(query, &records);
		FOREACH_ITEM(record, records, nullptr)
			if (!r)
				r = visit(userdata, record);
	}
	if (r < 0)
		return complain(EXIT_FAILURE, "Cannot read %s/" INCIDENT_FILE ": %s",
				state_directory(), strerror(-r));
	return r;
}

int incidents_fetch(const struct incident_query *query, struct json_object **ret)
{
	_cleanup_json_ struct json_object *records = json_object_new_array();
	int r = incidents_walk(query, incident_gather, records);

	if (!r)
		*ret = TAKE_PTR(records);
	return r;
}
