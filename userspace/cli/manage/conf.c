// SPDX-License-Identifier: MIT
/* Reading the configuration file. */
#include <errno.h>
#include <search.h>
#include <string.h>

#include "manage.h"

#define CONF_SIZE_MAX	(16 << 20)
#define WORDS_MAX	128

const struct syntax conf_syntax = {
	.accepts = { [OPT_KEY] = true },
	.scopes = SCOPE_ALL,
	.in_file = true,
	.operands = { "NAME" },
};

struct seen_name {
	unsigned int line;
	char name[];	/* This is as it is quoted in a message, with the key if there is one. */
};

/* A byte-order mark counts as a blank on any line, since files get concatenated. */
static bool at_end_of_line(const char *text)
{
	text = skip_blanks(text);
	return !*text || *text == '#';
}

/* Ends the word at *@text, dropping quotes as a shell would, and moves past it. */
static bool cut_word(char **text, struct text *why)
{
	char *in = *text, *out = in;
	char quote = 0;

	for (; *in && (quote || !blank_len(in)); in++) {
		if (*in == quote)
			quote = 0;
		else if (!quote && (*in == '"' || *in == '\''))
			quote = *in;
		else
			*out++ = *in;
	}
	*text = in + blank_len(in);
	*out = '\0';
	return !quote || refuse(why, "a quote is not closed");
}

static bool split(char *line, char *words[WORDS_MAX], struct text *why)
{
	for (int count = 0; !at_end_of_line(line); count++) {
		if (count == WORDS_MAX)
			return refuse(why, "too many words");
		line += skip_blanks(line) - line;
		words[count] = line;
		if (!cut_word(&line, why))
			return false;
	}
	return true;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct seen_name *)a)->name, ((const struct seen_name *)b)->name);
}

static bool check_unique(struct conf_reader *reader, const struct conf_entry *entry,
			 struct text *why)
{
	struct text name = textf("'%s'", entry->spec.create.name);
	struct seen_name *seen, **found;

	if (entry->key.len)
		append(&name, " with key '%s'", key_text(&entry->key).s);
	seen = allocated(malloc(sizeof(*seen) + strlen(name.s) + 1));
	memcpy(seen->name, name.s, strlen(name.s) + 1);
	seen->line = reader->line;
	found = allocated(tsearch(seen, &reader->names, compare_names));
	if (*found == seen)
		return true;
	free(seen);
	return refuse(why, "%s is already on line %u", name.s, (*found)->line);
}

/* Word processors and web pages put these in place of quotes and dashes. */
static bool has_typographic_mark(const char *line)
{
	static const char *const marks[] = { "\u2018", "\u201c", "\u201e", "\u2013", "\u2014" };

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if (memmem(line, strcspn(line, "#"), marks[i], strlen(marks[i])))
			return true;
	return false;
}

/* Finds, even in a bad line, which bucket and key it was meant for. */
static void find_subject(char *const *word, struct conf_entry *entry)
{
	const char *key = "";
	struct text ignored;

	for (; *word; word++) {
		bool has_value = **word == '-' && !strchr(*word, '=') && word[1] && *word[1] != '-';

		if (!strncmp(*word, "--key=", strlen("--key=")))
			key = *word + strlen("--key=");
		else if (!strcmp(*word, "--key") && has_value)
			key = word[1];
		else if (!entry->spec.create.name[0])
			set_bucket_name(&entry->spec, *word, &ignored);
		word += has_value;
	}
	if (!parse_key(key, &entry->key, &ignored))
		entry->key = (struct key){};
}

static bool parse_line(struct conf_reader *reader, char *line, struct conf_entry *entry,
		       struct text *why)
{
	char *argv[WORDS_MAX + 2] = { "leaky.conf" }, **words = argv + 1;
	bool typographic = has_typographic_mark(line);
	bool whole = split(line, words, why);
	bool has_verb = words[1] && !strcmp(words[0], "leaky") && is_word(words[1], "create set");
	struct options opts;

	find_subject(has_verb ? words + 2 : words, entry);
	if (!whole)
		return false;
	if (has_verb)
		return refuse(why, "leave out 'leaky %s'; start with the bucket's name", words[1]);
	if (!parse_options(argv, &conf_syntax, &opts, why)) {
		if (typographic)
			append(why, "; retype curly quotes and long dashes as plain ones");
		return false;
	}
	entry->spec = opts.bucket;
	entry->key = opts.key;
	if (!opts.key.len)
		return check_new_bucket(&opts.bucket, why) && check_unique(reader, entry, why);
	return check_key_spec(&opts.bucket, why) && check_bursts_placed(&opts.bucket, why) &&
	       check_unique(reader, entry, why);
}

bool next_entry(struct conf_reader *reader, struct conf_entry *entry, struct text *why)
{
	while (reader->next < reader->end) {
		char *line = reader->next, *stop = line;

		while (stop < reader->end && *stop != '\r' && *stop != '\n')
			stop++;
		*entry = (struct conf_entry){ .line = ++reader->line };
		reader->next = stop + (strncmp(stop, "\r\n", 2) ? 1 : 2);
		*stop = '\0';
		if (line + strlen(line) < stop) {
			*why = textf("a NUL byte, as in UTF-16; save it as UTF-8");
			return true;
		}
		if (!at_end_of_line(line)) {
			entry->valid = parse_line(reader, line, entry, why);
			return true;
		}
	}
	return false;
}

void start_conf(struct conf_reader *reader, char *text, size_t len)
{
	*reader = (struct conf_reader){ .text = text, .next = text, .end = text + len };
}

int open_conf(struct conf_reader *reader, const char *path)
{
	FILE *file = strcmp(path, "-") ? fopen(path, "re") : stdin;
	size_t len;
	char *text;
	int err;

	if (!file)
		return -errno;
	text = allocated(malloc(CONF_SIZE_MAX + 1));
	len = fread(text, 1, CONF_SIZE_MAX + 1, file);
	err = ferror(file) ? -errno : 0;
	fclose(file);
	if (err || len > CONF_SIZE_MAX) {
		free(text);
		return err ?: -EFBIG;
	}
	text[len] = '\0';
	start_conf(reader, text, len);
	return 0;
}

void close_conf(struct conf_reader *reader)
{
	tdestroy(reader->names, free);
	free(reader->text);
}

struct bucket_spec whole_bucket(const struct bucket_spec *spec, gid_t default_gid)
{
	struct bucket_spec whole = *spec;
	struct leaky_create *create = &whole.create;

	fill_defaults(&whole);
	create->mode = create->mode ?: DEFAULT_MODE;
	create->gid = spec->group ? create->gid : default_gid;
	create->flags |= LEAKY_CREATE_GID;
	return whole;
}
