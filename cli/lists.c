// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* ports, peers, connections and rules. */
#include <string.h>

#include "base/text.h"
#include "cli/client.h"
#include "cli/history.h"
#include "cli/listing.h"
#include "table/codes.h"

static void show_port_history(struct json_object *port)
{
	if (strcmp(json_text(port, "verdict"), "healthy") == 0 && !json_item(port, "timeline", 1) &&
	    !json_item(port, "learned", 0))
		return;
	putchar('\n');
	output_field("Port", "%s", output_port(port).text);
	history_show_verdict(port);
	history_show_timeline(port);
}

int verb_ports(const struct options *options)
{
	static const char *const headings[] = { "PORT",	 "LINK",    "DRIVER",  "STATE",	  "MTU",
						"PEERS", "OUTAGES", "RESENDS", "VERDICT", nullptr };
	_cleanup_json_ struct json_object *ports = nullptr;
	struct json_object *port;
	struct listing listing;
	int r = client_call_json("ListPorts", &ports);

	if (r)
		return r;
	output_page(options);
	listing_open(&listing, options, headings);
	FOREACH_ITEM(port, ports, nullptr)
		if (options->json)
			listing_add_json(&listing, port);
		else
			listing_add_row(
				&listing,
				(const char *[]){
					output_port(port).text, json_text(port, "link_layer"),
					json_text(port, "driver"), json_text(port, "state"),
					json_text(port, "mtu"), json_text(port, "peers"),
					json_text(port, "outages"), json_text(port, "resends"),
					json_text(port, "verdict") });
	listing_close(&listing, "No InfiniBand or RoCE port.");
	FOREACH_ITEM(port, options->json || options->no_legend ? nullptr : ports, nullptr)
		show_port_history(port);
	return EXIT_SUCCESS;
}

struct peer_row {
	const char *address, *ip, *device, *rule, *verdict;
	uint32_t mtu, connections;
	uint8_t port;
};

static void put(struct json_object *record, const char *name, struct json_object *value)
{
	json_object_object_add_ex(record, name, value, JSON_C_OBJECT_ADD_CONSTANT_KEY);
}

/* @record serves every row in turn. */
static void add_peer(struct listing *listing, struct json_object *record,
		     const struct peer_row *row)
{
	if (!listing->options->json) {
		listing_add_row(listing,
				(const char *[]){ row->address, row->ip,
						  output_port_of(row->device, row->port).text,
						  row->rule, row->verdict,
						  output_number(row->mtu ?: NUMBER_NONE).text,
						  output_number(row->connections).text });
		return;
	}
	put(record, "address", json_object_new_string(row->address));
	put(record, "ip", json_object_new_string(row->ip));
	put(record, "device", json_object_new_string(row->device));
	put(record, "port", json_object_new_int(row->port));
	put(record, "rule", json_object_new_string(row->rule));
	put(record, "verdict", json_object_new_string(row->verdict));
	put(record, "mtu", row->mtu ? json_object_new_int64(row->mtu) : nullptr);
	put(record, "connections", json_object_new_int64(row->connections));
	listing_add_json(listing, record);
}

static void read_peers(sd_bus_message *reply, void *listing)
{
	_cleanup_json_ struct json_object *record = json_object_new_object();
	struct peer_row row;

	(void)sd_bus_message_enter_container(reply, 'a', "(" BUS_PEER_ROW ")");
	while (sd_bus_message_read(reply, "(" BUS_PEER_ROW ")", &row.address, &row.ip, &row.device,
				   &row.port, &row.rule, &row.verdict, &row.mtu,
				   &row.connections) > 0)
		add_peer(listing, record, &row);
	(void)sd_bus_message_exit_container(reply);
}

static int add_page_of_peers(struct listing *listing, uint64_t *cursor)
{
	const struct options *options = listing->options;
	const char *const filter[][2] = {
		{ "peers", options->count ? options->arguments[0] : nullptr },
		{ "device", options->device },
		{ "rule", options->rule },
		{ "verdict", options->verdict },
	};
	_cleanup_message_ sd_bus_message *call = nullptr;
	int r = client_new_call("ListPeers", &call);

	if (r)
		return r;
	r = sd_bus_message_open_container(call, 'a', "{ss}");
	for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(filter); i++)
		if (filter[i][1])
			r = sd_bus_message_append(call, "{ss}", filter[i][0], filter[i][1]);
	if (r >= 0)
		r = sd_bus_message_close_container(call);
	return r < 0 ? client_fail(r) : client_fetch_page(call, cursor, read_peers, listing);
}

/* A list that fails midway is left unfinished, so that no script takes it for the whole. */
static int list_pages(const struct options *options, const char *const *headings,
		      int (*add_page)(struct listing *, uint64_t *), const char *nothing)
{
	struct listing listing;
	uint64_t cursor = 0;
	sd_bus *bus;
	int r = client_connect(&bus);

	if (r)
		return r;
	output_page(options);
	listing_open(&listing, options, headings);
	do
		r = add_page(&listing, &cursor);
	while (r == -EAGAIN || (!r && cursor));
	if (r) {
		listing_abandon(&listing);
		return r;
	}
	listing_tidy(&listing);
	listing_close(&listing, nothing);
	return EXIT_SUCCESS;
}

int verb_peers(const struct options *options)
{
	static const char *const headings[] = { "PEER",	   "IPOIB", "PORT",	   "RULE",
						"VERDICT", "MTU",   "CONNECTIONS", nullptr };
	bool filtered = options->count || options->device || options->rule || options->verdict;

	return list_pages(options, headings, add_page_of_peers,
			  filtered ? "No peer matches."
				   : "No peers. They appear with their first connection.");
}

/* The two timers come as the hardware encodes them. */
static struct short_text qp_value(const char *name, uint64_t value)
{
	if (value == NUMBER_NONE)
		return (struct short_text){ "" };
	if (strcmp(name, "timeout") == 0)
		return value ? format_usec(exponent_usec(MIN(value, EXPONENT_MAX)))
			     : (struct short_text){ "never" };
	return strcmp(name, "rnr_timer") == 0 ? format_usec(rnr_code_usec(MIN(value, EXPONENT_MAX)))
					      : output_number(value);
}

/* "7->6" where a hook changed it. */
static struct short_text change_of(struct json_object *connection, const char *asked_name)
{
	const char *name = asked_name + strlen("asked_");
	uint64_t asked = json_number(connection, asked_name),
		 applied = json_number(connection, name);
	struct short_text out = { "" };

	if (asked == applied || asked == NUMBER_NONE)
		return qp_value(name, applied);
	text_append(out.text, sizeof(out.text), "%s->%s", qp_value(name, asked).text,
		    qp_value(name, applied).text);
	return out;
}

static void read_records(sd_bus_message *reply, struct listing *listing,
			 void (*add_row)(struct listing *, struct json_object *))
{
	_cleanup_json_ struct json_object *record = json_object_new_object();

	(void)sd_bus_message_enter_container(reply, 'a', "a{sv}");
	while (json_refill(reply, record))
		(listing->options->json ? listing_add_json : add_row)(listing, record);
	(void)sd_bus_message_exit_container(reply);
}

static void add_connection(struct listing *listing, struct json_object *c)
{
	listing_add_row(listing,
			(const char *[]){ json_text(c, "address"), json_text(c, "service"),
					  output_port(c).text, json_text(c, "qpn"),
					  json_text(c, "process"), json_text(c, "pid"),
					  json_text(c, "kind"), json_text(c, "state"),
					  json_text(c, "rule"), change_of(c, "asked_mtu").text,
					  change_of(c, "asked_timeout").text,
					  change_of(c, "asked_retry_count").text,
					  change_of(c, "asked_rnr_retry").text,
					  change_of(c, "asked_rnr_timer").text });
}

static void read_connections(sd_bus_message *reply, void *listing)
{
	read_records(reply, listing, add_connection);
}

static int add_page_of_connections(struct listing *listing, uint64_t *cursor)
{
	_cleanup_message_ sd_bus_message *call = nullptr;
	int r = client_new_call("ListConnections", &call);

	if (r)
		return r;
	r = sd_bus_message_append(call, "b", (int)listing->options->all);
	if (r < 0)
		return client_fail(r);
	return client_fetch_page(call, cursor, read_connections, listing);
}

int verb_connections(const struct options *options)
{
	static const char *const headings[] = { "PEER",	     "SERVICE",	  "PORT",    "QP",
						"PROCESS",   "PID",	  "KIND",    "STATE",
						"RULE",	     "MTU",	  "TIMEOUT", "RETRY",
						"RNR-RETRY", "RNR-TIMER", nullptr };

	return list_pages(options, headings, add_page_of_connections, "No connections.");
}

static void add_rule(struct listing *listing, struct json_object *rule)
{
	char place[WRITER_TEXT_MAX] = "";

	if (*json_text(rule, "file"))
		text_append(place, sizeof(place), "%s:%s", json_text(rule, "file"),
			    json_text(rule, "line"));
	listing_add_row(listing,
			(const char *[]){ json_text(rule, "name"), json_text(rule, "peers"),
					  json_text(rule, "connections"), place,
					  json_text(rule, "settings") });
}

static void read_rules(sd_bus_message *reply, void *listing)
{
	read_records(reply, listing, add_rule);
}

static int add_page_of_rules(struct listing *listing, uint64_t *cursor)
{
	_cleanup_message_ sd_bus_message *call = nullptr;
	int r = client_new_call("ListRules", &call);

	if (r)
		return r;
	return client_fetch_page(call, cursor, read_rules, listing);
}

int verb_rules(const struct options *options)
{
	static const char *const headings[] = { "RULE", "PEERS",    "CONNECTIONS",
						"FROM", "SETTINGS", nullptr };

	return list_pages(options, headings, add_page_of_rules, nullptr);
}
