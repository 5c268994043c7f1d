// SPDX-License-Identifier: MIT
/* The verbs hold, resume, reset and charge. */
#include <errno.h>

#include "manage.h"

int verb_hold(struct options *opts)
{
	struct bucket bucket;
	struct text why;
	uint64_t ns, most;
	int fd, err;

	if (!parse_delay(opts->operands[1], wall_clock_ns(), &ns, &why))
		return misuse("hold '%s': %s", opts->operands[1], why.s);
	fd = open_and_look(opts->bucket.create.name, &opts->key, &bucket);
	if (fd < 0)
		return EXIT_FAILURE;
	/* The module of release 1.1 would refuse a longer hold, rather than shorten it. */
	most = bucket.info.settings.max_stall_ns;
	err = leaky_hold_key(fd, key_bytes(&opts->key), opts->key.len, ns < most ? ns : most);
	if (!err && ns > most)
		return fail("%s: held for only %s, as %s is past its max-stall; %s", bucket.name,
			    time_text(most).s, rough_time(ns).s,
			    "raise --max-stall to hold for longer");
	return report_control(fd, "hold", err);
}

int verb_resume(struct options *opts)
{
	const struct key *key = &opts->key;
	struct bucket bucket;
	int fd = open_and_look(opts->bucket.create.name, key, &bucket);

	if (fd < 0)
		return EXIT_FAILURE;
	if (key->len)
		return report_control(fd, "resume", leaky_resume_key(fd, key->name, key->len));
	if (report_control(fd, "resume", leaky_resume(fd)))
		return EXIT_FAILURE;
	point_to_fleet(&bucket.info, "resume");
	return 0;
}

int verb_reset(struct options *opts)
{
	struct bucket bucket;
	int fd = open_and_look(opts->bucket.create.name, &opts->key, &bucket);

	if (fd < 0 || report_control(fd, "reset", leaky_reset(fd)))
		return EXIT_FAILURE;
	point_to_fleet(&bucket.info, "reset");
	return 0;
}

/* Refuses a charge that no limit would count, and says what was probably meant. */
static int check_counted(int fd, const struct leaky_info *info, const struct key *key,
			 const struct leaky_limit *use)
{
	struct text cure = textf("it needs a rate or a quota");

	if (is_counted(fd, info, key, unit_of(use)))
		return 0;
	if (unit_of(use) == UNIT_OUTPUT)
		cure = textf("give it one such as --quota '1M output tokens/d'");
	for (enum unit unit = 0; unit < UNIT_OUTPUT && unit_of(use) != UNIT_OUTPUT; unit++)
		if (is_counted(fd, info, key, unit))
			cure = textf("write %s%s to charge %s", count_text(use->amount).s,
				     units[unit].suffix, units[unit].name);
	if (!key->len && counts_unit(&info->extras.keys, unit_of(use)))
		cure = textf("only its keys' limits do, so add --key");
	return fail("nothing was charged, as no limit of '%s' counts %s; %s", info->name,
		    units[unit_of(use)].name, cure.s);
}

/* The module of release 1.1 leaves both fields zero. A later one sets at least one of them. */
static bool predates_margins(const struct leaky_info *info)
{
	return !info->margin_serial && !info->margin.cost;
}

struct text describe_overcharge(const struct leaky_info *info, const char *amount)
{
	struct text text = textf("%s: %s is past its max-stall of %s", info->name, amount,
				 time_text(info->settings.max_stall_ns).s);

	if (predates_margins(info))
		append(&text, ", and is not charged, as %s", explain_ioctl(-E2BIG).s);
	else
		append(&text, "; each quota is charged all of it, and each rate %s",
		       "up to that bound, so do not charge it again");
	return text;
}

static int charge(int fd, const struct leaky_info *info, const struct options *opts,
		  const struct leaky_limit *use)
{
	uint32_t requests = unit_of(use) == UNIT_REQUESTS ? use->amount : 0;
	uint32_t cost = use->amount - requests, output = opts->call.output;
	struct text amount = amount_text(use);
	const struct key *key = &opts->key;
	int err;

	if (opts->given[OPT_OUTPUT]) {
		append(&amount, " with an output of %s", count_text(output).s);
		err = leaky_charge_output(fd, key_bytes(key), key->len, cost, requests, output);
	} else {
		err = leaky_charge(fd, key_bytes(key), key->len, cost, requests);
	}
	if (err == -ERANGE)
		return fail("%s", describe_overcharge(info, amount.s).s);
	return report_control(fd, "charge", err);
}

int verb_charge(struct options *opts)
{
	struct leaky_limit use, output = { .flags = LEAKY_LIMIT_OUTPUT };
	bool stated = opts->given[OPT_OUTPUT];
	const struct key *key = &opts->key;
	struct bucket bucket;
	const struct leaky_info *info = &bucket.info;
	struct text why;
	int fd;

	if (!parse_amount(opts->operands[1], &use, &why))
		return misuse("charge '%s': %s", opts->operands[1], why.s);
	if (unit_of(&use) == UNIT_OUTPUT && stated)
		return misuse("the output is given twice; write the cost, and then --output");
	fd = open_and_look(opts->bucket.create.name, key, &bucket);
	if (fd < 0)
		return EXIT_FAILURE;

	/* "500 output tokens" is an output where that is counted apart, and elsewhere a cost. */
	if (unit_of(&use) == UNIT_OUTPUT) {
		stated = is_counted(fd, info, key, UNIT_OUTPUT);
		opts->given[OPT_OUTPUT] = stated;
		opts->call.output = use.amount;
		use = (struct leaky_limit){ .amount = stated ? 0 : use.amount };
	}
	if (stated && (check_takes_output(info) || check_counted(fd, info, key, &output)))
		return EXIT_FAILURE;
	if ((use.amount || !stated) && check_counted(fd, info, key, &use))
		return EXIT_FAILURE;
	return charge(fd, info, opts, &use);
}
