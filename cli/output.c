// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/output.h"

#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>

static constexpr int LABEL_WIDTH = 14;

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
	// NOLINTNEXTLINE(cert-env33-c,bugprone-command-processor): PAGER is a command line
	pager = popen("${PAGER:-less} 2>/dev/null || cat", "we");
	if (pager)
		dup2(fileno(pager), STDOUT_FILENO);
}

int output_close(int status)
{
	bool failed = ferror(stdout);

	if ((fclose(stdout) != 0 || failed) && !status)
		status = complain(EXIT_FAILURE, "Cannot write the output: %s", strerror(errno));
	if (pager)
		pclose(pager);
	return status;
}

const char *output_json_text(const struct options *options, struct json_object *value)
{
	int pretty = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED;

	return json_object_to_json_string_ext(value,
					      JSON_C_TO_STRING_NOSLASHESCAPE |
						      (options->json == JSON_PRETTY ? pretty : 0));
}

void output_json(const struct options *options, struct json_object *value)
{
	puts(output_json_text(options, value));
}

/* How much of @text goes on a line of @width: whole words, and at least one. */
static size_t line_length(const char *text, size_t width)
{
	size_t length = 0;

	for (size_t i = 1; text[0] && text[length] && (i <= width || !length); i++)
		if (!text[i] || text[i] == ' ')
			length = i;
	return length;
}

/* Prints one line of @text after @indent columns that are taken, and returns the rest. */
static const char *print_line(const char *text, unsigned int indent)
{
	struct winsize terminal = {};
	int length;

	(void)ioctl(pager ? STDERR_FILENO : STDOUT_FILENO, TIOCGWINSZ, &terminal);
	length = terminal.ws_col > 3 * LABEL_WIDTH ? line_length(text, terminal.ws_col - indent)
						   : strlen(text);
	printf("%.*s\n", length, text);
	return text + length + strspn(text + length, " ");
}

void output_field(const char *label, const char *format, ...)
{
	char text[2048];
	va_list arguments;
	const char *rest = text;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	do {
		printf("%*s%c ", LABEL_WIDTH, label, *label ? ':' : ' ');
		rest = print_line(rest, LABEL_WIDTH + 2);
		label = "";
	} while (*rest);
}

void output_word(const char *label, const char *word)
{
	printf("%*s: %s\n", LABEL_WIDTH, label, word);
}

void output_paragraph(const char *text)
{
	while (*text)
		text = print_line(text, 0);
}

struct short_text output_span(uint64_t usec)
{
	unsigned int seconds = (usec + USEC_PER_SEC / 2) / USEC_PER_SEC,
		     minutes = (seconds + 30) / 60;
	struct short_text out;

	if (seconds < 120)
		snprintf(out.text, sizeof(out.text), "%us", seconds);
	else if (minutes < 60)
		snprintf(out.text, sizeof(out.text), "%umin", minutes);
	else
		snprintf(out.text, sizeof(out.text), minutes % 60 ? "%uh %umin" : "%uh",
			 minutes / 60, minutes % 60);
	return out;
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

struct short_text output_port_of(const char *device, uint64_t number)
{
	struct short_text out = { "" };

	if (*device)
		snprintf(out.text, sizeof(out.text), "%.56s/%u", device, (uint8_t)number);
	return out;
}

struct short_text output_port(const struct json_object *record)
{
	return output_port_of(json_text(record, "device"), json_number(record, "port"));
}

struct short_text output_number(uint64_t number)
{
	struct short_text out = { "-" };

	if (number != NUMBER_NONE)
		snprintf(out.text, sizeof(out.text), "%" PRIu64, number);
	return out;
}
