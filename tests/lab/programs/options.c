// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <err.h>
#include <getopt.h>
#include <limits.h>
#include <netdb.h>
#include <string.h>

#include "base/util.h"
#include "tests/lab/programs/options.h"

#define FIELD(name) offsetof(struct options, name)

static const struct number {
	const char *name;
	size_t offset;
	int fallback;
	const char *help;
} numbers[] = {
	{ "port", FIELD(port), 7000, "the server's port" },
	{ "timeout", FIELD(timeout), -1, "ACK timeout exponent (lab-verbs: 14)" },
	{ "retries", FIELD(retries), 6, "retry count; rxe takes 7 as endless" },
	{ "rnr-retries", FIELD(rnr_retries), 7, "RNR retry count" },
	{ "rnr-timer", FIELD(rnr_timer), 12, "lab-verbs: RNR timer code" },
	{ "mtu", FIELD(mtu), -1, "lab-verbs: path MTU in bytes (the port's)" },
	{ "tos", FIELD(tos), -1, "traffic class" },
	{ "gid-index", FIELD(gid_index), -1, "lab-verbs client: source GID (the socket's)" },
	{ "qps", FIELD(qps), 1, "QPs to each peer; messages go over them in turn" },
	{ "size", FIELD(size), 64, "bytes in a message" },
	{ "messages", FIELD(messages), 1, "messages to send; 0 only connects" },
	{ "duration-ms", FIELD(duration_ms), 0, "go on sending or connecting for this long" },
	{ "interval-ms", FIELD(interval_ms), 0, "pause after each message, or bare connect" },
	{ "give-up-ms", FIELD(give_up_ms), 30000, "call a message hung after this long" },
	{ "late-ms", FIELD(late_ms), 0, "server: post each receive this late" },
	{ "unregister", FIELD(unregister), 0,
	  "1: lab-verbs server: keep the QP but not its memory" },
	{ "accept-ms", FIELD(accept_ms), 0, "lab-cm server: spend this long on each request" },
	{ "connects", FIELD(connects), 1, "lab-cm: connections to make" },
	{ "parallel", FIELD(parallel), 1, "lab-cm: connects in flight" },
	{ "attempts", FIELD(attempts), 1, "lab-cm: tries for each connection" },
	{ "hold-ms", FIELD(hold_ms), 0, "lab-cm: keep all connections this long after the last" },
	{ "abort", FIELD(abort), 0,
	  "1: lab-cm exits at a failure with no clean-up, like lab-verbs" },
	{ "quiet", FIELD(quiet), 0, "1: print nothing for each connection" },
};

static _Noreturn void usage(void)
{
	fprintf(stderr,
		"Usage: %s [--source ADDRESS] [--peer-gid ADDRESS] [--OPTION NUMBER]... [PEER]...\n",
		program_invocation_short_name);
	fprintf(stderr,
		"A client of PEER, or a server. Prints one JSON object a line.\n"
		"Only lab-verbs takes several peers, or --peer-gid, at which it aims its QPs.\n\n");
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		fprintf(stderr, "  --%-12s %6d  %s\n", numbers[i].name, numbers[i].fallback,
			numbers[i].help);
	exit(2);
}

static int *field(struct options *options, size_t index)
{
	return (int *)((char *)options + numbers[index].offset);
}

static int parse_number(const char *text)
{
	char *end;
	long value = strtol(text, &end, 0);

	if (end == text || *end || value < 0 || value > INT_MAX)
		errx(2, "not a number: %s", text);
	return value;
}

void options_parse_address(struct sockaddr_storage *address, const char *text, int port)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST }, *found;
	char service[16];

	snprintf(service, sizeof(service), "%d", port);
	if (getaddrinfo(text, service, &hints, &found))
		errx(2, "not an address: %s", text);
	memcpy(address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
}

void options_parse(struct options *options, int argc, char **argv)
{
	struct option known[ARRAY_SIZE(numbers) + 3] = {
		[ARRAY_SIZE(numbers)] = { "source", required_argument, nullptr, 's' },
		{ "peer-gid", required_argument, nullptr, 'g' },
	};
	const char *source = nullptr;

	setlinebuf(stdout);
	*options = (struct options){};
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		known[i] = (struct option){ numbers[i].name, required_argument, nullptr, 'n' };
		*field(options, i) = numbers[i].fallback;
	}
	for (int letter, index; (letter = getopt_long(argc, argv, "", known, &index)) != -1;)
		if (letter == 'n')
			*field(options, index) = parse_number(optarg);
		else if (letter == 's')
			source = optarg;
		else if (letter == 'g')
			options_parse_address(&options->peer_gid, optarg, 0);
		else
			usage();

	options->peers = argv + optind;
	options->peer_count = argc - optind;
	if (options->qps < 1 || options->qps * (long)options->peer_count > QPS_MAX)
		errx(2, "a client has from 1 to %d QPs", QPS_MAX);
	if (optind == argc) {
		options_parse_address(&options->source, source ?: "::", options->port);
		return;
	}
	options_parse_address(&options->peer, argv[optind], options->port);
	if (source)
		options_parse_address(&options->source, source, 0);
}
