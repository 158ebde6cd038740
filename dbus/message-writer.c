// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "dbus/message-writer.h"

#include <stdarg.h>

#include "base/text.h"
#include "dbus/names.h"

static struct message_writer *self(struct writer *writer)
{
	return container_of(writer, struct message_writer, writer);
}

void message_writer_open(struct message_writer *w, char type, const char *contents)
{
	if (w->error >= 0)
		w->error = sd_bus_message_open_container(w->reply, type, contents);
}

void message_writer_close(struct message_writer *w)
{
	if (w->error >= 0)
		w->error = sd_bus_message_close_container(w->reply);
}

void message_writer_append(struct message_writer *w, const char *types, ...)
{
	va_list arguments;

	va_start(arguments, types);
	if (w->error >= 0)
		w->error = sd_bus_message_appendv(w->reply, types, arguments);
	va_end(arguments);
}

/* As message_writer_append() would, without the time that it takes to parse a signature. */
static void put_field(struct writer *writer, const char *name, const char *type, const void *value)
{
	struct message_writer *w = self(writer);

	message_writer_open(w, 'e', "sv");
	if (w->error >= 0)
		w->error = sd_bus_message_append_basic(w->reply, 's', name);
	message_writer_open(w, 'v', type);
	if (w->error >= 0)
		w->error = sd_bus_message_append_basic(w->reply, type[0], value);
	message_writer_close(w);
	message_writer_close(w);
}

static void put_number(struct writer *writer, const char *name, uint64_t value)
{
	put_field(writer, name, "t", &value);
}

/* A text that was cut to fit may end in half a character, which the bus would refuse. */
static void put_string(struct writer *writer, const char *name, const char *value)
{
	char text[WRITER_TEXT_MAX];

	if (value)
		put_field(writer, name, "s", text_copy(text, sizeof(text), value, sizeof(text)));
	else
		put_number(writer, name, NUMBER_NONE);
}

static void put_flag(struct writer *writer, const char *name, bool value)
{
	put_field(writer, name, "b", &(int){ value });
}

static void open_array(struct writer *writer, const char *name, const char *type)
{
	message_writer_open(self(writer), 'e', "sv");
	message_writer_append(self(writer), "s", name);
	message_writer_open(self(writer), 'v', type);
	message_writer_open(self(writer), 'a', type + 1);
}

static void open_list(struct writer *writer, const char *name)
{
	open_array(writer, name, "aa{sv}");
}

static void close_list(struct writer *writer)
{
	for (int i = 0; i < 3; i++)
		message_writer_close(self(writer));
}

static void put_strings(struct writer *writer, const char *name, const char *const *values,
			size_t count)
{
	char text[WRITER_TEXT_MAX];

	open_array(writer, name, "as");
	for (size_t i = 0; i < count; i++)
		message_writer_append(self(writer), "s",
				      text_copy(text, sizeof(text), values[i], sizeof(text)));
	close_list(writer);
}

static void open_record(struct writer *writer)
{
	message_writer_open(self(writer), 'a', "{sv}");
}

static void close_record(struct writer *writer)
{
	message_writer_close(self(writer));
}

static const struct writer methods = { put_string, put_number,	put_flag,     open_list,
				       close_list, open_record, close_record, put_strings };

struct writer *message_writer_init(struct message_writer *w, sd_bus_message *call)
{
	*w = (struct message_writer){ methods };
	w->error = sd_bus_message_new_method_return(call, &w->reply);
	return &w->writer;
}

struct writer *message_writer_init_signal(struct message_writer *w, sd_bus *connection,
					  const char *name)
{
	*w = (struct message_writer){ methods };
	w->error = sd_bus_message_new_signal(connection, &w->reply, BUS_PATH, BUS_MANAGER, name);
	return &w->writer;
}

int message_writer_finish(struct message_writer *w)
{
	int r = w->error < 0 ? w->error : sd_bus_send(nullptr, w->reply, nullptr);

	w->reply = sd_bus_message_unref(w->reply);
	return r;
}
