// SPDX-License-Identifier: MIT
/* Writing saved buckets as text. */
#include <string.h>
#include <sys/param.h>

#include "format.h"

/* Ends a line with some bytes in quotes. */
static void print_bytes(FILE *out, const void *bytes, size_t len)
{
	fputc('"', out);
	for (const __u8 *byte = bytes, *end = byte + len; byte < end; byte++) {
		if (*byte >= ' ' && *byte <= '~' && *byte != '"' && *byte != '\\')
			fputc(*byte, out);
		else
			fprintf(out, "\\x%02x", *byte);
	}
	fputs("\"\n", out);
}

static void print_limit(FILE *out, const struct leaky_limit *limit, char after)
{
	fprintf(out, "%s %s %llu %llu %llu%c", kind_name(limit->kind), units[unit_of(limit)].name,
		limit->amount, limit->window_ns, limit->burst, after);
}

static void print_limits(FILE *out, const char *word, struct rules rules)
{
	for (unsigned int i = 0; i < count_limits(&rules.settings); i++) {
		fputs(word, out);
		print_limit(out, &rules.settings.limits[i], ' ');
		print_bytes(out, rules.resets.text[i], strlen(rules.resets.text[i]));
	}
}

static void print_settings(FILE *out, const struct bucket_spec *spec)
{
	const struct setting *row;

	if (spec->create.handler[0])
		fprintf(out, "handler %s\n", spec->create.handler);
	if (spec->create.extras.shared[0])
		fprintf(out, "shared %s\n", spec->create.extras.shared);
	for (unsigned int place = 1; (row = saved_setting(place)); place++)
		if (get_value(spec, row))
			fprintf(out, "set %s %llu\n", row->usage.name, (__u64)get_value(spec, row));
	print_limits(out, "limit ", rules_of_spec(spec, OF_BUCKET));
	print_limits(out, "key-limit ", rules_of_spec(spec, OF_KEYS));
}

static void print_definition(FILE *out, const struct definition *def)
{
	fprintf(out, "made %llu %u %u\n", def->load, def->account, def->keys);
	fprintf(out, "node %u %u %u\n", def->uid, def->gid, def->mode);
	for (size_t done = 0; done < def->acl_len; done += LEAKY_KEY_MAX) {
		fputs("acl ", out);
		print_bytes(out, def->acl + done, MIN(def->acl_len - done, LEAKY_KEY_MAX));
	}
	print_settings(out, &def->spec);
	if (def->keep)
		fputs(def->keep == KEEP_OPEN ? "keep open\n" : "keep closed\n", out);
	for (unsigned int i = 0; i < LEAKY_RESTORED_MAX && def->restored[i]; i++)
		fprintf(out, "restored %llu\n", def->restored[i]);
}

void print_head(FILE *out, const struct state *state)
{
	fprintf(out, STATE_MAGIC "%d\nboot %llu %llu %llu\n", STATE_VERSION, state->boot_ns,
		state->boot_id, state->load);
}

void print_entry(FILE *out, const struct entry *entry)
{
	fprintf(out, "bucket %s %s %u %llu %llu\n", entry->name, entry->admin ? "admin" : "user",
		entry->uid, entry->instance, entry->saved_ns);
	if (entry->definition)
		print_definition(out, entry->definition);
	if (entry->has_margin)
		fprintf(out, "margin %llu %llu %llu %llu\n", entry->margin.cost,
			entry->margin.requests, entry->margin.output, entry->crash_ns);
}

void print_own_settings(FILE *out, const struct own_settings *own)
{
	const struct leaky_settings *settings = &own->rules.settings;

	fprintf(out, "own %u %u %u ", settings->mask, settings->capacity, settings->max_active);
	print_bytes(out, own->name, own->len);
	print_limits(out, "limit ", own->rules);
}

/* An allowance that has ended bounds only the turns that are out, and none outlasts a reboot. */
static void print_following(FILE *out, const struct leaky_following *following, __u64 now)
{
	if (following->spacing_ns)
		fprintf(out, "spacing %llu %llu\n", following->spacing_ns,
			now + following->spacing_ends_ns);
	for (unsigned int i = 0; i < following->count; i++) {
		const struct leaky_allowance *allowance = &following->allowances[i];

		if (!allowance->ends_ns)
			continue;
		fprintf(out, "allowance %s %llu %llu %llu %llu ",
			units[unit_with(allowance->unit)].name, allowance->left, allowance->of,
			now + allowance->ends_ns, allowance->steady_ns);
		print_bytes(out, allowance->name, strlen(allowance->name));
	}
}

/* Ages become moments, which stay the same from one save to the next. */
void print_usage(FILE *out, const struct usage *usage, uint64_t boot_ns)
{
	const struct leaky_use *use = usage->uses, *end = use + usage->head.count;
	const struct leaky_usage *head = &usage->head;
	__u64 now = boot_ns + head->now_ns;

	if (is_total(usage)) {
		fputs("total\n", out);
	} else {
		fputs("key ", out);
		print_bytes(out, head->name, head->len);
	}
	if (head->hold_ns)
		fprintf(out, "hold %llu\n", now + head->hold_ns);
	print_following(out, &head->following, now);

	for (unsigned int i = 0; i < LEAKY_LIMITS_MAX && head->limits[i].kind; i++) {
		print_limit(out, &head->limits[i], '\n');
		for (; use < end && use->limit == i; use++) {
			__u64 moment = now - MIN(now, use->age_ns);

			/* A calendar that runs behind the file's time must not end a use early. */
			fprintf(out, "use %llu %llu %llu\n", use->amount, moment,
				use->until_ns > moment ? use->until_ns : 0);
		}
	}
}

static bool copy_section(FILE *out, const struct section *section)
{
	char buffer[BUFSIZ];

	for (off_t at = section->start; at < section->end; at += BUFSIZ) {
		size_t len = MIN(section->end - at, BUFSIZ);

		if (fseeko(section->in, at, SEEK_SET) || fread(buffer, 1, len, section->in) != len)
			return false;
		fwrite(buffer, 1, len, out);
	}
	return true;
}

bool copy_entry(FILE *out, const struct entry *entry)
{
	print_entry(out, entry);
	return copy_section(out, &entry->own) && copy_section(out, &entry->keys) &&
	       copy_section(out, &entry->total);
}

void print_lost(FILE *out)
{
	fputs("lost\n", out);
}

struct text end_of_file(uint64_t time_ns, uint64_t hash)
{
	struct text end = textf("time %llu\n", (__u64)time_ns);

	append(&end, "end %llu\n", (__u64)hash_bytes(hash, end.s, strlen(end.s)));
	return end;
}
