// SPDX-License-Identifier: MIT
/* The verbs create and rm. wait and run also create a bucket if they are given its options. */
#include <errno.h>
#include <string.h>

#include "../state/state.h"
#include "manage.h"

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

int verb_rm(struct options *opts)
{
	const char *name = opts->bucket.create.name;
	const struct key *key = &opts->key;
	struct bucket bucket;
	int fd;

	if (!key->len && !strcmp(name, LEAKY_DEFAULT_NAME))
		return fail("'default' is the module's own bucket, and goes only with the module");
	/* A bucket that could not be made again exists only in the saved file. */
	if (!key->len && !geteuid() && !is_device(name) && !access(STATE_PATH, F_OK)) {
		int status = forget_definition(name);

		if (status != -ENOENT)
			return status;
	}
	fd = open_and_look(name, key, &bucket);
	if (fd < 0 || check_configurable(&bucket.info))
		return EXIT_FAILURE;
	if (!key->len)
		return report_control(fd, "remove", leaky_remove(fd));
	if (change_key(fd, key, &opts->bucket, LEAKY_KEY_REPLACE))
		return EXIT_FAILURE;
	warn_if_undone(fd, key);
	return 0;
}
