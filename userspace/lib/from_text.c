// SPDX-License-Identifier: MIT
/* The functions that read text as the command does, and explain their failures as it does. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "call.h"
#include "reply/reply.h"
#include "spec/bucket.h"

/* @option is "NAME=VALUE", or only a name. */
static bool take_option(struct bucket_spec *spec, const char *option, struct text *why)
{
	size_t len = strcspn(option, "=");

	for (const struct setting *row = setting_table; row->usage.name; row++)
		if (option_is_named(&row->usage, option))
			return take_setting(spec, row, option[len] ? option + len + 1 : NULL, why);
	return refuse(why, "unknown option '%.*s'; see 'leaky create --help'",
		      len < 80 ? (int)len : 80, option);
}

static bool read_spec(const char *name, const char *const *options, struct bucket_spec *spec,
		      struct text *why)
{
	*spec = (struct bucket_spec){};
	if (!set_bucket_name(spec, name, why))
		return false;
	for (; options && *options; options++)
		if (!take_option(spec, *options, why))
			return false;
	return !spec->scopes || (finish_spec(spec, why) && check_new_bucket(spec, why));
}

static int open_with(const char *name, int flags, const char *const *options, struct text *message)
{
	struct bucket_spec spec;
	int err, fd;

	if (!flags_valid(flags)) {
		*message = textf("bad flags %#o for opening a bucket", flags);
		return -EINVAL;
	}
	if (!read_spec(name, options, &spec, message))
		return -EINVAL;
	err = spec.scopes ? ensure_bucket(&spec, message) : 0;
	if (err < 0)
		return err;
	fd = try_open(name, flags);
	if (fd < 0)
		*message = explain_open(name, fd);
	return fd;
}

int leaky_open_with(const char *name, int flags, const char *const *options, char *message,
		    size_t size)
{
	struct text said = {};
	int fd = open_with(name, flags, options, &said);

	snprintf(message, size, "%s", said.s);
	return fd;
}

int leaky_check_options(const char *name, const char *const *options, char *message, size_t size)
{
	struct bucket_spec spec;
	struct text why;
	bool valid = read_spec(name, options, &spec, &why);

	if (valid)
		why = burst_warning(&spec.create.settings, &spec.create.extras);
	snprintf(message, size, "%s", why.s);
	return valid ? 0 : -EINVAL;
}

int leaky_parse_delay(const char *text, uint64_t *delay_ns, char *message, size_t size)
{
	struct text why;
	bool valid = parse_delay(text, wall_clock_ns(), delay_ns, &why);

	snprintf(message, size, "%s", valid ? "" : why.s);
	return valid ? 0 : -EINVAL;
}

int leaky_parse_reply_sized(struct leaky_follow *reply, size_t size, unsigned int status,
			    const char *headers, size_t len, uint64_t now_ns, char *message)
{
	bool valid = reply && size >= LEAKY_FOLLOW_SIZE_VER0 && status <= 999 && (headers || !len);
	struct text said = {};

	if (valid)
		said = http_parse(reply, status, headers, len, now_ns);
	if (message)
		snprintf(message, LEAKY_MESSAGE_SIZE, "%s", said.s);
	return valid ? 0 : -EINVAL;
}
