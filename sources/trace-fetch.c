// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The kernel interprets a probe's arguments in each call of the function, before any filter. An
 * argument costs it about 180 instructions, and a further element of an array about 70. So members
 * that lie close together are fetched as one array of words, a span, and taken apart by us.
 *
 * Spans are aligned to words, as the structures are, so none reaches into another page.
 */
#include "sources/trace-fetch.h"

#include <string.h>

#include "base/text.h"

static constexpr uint32_t WORD = sizeof(uint64_t);
/* Over a wider gap, a second argument is cheaper. */
static constexpr uint32_t GAP_MAX = WORD;

#define add_argument(plan, field, format, ...)                                   \
	text_append((plan)->arguments, sizeof((plan)->arguments), " %s=" format, \
		    trace_field_names[field], __VA_ARGS__)

static const struct fetch_span *cover(struct fetch_plan *plan, enum trace_field field,
				      struct btf_place place)
{
	uint32_t end = roundup(place.offset + place.size, WORD);
	struct fetch_span *span = plan->spans;

	place.offset -= place.offset % WORD;
	for (; span < plan->spans + plan->span_count; span++) {
		if (strcmp(span->place.base, place.base) != 0 ||
		    place.offset > span->end + GAP_MAX || span->place.offset > end + GAP_MAX)
			continue;
		span->place.offset = MIN(span->place.offset, place.offset);
		span->end = MAX(span->end, end);
		return span;
	}
	plan->spans[plan->span_count++] = (struct fetch_span){ place, end, field };
	return span;
}

static int add_member(struct fetch_plan *plan, const struct trace_point_info *point,
		      const struct trace_fetch *fetch, const struct btf *btf)
{
	struct btf_place *at = &plan->fields[fetch->field].place;
	int r = btf ? btf_locate(btf, fetch->argument, fetch->what, at) : -EOPNOTSUPP;

	if (r < 0)
		return r;
	if (!at->size)
		add_argument(plan, fetch->field, "+0(+%u(%s)):string", at->offset, at->base);
	else if (point->filter && strstr(point->filter, trace_field_names[fetch->field]))
		add_argument(plan, fetch->field, "+%u(%s):u%u", at->offset, at->base, 8 * at->size);
	else
		plan->fields[fetch->field].span = cover(plan, fetch->field, *at);
	return 0;
}

int fetch_plan_make(struct fetch_plan *plan, const struct trace_point_info *point,
		    const struct btf *btf)
{
	for (size_t i = 0; i < ARRAY_SIZE(point->fetches); i++)
		for (const struct trace_fetch *it = point->fetches[i]; it && it->what; it++) {
			int r = it->argument ? add_member(plan, point, it, btf) : 0;

			if (r < 0 && !point->works_without_btf)
				return r;
			if (!it->argument)
				add_argument(plan, it->field, "%s", it->what);
		}
	for (size_t i = 0; i < plan->span_count; i++) {
		const struct fetch_span *span = &plan->spans[i];
		uint32_t words = (span->end - span->place.offset) / WORD;

		add_argument(plan, span->name, "+%u(%s):u64", span->place.offset, span->place.base);
		if (words > 1)
			text_append(plan->arguments, sizeof(plan->arguments), "[%u]", words);
	}
	return 0;
}

void fetch_plan_unpack(const struct fetch_plan *plan, struct trace_layout *layout)
{
	const struct trace_layout arguments = *layout;

	for (int i = 0; i < TRACE_FIELD_COUNT; i++) {
		const struct fetch_span *span = plan->fields[i].span;

		if (!span)
			continue;
		layout->field[i].offset = arguments.field[span->name].offset +
					  plan->fields[i].place.offset - span->place.offset;
		layout->field[i].size = plan->fields[i].place.size;
	}
}
