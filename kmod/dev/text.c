// SPDX-License-Identifier: GPL-2.0
/* The lines of text that a language with no ioctl writes to a gate. None of them blocks. */
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "client.h"
#include "compat.h"

/* The longest line, with its newline. */
#define LINE_SIZE	1024
/* A write of up to this many bytes is parsed on the stack. */
#define SHORT_WRITE	256

enum word {
	WORD_COST,
	WORD_KEY,
	WORD_PRIORITY,
	WORD_TIMEOUT,
	WORD_MS,
	WORD_LEASE,
	WORD_TRY,
	WORD_FAIL_FAST,
	WORD_TIMED,
	WORD_SINCE,
	WORD_UNUSED,
	WORD_OUTPUT,
	WORD_ID,
	WORD_REFUSED,
	WORD_LONGEST,
	WORD_LEFT,
	WORD_OF,
	WORD_FOR,
	WORD_STEADY,
	WORD_UNIT,
	WORD_NAME,
	WORDS
};

static const char *const word_names[WORDS] = {
	[WORD_COST] = "cost",
	[WORD_KEY] = "key",
	[WORD_PRIORITY] = "priority",
	[WORD_TIMEOUT] = "timeout_ms",
	[WORD_MS] = "ms",
	[WORD_LEASE] = "lease",
	[WORD_TRY] = "try",
	[WORD_FAIL_FAST] = "fail_fast",
	[WORD_TIMED] = "timed",
	[WORD_SINCE] = "since_ns",
	[WORD_UNUSED] = "unused",
	[WORD_OUTPUT] = "output",
	[WORD_ID] = "id",
	[WORD_REFUSED] = "refused",
	[WORD_LONGEST] = "longest_ms",
	[WORD_LEFT] = "left",
	[WORD_OF] = "of",
	[WORD_FOR] = "for_ms",
	[WORD_STEADY] = "steady",
	[WORD_UNIT] = "unit",
	[WORD_NAME] = "name",
};

/* The word "left" begins an allowance, and each of these may then come once for it. */
#define ALLOWANCE_WORDS	(BIT(WORD_OF) | BIT(WORD_FOR) | BIT(WORD_STEADY) | BIT(WORD_UNIT) | \
			 BIT(WORD_NAME))

static const char *const unit_names[] = {
	[0] = "cost",
	[LEAKY_LIMIT_REQUESTS] = "requests",
	[LEAKY_LIMIT_OUTPUT] = "output",
};

static const char *const priority_names[LEAKY_PRIORITIES] = {
	[LEAKY_PRIORITY_NORMAL] = "normal",
	[LEAKY_PRIORITY_HIGH] = "high",
	[LEAKY_PRIORITY_LOW] = "low",
};

/* What one line says after its verb. */
struct words {
	bool first;		/* It is the first line of its write, so its error is returned. */
	u64 id;
	unsigned long given;	/* This has the bit of each word that was there. */
	bool too_costly;	/* A size was past 32 bits, and is kept as the most that fits. */
	u32 cost, output;
	u32 priority;
	u32 flags;
	u64 ns;
	u64 since;
	struct leaky_key_copy key;
	struct leaky_follow *reply;	/* Only a line that follows has this. */
};

struct verb {
	const char *name;
	int (*run)(struct leaky_client *client, struct words *said);
	unsigned long allowed, required;	/* These have a bit for each word. */
	bool has_id;
	u32 min_cost;
};

/* A carriage return is a blank, so that lines may end as they do on Windows. */
static bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

/* Returns the next word, or NULL after the last. */
static char *next_word(char **rest)
{
	char *word = *rest, *end;

	while (is_blank(*word))
		word++;
	if (!*word)
		return NULL;

	for (end = word; *end && !is_blank(*end); end++)
		;
	*rest = *end ? end + 1 : end;
	*end = '\0';
	return word;
}

/* kstrtou64() alone would take a sign. */
static int parse_number(const char *text, u64 *number)
{
	return text && !text[strspn(text, "0123456789")] ? kstrtou64(text, 10, number) : -EINVAL;
}

/* A number that is too large counts as the largest, so that a hold or a charge is not lost. */
static int parse_amount(const char *text, u64 *number)
{
	int err = parse_number(text, number);

	if (err != -ERANGE)
		return err;
	*number = U64_MAX;
	return 0;
}

static int parse_flag(struct words *said, const char *value, u32 flag)
{
	said->flags |= flag;
	return value ? -EINVAL : 0;
}

static int parse_size(struct words *said, const char *value, u32 *size)
{
	u64 number = 0;
	int err = parse_amount(value, &number);

	*size = min_t(u64, number, U32_MAX);
	said->too_costly |= number > U32_MAX;
	return err;
}

static int parse_ms(const char *value, u64 *ns)
{
	u64 ms = 0;
	int err = parse_amount(value, &ms);

	*ns = min_t(u64, ms, LEAKY_NEVER / NSEC_PER_MSEC) * NSEC_PER_MSEC;
	return err;
}

/* Ends the allowance that the words so far have described, if there is one. */
static int end_allowance(struct words *said)
{
	struct leaky_follow *reply = said->reply;

	if (!reply->count)
		return 0;
	if (said->given & BIT(WORD_STEADY))
		reply->allowances[reply->count - 1].steady_ns =
			reply->allowances[reply->count - 1].ends_ns;
	return said->given & BIT(WORD_FOR) ? 0 : -EINVAL;
}

static int begin_allowance(struct words *said, const char *left)
{
	struct leaky_allowance *allowance;

	if (end_allowance(said) || said->reply->count == LEAKY_ALLOWANCES_MAX)
		return -EINVAL;

	said->given &= ~(ALLOWANCE_WORDS | BIT(WORD_LEFT));
	allowance = &said->reply->allowances[said->reply->count++];
	allowance->unit = LEAKY_LIMIT_REQUESTS;
	return parse_amount(left, &allowance->left);
}

/* @word is one of ALLOWANCE_WORDS. */
static int parse_allowance(struct words *said, enum word word, const char *value)
{
	struct leaky_allowance *allowance;
	struct leaky_key_copy name;

	if (!said->reply->count)
		return -EINVAL;

	allowance = &said->reply->allowances[said->reply->count - 1];
	if (word == WORD_OF)
		return parse_amount(value, &allowance->of);
	if (word == WORD_FOR)
		return parse_ms(value, &allowance->ends_ns);
	if (word == WORD_STEADY)
		return parse_flag(said, value, 0);
	if (word == WORD_UNIT) {
		/* The line refuses the number that stands for an unknown name. */
		allowance->unit = match_string(unit_names, ARRAY_SIZE(unit_names), value ?: "");
		return 0;
	}

	if (leaky_key_from_text(&name, value ?: "") || name.name.len >= sizeof(allowance->name))
		return -EINVAL;
	memcpy(allowance->name, name.bytes, name.name.len);
	return 0;
}

/* @value is what followed an equals sign, or NULL if there was none. */
static int parse_value(struct words *said, enum word word, char *value)
{
	int ret = -EINVAL;

	switch (word) {
	case WORD_COST:
		return parse_size(said, value, &said->cost);
	case WORD_OUTPUT:
		said->flags |= LEAKY_OUTPUT;
		return parse_size(said, value, &said->output);
	case WORD_KEY:
		return leaky_key_from_text(&said->key, value ?: "");
	case WORD_PRIORITY:
		ret = match_string(priority_names, LEAKY_PRIORITIES, value ?: "");
		said->priority = ret;
		break;
	case WORD_TIMEOUT:
	case WORD_MS:
		return parse_ms(value, &said->ns);
	case WORD_LEASE:
		return parse_flag(said, value, LEAKY_LEASE);
	case WORD_TRY:
		return parse_flag(said, value, LEAKY_TRY);
	case WORD_FAIL_FAST:
		return parse_flag(said, value, LEAKY_FAIL_FAST);
	case WORD_TIMED:
	case WORD_UNUSED:
	case WORD_REFUSED:
		return parse_flag(said, value, 0);
	case WORD_SINCE:
		return parse_number(value, &said->since);
	case WORD_ID:
		return parse_number(value, &said->id);
	case WORD_LONGEST:
		return parse_ms(value, &said->reply->longest_ns);
	case WORD_LEFT:
		return begin_allowance(said, value);
	case WORD_OF:
	case WORD_FOR:
	case WORD_STEADY:
	case WORD_UNIT:
	case WORD_NAME:
		return parse_allowance(said, word, value);
	case WORDS:
		break;
	}
	return min(ret, 0);
}

static int parse_words(struct words *said, const struct verb *verb, char *rest)
{
	int word, err = verb->has_id ? parse_number(next_word(&rest), &said->id) : 0;
	char *value;

	while (!err && (value = next_word(&rest))) {
		word = match_string(word_names, WORDS, strsep(&value, "="));
		if (word < 0 || !(verb->allowed & BIT(word)) || said->given & BIT(word))
			return -EINVAL;
		said->given |= BIT(word);
		err = parse_value(said, word, value);
	}
	if (!err && (verb->required & ~said->given || said->cost < verb->min_cost))
		return -EINVAL;
	return err;
}

static int run_ask(struct leaky_client *client, struct words *said)
{
	struct leaky_terms terms = {
		.flags = said->flags,
		.cost = said->cost,
		.output = said->output,
		.priority = said->priority,
		.deadline = said->ns ? ktime_get_boottime_ns() + said->ns : LEAKY_NEVER,
	};
	struct leaky_entry entry = {};
	int err;

	if (said->too_costly)
		return -ERANGE;

	/* A timeout of zero only tries, as it does everywhere else. */
	if (said->given & BIT(WORD_TIMEOUT) && !said->ns)
		terms.flags |= LEAKY_TRY;
	err = leaky_prepare_with_key(client->bucket, &entry, &terms, &said->key);
	if (err)
		return err;

	if (said->since) {
		entry.waiter.since = leaky_moment_from_user(said->since);
		if (entry.waiter.since > ktime_get_boottime_ns())
			return -EINVAL;
	}
	/* Mark the client as using text first, since that decides how the answer is read. */
	return leaky_client_use(client, LEAKY_USES_TEXT) ?:
	       leaky_job_ask(client, &entry, said->id, said->given & BIT(WORD_TIMED));
}

/* Gives up a place or a lease, and returns -ECANCELED if that lease had been revoked. */
static int give_up(struct leaky_client *client, u64 id, bool can_tell)
{
	int err = leaky_job_cancel(client, id);

	if (err == -EALREADY)
		err = leaky_job_finish(client, id, LEAKY_AS_ASKED, can_tell);
	/* These mean that the id has no place or lease any more. */
	return err == -ENOENT || err == -ENODEV ? 0 : err;
}

static int run_cancel(struct leaky_client *client, struct words *said)
{
	int err = give_up(client, said->id, true);

	/* An earlier finish failed with -ERANGE, unreported, and so kept the lease. */
	if (err == -ERANGE)
		err = give_up(client, said->id, true);
	return err == -ECANCELED ? 0 : err;
}

static int run_done(struct leaky_client *client, struct words *said)
{
	struct leaky_finish how = { .cost = said->cost, .output = said->output };
	int err;

	if (!said->given)
		return give_up(client, said->id, said->first);
	if (said->given & BIT(WORD_UNUSED) && said->given != BIT(WORD_UNUSED))
		return -EINVAL;

	how.flags = (said->given & BIT(WORD_COST) ? LEAKY_FINISH_COST : 0) |
		    (said->given & BIT(WORD_OUTPUT) ? LEAKY_FINISH_OUTPUT : 0) |
		    (said->given & BIT(WORD_UNUSED) ? LEAKY_FINISH_UNUSED : 0);
	err = leaky_job_finish(client, said->id, &how, said->first);
	if (said->too_costly && (!err || err == -ENOENT))
		return -ERANGE;
	return err == -ENODEV ? -ENOENT : err;
}

static int run_hold(struct leaky_client *client, struct words *said)
{
	return leaky_bucket_hold(client->bucket, leaky_key_or_null(&said->key), said->ns,
				 task_tgid(current));
}

static int run_follow(struct leaky_client *client, struct words *said)
{
	struct leaky_follow *reply = said->reply;

	if (end_allowance(said))
		return -EINVAL;

	reply->id = said->id;
	reply->flags = said->given & BIT(WORD_REFUSED) ? LEAKY_FOLLOW_REFUSED : 0;
	reply->retry_ns = said->ns;
	if (said->given & BIT(WORD_ID))
		return said->key.name.len ? -EINVAL : leaky_job_follow(client, reply);
	return leaky_bucket_follow(client->bucket, leaky_key_or_null(&said->key), reply,
				   GFP_KERNEL);
}

#define ASK_WORDS	(BIT(WORD_COST) | BIT(WORD_KEY) | BIT(WORD_PRIORITY) | BIT(WORD_TIMEOUT) | \
			 BIT(WORD_LEASE) | BIT(WORD_TRY) | BIT(WORD_FAIL_FAST) | \
			 BIT(WORD_TIMED) | BIT(WORD_SINCE) | BIT(WORD_OUTPUT))
#define DONE_WORDS	(BIT(WORD_COST) | BIT(WORD_OUTPUT) | BIT(WORD_UNUSED))
#define FOLLOW_WORDS	(BIT(WORD_ID) | BIT(WORD_KEY) | BIT(WORD_REFUSED) | BIT(WORD_MS) | \
			 BIT(WORD_LONGEST) | BIT(WORD_LEFT) | ALLOWANCE_WORDS)

static const struct verb verbs[] = {
	{ "ask", run_ask, .allowed = ASK_WORDS, .has_id = true, .min_cost = 1 },
	{ "done", run_done, .allowed = DONE_WORDS, .has_id = true },
	{ "cancel", run_cancel, .has_id = true },
	{ "hold", run_hold, .allowed = BIT(WORD_MS) | BIT(WORD_KEY), .required = BIT(WORD_MS) },
	{ "follow", run_follow, .allowed = FOLLOW_WORDS },
};

static const struct verb *find_verb(const char *name)
{
	const struct verb *verb;

	for (verb = verbs; name && verb < verbs + ARRAY_SIZE(verbs); verb++)
		if (!strcmp(verb->name, name))
			return verb;
	return NULL;
}

static noinline_for_stack int run_line(struct file *file, char *line, bool first)
{
	const struct verb *verb = find_verb(next_word(&line));
	struct leaky_client *client = file->private_data;
	struct words said = { .first = first, .cost = 1 };
	struct leaky_follow reply __uninitialized;
	int err;

	if (verb && verb->run == run_follow)
		said.reply = memset(&reply, 0, sizeof(reply));
	err = verb ? parse_words(&said, verb, line) : -EINVAL;
	if (err)
		return err;
	if (verb->has_id && !(file->f_mode & FMODE_READ))
		return -EBADF;
	if (leaky_client_uses_ioctls(client))
		return -EINVAL;

	/* Only a line that is accepted marks the client as using text. */
	err = verb->run(client, &said);
	if (!err)
		leaky_client_use(client, LEAKY_USES_TEXT);
	return err;
}

/* Takes one line from @from into @line, and returns its length with the newline. */
static ssize_t take_line(char *line, size_t size, struct iov_iter *from)
{
	size_t wanted = min(iov_iter_count(from), size);
	size_t copied = copy_from_iter(line, wanted, from), len;
	char *end = memchr(line, '\n', copied);

	if (!end)
		return copied < wanted ? -EFAULT : -EINVAL;

	*end = '\0';
	len = end - line + 1;
	iov_iter_revert(from, copied - len);
	return strlen(line) + 1 == len ? len : -EINVAL;
}

/* A line that fails ends the write, and gives the error only if it is the first. */
ssize_t leaky_text_write(struct file *file, struct iov_iter *from)
{
	size_t size = min_t(size_t, iov_iter_count(from), LINE_SIZE);
	char on_stack[SHORT_WRITE] __uninitialized;
	ssize_t len, written = 0;
	char *line;
	int err;

	line = size <= sizeof(on_stack) ? on_stack : kmalloc(size, GFP_KERNEL_ACCOUNT);
	if (!line)
		return -ENOMEM;

	do {
		len = take_line(line, size, from);
		err = len < 0 ? len : run_line(file, line, !written);
		if (!err)
			written += len;
		cond_resched();
	} while (!err && iov_iter_count(from) && !fatal_signal_pending(current));

	if (line != on_stack)
		kfree(line);
	return written ?: err;
}
