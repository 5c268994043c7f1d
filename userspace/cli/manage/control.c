// SPDX-License-Identifier: MIT
/* The verbs rm, hold, resume and reset. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "../state/state.h"

static int drop_own_settings(const struct options *opts)
{
	struct bucket bucket;
	int fd = open_for_key(opts->bucket.create.name, &opts->key, &bucket);

	if (fd < 0 || check_configurable(&bucket.info) ||
	    change_key(fd, &opts->key, &opts->bucket, LEAKY_KEY_REPLACE))
		return EXIT_FAILURE;
	warn_if_undone(fd, &opts->key);
	return 0;
}

int verb_rm(struct options *opts)
{
	struct bucket bucket;
	int fd;

	if (opts->key.len)
		return drop_own_settings(opts);
	if (!strcmp(opts->bucket.create.name, LEAKY_DEFAULT_NAME))
		return fail("'default' is the module's own bucket, and goes only with the module");
	if (!geteuid() && !is_device(opts->bucket.create.name) && !access(STATE_PATH, F_OK)) {
		int status = forget_definition(opts->bucket.create.name);

		if (status != -ENOENT)
			return status;
	}
	fd = open_and_look(opts->bucket.create.name, &bucket);
	if (fd < 0 || check_configurable(&bucket.info))
		return EXIT_FAILURE;
	return report_control(fd, "remove", leaky_remove(fd));
}

int verb_hold(struct options *opts)
{
	struct bucket bucket;
	struct text why;
	uint64_t ns, most;
	int fd, err;

	if (!parse_delay(opts->operands[1], wall_clock_ns(), &ns, &why))
		return misuse("hold '%s': %s", opts->operands[1], why.s);
	fd = open_for_key(opts->bucket.create.name, &opts->key, &bucket);
	if (fd < 0)
		return EXIT_FAILURE;
	/* An older module would refuse all of a longer hold. */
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
	int fd = open_for_key(opts->bucket.create.name, key, &bucket);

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
	int fd = open_and_look(opts->bucket.create.name, &bucket);

	if (fd < 0 || report_control(fd, "reset", leaky_reset(fd)))
		return EXIT_FAILURE;
	point_to_fleet(&bucket.info, "reset");
	return 0;
}
