// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/output.h"

#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>

#define LABEL_WIDTH 14

static FILE *pager;

static bool is_coloured(void)
{
	return (pager || isatty(STDOUT_FILENO)) && !getenv("NO_COLOR") &&
	       strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
}

void output_page(const struct options *options)
{
	if (options->no_pager || !isatty(STDOUT_FILENO))
		return;
	/* As the pager of a command run through sudo, less must not offer a shell. */
	setenv("LESSSECURE", "1", true);
	setenv("LESS", "FRSX", false);
	pager = popen("${PAGER:-less} 2>/dev/null || cat",
		      "we"); // NOLINT(cert-env33-c): PAGER is a command line
	if (pager)
		dup2(fileno(pager), STDOUT_FILENO);
}

int output_close(int status)
{
	if (fclose(stdout) != 0 && !status)
		status = complain(EXIT_FAILURE, "Cannot write the output: %s", strerror(errno));
	if (pager)
		pclose(pager);
	return status;
}

static const char *json_string(const struct options *options, struct json_object *value)
{
	int pretty = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED;

	return json_object_to_json_string_ext(value,
					      JSON_C_TO_STRING_NOSLASHESCAPE |
						      (options->json == JSON_PRETTY ? pretty : 0));
}

void output_json(const struct options *options, struct json_object *value)
{
	puts(json_string(options, value));
}

void output_field(const char *label, const char *format, ...)
{
	va_list arguments;

	printf("%*s%c ", LABEL_WIDTH, label, *label ? ':' : ' ');
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	putchar('\n');
}

static const char *verdict_colour(const char *verdict)
{
	if (!is_coloured() || strcmp(verdict, "unknown") == 0)
		return "";
	return strcmp(verdict, "healthy") == 0 ? "\033[32m" : "\033[1;31m";
}

struct short_text output_verdict(const char *verdict)
{
	const char *colour = verdict_colour(verdict);
	struct short_text out;

	snprintf(out.text, sizeof(out.text), "%s%s%s", colour, verdict, *colour ? "\033[0m" : "");
	return out;
}

struct short_text output_number(uint64_t number)
{
	struct short_text out = { "-" };

	if (number != NUMBER_NONE)
		snprintf(out.text, sizeof(out.text), "%" PRIu64, number);
	return out;
}

void listing_open(struct listing *listing, const struct options *options,
		  const char *const *headings)
{
	*listing = (struct listing){ options };
	if (options->json)
		return;
	listing->table = scols_new_table();
	scols_table_enable_noheadings(listing->table, options->no_legend);
	scols_table_enable_nowrap(listing->table, false);
	scols_table_set_termforce(listing->table, SCOLS_TERMFORCE_NEVER);
	scols_table_set_column_separator(listing->table, "  ");
	for (; *headings; headings++)
		scols_table_new_column(listing->table, *headings, 0, 0);
}

void listing_add_json(struct listing *listing, struct json_object *record)
{
	fputs(!listing->count++			      ? "["
	      : listing->options->json == JSON_PRETTY ? ",\n"
						      : ",",
	      stdout);
	fputs(json_string(listing->options, record), stdout);
}

void listing_add_row(struct listing *listing, const char *const *cells)
{
	struct libscols_line *line = scols_table_new_line(listing->table, NULL);

	for (size_t i = 0; line && i < scols_table_get_ncols(listing->table); i++)
		scols_line_set_data(line, i, cells[i][0] ? cells[i] : "-");
	listing->count++;
}

void listing_close(struct listing *listing, const char *nothing)
{
	if (listing->options->json)
		puts(listing->count ? "]" : "[]");
	else if (listing->count)
		scols_print_table(listing->table);
	else if (nothing && !listing->options->no_legend)
		puts(nothing);
	scols_unref_table(listing->table);
}
