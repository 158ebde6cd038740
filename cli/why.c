// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Lists incidents: what failed, the evidence, and what to do next. */
#include <pwd.h>

#include "cli/listing.h"
#include "cli/peer-list.h"
#include "cli/timestamp.h"
#include "cli/why-log.h"

/* Without --all, text stops after this many. */
static constexpr size_t SHOWN_MAX = 20;

static bool has(const struct json_object *record, const char *name)
{
	return *json_text(record, name);
}

/* Anyone who could edit the file must not get at root's terminal through it. */
static void show_field(const char *label, const char *text)
{
	char clean[WRITER_TEXT_MAX];

	if (*text)
		output_field(label, "%s", text_copy(clean, sizeof(clean), text, strlen(text)));
}

static struct text_buffer describe_when(const struct json_object *record)
{
	uint64_t first_usec = json_number(record, "time_usec"),
		 count = json_number(record, "count");
	uint64_t last_usec = json_number(record, "last_usec");
	struct text_buffer text = { "" };

	say(&text, "%s", timestamp_format(first_usec).text);
	if (count != NUMBER_NONE && count > 1)
		say(&text, ", %s connections", json_text(record, "count"));
	if (last_usec != NUMBER_NONE && last_usec >= first_usec + USEC_PER_SEC)
		say(&text, ", the last %s later", output_span(last_usec - first_usec).text);
	return text;
}

static struct text_buffer describe_peer(const struct json_object *record)
{
	struct text_buffer text = { "" };
	struct json_object *suspect;

	say(&text, "%s", has(record, "peer") ? json_text(record, "peer") : "not known");
	if (has(record, "peer_ip"))
		say(&text, " (%s)", json_text(record, "peer_ip"));
	if (has(record, "service"))
		say(&text, ", service %s", json_text(record, "service"));
	if (has(record, "device"))
		say(&text, ", on %s", output_port(record).text);
	FOREACH_ITEM(suspect, record, "suspects")
		say(&text, "%s%s", suspect_index ? ", " : "; the suspects are ",
		    json_object_get_string(suspect));
	return text;
}

static struct text_buffer describe_process(const struct json_object *record)
{
	uint64_t uid = json_number(record, "uid");
	const struct passwd *user = uid < UINT32_MAX ? getpwuid(uid) : nullptr;
	struct text_buffer text = { "" };

	if (!has(record, "process") && !has(record, "pid"))
		return text;
	say(&text, "%s", has(record, "process") ? json_text(record, "process") : "?");
	if (has(record, "pid"))
		say(&text, ", pid %s", json_text(record, "pid"));
	if (uid != NUMBER_NONE)
		say(&text, ", user %s", user ? user->pw_name : json_text(record, "uid"));
	if (has(record, "job"))
		say(&text, ", job %s", json_text(record, "job"));
	return text;
}

static void show_incident(const struct json_object *record)
{
	show_field("Time", describe_when(record).text);
	show_field("Cause", json_text(record, "cause"));
	show_field("Peer", describe_peer(record).text);
	show_field("Process", describe_process(record).text);
	show_field("Evidence", json_text(record, "evidence"));
	show_field("What to do", json_text(record, "advice"));
}

static void show(const struct options *options, const struct json_object *records,
		 const char *remark)
{
	size_t count = json_object_array_length(records);
	size_t shown = options->all ? count : MIN(count, SHOWN_MAX);
	bool filtered =
		options->count || options->job || options->pid || options->since || options->log;

	output_page(options);
	if (*remark && !options->no_legend)
		output_paragraph(remark);
	for (size_t i = 0; i < shown; i++) {
		if (i || (*remark && !options->no_legend))
			putchar('\n');
		show_incident(json_item(records, nullptr, i));
	}
	if (options->no_legend)
		return;
	if (shown < count)
		puts("\nThere are older incidents; --all shows them.");
	else if (!count)
		printf("No incident %s. Each host keeps its own, and a new one takes up to 3 s.\n",
		       filtered ? "matches" : "is recorded");
}

static int take_peers(const char *text, struct peer_list *list, struct table_key **ret)
{
	int r = peer_list_add(list, text);

	if (!r)
		r = peer_list_resolve(list);
	if (r)
		return r;
	if (!list->count)
		return complain(EXIT_FAILURE, "\"%s\" is this host, and no peer.", text);
	*ret = calloc(list->count, sizeof(**ret));
	if (!*ret)
		return complain(EXIT_FAILURE, "Out of memory.");
	for (size_t i = 0; i < list->count; i++) {
		if (list->peers[i].error)
			return complain(EXIT_FAILURE, "Cannot resolve \"%s\": %s",
					list->peers[i].name, list->peers[i].error);
		(*ret)[i] = list->peers[i].key;
	}
	return 0;
}

static int check_usage(const struct options *options, struct incident_query *query)
{
	/* An empty variable in a script must not come to mean "all". */
	if (query->job && !*query->job)
		return complain(EXIT_USAGE, "The job is empty; leave --job out to mean all.");
	if (options->count && options->log)
		return complain(EXIT_USAGE, "Give a peer or --log, not both.");
	return incidents_parse_since(options->since, query);
}

/* Slurm names a step "4242.0" or "4242.batch", and incidents have only the job. */
static struct text_buffer job_of_step(const char *step)
{
	struct text_buffer job = { "" };

	say(&job, "%.*s", (int)strcspn(step, "."), step);
	return job;
}

static int list_record(void *listing, struct json_object *record)
{
	listing_add_json(listing, record);
	return 0;
}

/* One at a time, since there may be tens of thousands. */
static int list_as_json(const struct options *options, const struct incident_query *query)
{
	struct listing listing;
	int r;

	listing_open(&listing, options, nullptr);
	r = incidents_walk(query, list_record, &listing);
	if (!r)
		listing_close(&listing, nullptr);
	return r;
}

int verb_why(const struct options *options)
{
	struct text_buffer job = job_of_step(options->job ?: "");
	struct incident_query query = { .job = options->job ? job.text : nullptr,
					.pid = options->pid };
	_cleanup_(peer_list_deinit) struct peer_list list = {};
	_cleanup_json_ struct json_object *records = nullptr;
	_cleanup_free_ struct table_key *peers = nullptr;
	struct text_buffer remark = { "" };
	int r = check_usage(options, &query);

	if (!r && options->count)
		r = take_peers(options->arguments[0], &list, &peers);
	if (r)
		return r;
	query.peers = peers;
	query.peer_count = list.count;
	query.limit = options->json || options->all ? 0 : SHOWN_MAX + 1;
	if (options->json && !options->log)
		return list_as_json(options, &query);
	if (options->log)
		r = why_log_fetch(options->log, &query, &records, &remark);
	else
		r = incidents_fetch(&query, &records);
	if (r)
		return r;
	if (options->json)
		output_json(options, records);
	else
		show(options, records, remark.text);
	return EXIT_SUCCESS;
}
