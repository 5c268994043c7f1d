// SPDX-License-Identifier: MIT
/* The verb create, which wait and run also perform when they are given a bucket's options. */
#include "cli.h"

int report_creation(int err, const struct text *message)
{
	if (err)
		return fail("%s", message->s);
	if (message->s[0])
		say("warning: %s", message->s);
	return 0;
}

int create_as_asked(struct bucket_spec *spec)
{
	struct text message;

	if (!check_new_bucket(spec, &message))
		return misuse("%s", message.s);
	return report_creation(ensure_bucket(spec, &message), &message);
}

int verb_create(struct options *opts)
{
	int status = create_as_asked(&opts->bucket);

	if (!status)
		point_out_strays();
	return status;
}
