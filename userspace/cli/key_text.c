// SPDX-License-Identifier: MIT
/* Keys from text and to text. */
#include <stdlib.h>
#include <string.h>

#include "options.h"

static const char hex_digits[] = "0123456789ABCDEFabcdef";

bool parse_key(const char *text, struct key *key, struct text *why)
{
	*key = (struct key){};
	while (*text) {
		if (key->len == LEAKY_KEY_MAX)
			return refuse(why, "a key has at most %d bytes; use a part or a hash of it",
				      LEAKY_KEY_MAX);
		if (*text == '%' && strspn(text + 1, hex_digits) >= 2) {
			key->name[key->len++] = strtoul((char[]){ text[1], text[2], 0 }, NULL, 16);
			text += 3;
		} else {
			key->name[key->len++] = *text++;
		}
	}
	return key->len || refuse(why, "a key cannot be empty; name one, or leave out --key");
}

struct text escape_bytes(const void *bytes, size_t len, bool keep_spaces)
{
	struct text text;
	char *out = text.s;

	for (const uint8_t *in = bytes, *end = in + len; in < end; in++) {
		if ((*in > ' ' && *in <= '~' && *in != '%') || (*in == ' ' && keep_spaces)) {
			*out++ = (char)*in;
		} else {
			*out++ = '%';
			*out++ = hex_digits[*in / 16];
			*out++ = hex_digits[*in % 16];
		}
	}
	*out = '\0';
	return text;
}

struct text key_text(const struct key *key)
{
	return escape_bytes(key->name, key->len, false);
}

struct text quoted(const char *text)
{
	struct text result;
	char *out = result.s;

	*out++ = '"';
	for (; *text && out < result.s + sizeof(result.s) - 3; text++) {
		if (*text == '"' || *text == '\\')
			*out++ = '\\';
		*out++ = *text;
	}
	memcpy(out, "\"", 2);
	return result;
}

const void *key_bytes(const struct key *key)
{
	return key->len ? key->name : NULL;
}

struct leaky_key_ref key_ref(const struct key *key)
{
	return (struct leaky_key_ref){ .name = (uintptr_t)key_bytes(key), .len = key->len };
}
