// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* libsmartcols takes longer to lay out 10,000 connections than we take to fetch them. */
#include "cli/listing.h"

#include <assert.h>
#include <ctype.h>
#include <string.h>
#include <wchar.h>

#include "base/text.h"

static constexpr size_t COLUMN_GAP = 2;

struct listing_row {
	size_t number; /* keeps equal rows in their order */
	char cells[];  /* each ends in a NUL */
};

/* In a locale that has no such character, each byte counts as a column. */
static size_t width_of(const char *text)
{
	size_t width = 0;

	for (int length; *text; text += MAX(length, 1)) {
		wchar_t character;

		length = isascii(*text) ? 0 : mbtowc(&character, text, MB_CUR_MAX);
		width += length > 0 ? MAX(wcwidth(character), 0) : 1;
	}
	return width;
}

static void put_row(struct listing *listing, size_t number, const char *const *cells)
{
	size_t size = sizeof(struct listing_row);
	struct listing_row *row;
	char *cell;

	for (size_t i = 0; i < listing->column_count; i++)
		size += strlen(cells[i]) + sizeof("-");
	row = malloc(size);
	if (!row || !ARRAY_RESERVE(listing->rows, listing->rows_allocated, number + 1))
		exit(complain(EXIT_FAILURE, "Out of memory."));
	listing->rows[number] = row;
	row->number = number;
	cell = row->cells;
	for (size_t i = 0; i < listing->column_count; i++) {
		char *end = stpcpy(cell, *cells[i] ? cells[i] : "-");
		size_t width = width_of(text_sanitize(cell));

		if (number || !listing->options->no_legend)
			listing->columns[i].width = MAX(listing->columns[i].width, width);
		listing->columns[i].filled |= number && *cells[i];
		cell = end + 1;
	}
}

void listing_open(struct listing *listing, const struct options *options,
		  const char *const *headings)
{
	*listing = (struct listing){ options };
	if (options->json)
		return;
	while (headings[listing->column_count])
		listing->column_count++;
	assert(listing->column_count <= LISTING_COLUMNS_MAX);
	put_row(listing, 0, headings);
}

void listing_add_json(struct listing *listing, struct json_object *record)
{
	const char *separator = listing->options->json == JSON_PRETTY ? ",\n" : ",";

	fputs(listing->count++ ? separator : "[", stdout);
	fputs(output_json_text(listing->options, record), stdout);
}

void listing_add_row(struct listing *listing, const char *const *cells)
{
	put_row(listing, ++listing->count, cells);
}

static int compare_rows(const void *left, const void *right)
{
	const struct listing_row *a = *(struct listing_row *const *)left;
	const struct listing_row *b = *(struct listing_row *const *)right;

	return strverscmp(a->cells, b->cells) ?: (a->number > b->number) - (a->number < b->number);
}

/* Without the headings, only their places tell the columns apart, so then none is left out. */
void listing_tidy(struct listing *listing)
{
	if (!listing->rows)
		return;
	for (size_t i = 0; i < listing->column_count && !listing->options->no_legend; i++)
		listing->columns[i].hidden = !listing->columns[i].filled;
	qsort((void *)(listing->rows + 1), listing->count, sizeof(struct listing_row *),
	      compare_rows);
}

static void print_row(const struct listing *listing, const char *cell)
{
	size_t padding = 0;

	for (size_t i = 0; i < listing->column_count; i++, cell += strlen(cell) + 1) {
		if (listing->columns[i].hidden)
			continue;
		for (; padding; padding--)
			putchar_unlocked(' ');
		fputs(cell, stdout);
		padding = listing->columns[i].width - width_of(cell) + COLUMN_GAP;
	}
	putchar('\n');
}

void listing_close(struct listing *listing, const char *nothing)
{
	if (listing->options->json)
		puts(listing->count ? "]" : "[]");
	else if (listing->count)
		for (size_t i = listing->options->no_legend; i <= listing->count; i++)
			print_row(listing, listing->rows[i]->cells);
	else if (nothing && !listing->options->no_legend)
		puts(nothing);
	listing_abandon(listing);
}

void listing_abandon(struct listing *listing)
{
	for (size_t i = 0; listing->rows && i <= listing->count; i++)
		free(listing->rows[i]);
	free((void *)TAKE_PTR(listing->rows));
}
