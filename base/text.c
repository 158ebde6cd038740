// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/text.h"

#include <stdarg.h>
#include <string.h>

/* The length of the printable character at @p, or 0. D-Bus also refuses noncharacters. */
static size_t printable_length(const unsigned char *p)
{
	static const uint32_t least[] = { 0, 0x20, 0xa0, 0x800, 0x10000 };
	size_t length = p[0] < 0x80 ? 1 : (size_t)__builtin_clz(~((uint32_t)p[0] << 24));
	uint32_t code = p[0] < 0x80 ? p[0] : p[0] & (0x7f >> length);

	if (length > 4 || (length == 1 && p[0] >= 0x7f))
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((p[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (p[i] & 0x3f);
	}
	if (code < least[length] || code > 0x10ffff || (code & ~0x7ffU) == 0xd800 ||
	    (code >= 0xfdd0 && code <= 0xfdef) || (code & 0xfffe) == 0xfffe)
		return 0;
	return length;
}

char *text_sanitize(char *text)
{
	for (char *p = text; *p;) {
		size_t length = printable_length((unsigned char *)p);

		if (length)
			p += length;
		else
			*p++ = '?';
	}
	return text;
}

char *text_copy(char *buffer, size_t size, const char *source, size_t source_size)
{
	size_t length = strnlen(source, MIN(source_size, size - 1));

	memcpy(buffer, source, length);
	buffer[length] = '\0';
	return text_sanitize(buffer);
}

void text_append(char *buffer, size_t size, const char *format, ...)
{
	size_t used = strlen(buffer);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(buffer + used, size - used, format, arguments);
	va_end(arguments);
}

int text_find_word(const char *const *words, size_t count, const char *word)
{
	for (size_t i = 0; i < count; i++)
		if (words[i] && strcasecmp(words[i], word) == 0)
			return (int)i;
	return -1;
}
