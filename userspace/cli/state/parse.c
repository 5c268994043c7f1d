// SPDX-License-Identifier: MIT
/*
 * Reading saved buckets. Each take_*() moves the reader past what it reads, and returns false
 * if that is not there. The module checks the settings, limits and uses themselves.
 */
#include <string.h>
#include <sys/param.h>

#include "format.h"

/* After the last line comes an empty one, which nothing matches. */
static void read_line(struct reader *reader)
{
	size_t len = strlen(reader->line);

	reader->hash = hash_bytes(reader->hash, reader->line, len);
	reader->offset += (off_t)len;
	reader->number++;
	reader->next = reader->line;
	if (!reader->in || !fgets(reader->line, sizeof(reader->line), reader->in))
		reader->line[0] = '\0';
}

void start_reading(struct reader *reader, const struct section *section)
{
	*reader = (struct reader){ .offset = section->start, .hash = HASH_START };
	if (section->in && !fseeko(section->in, section->start, SEEK_SET))
		reader->in = section->in;
	read_line(reader);
}

/* Moves on to @rest, and to the next line if that is the end of this one. */
static bool move_to(struct reader *reader, const char *rest)
{
	reader->next = rest;
	if (rest[-1] == '\n')
		read_line(reader);
	return true;
}

static bool comes_next(const struct reader *reader, const char *word)
{
	return *reader->next == *word && !strncmp(reader->next, word, strlen(word));
}

static bool take(struct reader *reader, const char *word)
{
	return comes_next(reader, word) && move_to(reader, reader->next + strlen(word));
}

/* Reads a number, and the character @after it. */
static bool take_number(struct reader *reader, __u64 *number, char after)
{
	const char *digit = reader->next;

	for (*number = 0; *digit >= '0' && *digit <= '9'; digit++)
		if (__builtin_mul_overflow(*number, 10, number) ||
		    __builtin_add_overflow(*number, *digit - '0', number))
			return false;
	return digit > reader->next && *digit == after && move_to(reader, digit + 1);
}

static bool take_u32(struct reader *reader, __u32 *number, char after)
{
	__u64 wide;

	if (!take_number(reader, &wide, after) || wide > UINT32_MAX)
		return false;
	*number = wide;
	return true;
}

static bool take_byte(struct reader *reader, __u8 *byte)
{
	char hex[3] = {};

	if (!take(reader, "\\x")) {
		*byte = *reader->next;
		return *byte >= ' ' && *byte <= '~' && *byte != '\\' && *reader->next++;
	}
	memcpy(hex, reader->next, strnlen(reader->next, 2));
	*byte = strtoul(hex, NULL, 16);
	return strspn(hex, DIGITS "abcdef") == 2 && take(reader, hex);
}

/* Reads up to @most bytes in quotes, which end the line. */
static bool take_bytes(struct reader *reader, void *bytes, __u32 most, __u32 *len)
{
	if (!take(reader, "\""))
		return false;
	for (*len = 0; !take(reader, "\""); ++*len)
		if (*len == most || !take_byte(reader, (__u8 *)bytes + *len))
			return false;
	return take(reader, "\n");
}

/* Reads the name of a bucket, a handler or a record into zeroed @name, and the text @after it. */
static bool take_name(struct reader *reader, char name[LEAKY_NAME_SIZE], const char *after)
{
	size_t len = strcspn(reader->next, after);
	char path[LEAKY_PATH_SIZE];

	if (len >= LEAKY_NAME_SIZE)
		return false;
	memcpy(name, reader->next, len);
	return !leaky_path(name, path, sizeof(path)) && take(reader, name) && take(reader, after);
}

/* Returns zero if no limit comes next. */
static enum leaky_kind take_kind(struct reader *reader)
{
	for (enum leaky_kind kind = LEAKY_RATE; kind <= LEAKY_GAP; kind++)
		if (take(reader, kind_name(kind)))
			return kind;
	return 0;
}

/* Reads the name of a unit, and the space after it. */
static bool take_unit(struct reader *reader, __u32 *flags)
{
	enum unit unit = 0;

	while (!take(reader, units[unit].name))
		if (++unit == UNITS)
			return false;
	*flags = units[unit].flags;
	return take(reader, " ");
}

/* Reads what follows a limit's kind. */
static bool take_limit(struct reader *reader, struct leaky_limit *limit, char after)
{
	return take(reader, " ") && take_unit(reader, &limit->flags) &&
	       take_number(reader, &limit->amount, ' ') && limit->amount &&
	       take_number(reader, &limit->window_ns, ' ') &&
	       take_number(reader, &limit->burst, after);
}

/* Reads the limits of a definition whose lines begin with @word, and their calendars. */
static bool take_limits(struct reader *reader, const char *word, struct leaky_settings *settings,
			struct resets *resets)
{
	__u32 len;

	for (unsigned int i = 0; i < LEAKY_LIMITS_MAX && take(reader, word); i++) {
		settings->limits[i].kind = take_kind(reader);
		if (!settings->limits[i].kind || !take_limit(reader, &settings->limits[i], ' ') ||
		    !take_bytes(reader, resets->text[i], LEAKY_CALENDAR_TEXT_SIZE - 1, &len))
			return false;
	}
	return true;
}

static bool take_settings(struct reader *reader, struct bucket_spec *spec)
{
	const struct setting *row;
	__u64 value;

	if ((take(reader, "handler ") && !take_name(reader, spec->create.handler, "\n")) ||
	    (take(reader, "shared ") && !take_name(reader, spec->create.extras.shared, "\n")))
		return false;
	for (unsigned int place = 1; (row = saved_setting(place)); place++) {
		if (!take(reader, textf("set %s ", row->usage.name).s))
			continue;
		if (!take_number(reader, &value, '\n'))
			return false;
		set_value(spec, row, value);
		/* A number that is too large for its field would not read back. */
		if (get_value(spec, row) != value)
			return false;
	}
	return take_limits(reader, "limit ", &spec->create.settings,
			   &spec->notes[OF_BUCKET].resets) &&
	       take_limits(reader, "key-limit ", &spec->create.extras.keys,
			   &spec->notes[OF_KEYS].resets);
}

static bool take_node(struct reader *reader, struct definition *def)
{
	__u32 len;

	if (!take(reader, "node ") || !take_u32(reader, &def->uid, ' ') ||
	    !take_u32(reader, &def->gid, ' ') || !take_u32(reader, &def->mode, '\n'))
		return false;
	while (take(reader, "acl ")) {
		def->acl = allocated(realloc(def->acl, def->acl_len + LEAKY_KEY_MAX));
		if (!take_bytes(reader, def->acl + def->acl_len, LEAKY_KEY_MAX, &len))
			return false;
		def->acl_len += len;
	}
	return true;
}

/* Reads what follows the word "made". */
static bool take_definition(struct reader *reader, struct definition *def)
{
	if (!take_number(reader, &def->load, ' ') || !take_u32(reader, &def->account, ' ') ||
	    !take_u32(reader, &def->keys, '\n') || !take_node(reader, def) ||
	    !take_settings(reader, &def->spec))
		return false;
	if (take(reader, "keep open\n"))
		def->keep = KEEP_OPEN;
	else if (take(reader, "keep closed\n"))
		def->keep = KEEP_CLOSED;
	for (unsigned int i = 0; i < LEAKY_RESTORED_MAX && take(reader, "restored "); i++)
		if (!take_number(reader, &def->restored[i], '\n'))
			return false;
	return true;
}

bool read_own_settings(struct reader *reader, struct own_settings *own)
{
	struct leaky_settings *settings = &own->rules.settings;

	*own = (struct own_settings){ .rules.level = OF_KEYS };
	return take(reader, "own ") && take_u32(reader, &settings->mask, ' ') &&
	       take_u32(reader, &settings->capacity, ' ') &&
	       take_u32(reader, &settings->max_active, ' ') &&
	       take_bytes(reader, own->name, LEAKY_KEY_MAX, &own->len) &&
	       take_limits(reader, "limit ", settings, &own->rules.resets);
}

static bool still_counts(const struct leaky_use *use, const struct leaky_limit *limit,
			 uint64_t now_ns)
{
	if (use->until_ns)
		return use->until_ns > now_ns;
	return use->age_ns < (limit->kind == LEAKY_QUOTA ? limit->window_ns : use->amount);
}

/* If the clock has gone back since the save, no time counts as having passed. */
static uint64_t aged_to(const struct entry *entry, uint64_t now_ns)
{
	return MAX(now_ns, entry->saved_ns);
}

/* Reads a moment as the time that is left from @present, which is zero once it has passed. */
static bool take_end(struct reader *reader, __u64 present, __u64 *left_ns, char after)
{
	bool taken = take_number(reader, left_ns, after);

	*left_ns -= MIN(*left_ns, present);
	return taken;
}

/* A steady allowance regains nothing for the time since the save. Its next reply mends that. */
static bool take_following(struct reader *reader, __u64 present, struct leaky_following *following)
{
	if (take(reader, "spacing ") &&
	    (!take_number(reader, &following->spacing_ns, ' ') ||
	     !take_end(reader, present, &following->spacing_ends_ns, '\n')))
		return false;
	if (!following->spacing_ends_ns)
		following->spacing_ns = 0;

	for (int i = 0; i < LEAKY_ALLOWANCES_MAX && take(reader, "allowance "); i++) {
		struct leaky_allowance allowance = {};
		__u32 len;

		if (!take_unit(reader, &allowance.unit) ||
		    !take_number(reader, &allowance.left, ' ') ||
		    !take_number(reader, &allowance.of, ' ') ||
		    !take_end(reader, present, &allowance.ends_ns, ' ') ||
		    !take_number(reader, &allowance.steady_ns, ' ') ||
		    !take_bytes(reader, allowance.name, sizeof(allowance.name) - 1, &len) ||
		    len != strlen(allowance.name))
			return false;
		if (allowance.ends_ns)
			following->allowances[following->count++] = allowance;
	}
	return true;
}

bool read_usage(struct reader *reader, const struct entry *entry, uint64_t now_ns,
		struct usage *usage)
{
	__u64 present = aged_to(entry, now_ns), moment;
	struct leaky_usage *head = &usage->head;

	*head = (struct leaky_usage){ .instance = entry->instance, .uses = (uintptr_t)usage->uses };
	if (take(reader, "total\n"))
		head->flags = LEAKY_USAGE_BUCKET;
	else if (!take(reader, "key ") ||
		 !take_bytes(reader, head->name, LEAKY_KEY_MAX, &head->len))
		return false;
	if ((take(reader, "hold ") && !take_end(reader, present, &head->hold_ns, '\n')) ||
	    !take_following(reader, present, &head->following))
		return false;

	for (unsigned int i = 0, uses = 0; i < LEAKY_LIMITS_MAX; i++) {
		head->limits[i].kind = take_kind(reader);
		if (!head->limits[i].kind)
			break;
		if (!take_limit(reader, &head->limits[i], '\n'))
			return false;
		while (take(reader, "use ")) {
			struct leaky_use use = { .limit = i };

			/* A margin needs room for one more at each limit. */
			if (uses++ == LEAKY_USES_MAX - LEAKY_LIMITS_MAX ||
			    !take_number(reader, &use.amount, ' ') ||
			    !take_number(reader, &moment, ' ') ||
			    !take_number(reader, &use.until_ns, '\n'))
				return false;
			use.age_ns = present - MIN(present, moment);
			if (still_counts(&use, &head->limits[i], now_ns))
				usage->uses[head->count++] = use;
		}
	}
	return true;
}

bool read_total(const struct entry *entry, uint64_t now_ns, struct usage *usage)
{
	uint64_t present = aged_to(entry, now_ns);
	struct reader reader;

	start_reading(&reader, &entry->total);
	if (!read_usage(&reader, entry, now_ns, usage))
		return false;
	if (entry->has_margin)
		add_margin(usage, entry->margin, present - MIN(present, entry->crash_ns));
	return true;
}

bool still_matters(const struct entry *entry, uint64_t now_ns)
{
	struct reader reader;
	struct usage usage;

	if (entry->own.end > entry->own.start || (entry->definition && entry->definition->keep) ||
	    !read_total(entry, now_ns, &usage) || !is_unused(&usage))
		return true;
	for (start_reading(&reader, &entry->keys); has_more(&reader, &entry->keys);)
		if (!read_usage(&reader, entry, now_ns, &usage) || !is_unused(&usage))
			return true;
	return false;
}

/* Checks the lines of the keys and of the total, and notes where they are. */
static bool take_sections(struct reader *reader, struct entry *entry)
{
	struct own_settings own;
	struct usage usage;
	off_t start = reader->offset;

	while (entry->definition && comes_next(reader, "own "))
		if (!read_own_settings(reader, &own))
			return false;
	entry->own = (struct section){ reader->in, start, reader->offset };

	while (comes_next(reader, "key "))
		if (!read_usage(reader, entry, 0, &usage))
			return false;
	entry->keys = (struct section){ reader->in, entry->own.end, reader->offset };

	if (!read_usage(reader, entry, 0, &usage))
		return false;
	entry->total = (struct section){ reader->in, entry->keys.end, reader->offset };
	return true;
}

/* Reads what follows the word "bucket" into a zeroed @entry. */
static bool take_entry(struct reader *reader, struct entry *entry)
{
	if (!take_name(reader, entry->name, " "))
		return false;
	entry->admin = take(reader, "admin ");
	if (!(entry->admin || take(reader, "user ")) || !take_u32(reader, &entry->uid, ' ') ||
	    !take_number(reader, &entry->instance, ' ') || !entry->instance ||
	    !take_number(reader, &entry->saved_ns, '\n'))
		return false;

	if (take(reader, "made ")) {
		entry->definition = allocated(calloc(1, sizeof(*entry->definition)));
		if (!take_definition(reader, entry->definition))
			return false;
	}
	entry->has_margin = take(reader, "margin ");
	if (entry->has_margin && (!take_number(reader, &entry->margin.cost, ' ') ||
				  !take_number(reader, &entry->margin.requests, ' ') ||
				  !take_number(reader, &entry->margin.output, ' ') ||
				  !take_number(reader, &entry->crash_ns, '\n')))
		return false;
	return take_sections(reader, entry);
}

static bool take_entries(struct reader *reader, struct state *state)
{
	while (take(reader, "bucket ")) {
		add_entry(state, &(struct entry){});
		if (!take_entry(reader, &state->entries[state->count - 1]))
			return false;
	}
	return true;
}

/* Each of these two reads all between the first line and the last. */
static bool take_version_1(struct reader *reader, struct state *state)
{
	if (!take(reader, "boot ") || !take_number(reader, &state->boot_ns, '\n'))
		return false;
	state->lost = take(reader, "lost\n");
	if (!take_entries(reader, state))
		return false;
	for (size_t i = 0; i < state->count; i++)
		state->time_ns = MAX(state->time_ns, state->entries[i].saved_ns);
	return true;
}

static bool take_version_2(struct reader *reader, struct state *state)
{
	if (!take(reader, "boot ") || !take_number(reader, &state->boot_ns, ' ') ||
	    !take_number(reader, &state->boot_id, ' ') ||
	    !take_number(reader, &state->load, '\n') || !take_entries(reader, state))
		return false;
	state->lost = take(reader, "lost\n");
	state->time_offset = reader->offset;
	if (!take(reader, "time ") || !take_number(reader, &state->time_ns, '\n'))
		return false;
	for (size_t i = 0; i < state->count; i++)
		state->entries[i].saved_ns = state->entries[i].saved_ns ?: state->time_ns;
	return true;
}

static bool refuse_line(const struct reader *reader, struct text *why)
{
	bool cut = feof(reader->in) && !strchr(reader->line, '\n');

	return refuse(why, "is %s at line %zu", cut ? "cut short" : "damaged", reader->number);
}

bool parse_state(FILE *in, struct state *state, struct text *why)
{
	struct reader reader = { .in = in, .hash = HASH_START };
	__u64 version, hash, checksum;

	read_line(&reader);
	if (!reader.line[0] && feof(in))
		return refuse(why, "is empty");
	if (!take(&reader, STATE_MAGIC) || !take_number(&reader, &version, '\n') || !version)
		return refuse(why, "is damaged at line 1");
	if (version > STATE_VERSION)
		return refuse(why, "is of version %llu, which a later leaky wrote", version);
	if (!(version == 1 ? take_version_1 : take_version_2)(&reader, state))
		return refuse_line(&reader, why);

	hash = reader.hash;
	if (!take(&reader, "end ") || !take_number(&reader, &checksum, '\n'))
		return refuse_line(&reader, why);
	if (ftello(in) != reader.offset)
		return refuse(why, "is damaged at line %zu", reader.number);
	if (checksum != hash)
		return refuse(why, "is damaged: its checksum is wrong");
	sort_entries(state);
	return true;
}
