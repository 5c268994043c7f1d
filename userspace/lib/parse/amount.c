// SPDX-License-Identifier: MIT
/*
 * Limits as services and other limiters state them. Each is a number, then an
 * optional multiple, then optionally what is counted, then the window:
 *
 *	200 k tokens / min	100 requests per 15 minutes	60 rpm
 */
#include <string.h>

#include "parse.h"

#define PER		"per every each in within a an"
#define EXPECTED	"expected AMOUNT/TIME, such as 10/s or, in quotes, '10 per minute'"

/* A word that says what is counted, or how long the window is, or both. */
struct term {
	const char *names;
	uint32_t flags;
	uint64_t window_ns;
};

/*
 * Only a word that can mean nothing but a request ignores cost. One request may
 * carry many messages, so those count cost, which is 1 unless a caller says more.
 */
static const struct term nouns[] = {
	{ "r req reqs request requests call calls query queries hit hits attempt attempts times",
	  LEAKY_LIMIT_REQUESTS, 0 },
	{ "token tokens tok point points pts credit credits unit units weight cost", 0, 0 },
	{ "byte bytes char chars character characters item items record records row rows", 0, 0 },
	{ "message messages msg msgs email emails sms event events packet packets", 0, 0 },
	{ "operation operations op ops transaction transactions order orders", 0, 0 },
	{ "read reads write writes job jobs task tasks page pages image images", 0, 0 },
	{ "rps qps", LEAKY_LIMIT_REQUESTS, LEAKY_SEC },
	{ "rpm qpm", LEAKY_LIMIT_REQUESTS, MINUTE_NS },
	{ "rph qph", LEAKY_LIMIT_REQUESTS, HOUR_NS },
	{ "rpd qpd", LEAKY_LIMIT_REQUESTS, DAY_NS },
	{ "tps", 0, LEAKY_SEC },
	{ "tpm itpm", 0, MINUTE_NS },
	{ "otpm", LEAKY_LIMIT_OUTPUT, MINUTE_NS },
	{ "tph", 0, HOUR_NS },
	{ "tpd", 0, DAY_NS },
	{}
};

static const struct term adverbs[] = {
	{ "hourly", 0, HOUR_NS },
	{ "daily", 0, DAY_NS },
	{ "weekly", 0, WEEK_NS },
	{}
};

/* One limit as it was written. */
struct statement {
	struct decimal number;
	uint64_t multiple;
	uint32_t flags;
	uint64_t window_ns;
};

static const struct term *find_term(struct word word, const struct term *term)
{
	while (term->names && !is_one_of(word, term->names))
		term++;
	return term->names ? term : NULL;
}

/* Returns the multiple that starts a word such as "k" or "kreq", or else an empty word. */
static struct word leading_multiple(struct word word)
{
	/* A slip such as "ttokens" must not multiply by a trillion. */
	if (word.len > 1 && is_one_of((struct word){ word.start, 2 }, "tt"))
		return (struct word){ word.start, 0 };
	for (int len = 0; len <= word.len; len++) {
		struct word head = { word.start, len }, tail = { word.start + len, word.len - len };

		if ((!len || is_multiple(head)) && (!tail.len || find_term(tail, nouns)))
			return head;
	}
	return (struct word){ word.start, 0 };
}

static bool starts_window(struct word word)
{
	return !word.len || is_one_of(word, PER " monthly yearly") || find_term(word, adverbs);
}

static bool refuse_noun(struct word word, struct text *why)
{
	if (is_one_of(word, "bit bits kbit mbit gbit bps kbps mbps gbps"))
		return refuse(why, "bits and bytes are easily confused; write bytes, as in 1MB/s");
	if (is_one_of(word, "concurrent simultaneous parallel"))
		return refuse(why, "that is not an amount per time; use --max-active");
	if (is_time_unit(word))
		return refuse(why, EXPECTED);
	return refuse(why, "unknown word '%.*s'; %s", word.len < 40 ? word.len : 40, word.start,
		      "write 10req/s to count requests, or 10/s or 10k/s to count cost");
}

/* Reads what comes between the number and the window. */
static bool scan_counted(const char **text, struct statement *limit, struct text *why)
{
	struct word multiple = leading_multiple(peek_word(*text));
	const struct term *noun;
	struct word word;

	if (!size_of_multiple(multiple, &limit->multiple, why))
		return false;
	*text = skip_blanks(*text + multiple.len);
	if (skip_word(text, "output"))
		limit->flags = LEAKY_LIMIT_OUTPUT;
	else
		skip_word(text, "api http input");
	if (starts_window(peek_word(*text)))
		return true;
	word = scan_word(text);
	noun = find_term(word, nouns);
	if (!noun)
		return refuse_noun(word, why);
	/* A stored leaky.conf may have "1Breq", which means one request. */
	if (is_one_of(multiple, "B") &&
	    !(noun->flags == LEAKY_LIMIT_REQUESTS && word.start == multiple.start + 1))
		return refuse(why, "B may mean bytes or billions; write G for billions");
	limit->flags = noun->flags ?: limit->flags;
	limit->window_ns = noun->window_ns;
	return true;
}

/* Reads the time after a slash or a word such as "per". */
static bool scan_length(const char **text, uint64_t *ns, struct text *why)
{
	bool read;

	while (skip_word(text, "a an any rolling sliding"))
		;
	if (peek_word(*text).len)
		read = size_of_time_unit(scan_word(text), ns, why);
	else if (**text)
		read = scan_time(text, MUST_BE_EXACT, ns, why);
	else
		read = refuse(why, "the time is missing; write it as in 5/s or '5 per minute'");
	skip_word(text, "window period interval");
	return read;
}

static bool scan_window(const char **text, uint64_t *ns, struct text *why)
{
	const struct term *adverb = find_term(peek_word(*text), adverbs);

	if (adverb) {
		*ns = adverb->window_ns;
		return scan_word(text).len;
	}
	/* The RateLimit-Policy header says "100;w=60". */
	if (!strncmp(*text, ";w=", 3)) {
		*text += 3;
		return scan_time(text, MUST_BE_EXACT, ns, why);
	}
	if (skip_mark(text, "/") || skip_word(text, PER) ||
	    is_one_of(peek_word(*text), "monthly yearly"))
		return scan_length(text, ns, why);
	if (starts_number(*text))
		return refuse(why, "a space splits the number; write it as in 10000/h");
	return refuse(why, EXPECTED);
}

/* Only a quota can be for a month, since only a quota can follow a calendar. */
static bool scan_month(const char **text, uint64_t *ns)
{
	const char *rest = *text;

	if (!skip_word(&rest, "monthly")) {
		if (!skip_mark(&rest, "/") && !skip_word(&rest, PER))
			return false;
		skip_word(&rest, "a");
		skip_mark(&rest, "1");
		skip_word(&rest, "calendar");
		if (!skip_word(&rest, "mo month"))
			return false;
	}
	*text = rest;
	*ns = MONTH_NS;
	return true;
}

static bool scan_statement(const char **text, enum leaky_kind kind, struct statement *limit,
			   struct text *why)
{
	*limit = (struct statement){ .multiple = 1 };
	if (!starts_number(*text))
		return refuse(why, EXPECTED);
	if (!scan_decimal(text, &limit->number, why))
		return false;
	/* Some limiters write "1000-H". */
	if (*limit->number.end == '-' && is_time_unit(peek_word(*text)))
		return scan_length(text, &limit->window_ns, why);
	if (!scan_counted(text, limit, why))
		return false;
	return limit->window_ns || (kind == LEAKY_QUOTA && scan_month(text, &limit->window_ns)) ||
	       scan_window(text, &limit->window_ns, why);
}

/* Finds the amount as a fraction in lowest terms, so that 0.5/s can become 1/2s. */
static bool find_fraction(struct statement limit, uint64_t *amount, uint64_t *divisor)
{
	enum product product;
	uint64_t common;

	*divisor = 1;
	while ((product = multiply(limit.number, limit.multiple, amount)) == PRODUCT_ROUNDED_UP) {
		if (__builtin_mul_overflow(*divisor, 10, divisor))
			return false;
		limit.number.whole_digits++;
	}
	if (product == PRODUCT_TOO_LARGE)
		return false;
	common = gcd(*amount, *divisor);
	*amount /= common;
	*divisor /= common;
	return true;
}

static bool make_limit(const struct statement *stated, struct leaky_limit *limit, struct text *why)
{
	uint64_t amount, divisor;

	if (!find_fraction(*stated, &amount, &divisor))
		return refuse(why, "the amount is too large, or has too many digits");
	if (!amount)
		return refuse(why, "the amount must be above zero");
	if (!stated->window_ns || stated->window_ns > LEAKY_WINDOW_MAX)
		return refuse(why, "the time must be from 1ns to 366d");
	/* 2.5/s and 5/2s are the same rate, but not the same quota. */
	if (divisor != 1 && limit->kind == LEAKY_QUOTA)
		return refuse(why, "a quota's amount must be whole; write 5/2s, or use --rate");
	if (divisor > LEAKY_WINDOW_MAX / stated->window_ns)
		return refuse(why, "too fine a fraction; write whole numbers, such as 1/3s");
	if (amount > LEAKY_AMOUNT_MAX)
		return refuse(why, "the amount must be at most 2^48");
	limit->flags = stated->flags;
	limit->amount = amount;
	limit->window_ns = stated->window_ns * divisor;
	return true;
}

/* Moves past what separates one limit from the next, or ends the last. */
static bool scan_separator(const char **text, struct text *why)
{
	bool separated;

	if (!starts_number(*text))
		skip_mark(text, ".");
	separated = skip_mark(text, ";,|");
	separated |= skip_word(text, "and");
	if (is_one_of(peek_word(*text), "burst bursts"))
		return refuse(why, "give the burst apart, as in --rate 10/s --burst 20");
	if (separated)
		return true;
	if (starts_number(*text))
		return refuse(why, "separate limits with a semicolon, as in '10/s; 100/min'");
	if (**text == '/' || is_one_of(peek_word(*text), "per"))
		return refuse(why, "a limit has one time, for all callers; leave out '%.40s'",
			      *text);
	return expect_end(*text, why);
}

bool parse_limits(const char *text, enum leaky_kind kind, struct leaky_settings *settings,
		  struct text *why)
{
	text = skip_blanks(text);
	do {
		struct leaky_limit limit = { .kind = kind };
		struct statement stated;

		if (!scan_statement(&text, kind, &stated, why) ||
		    !make_limit(&stated, &limit, why) || !scan_separator(&text, why) ||
		    !add_limit(settings, &limit, why))
			return false;
	} while (*text);
	return true;
}

bool parse_amount(const char *text, struct leaky_limit *use, struct text *why)
{
	struct statement stated = {};
	uint64_t amount;

	text = skip_blanks(text);
	if (!scan_decimal(&text, &stated.number, why) || !scan_counted(&text, &stated, why) ||
	    *text || stated.window_ns)
		return refuse(why, "expected a cost such as 400 or 20k, or requests as in 400req");
	if (multiply(stated.number, stated.multiple, &amount) != PRODUCT_EXACT ||
	    amount > UINT32_MAX)
		return refuse(why, "must be a whole number up to %u", UINT32_MAX);
	*use = (struct leaky_limit){ .flags = stated.flags, .amount = amount };
	return true;
}
