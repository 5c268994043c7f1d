// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "conf.h"

#define BOM		"\xef\xbb\xbf"
#define BLANKS		" \t\f\v"
#define WORDS_MAX	64

/* Ends the word at *@text, dropping quotes as a shell would, and moves past it. */
static const char *cut_word(char **text)
{
	char *in = *text, *out = in;
	char quote = 0;

	for (; *in && (quote || !strchr(BLANKS, *in)); in++) {
		if (*in == quote)
			quote = 0;
		else if (!quote && (*in == '"' || *in == '\''))
			quote = *in;
		else
			*out++ = *in;
	}
	*text = *in ? in + 1 : in;
	*out = '\0';
	return quote ? "a quote is not closed" : NULL;
}

static const char *split(char *line, char **words, int *count)
{
	const char *why = NULL;

	while (!why) {
		line += strspn(line, BLANKS);
		if (!*line || *line == '#')
			break;
		if (*count == WORDS_MAX)
			return "too many words";
		words[(*count)++] = line;
		why = cut_word(&line);
	}
	return why;
}

const struct conf_entry *find_entry(const struct conf *conf, const char *name)
{
	for (size_t i = 0; i < conf->count; i++)
		if (conf->entries[i].valid && !strcmp(conf->entries[i].opts.bucket.name, name))
			return &conf->entries[i];
	return NULL;
}

static void parse_words(const struct conf *conf, int count, char **words, struct conf_entry *entry)
{
	static const struct syntax syntax = { .options = CREATE_OPTIONS, .operands = { "NAME" } };
	struct options *opts = &entry->opts;
	bool parsed = parse_options(count, words, &syntax, opts);
	const struct conf_entry *earlier = find_entry(conf, opts->bucket.name);
	const char *why = check_new_bucket(opts);

	opts->operands = NULL;
	if (!parsed)
		return;
	if (why)
		opts->error = textf("%s", why);
	else if (earlier)
		opts->error = textf("'%s' is already on line %u", opts->bucket.name, earlier->line);
	else
		entry->valid = true;
}

/* Returns whether the line says anything. */
static bool parse_line(const struct conf *conf, char *line, struct conf_entry *entry)
{
	char *words[WORDS_MAX + 1] = { "create" };
	int count = 1;
	const char *why;

	/* Not only on the first line, since files get concatenated. */
	if (!strncmp(line, BOM, strlen(BOM)))
		line += strlen(BOM);
	why = split(line, words, &count);
	if (count > 2 && !strcmp(words[1], "leaky") && !strcmp(words[2], "create"))
		why = "leave out 'leaky create'; a line starts with the bucket's name";
	if (why)
		entry->opts.error = textf("%s", why);
	else if (count > 1)
		parse_words(conf, count, words, entry);
	return count > 1;
}

static bool add_entry(struct conf *conf, const struct conf_entry *entry)
{
	struct conf_entry *entries = reallocarray(conf->entries, conf->count + 1, sizeof(*entry));

	if (!entries)
		return false;
	entries[conf->count++] = *entry;
	conf->entries = entries;
	return true;
}

bool parse_conf(char *text, size_t len, struct conf *conf)
{
	const char *end = text + len;

	*conf = (struct conf){};
	for (unsigned int number = 1; text < end; number++) {
		struct conf_entry entry = { .line = number };
		char *line = text, *stop = text + strcspn(text, "\r\n");

		if (!*stop && stop < end) {
			entry.opts.error = textf("a NUL byte, as in UTF-16; save it as UTF-8");
			return add_entry(conf, &entry);
		}
		text = stop + (strncmp(stop, "\r\n", 2) ? 1 : 2);
		*stop = '\0';
		if (parse_line(conf, line, &entry) && !add_entry(conf, &entry))
			return false;
	}
	return true;
}
