// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "diagnosis/state.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/address.h"

static constexpr size_t WORDS_MAX = 8;
static constexpr size_t LINE_MAX_BYTES = 1024;

/* MTUs are in bytes, times in ms. The last is an MTU that came from a reject. */
static const char *const learned_words[] = { [LEARNED_MTU] = "mtu",
					     [LEARNED_SURVIVE] = "survive",
					     [LEARNED_CONNECT] = "connect",
					     [LEARNED_COUNT] = "rejected-mtu" };

/* FNV-1a, which is part of the format. */
static uint64_t checksum(const char *text, size_t size)
{
	uint64_t sum = 0xcbf29ce484222325;

	for (size_t i = 0; i < size; i++)
		sum = (sum ^ (uint8_t)text[i]) * 0x100000001b3;
	return sum;
}

static void put_name(FILE *out, const char *name)
{
	for (const unsigned char *p = (const unsigned char *)name; *p; p++)
		if (*p > ' ' && *p < 0x7f && *p != '%')
			fputc(*p, out);
		else
			fprintf(out, "%%%02x", *p);
}

struct saved_override {
	struct target target;
	enum key key;
	uint64_t value, expires_usec;
};

struct saved_learned {
	char device[REPORT_DEVICE_MAX];
	uint8_t port;
	struct address address; /* null for the port itself */
	struct learned_values values;
};

struct state_snapshot {
	struct state_clock clock;
	enum state_extent extent;
	bool frozen;
	struct saved_override *overrides;
	size_t override_count, overrides_allocated;
	struct saved_learned *learned;
	size_t learned_count, learned_allocated;
};

static bool save_override(struct state_snapshot *s, const struct override *override)
{
	for (int key = 0; key < KEY_COUNT; key++) {
		if (override->value[key] == VALUE_UNSET)
			continue;
		if (!ARRAY_RESERVE(s->overrides, s->overrides_allocated, s->override_count + 1))
			return false;
		s->overrides[s->override_count++] =
			(struct saved_override){ override->target, key, override->value[key],
						 override->expires_usec[key] };
	}
	return true;
}

static bool save_learned(struct state_snapshot *s, const struct port *port, struct address address,
			 const struct learned_values *values)
{
	struct saved_learned *saved;
	bool any = false;

	for (int kind = 0; kind < LEARNED_COUNT; kind++)
		any |= values->value[kind] != 0;
	if (!any)
		return true;
	if (!ARRAY_RESERVE(s->learned, s->learned_allocated, s->learned_count + 1))
		return false;
	saved = &s->learned[s->learned_count++];
	*saved = (struct saved_learned){ .port = port->number,
					 .address = address,
					 .values = *values };
	memcpy(saved->device, port->device, sizeof(saved->device));
	return true;
}

struct state_snapshot *state_snapshot_new(const struct diagnosis *diagnosis,
					  const struct state_clock *clock, enum state_extent extent)
{
	_cleanup_(state_snapshot_freep) struct state_snapshot *s = calloc(1, sizeof(*s));

	if (!s)
		return nullptr;
	s->clock = *clock;
	s->extent = extent;
	s->frozen = diagnosis->frozen;
	for (const struct override *o = diagnosis->config->overrides; o; o = o->hh.next)
		if (!save_override(s, o))
			return nullptr;
	if (extent == STATE_COMMANDS)
		return TAKE_PTR(s);
	for (const struct port *port = diagnosis->ports; port; port = port->next)
		if (!save_learned(s, port, (struct address){}, &port->learned))
			return nullptr;
	for (size_t i = 0; i < diagnosis->peers.count; i++) {
		const struct peer *peer = diagnosis->peers.slots[i];

		if (!save_learned(s, peer->key.port, peer->key.address, &peer->learned))
			return nullptr;
	}
	return TAKE_PTR(s);
}

enum state_extent state_snapshot_extent(const struct state_snapshot *s)
{
	return s->extent;
}

void state_snapshot_free(struct state_snapshot *s)
{
	if (!s)
		return;
	free(s->overrides);
	free(s->learned);
	free(s);
}

static bool is_target(const struct target *a, const struct target *b)
{
	return strcmp(a->rule, b->rule) == 0 && address_equal(&a->address, &b->address);
}

bool state_snapshot_revert(struct state_snapshot *s, const struct target *target)
{
	size_t count = s->override_count;

	s->override_count = 0;
	for (size_t i = 0; target && i < count; i++)
		if (!is_target(&s->overrides[i].target, target))
			s->overrides[s->override_count++] = s->overrides[i];
	return s->override_count < count;
}

bool state_snapshot_override(struct state_snapshot *s, const struct override *override)
{
	(void)state_snapshot_revert(s, &override->target);
	return save_override(s, override);
}

bool state_snapshot_forget(struct state_snapshot *s, const struct address *address)
{
	size_t count = s->learned_count;

	s->learned_count = 0;
	for (size_t i = 0; address && i < count; i++)
		if (!address_equal(&s->learned[i].address, address))
			s->learned[s->learned_count++] = s->learned[i];
	return s->learned_count < count;
}

void state_snapshot_freeze(struct state_snapshot *s, bool frozen)
{
	s->frozen = frozen;
}

static void put_learned(FILE *out, const struct saved_learned *saved)
{
	const struct learned_values *learned = &saved->values;

	for (int kind = 0; kind < LEARNED_COUNT; kind++) {
		uint32_t value = learned->value[kind];

		if (!value)
			continue;
		fputs("learned ", out);
		put_name(out, saved->device);
		fprintf(out, " %u %s %s %u %" PRIu64 "\n", saved->port,
			address_is_null(&saved->address) ? "-"
							 : address_format(&saved->address).text,
			learned_words[kind == LEARNED_MTU && learned->mtu_by_reject ? LEARNED_COUNT
										    : kind],
			kind == LEARNED_MTU ? mtu_bytes(value) : value,
			learned->expires_usec[kind]);
	}
}

static void put_override(FILE *out, const struct saved_override *saved)
{
	const struct target *target = &saved->target;

	fprintf(out, "override %s ", target->rule[0] ? "rule" : "peer");
	put_name(out, target->rule[0] ? target->rule : address_format(&target->address).text);
	fprintf(out, " %s %" PRIu64 " %" PRIu64 "\n", keys[saved->key].name, saved->value,
		saved->expires_usec);
}

int state_snapshot_format(const struct state_snapshot *s, char **ret, size_t *ret_size)
{
	_cleanup_free_ char *text = nullptr;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);
	bool failed;

	if (!out)
		return -ENOMEM;
	fprintf(out, "rdmatune-state %d\nclock %s %" PRIu64 " %" PRIu64 "\n", STATE_VERSION,
		s->clock.boot_id, s->clock.monotonic_usec, s->clock.realtime_usec);
	if (s->extent == STATE_COMMANDS)
		fputs("supersede\n", out);
	if (s->frozen)
		fputs("frozen\n", out);
	for (size_t i = 0; i < s->override_count; i++)
		put_override(out, &s->overrides[i]);
	for (size_t i = 0; i < s->learned_count; i++)
		put_learned(out, &s->learned[i]);

	failed = fflush(out) != 0 ||
		 fprintf(out, "end 0x%016" PRIx64 "\n", checksum(text, size)) < 0 || ferror(out);
	if (fclose(out) != 0 || failed || !text)
		return -ENOMEM;
	*ret = TAKE_PTR(text);
	*ret_size = size;
	return 0;
}

int state_format(const struct diagnosis *diagnosis, const struct state_clock *clock, char **ret,
		 size_t *ret_size)
{
	_cleanup_(state_snapshot_freep) struct state_snapshot *s =
		state_snapshot_new(diagnosis, clock, STATE_WHOLE);

	return s ? state_snapshot_format(s, ret, ret_size) : -ENOMEM;
}

struct reader {
	struct diagnosis *diagnosis;
	const struct state_clock *clock;
	uint64_t saved_usec; /* the file's monotonic time, moved on by its age */
	char line[LINE_MAX_BYTES];
	char *word[WORDS_MAX];
	size_t words;
};

static int take_name(char *word, size_t length_max)
{
	char *to = word;

	for (const char *from = word; *from; from++, to++) {
		*to = *from;
		if (*from != '%')
			continue;
		if (!isxdigit((unsigned char)from[1]) || !isxdigit((unsigned char)from[2]))
			return -EINVAL;
		*to = (char)strtoul((char[]){ from[1], from[2], '\0' }, nullptr, 16);
		from += 2;
	}
	*to = '\0';
	return word[0] && strlen(word) <= length_max ? 0 : -EINVAL;
}

/* From the file's clock to ours. What has passed comes out as now. */
static int take_expiry(const struct reader *r, const char *word, uint64_t *ret_usec)
{
	uint64_t usec;

	if (parse_number(word, &usec) < 0)
		return -EINVAL;
	if (usec != USEC_NEVER)
		usec = r->clock->monotonic_usec +
		       MIN(usec - MIN(usec, r->saved_usec), 36500 * USEC_PER_DAY);
	*ret_usec = usec;
	return 0;
}

static int take_clock(struct reader *r)
{
	uint64_t monotonic_usec, realtime_usec, now_usec = r->clock->realtime_usec;

	if (r->words != 4 || parse_number(r->word[2], &monotonic_usec) < 0 ||
	    parse_number(r->word[3], &realtime_usec) < 0)
		return -EINVAL;
	if (strcmp(r->word[1], r->clock->boot_id) == 0)
		r->saved_usec = r->clock->monotonic_usec;
	else
		r->saved_usec = monotonic_usec + (now_usec - MIN(now_usec, realtime_usec));
	return 0;
}

static int take_override(struct reader *r)
{
	uint64_t value, expires_usec;
	struct target target = {};
	struct problem ignored;
	int key;

	if (r->words != 6 || take_name(r->word[2], POLICY_NAME_MAX) < 0)
		return -EINVAL;
	if (strcmp(r->word[1], "rule") == 0)
		target = target_of_rule(r->word[2]);
	else if (strcmp(r->word[1], "peer") != 0 || address_parse(r->word[2], &target.address) < 0)
		return -EINVAL;
	key = key_find(r->word[3], &ignored);
	if (key < 0 || parse_number(r->word[4], &value) < 0 ||
	    key_check(&keys[key], value, NOWHERE, &ignored) < 0 ||
	    take_expiry(r, r->word[5], &expires_usec) < 0)
		return -EINVAL;
	if (expires_usec <= r->clock->monotonic_usec)
		return 0;
	return config_restore(r->diagnosis->config, &target, key, value, expires_usec) == -ENOMEM
		       ? -ENOMEM
		       : 0;
}

static void restore_learned_value(struct diagnosis *diagnosis, struct port *port,
				  const struct address *address, int word, uint32_t value,
				  uint64_t expires_usec)
{
	struct peer *peer = port ? peer_need(diagnosis, port, address) : nullptr;
	enum learned_kind kind = word == LEARNED_COUNT ? LEARNED_MTU : word;
	struct learned_values *learned;

	if (!port || (!peer && !address_is_null(address)))
		return;
	learned = peer ? &peer->learned : &port->learned;
	learned->value[kind] = value;
	learned->expires_usec[kind] = expires_usec;
	learned->mtu_by_reject |= word == LEARNED_COUNT;
	if (peer) {
		peer_set_worked(diagnosis, peer);
		peer_publish(diagnosis, peer);
	}
}

static int take_learned(struct reader *r)
{
	uint64_t number, value, expires_usec;
	struct address address = {};
	int word;

	if (r->words != 7 || take_name(r->word[1], REPORT_DEVICE_MAX - 1) < 0 ||
	    parse_number(r->word[2], &number) < 0 || number > UINT8_MAX ||
	    (strcmp(r->word[3], "-") != 0 && address_parse(r->word[3], &address) < 0))
		return -EINVAL;
	word = text_find_word(learned_words, ARRAY_SIZE(learned_words), r->word[4]);
	if (word < 0 || parse_number(r->word[5], &value) < 0 || !value || value > TUNING_MS_MAX ||
	    take_expiry(r, r->word[6], &expires_usec) < 0)
		return -EINVAL;
	if (word == LEARNED_MTU || word == LEARNED_COUNT) {
		value = mtu_from_bytes(value);
		if (value < MTU_CODE_1024 || address_is_null(&address))
			return -EINVAL;
	}
	restore_learned_value(r->diagnosis, diagnosis_need_port(r->diagnosis, r->word[1], number),
			      &address, word, value, expires_usec);
	return 0;
}

static int take_line(struct reader *r, const char *text, size_t length)
{
	char *rest = r->line;

	if (length >= sizeof(r->line))
		return -EINVAL;
	*(char *)mempcpy(r->line, text, length) = '\0';
	for (r->words = 0; rest && r->words < WORDS_MAX;)
		r->word[r->words++] = strsep(&rest, " ");

	if (strcmp(r->word[0], "learned") == 0)
		return take_learned(r);
	if (strcmp(r->word[0], "override") == 0)
		return take_override(r);
	if (strcmp(r->word[0], "clock") == 0)
		return take_clock(r);
	if (strcmp(r->word[0], "supersede") == 0) {
		r->diagnosis->frozen = false;
		return MIN(config_revert(r->diagnosis->config, nullptr), 0);
	}
	if (strcmp(r->word[0], "frozen") != 0)
		return -EINVAL;
	r->diagnosis->frozen = true;
	return 0;
}

/* Every line between the first and the last, which is at @end. */
static int take_lines(struct reader *r, const char *file, const char *text, const char *end,
		      struct problem *problem)
{
	struct place place = { file, 2, 1 };
	int skipped = 0;

	for (const char *line = strchr(text, '\n') + 1; line < end;
	     line = strchr(line, '\n') + 1, place.line++) {
		int error = take_line(r, line, strchr(line, '\n') - line);

		if (error == -ENOMEM)
			return problem_out_of_memory(problem);
		if (error < 0 && skipped++ == 0)
			problem_set(problem, place, "this release does not know the line \"%.*s\"",
				    (int)MIN(strchr(line, '\n') - line, 200), line);
	}
	return skipped;
}

int state_restore(struct diagnosis *diagnosis, const struct state_clock *clock, const char *file,
		  const char *text, size_t size, struct problem *problem)
{
	struct reader reader = { diagnosis, clock };
	const char *end = size > 1 ? memrchr(text, '\n', size - 1) : nullptr;
	char expected[32];
	int r;

	snprintf(expected, sizeof(expected), "rdmatune-state %d\n", STATE_VERSION);
	if (strncmp(text, expected, strlen(expected)) != 0)
		return problem_set(problem, (struct place){ file, 1, 1 },
				   "not a state file of version %d", STATE_VERSION);
	if (end)
		snprintf(expected, sizeof(expected), "\nend 0x%016" PRIx64 "\n",
			 checksum(text, end + 1 - text));
	if (!end || strlen(text) != size || strcmp(end, expected) != 0)
		return problem_set(problem, (struct place){ file },
				   "it is cut short, or its checksum is wrong");

	diagnosis->now_usec = MAX(diagnosis->now_usec, clock->monotonic_usec);
	r = take_lines(&reader, file, text, end + 1, problem);
	return config_compile(diagnosis->config) < 0 ? problem_out_of_memory(problem) : r;
}
