// SPDX-License-Identifier: MIT
/* The verb create, which wait and run also perform when they are given a bucket's options. */
#include "../cli.h"

int report_creation(const struct leaky_create *wanted, int result, const struct text *message)
{
	if (result < 0)
		return fail("%s", message->s);
	if (message->s[0])
		say("warning: %s", message->s);
	if (result == BUCKET_MADE)
		note_unshared(&wanted->settings, &wanted->extras);
	return 0;
}

int create_as_asked(struct bucket_spec *spec)
{
	struct text message;

	if (!check_new_bucket(spec, &message))
		return misuse("%s", message.s);
	return report_creation(&spec->create, ensure_bucket(spec, &message), &message);
}

int verb_create(struct options *opts)
{
	int status = create_as_asked(&opts->bucket);

	if (!status)
		point_out_strays();
	return status;
}
