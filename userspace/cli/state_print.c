// SPDX-License-Identifier: MIT
/* Writing saved usage as text. */
#include <string.h>
#include <sys/param.h>

#include "common/limit.h"
#include "state.h"

static void print_key(FILE *out, const struct leaky_usage *head)
{
	fputs("key \"", out);
	for (const __u8 *byte = head->name; byte < head->name + head->len; byte++) {
		if (*byte >= ' ' && *byte <= '~' && *byte != '"' && *byte != '\\')
			fputc(*byte, out);
		else
			fprintf(out, "\\x%02x", *byte);
	}
	fputs("\"\n", out);
}

/* Ages become moments, which stay the same from one save to the next. */
void print_usage(FILE *out, const struct usage *usage, uint64_t boot_ns)
{
	const struct leaky_use *use = usage->uses, *end = use + usage->head.count;
	const struct leaky_usage *head = &usage->head;
	__u64 now = boot_ns + head->now_ns;

	if (is_total(usage))
		fputs("total\n", out);
	else
		print_key(out, head);
	if (head->hold_ns)
		fprintf(out, "hold %llu\n", now + head->hold_ns);

	for (unsigned int i = 0; i < LEAKY_LIMITS_MAX && head->limits[i].kind; i++) {
		const struct leaky_limit *limit = &head->limits[i];

		fprintf(out, "%s %s %llu %llu %llu\n", kind_name(limit->kind),
			limit->flags & LEAKY_LIMIT_REQUESTS ? "requests" : "cost", limit->amount,
			limit->window_ns, limit->burst);
		for (; use < end && use->limit == i; use++)
			fprintf(out, "use %llu %llu %llu\n", use->amount,
				now - MIN(now, use->age_ns), use->until_ns);
	}
}

static void put_bytes(FILE *out, __u64 *hash, const char *bytes, size_t len)
{
	*hash = hash_bytes(*hash, bytes, len);
	fwrite(bytes, 1, len, out);
}

static void put_line(FILE *out, __u64 *hash, struct text line)
{
	put_bytes(out, hash, line.s, strlen(line.s));
}

void print_state(FILE *out, const struct state *state)
{
	__u64 hash = HASH_START;

	put_line(out, &hash, textf(STATE_MAGIC "%d\n", STATE_VERSION));
	put_line(out, &hash, textf("boot %llu\n", state->boot_ns));
	if (state->lost)
		put_line(out, &hash, textf("lost\n"));
	for (size_t i = 0; i < state->count; i++) {
		const struct entry *entry = &state->entries[i];

		put_line(out, &hash, textf("bucket %s %s %u %llu %llu\n", entry->name,
					   entry->admin ? "admin" : "user", entry->uid,
					   entry->instance, entry->saved_ns));
		put_bytes(out, &hash, entry->text, entry->len);
	}
	fprintf(out, "end %llu\n", hash);
}
