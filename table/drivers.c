// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "table/drivers.h"

#define TRAITS(...) { __VA_ARGS__ }
#define COUNTERS(...)                                \
	.counters = (const struct counter_meaning[]) \
	{                                            \
		__VA_ARGS__,                         \
		{                                    \
		}                                    \
	}
#define MEANS(counter) (1U << COUNTER_##counter)
#define MEANS_TIMEOUT (MEANS(RESENDS) | MEANS(ACK_TIMEOUTS))
#define MEANS_RNR_EXHAUSTED (MEANS(RNR_RECEIVED) | MEANS(RNR_EXHAUSTED))

const struct driver_info driver_table[DRIVER_COUNT] = {
#define DRIVER(id, ...) { __VA_ARGS__ },
#include "table/drivers.def"
};

const char *const driver_names[DRIVER_COUNT] = {
#define DRIVER(id, name, ...) name,
#include "table/drivers.def"
};

const struct adapter_traits driver_traits[DRIVER_COUNT] = {
#define DRIVER(id, name, kernel_id, traits, ...) traits,
#include "table/drivers.def"
};

const char *const counter_names[COUNTER_COUNT] = {
	[COUNTER_RESENDS] = "resends",
	[COUNTER_EXHAUSTED] = "retries_exhausted",
	[COUNTER_RNR_RECEIVED] = "rnr_received",
	[COUNTER_RNR_SENT] = "rnr_sent",
	[COUNTER_ACK_TIMEOUTS] = "ack_timeouts",
	[COUNTER_EARLY_RESENDS] = "early_resends",
	[COUNTER_RNR_EXHAUSTED] = "rnr_retries_exhausted",
	[COUNTER_NO_BUFFER] = "no_buffer",
	[COUNTER_CONGESTION] = "congestion",
	[COUNTER_CORRUPT] = "corrupt",
};

#define TRAIT(field) #field, .offset = offsetof(struct adapter_traits, field)
#define QUIRK(name, mask)                                                       \
	name, .offset = offsetof(struct adapter_traits, quirks), .bit = (mask), \
		.type = TYPE_BOOLEAN, 0, 1

const struct key_info trait_keys[TRAIT_KEY_COUNT] = {
	{ TRAIT(timeout_floor), .type = TYPE_NUMBER, 0, EXPONENT_MAX, "it is an exponent",
	  .help = "The adapter treats a smaller timeout exponent as this one" },
	{ TRAIT(budget_factor), .type = TYPE_NUMBER, 1, 16,
	  .help = "How many times the nominal timeout a try may take" },
	{ TRAIT(seven_is_endless), .type = TYPE_BOOLEAN, 0, 1,
	  .help = "A retry count of 7 never runs out" },
	{ TRAIT(timeout_max), .type = TYPE_NUMBER, 0, EXPONENT_MAX, "it is an exponent",
	  .help = "The driver drops a larger timeout exponent, so none is chosen; 0 is no limit" },
	{ TRAIT(zero_retries_as), .type = TYPE_NUMBER, 0, RETRY_MAX - 1,
	  .help = "A QP with no retries may last as long as one with this many" },
	{ QUIRK("resends_early", RESENDS_EARLY),
	  .help = "The adapter first resends long before the ACK timeout" },
	{ QUIRK("ignores_timeout", IGNORES_TIMEOUT), .help = "The driver ignores the ACK timeout" },
	{ QUIRK("ignores_retry_count", IGNORES_RETRY_COUNT),
	  .help = "The driver ignores the retry count" },
	{ QUIRK("ignores_rnr_retry", IGNORES_RNR_RETRY),
	  .help = "The driver ignores the RNR retry count" },
	{ QUIRK("ignores_rnr_timer", IGNORES_RNR_TIMER),
	  .help = "The driver ignores the RNR timer" },
};

uint8_t traits_get(const struct adapter_traits *traits, const struct key_info *key)
{
	uint8_t field = ((const uint8_t *)traits)[key->offset];

	return key->bit ? !!(field & key->bit) : field;
}

void traits_set(struct adapter_traits *traits, const struct key_info *key, uint8_t value)
{
	uint8_t *field = (uint8_t *)traits + key->offset;

	*field = key->bit ? (*field & ~key->bit) | (value ? key->bit : 0) : value;
}

uint32_t traits_ignored_keys(const struct adapter_traits *traits)
{
	uint32_t ignored = 0;

	/* Without the timeout, the retry count alone promises no time. */
	if (traits->quirks & IGNORES_TIMEOUT)
		ignored |= 1U << KEY_ACK_TIMEOUT | 1U << KEY_SURVIVE | 1U << KEY_SURVIVE_MAX |
			   1U << KEY_FAIL_WITHIN;
	if (traits->quirks & IGNORES_RETRY_COUNT)
		ignored |= 1U << KEY_RETRY_COUNT;
	if (traits->quirks & IGNORES_RNR_RETRY)
		ignored |= 1U << KEY_RNR_RETRY;
	if (traits->quirks & IGNORES_RNR_TIMER)
		ignored |= 1U << KEY_RNR_TIMER;
	return ignored;
}

enum driver driver_find(uint32_t kernel_id, uint32_t hw_ver)
{
	enum driver found = DRIVER_OTHER;

	for (int driver = 0; driver < DRIVER_COUNT; driver++)
		if (driver_table[driver].kernel_id == kernel_id &&
		    driver_table[driver].least_hw_ver <= hw_ver)
			found = driver;
	return found;
}

static const struct counter_meaning *find_meaning(const char *name)
{
	for (int driver = 0; driver < DRIVER_COUNT; driver++)
		for (const struct counter_meaning *m = driver_table[driver].counters; m && m->name;
		     m++)
			if (m->name[0] == name[0] && strcmp(m->name, name) == 0)
				return m;
	return nullptr;
}

void counter_reading_add(struct counter_reading *reading, const char *name, uint64_t value)
{
	const struct counter_meaning *meaning = find_meaning(name);

	if (!meaning)
		return;
	reading->known++;
	reading->present |= meaning->counters;
	reading->failures += (uint32_t)meaning->failures * (uint32_t)value;
	for (int counter = 0; counter < COUNTER_COUNT; counter++)
		if (meaning->counters & 1U << counter)
			reading->sums[counter] += value;
}

void counter_reading_sums(const struct counter_reading *reading, uint64_t sums[COUNTER_COUNT])
{
	memcpy(sums, reading->sums, sizeof(reading->sums));
	/* A difference that looks negative is no count. */
	if (!(reading->present & MEANS(EXHAUSTED)) && reading->failures <= INT32_MAX)
		sums[COUNTER_EXHAUSTED] = reading->failures;
}
