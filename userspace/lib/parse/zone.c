// SPDX-License-Identifier: MIT
/*
 * libc converts times only for the zone in the process's TZ, which a library must
 * not change under other threads. Nor may a forked child change it, since it can
 * inherit libc's lock from a thread that it does not have. So the rules are read
 * from zdump(8), the program that libc and tzdata provide for listing them.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "parse.h"

#define EXAMPLES "UTC, UTC+05:30 or America/Los_Angeles"

/* Each of these is refused, as it names several zones, or only one season of a zone. */
static const struct {
	const char *names, *likely;
} abbreviations[] = {
	{ "PT PST PDT Pacific",		"America/Los_Angeles" },
	{ "MT MST MDT Mountain",	"America/Denver" },
	{ "CT CST CDT Central",		"America/Chicago" },
	{ "ET EST EDT Eastern",		"America/New_York" },
	{ "BST",			"Europe/London" },
	{ "CEST",			"Europe/Paris" },
	{ "IST",			"Asia/Kolkata" },
	{ "JST",			"Asia/Tokyo" },
};

static struct text path_of(const char *name)
{
	const char *folder = secure_getenv("TZDIR");

	return textf("%s/%s", folder && *folder == '/' ? folder : "/usr/share/zoneinfo", name);
}

/*
 * Adds to @name the entry of that folder which @part names in any letter case. Only
 * zones and their folders begin with a capital, unlike "..", "right" and "localtime".
 */
static bool add_part(struct text *name, struct word part)
{
	DIR *folder = opendir(path_of(name->s).s);
	const struct dirent *entry;
	bool found = false;

	if (!folder)
		return false;
	while (!found && (entry = readdir(folder))) {
		found = *entry->d_name >= 'A' && *entry->d_name <= 'Z' &&
			is_one_of(part, entry->d_name);
		if (found)
			append(name, "%s%s", name->s[0] ? "/" : "", entry->d_name);
	}
	closedir(folder);
	return found;
}

/* zdump would silently treat a file that is no zone as UTC. */
static bool is_zone_file(const char *name)
{
	FILE *file = fopen(path_of(name).s, "re");
	char magic[4];
	bool is_zone = file && fread(magic, sizeof(magic), 1, file) && !memcmp(magic, "TZif", 4);

	if (file)
		fclose(file);
	return is_zone;
}

static bool find_in_tzdata(char *typed, struct zone *zone)
{
	struct text name = {};

	for (const char *part; (part = strsep(&typed, "/"));)
		if (!add_part(&name, (struct word){ part, (int)strlen(part) }))
			return false;
	if (strlen(name.s) >= sizeof(zone->name) || !is_zone_file(name.s))
		return false;
	memcpy(zone->name, name.s, sizeof(zone->name));
	zone->in_tzdata = true;
	return true;
}

static bool scan_place(const char **text, struct zone *zone, struct text *why)
{
	struct word word = { *text, 0 };

	while (!strchr(",()", word.start[word.len]) && !blank_len(word.start + word.len))
		word.len++;
	*text = skip_blanks(word.start + word.len);
	for (size_t i = 0; i < ARRAY_SIZE(abbreviations); i++)
		if (is_one_of(word, abbreviations[i].names))
			return refuse(why, "the zone %.*s is ambiguous; write a place, such as %s",
				      word.len, word.start, abbreviations[i].likely);
	if (find_in_tzdata(textf("%.*s", word.len, word.start).s, zone))
		return true;
	if (!is_zone_file("UTC"))
		return refuse(why, "%.80s has no zones; install tzdata, or write UTC",
			      path_of("").s);
	return refuse(why, "unknown zone '%.*s'; write one such as " EXAMPLES,
		      word.len < 40 ? word.len : 40, word.start);
}

/* Reads +5, +05, +5:30 or +0530. Ahead of UTC is positive, as everywhere but in TZ. */
static bool scan_utc_offset(const char **text, struct zone *zone, struct text *why)
{
	char sign = **text, *end;
	size_t len = skip_mark(text, "+-") ? strspn(*text, DIGITS) : 0;
	long hours = strtol(*text, &end, 10), minutes = 0;

	if (len > 2) {
		minutes = hours % 100;
		hours /= 100;
	} else if (*end == ':' && strspn(end + 1, DIGITS) == 2) {
		minutes = strtol(end + 1, &end, 10);
	}
	if (!len || len > 4 || hours > 14 || minutes > 59)
		return refuse(why, "expected an offset of up to 14 hours, such as UTC+05:30");
	*text = skip_blanks(end);
	zone->spans[0].offset = (hours * 60 + minutes) * (sign == '-' ? -60 : 60);
	if (zone->spans[0].offset)
		snprintf(zone->name, sizeof(zone->name), "UTC%c%02ld:%02ld", sign, hours, minutes);
	return true;
}

bool scan_zone_name(const char **text, struct zone *zone, struct text *why)
{
	bool is_utc = skip_word(text, "UTC GMT UT Z");

	*zone = (struct zone){ .name = "UTC", .count = 1 };
	if (**text == '+' || **text == '-')
		return scan_utc_offset(text, zone, why);
	return is_utc || scan_place(text, zone, why);
}

/* Starts zdump with its output on @out. Returns zero or an errno. */
static int start_zdump(const struct zone *zone, int64_t from, int64_t to, int out, pid_t *pid)
{
	struct text range = textf("%lld,%lld", (long long)from, (long long)to);
	struct text path = path_of(zone->name);
	/*
	 * The calling program may reap zdump first, and then its status is lost. So zdump is
	 * also asked about UTC0, whose heading shows that the first answer is complete.
	 */
	char *const argv[] = { "zdump", "-i", "-t", range.s, path.s, "UTC0", NULL };
	char *const no_env[] = { NULL };
	posix_spawn_file_actions_t actions;
	int err = posix_spawn_file_actions_init(&actions);

	if (err)
		return err;
	err = posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO) ?:
	      posix_spawnp(pid, argv[0], &actions, NULL, argv, no_env);
	posix_spawn_file_actions_destroy(&actions);
	return err;
}

/* Reads hh, hhmm or hhmmss, with or without colons. */
static int64_t seconds_of(const char *text)
{
	int64_t seconds = 0;

	for (int64_t unit = 3600; unit && strspn(text, DIGITS) >= 2; unit /= 60) {
		seconds += ((text[0] - '0') * 10 + text[1] - '0') * unit;
		text += 2 + (text[2] == ':');
	}
	return seconds;
}

/* A line is "DATE TIME OFFSET ...", as clocks show them after a change, or "- - OFFSET ...". */
static bool add_span(struct zone *zone, char *line)
{
	const char *date = strsep(&line, "\t"), *time = strsep(&line, "\t"), *offset = line;
	struct tm day = {};
	struct span *span;

	if (zone->count == ZONE_SPANS_MAX || !offset || (*offset != '+' && *offset != '-') ||
	    (zone->count && !strptime(date, "%Y-%m-%d", &day)))
		return false;
	span = &zone->spans[zone->count++];
	span->offset = seconds_of(offset + 1) * (*offset == '-' ? -1 : 1);
	span->start = timegm(&day) + seconds_of(time) - span->offset;
	return true;
}

static bool read_spans(struct zone *zone, int in)
{
	char answer[64 * ZONE_SPANS_MAX], *rest = answer, *line;
	size_t len = 0;
	ssize_t got;

	while ((got = read(in, answer + len, sizeof(answer) - 1 - len))) {
		if (got > 0)
			len += got;
		else if (errno != EINTR)
			return false;
	}
	answer[len] = '\0';
	zone->count = 0;
	while ((line = strsep(&rest, "\n"))) {
		if (!strcmp(line, "TZ=\"UTC0\""))
			return zone->count;
		if (*line && strncmp(line, "TZ=", 3) != 0 && !add_span(zone, line))
			return false;
	}
	return false;
}

bool load_zone(struct zone *zone, int64_t from, int64_t to, struct text *why)
{
	int ends[2], err;
	bool whole;
	pid_t pid;

	if (!zone->in_tzdata)
		return true;
	if (pipe2(ends, O_CLOEXEC))
		return refuse(why, "cannot read the rules of %s: %s", zone->name, strerror(errno));
	err = start_zdump(zone, from, to, ends[1], &pid);
	close(ends[1]);
	whole = !err && read_spans(zone, ends[0]);
	close(ends[0]);
	if (err)
		return refuse(why, "cannot run zdump, which reads zones: %s; %s", strerror(err),
			      "put it on PATH, or write UTC");
	while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
		;
	return whole || refuse(why, "'zdump -i %s' did not list the zone's rules", zone->name);
}

int64_t unix_time_in(const struct zone *zone, int64_t shown)
{
	const struct span *span = &zone->spans[zone->count - 1];

	while (span > zone->spans && shown - span->offset < span->start)
		span--;
	return shown - span->offset;
}
