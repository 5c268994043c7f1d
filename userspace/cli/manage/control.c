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
	struct rules of_key = key->len ? rules_for_key(fd, info, key) : (struct rules){};
	struct text cure = textf("it needs a rate or a quota");

	for (enum unit unit = 0; unit < UNITS; unit++) {
		if (!counts_unit(&info->settings, unit) && !counts_unit(&of_key.settings, unit))
			continue;
		if (unit == unit_of(use))
			return 0;
		cure = textf("write %s%s to charge %s", count_text(use->amount).s,
			     units[unit].suffix, units[unit].name);
	}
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

int verb_charge(struct options *opts)
{
	const struct key *key = &opts->key;
	struct leaky_limit use;
	struct bucket bucket;
	struct text why;
	int fd, err;

	if (!parse_amount(opts->operands[1], &use, &why))
		return misuse("charge '%s': %s", opts->operands[1], why.s);
	fd = open_and_look(opts->bucket.create.name, key, &bucket);
	if (fd < 0 || check_counted(fd, &bucket.info, key, &use))
		return EXIT_FAILURE;
	err = leaky_charge(fd, key_bytes(key), key->len,
			   unit_of(&use) == UNIT_COST ? use.amount : 0,
			   unit_of(&use) == UNIT_REQUESTS ? use.amount : 0);
	if (err == -ERANGE)
		return fail("%s", describe_overcharge(&bucket.info, amount_text(&use).s).s);
	return report_control(fd, "charge", err);
}
