// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "report/explain.h"

#include "cli/client.h"
#include "cli/history.h"
#include "cli/listing.h"
#include "cli/peer-list.h"
#include "daemon/host-names.h"
#include "daemon/policy-files.h"

/* Device patterns reach a look-up through a port's entry, which only a daemon has. */
static int assume_port(struct config *config, struct question *question)
{
	struct table_entry entry = { { .device = table_device_id(question->device),
				       .kind = KIND_PORT,
				       .port = question->query.port } };

	question->query.device = entry.key.device;
	entry.traits = TRAITS_UNKNOWN;
	policy_device_patterns(config->policy, question->device, entry.patterns);
	return table_store_set(&config->table, &entry);
}

static int explain_from_file(const struct options *options, const char *peer, uint16_t service,
			     struct json_object **ret)
{
	struct device_pattern device = {};
	struct question question = { .query.service = service, .device = device.name };
	/* With no host to ask: whatever could enforce a value. */
	struct reach reach = { .kernel_cm = true, .kernel_qp = true, .kernel_backoff = true };
	_cleanup_(policy_freep) struct policy *policy = nullptr;
	_cleanup_(config_deinit) struct config config = {};
	struct json_writer writer;
	struct problem problem;

	if (question_parse_peer(&question, peer, &problem) < 0 ||
	    question_parse_device(&question, options->device ?: "", &device, &problem) < 0 ||
	    policy_files_load(options->policy, "", &policy, &problem) < 0 ||
	    host_names_bind(policy, nullptr, nullptr, &problem) < 0)
		return complain(EXIT_FAILURE, "%s", problem.text);
	if (config_set_policy(&config, policy) < 0)
		return complain(EXIT_FAILURE, "Out of memory.");
	policy = nullptr;
	if (options->device && assume_port(&config, &question) < 0)
		return complain(EXIT_FAILURE, "Out of memory.");
	question_guess_link(&question, &config);
	reach.paths = question.query.infiniband;
	reach.observing = config.host[KEY_MODE] == MODE_OBSERVE;
	*ret = json_object_new_object();
	explain(&config, &reach, &question, json_writer_init(&writer, *ret));
	return EXIT_SUCCESS;
}

static int explain_from_daemon(const struct options *options, const char *peer, uint16_t service,
			       struct json_object **ret)
{
	_cleanup_message_ sd_bus_message *reply = nullptr;
	int r = client_call("Explain", &reply, "sqs", peer, service, options->device ?: "");

	if (r == EXIT_NOT_RUNNING)
		complain(r, "\"rdmatunectl explain --policy FILE PEER\" needs no daemon.");
	if (!r)
		*ret = json_from_message(reply);
	return r;
}

/* A host name is looked up here, so that no client can make the daemon ask its resolver. */
static int ask(const struct options *options, struct json_object **ret)
{
	uint16_t service = options->service;
	char host[HOSTLIST_ITEM_MAX + 1];
	const char *peer = question_split_service(options->arguments[0], host, &service);
	struct short_text resolved;
	struct problem problem;
	struct peer_item item;

	if (peers_parse_one(peer, &item, &problem) == 0 && item.form == PEER_NAME) {
		struct address address;
		int r = peer_list_one(peer, &address);

		if (r)
			return r;
		resolved = address_format(&address);
		peer = resolved.text;
	}
	return (options->policy ? explain_from_file : explain_from_daemon)(options, peer, service,
									   ret);
}

static void show_peer(struct json_object *e)
{
	struct text_buffer peer = { "" };
	struct json_object *item;
	const char *label = "Processes";

	say(&peer, "%s", json_text(e, "address"));
	if (*json_text(e, "ip"))
		say(&peer, " (%s)", json_text(e, "ip"));
	if (*json_text(e, "service"))
		say(&peer, ", service %s", json_text(e, "service"));
	if (*json_text(e, "device"))
		say(&peer, ", on %s%s%s", json_text(e, "device"), *json_text(e, "port") ? "/" : "",
		    json_text(e, "port"));
	output_field("Peer", "%s", peer.text);
	history_show_verdict(e);
	FOREACH_ITEM(item, e, "processes") {
		output_field(label, "%s (pid %s), %s open",
			     *json_text(item, "name") ? json_text(item, "name") : "?",
			     output_number(json_number(item, "pid")).text,
			     json_text(item, "connections"));
		label = "";
	}
	history_show_timeline(e);
}

static void show_rules(struct json_object *e)
{
	struct json_object *item;

	output_field("Rule", "%s%s", json_text(e, "rule"),
		     strcmp(json_text(e, "mode"), "observe") == 0
			     ? " (observe mode: nothing is applied)"
			     : "");
	FOREACH_ITEM(item, e, "other_rules")
		output_field("", "but \"%s\"%s%s%s", json_text(item, "rule"),
			     *json_text(item, "service") ? " for service " : "",
			     json_text(item, "service"),
			     json_flag(item, "needs_device") ? " on the device that it names" : "");
}

static void show_outcomes(struct json_object *e)
{
	struct json_object *item;

	FOREACH_ITEM(item, e, "outcomes") {
		uint64_t shortest_usec = json_number(item, "budget_shortest_usec");
		struct text_buffer budget = { "retries for ever" };

		if (shortest_usec != NUMBER_NONE) {
			budget = (struct text_buffer){ "" };
			say(&budget, "gives up after %s to %s", format_usec(shortest_usec).text,
			    format_usec(json_number(item, "budget_longest_usec")).text);
		}
		output_field(
			"Example",
			"a program on %s that asks for timeout %s and %s retries gets %s and %s,",
			json_text(item, "program"), json_text(item, "asked_timeout"),
			json_text(item, "asked_retry_count"), json_text(item, "timeout"),
			json_text(item, "retry_count"));
		if (json_flag(e, "ignores_timeout"))
			output_field(
				"",
				"but the driver ignores the timeout, so its times are not known");
		else
			output_field("", "and %s; a lost packet stalls it for %s%s", budget.text,
				     json_flag(e, "resends_early") ? "about 100ms, and at worst "
								   : "",
				     format_usec(json_number(item, "stall_usec")).text);
	}
	output_field("Connect", "a silent peer fails after %s: %s tries, waiting %s",
		     format_usec(json_number(e, "connect_usec")).text,
		     json_text(e, "connect_tries"), json_text(e, "connect_waits"));
	if (json_number(e, "connect_unhooked_usec") != NUMBER_NONE)
		output_field("", "that is under \"rdmatunectl run\"; other programs fail after %s",
			     format_usec(json_number(e, "connect_unhooked_usec")).text);
}

static void show_values(const struct options *options, struct json_object *e)
{
	static const char *const headings[] = { "KEY", "VALUE", "FROM", "ENFORCED BY", nullptr };
	struct listing listing;
	struct json_object *item;

	putchar('\n');
	listing_open(&listing, options, headings);
	FOREACH_ITEM(item, e, "values") {
		struct text_buffer value = { "" };

		say(&value, *json_text(item, "remark") ? "%s (%s)" : "%s%s",
		    json_text(item, "value"), json_text(item, "remark"));
		listing_add_row(&listing, (const char *[]){ json_text(item, "key"), value.text,
							    json_text(item, "origin"),
							    json_text(item, "enforced_by") });
	}
	listing_close(&listing, "No value is set, so programs keep their own.");
}

int verb_explain(const struct options *options)
{
	_cleanup_json_ struct json_object *explanation = nullptr;
	int r = ask(options, &explanation);

	if (r)
		return r;
	if (options->json) {
		output_json(options, explanation);
		return EXIT_SUCCESS;
	}
	show_peer(explanation);
	show_rules(explanation);
	show_outcomes(explanation);
	show_values(options, explanation);
	return EXIT_SUCCESS;
}
