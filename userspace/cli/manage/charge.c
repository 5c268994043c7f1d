// SPDX-License-Identifier: MIT
/* The verb charge, which records use that took no turn here. */
#include <errno.h>

#include "../cli.h"

/* @flags are those of a limit, and say whether requests or cost are meant. */
static bool counts(const struct leaky_settings *settings, uint32_t flags)
{
	for (unsigned int i = 0; i < count_limits(settings); i++)
		if (settings->limits[i].kind != LEAKY_GAP && settings->limits[i].flags == flags)
			return true;
	return false;
}

static int check_counted(int fd, const struct leaky_info *info, const struct key *key,
			 const struct leaky_limit *use)
{
	struct leaky_limit other = {
		.amount = use->amount, .flags = use->flags ^ LEAKY_LIMIT_REQUESTS
	};
	struct rules of_key = key->len ? rules_for_key(fd, info, key) : (struct rules){};
	struct text cure = textf("it needs a rate or a quota");

	if (counts(&info->settings, use->flags) || counts(&of_key.settings, use->flags))
		return 0;
	if (!key->len && counts(&info->extras.keys, use->flags))
		cure = textf("only its keys' limits do, so add --key");
	else if (counts(&info->settings, other.flags) || counts(&of_key.settings, other.flags))
		cure = textf("write %s to charge %s", amount_text(&other).s,
			     other.flags ? "requests" : "cost");
	return fail("nothing was charged, as no limit of '%s' counts %s; %s", info->name,
		    use->flags ? "requests" : "cost", cure.s);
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
	fd = open_for_key(opts->bucket.create.name, key, &bucket);
	if (fd < 0 || check_counted(fd, &bucket.info, key, &use))
		return EXIT_FAILURE;
	err = leaky_charge(fd, key_bytes(key), key->len, use.flags ? 0 : use.amount,
			   use.flags ? use.amount : 0);
	if (err == -ERANGE)
		return fail("%s", describe_overcharge(&bucket.info, amount_text(&use).s).s);
	return report_control(fd, "charge", err);
}
