// SPDX-License-Identifier: MIT
/*
 * Keys that look like hosts. The HTTP adapters give each host one spelling, so settings or a
 * hold under any other would limit nothing. See host_key() in leaky/_http/attempt.py.
 */
#include <arpa/inet.h>
#include <ctype.h>
#include <locale.h>
#include <string.h>
#include <sys/param.h>
#include <wchar.h>
#include <wctype.h>

#include "cli.h"

#define ASCII_END	0x80

/* These are the parameters of Punycode, which RFC 3492 defines. */
enum { BASE = 36, T_MIN = 1, T_MAX = 26, SKEW = 38, DAMP = 700, FIRST_BIAS = 72 };

static void append_digit(struct text *text, unsigned int digit)
{
	append(text, "%c", "abcdefghijklmnopqrstuvwxyz0123456789"[digit]);
}

/* A digit that is below its threshold is the number's last. */
static void append_number(struct text *text, unsigned int number, unsigned int bias)
{
	for (unsigned int k = BASE;; k += BASE) {
		unsigned int threshold = k <= bias ? T_MIN : MIN(k - bias, T_MAX);

		if (number < threshold)
			break;
		append_digit(text, threshold + (number - threshold) % (BASE - threshold));
		number = (number - threshold) / (BASE - threshold);
	}
	append_digit(text, number);
}

static unsigned int next_bias(unsigned int number, unsigned int encoded, bool first)
{
	unsigned int bias = 0;

	number /= first ? DAMP : 2;
	number += number / encoded;
	for (; number > (BASE - T_MIN) * T_MAX / 2; bias += BASE)
		number /= BASE - T_MIN;
	return bias + (BASE - T_MIN + 1) * number / (number + SKEW);
}

static wchar_t least_from(const wchar_t *label, size_t len, wchar_t from)
{
	wchar_t least = WCHAR_MAX;

	for (size_t i = 0; i < len; i++)
		if (label[i] >= from && label[i] < least)
			least = label[i];
	return least;
}

/* Appends one label of a name in ASCII, which for any other letters is its xn-- form. */
static void append_label(struct text *name, const wchar_t *label, size_t len)
{
	unsigned int skipped = 0, bias = FIRST_BIAS, plain, done;
	struct text ascii = {};

	for (size_t i = 0; i < len; i++)
		if (label[i] < ASCII_END)
			append(&ascii, "%c", (char)label[i]);
	plain = strlen(ascii.s);
	append(name, "%s%s%s", plain < len ? "xn--" : "", ascii.s, plain && plain < len ? "-" : "");

	done = plain;
	for (wchar_t from = ASCII_END; done < len; skipped++) {
		wchar_t letter = least_from(label, len, from);

		skipped += (letter - from) * (done + 1);
		for (size_t i = 0; i < len; i++) {
			skipped += label[i] < letter;
			if (label[i] != letter)
				continue;
			append_number(name, skipped, bias);
			bias = next_bias(skipped, done + 1, done == plain);
			skipped = 0;
			done++;
		}
		from = letter + 1;
	}
}

/* The last label of a site's name has no digits, unlike that of "GPT-4.1" or "Qwen2.5-Coder". */
static bool is_top_level(const wchar_t *label)
{
	return !wcsncmp(label, L"xn--", 4) ||
	       (wcslen(label) > 1 && !wcspbrk(label, L"0123456789-_"));
}

/* Returns false unless @host is a name. Outside a URL, a name of one label is just a word. */
static bool spell_name(const char *host, bool in_url, struct text *name)
{
	wchar_t wide[LEAKY_KEY_MAX + 1], *label = wide;
	size_t len = mbstowcs(wide, host, ARRAY_SIZE(wide));

	if (len >= ARRAY_SIZE(wide))
		return false;
	for (size_t i = 0; i < len; i++) {
		if (wide[i] < ASCII_END ? !iswalnum(wide[i]) && !wcschr(L".-_", wide[i]) :
					  !iswgraph(wide[i]))
			return false;
		wide[i] = (wchar_t)towlower(wide[i]);
	}
	for (;; label += len + 1) {
		len = wcscspn(label, L".");
		if (!len)
			return false;
		append_label(name, label, len);
		if (!label[len])
			break;
		append(name, ".");
	}
	return in_url || (label > wide ? is_top_level(label) : !wcscmp(wide, L"localhost"));
}

/* A key is read as UTF-8, whatever the user's locale. */
static bool spell_utf8_name(const char *host, bool in_url, struct text *name)
{
	locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	locale_t before = uselocale(utf8);
	bool is_name = spell_name(host, in_url, name);

	uselocale(before);
	if (utf8)
		freelocale(utf8);
	return is_name;
}

static bool spell_address(const char *host, struct text *name)
{
	struct in6_addr address;

	if (!inet_pton(strchr(host, ':') ? AF_INET6 : AF_INET, host, &address))
		return false;
	for (; *host; host++)
		append(name, "%c", tolower((unsigned char)*host));
	return true;
}

/* Cuts all that is not the host off a URL, or returns NULL if @text is none. */
static char *authority_of(char *text)
{
	char *start = strstr(text, "://"), *user_end;

	if (!start || !is_word(textf("%.*s", (int)(start - text), text).s, "http https ws wss"))
		return NULL;
	start += strlen("://");
	start[strcspn(start, "/?#")] = '\0';
	user_end = strrchr(start, '@');
	return user_end ? user_end + 1 : start;
}

/* Cuts off a port, and then the brackets of an address or the final dot of a name. */
static char *host_of(char *authority)
{
	char *colon = strrchr(authority, ':'), *end;
	bool bracketed = authority[0] == '[';

	if (colon && colon[1] && !colon[1 + strspn(colon + 1, DIGITS)] &&
	    (bracketed || colon == strchr(authority, ':')))
		*colon = '\0';
	end = authority + strlen(authority);
	if (end == authority || end[-1] != (bracketed ? ']' : '.'))
		return authority;
	end[-1] = '\0';
	return authority + bracketed;
}

/* Most keys are plainly spelled right, and this saves loading a locale for them. */
static bool is_plain(const char *text)
{
	size_t len = strspn(text, "abcdefghijklmnopqrstuvwxyz" DIGITS ".-_");

	return !strpbrk(text, ".:") || (!text[len] && text[len - 1] != '.');
}

struct text adapters_spelling(const struct key *key)
{
	struct text text = textf("%s", key->name), name = {};
	char *in_url, *host;

	if (strlen(text.s) != key->len || is_plain(text.s))
		return name;
	in_url = authority_of(text.s);
	host = host_of(in_url ?: text.s);
	if (!(spell_address(host, &name) || spell_utf8_name(host, in_url, &name)) ||
	    !strcmp(name.s, (const char *)key->name))
		return (struct text){};
	return name;
}

void warn_of_spelling(const struct key *key)
{
	struct text spelling = adapters_spelling(key);

	if (spelling.s[0])
		say("warning: key '%s' looks like a host that the HTTP adapters spell '%s'; %s",
		    key_text(key).s, spelling.s, "those are two keys, so use their spelling");
}
