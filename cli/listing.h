/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A list that arrives piece by piece, and is shown as a JSON array or as a table. */
#pragma once

#include "cli/output.h"

constexpr size_t LISTING_COLUMNS_MAX = 16;

struct listing {
	const struct options *options;
	size_t count;
	struct listing_row **rows; /* the headings first */
	size_t rows_allocated;
	size_t column_count;
	struct {
		size_t width;
		bool filled, hidden;
	} columns[LISTING_COLUMNS_MAX];
};

/* @headings ends with NULL. */
void listing_open(struct listing *listing, const struct options *options,
		  const char *const *headings);
void listing_add_json(struct listing *listing, struct json_object *record);
/* One cell for each heading; an empty one shows as "-". */
void listing_add_row(struct listing *listing, const char *const *cells);
/* Sorts a table by its first column, and leaves out the empty ones. */
void listing_tidy(struct listing *listing);
/* @nothing is said in place of an empty table, if it is not NULL. */
void listing_close(struct listing *listing, const char *nothing);
/* Ends it without showing any more. */
void listing_abandon(struct listing *listing);
