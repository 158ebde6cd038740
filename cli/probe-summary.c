// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/probe-summary.h"
#include "cli/listing.h"

#include "base/text.h"
#include "cli/host-ranges.h"

/* Without --all, more results than this get no table. */
static constexpr size_t ROWS_MAX = 20;

static const char *name_of(const struct json_object *result)
{
	return *json_text(result, "name") ? json_text(result, "name")
					  : json_text(result, "address");
}

static bool is_positive(const struct json_object *result, const char *name)
{
	return json_number(result, name) != NUMBER_NONE && json_number(result, name) > 0;
}

static void add_row(struct listing *listing, const struct json_object *result)
{
	uint64_t round_trip_usec = json_number(result, "rtt_usec");
	struct text_buffer paths = { "" }, loss = { "" };

	if (is_positive(result, "paths"))
		say(&paths, "%s/%s", json_text(result, "paths_answered"),
		    json_text(result, "paths"));
	if (is_positive(result, "sent"))
		say(&loss, "%s/%s", json_text(result, "lost"), json_text(result, "sent"));
	listing_add_row(
		listing,
		(const char *[]){
			name_of(result),
			*json_text(result, "name") ? json_text(result, "address") : "",
			output_port(result).text,
			json_flag(result, "ok") ? "ok" : json_text(result, "cause"),
			json_text(result, "mtu"), paths.text, loss.text,
			round_trip_usec == NUMBER_NONE ? "" : format_usec(round_trip_usec).text });
}

static void show_table(const struct options *options, const struct json_object *results)
{
	static const char *const headings[] = { "PEER",	 "ADDRESS", "PORT",	  "RESULT", "MTU",
						"PATHS", "LOST",    "ROUND-TRIP", nullptr };
	struct json_object *result;
	struct listing listing;

	listing_open(&listing, options, headings);
	FOREACH_ITEM(result, results, nullptr)
		add_row(&listing, result);
	listing_tidy(&listing);
	listing_close(&listing, nullptr);
}

/* 0 for results that belong in one group. Those that are ok come last. */
static int compare_groups(const struct json_object *a, const struct json_object *b)
{
	static const char *const fields[] = { "ok", "cause", "device", "port", "mtu", "learned" };
	int order = 0;

	for (size_t i = 0; !order && i < ARRAY_SIZE(fields); i++)
		order = strverscmp(json_text(a, fields[i]), json_text(b, fields[i]));
	return order;
}

static int compare_results(const void *left, const void *right)
{
	const struct json_object *a = *(struct json_object *const *)left;
	const struct json_object *b = *(struct json_object *const *)right;
	int order = compare_groups(a, b);

	return order ? order : strverscmp(name_of(a), name_of(b));
}

static void show_hosts(const struct json_object *results, size_t first, size_t end)
{
	_cleanup_free_ const char **names = (const char **)calloc(end - first, sizeof(*names));
	const struct json_object *example = json_item(results, nullptr, first);
	_cleanup_free_ char *ranges = nullptr;

	for (size_t i = first; names && i < end; i++)
		names[i - first] = name_of(json_item(results, nullptr, i));
	if (names)
		ranges = host_ranges_format(names, end - first);
	output_word(json_flag(example, "ok") ? "OK" : "Failed", ranges ?: "(out of memory)");
}

static void show_failure(const struct json_object *example, bool alone)
{
	output_field("Cause", "%s%s%s", json_text(example, "cause"),
		     *json_text(example, "device") ? ", from " : "", output_port(example).text);
	output_field("Evidence", "%s%s%s", alone ? "" : name_of(example),
		     alone ? "" : ", for one: ", json_text(example, "evidence"));
	output_field("What to do", "%s", json_text(example, "advice"));
}

static void show_success(const struct json_object *results, size_t first, size_t end)
{
	const struct json_object *example = json_item(results, nullptr, first);
	struct text_buffer text = { "" };
	uint64_t slowest_usec = 0;

	for (size_t i = first; i < end; i++) {
		uint64_t usec = json_number(json_item(results, nullptr, i), "rtt_usec");

		if (usec != NUMBER_NONE)
			slowest_usec = MAX(slowest_usec, usec);
	}
	say(&text, "%s", output_port(example).text);
	if (*json_text(example, "mtu"))
		say(&text, ", MTU %s", json_text(example, "mtu"));
	if (slowest_usec)
		say(&text, ", round trips of up to %s", format_usec(slowest_usec).text);
	output_field("From", "%s", text.text);
}

static void show_group(const struct json_object *results, size_t first, size_t end)
{
	const struct json_object *example = json_item(results, nullptr, first);

	show_hosts(results, first, end);
	if (json_flag(example, "ok"))
		show_success(results, first, end);
	else
		show_failure(example, end == first + 1);
	if (json_flag(example, "learned"))
		output_field("Learned", "new connections get MTU %s", json_text(example, "mtu"));
	putchar('\n');
}

void probe_summary_show(const struct options *options, struct json_object *results)
{
	size_t count = json_object_array_length(results), ok = 0;
	bool table = options->all || options->no_legend || count <= ROWS_MAX;

	output_page(options);
	if (table)
		show_table(options, results);
	if (options->no_legend)
		return;
	if (table)
		putchar('\n');
	json_object_array_sort(results, compare_results);
	for (size_t first = 0, end; first < count; first = end) {
		const struct json_object *example = json_item(results, nullptr, first);

		for (end = first + 1;
		     end < count && compare_groups(example, json_item(results, nullptr, end)) == 0;)
			end++;
		if (json_flag(example, "ok"))
			ok += end - first;
		if (!table || !json_flag(example, "ok") || json_flag(example, "learned"))
			show_group(results, first, end);
	}
	printf("%zu of %zu passed.\n", ok, count);
}
