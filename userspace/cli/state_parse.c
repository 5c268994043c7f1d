// SPDX-License-Identifier: MIT
/*
 * Reading saved usage. Each take_*() moves *next past what it reads, and returns false
 * if that is not there. The module checks the limits and uses themselves.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/limit.h"
#include "state.h"

static bool take(const char **next, const char *word)
{
	size_t len = strlen(word);

	if (strncmp(*next, word, len) != 0)
		return false;
	*next += len;
	return true;
}

/* Reads a number, and the character @after it. */
static bool take_number(const char **next, __u64 *number, char after)
{
	const char *digit = *next;

	for (*number = 0; *digit >= '0' && *digit <= '9'; digit++)
		if (__builtin_mul_overflow(*number, 10, number) ||
		    __builtin_add_overflow(*number, *digit - '0', number))
			return false;
	if (digit == *next || *digit != after)
		return false;
	*next = digit + 1;
	return true;
}

static bool take_key_byte(const char **next, __u8 *byte)
{
	char hex[3] = {};

	if (!take(next, "\\x")) {
		*byte = **next;
		return *byte >= ' ' && *byte <= '~' && *byte != '\\' && *(*next)++;
	}
	memcpy(hex, *next, strnlen(*next, 2));
	*byte = strtoul(hex, NULL, 16);
	return strspn(hex, DIGITS "abcdef") == 2 && take(next, hex);
}

static bool take_key(const char **next, struct leaky_usage *head)
{
	if (!take(next, "key \""))
		return false;
	while (!take(next, "\""))
		if (head->len == LEAKY_KEY_MAX || !take_key_byte(next, &head->name[head->len++]))
			return false;
	return take(next, "\n");
}

/* Returns zero if no limit comes next. */
static enum leaky_kind take_kind(const char **next)
{
	for (enum leaky_kind kind = LEAKY_RATE; kind <= LEAKY_GAP; kind++)
		if (take(next, kind_name(kind)))
			return kind;
	return 0;
}

static bool take_limit(const char **next, struct leaky_limit *limit)
{
	if (take(next, " requests "))
		limit->flags = LEAKY_LIMIT_REQUESTS;
	else if (!take(next, " cost "))
		return false;
	return take_number(next, &limit->amount, ' ') &&
	       take_number(next, &limit->window_ns, ' ') && take_number(next, &limit->burst, '\n');
}

static bool still_counts(const struct leaky_use *use, const struct leaky_limit *limit,
			 uint64_t now_ns)
{
	if (use->until_ns)
		return use->until_ns > now_ns;
	return use->age_ns < (limit->kind == LEAKY_QUOTA ? limit->window_ns : use->amount);
}

bool read_usage(const char **next, const struct entry *entry, uint64_t now_ns, struct usage *usage)
{
	/* A clock that went back ages nothing. */
	__u64 aged_to = MAX(now_ns, entry->saved_ns), moment = 0;
	struct leaky_usage *head = &usage->head;
	unsigned int uses = 0;

	*head = (struct leaky_usage){ .instance = entry->instance, .uses = (uintptr_t)usage->uses };
	if (take(next, "total\n"))
		head->flags = LEAKY_USAGE_BUCKET;
	else if (!take_key(next, head))
		return false;
	if (take(next, "hold ") && !take_number(next, &moment, '\n'))
		return false;
	head->hold_ns = MAX(moment, aged_to) - aged_to;

	for (unsigned int i = 0; i < LEAKY_LIMITS_MAX; i++) {
		head->limits[i].kind = take_kind(next);
		if (!head->limits[i].kind)
			break;
		if (!take_limit(next, &head->limits[i]))
			return false;
		while (take(next, "use ")) {
			struct leaky_use use = { .limit = i };

			if (uses++ == LEAKY_USES_MAX || !take_number(next, &use.amount, ' ') ||
			    !take_number(next, &moment, ' ') ||
			    !take_number(next, &use.until_ns, '\n'))
				return false;
			use.age_ns = aged_to - MIN(aged_to, moment);
			if (still_counts(&use, &head->limits[i], now_ns))
				usage->uses[head->count++] = use;
		}
	}
	return true;
}

bool still_matters(const struct entry *entry, uint64_t now_ns)
{
	const char *next = entry->text;
	struct usage usage;

	while (next < entry->text + entry->len && read_usage(&next, entry, now_ns, &usage))
		if (!is_unused(&usage))
			return true;
	return false;
}

static bool take_name(const char **next, char name[LEAKY_NAME_SIZE])
{
	size_t len = strcspn(*next, " ");
	char path[LEAKY_PATH_SIZE];

	if (len >= LEAKY_NAME_SIZE)
		return false;
	memcpy(name, *next, len);
	return !leaky_path(name, path, sizeof(path)) && take(next, name);
}

static bool take_entry(const char **next, struct state *state)
{
	struct entry entry = {};
	struct usage usage;
	__u64 uid;

	if (!take(next, "bucket ") || !take_name(next, entry.name))
		return false;
	entry.admin = take(next, " admin ");
	if (!(entry.admin || take(next, " user ")) || !take_number(next, &uid, ' ') ||
	    uid > UINT32_MAX || !take_number(next, &entry.instance, ' ') || !entry.instance ||
	    !take_number(next, &entry.saved_ns, '\n'))
		return false;
	entry.uid = uid;

	entry.text = *next;
	do {
		if (!read_usage(next, &entry, 0, &usage))
			return false;
	} while (!is_total(&usage));
	entry.len = *next - entry.text;
	add_entry(state, &entry);
	return true;
}

/* Reads all that follows the first line, and sets *@last to the start of the last. */
static bool take_state(const char **next, struct state *state, const char **last, __u64 *hash)
{
	if (!take(next, "boot ") || !take_number(next, &state->boot_ns, '\n'))
		return false;
	state->lost = take(next, "lost\n");
	for (*last = *next; !take(next, "end "); *last = *next)
		if (!take_entry(next, state))
			return false;
	return take_number(next, hash, '\n');
}

static size_t line_of(const char *text, const char *place)
{
	size_t line = 1;

	while (text < place)
		line += *text++ == '\n';
	return line;
}

bool parse_state(const char *text, size_t len, struct state *state, struct text *why)
{
	const char *next = text, *last = text, *end = text + len;
	__u64 version, hash = 0;

	if (!take(&next, STATE_MAGIC) || !take_number(&next, &version, '\n') || !version)
		return refuse(why, len ? "is damaged at line 1" : "is empty");
	if (version > STATE_VERSION)
		return refuse(why, "is of version %llu, which a later leaky wrote", version);
	if (!take_state(&next, state, &last, &hash) && !memchr(next, '\n', end - next))
		return refuse(why, "is cut short at line %zu", line_of(text, next));
	if (next != end)
		return refuse(why, "is damaged at line %zu", line_of(text, next));
	if (hash != hash_bytes(HASH_START, text, last - text))
		return refuse(why, "is damaged: its checksum is wrong");
	sort_entries(state);
	return true;
}
