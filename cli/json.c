// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/json.h"

#include "base/text.h"

static struct json_object *new_number(uint64_t value)
{
	return value == NUMBER_NONE ? nullptr : json_object_new_uint64(value);
}

/* With no @types, sd-bus works out those of each field. */
static void read_fields(sd_bus_message *message, const char *types, struct json_object *record)
{
	const char *name;

	while (sd_bus_message_enter_container(message, 'e', types) > 0 &&
	       sd_bus_message_read_basic(message, 's', &name) > 0) {
		json_object_object_add(record, name, json_from_message(message));
		(void)sd_bus_message_exit_container(message);
	}
}

static struct json_object *read_record(sd_bus_message *message)
{
	struct json_object *record = json_object_new_object();

	read_fields(message, nullptr, record);
	return record;
}

bool json_refill(sd_bus_message *message, struct json_object *record)
{
	if (sd_bus_message_enter_container(message, 'a', "{sv}") <= 0)
		return false;
	read_fields(message, "sv", record);
	return sd_bus_message_exit_container(message) >= 0;
}

static struct json_object *read_list(sd_bus_message *message)
{
	struct json_object *list = json_object_new_array(), *item;

	while (sd_bus_message_at_end(message, false) == 0 && (item = json_from_message(message)))
		json_object_array_add(list, item);
	return list;
}

static struct json_object *read_value(sd_bus_message *message, char type, const char *contents)
{
	struct json_object *value;
	const char *text;
	uint64_t number;
	int flag;

	if (type == 's' && sd_bus_message_read_basic(message, type, &text) > 0)
		return json_object_new_string(text);
	if (type == 't' && sd_bus_message_read_basic(message, type, &number) > 0)
		return new_number(number);
	if (type == 'b' && sd_bus_message_read_basic(message, type, &flag) > 0)
		return json_object_new_boolean(flag);
	if ((type != 'a' && type != 'v') ||
	    sd_bus_message_enter_container(message, type, contents) <= 0) {
		(void)sd_bus_message_skip(message, nullptr);
		return nullptr;
	}
	if (type == 'v')
		value = read_value(message, contents[0], contents + 1);
	else if (contents[0] == '{')
		value = read_record(message);
	else
		value = read_list(message);
	(void)sd_bus_message_exit_container(message);
	return value;
}

struct json_object *json_from_message(sd_bus_message *message)
{
	const char *contents;
	char type;

	if (sd_bus_message_peek_type(message, &type, &contents) <= 0)
		return nullptr;
	return read_value(message, type, contents);
}

const char *json_text(const struct json_object *record, const char *name)
{
	return json_object_get_string(json_object_object_get(record, name)) ?: "";
}

uint64_t json_number(const struct json_object *record, const char *name)
{
	const struct json_object *value = json_object_object_get(record, name);

	return value ? json_object_get_uint64(value) : NUMBER_NONE;
}

bool json_flag(const struct json_object *record, const char *name)
{
	return json_object_get_boolean(json_object_object_get(record, name));
}

struct json_object *json_item(const struct json_object *record, const char *name, size_t index)
{
	const struct json_object *list = name ? json_object_object_get(record, name) : record;

	return json_object_is_type(list, json_type_array) ? json_object_array_get_idx(list, index)
							  : nullptr;
}
