// SPDX-License-Identifier: MIT
/* What a server said. JavaScript carries a struct leaky_follow as bytes that it never reads. */
#include <errno.h>
#include <string.h>
#include <time.h>

#include "addon.h"

static napi_value from_reply(napi_env env, const struct leaky_follow *reply, const char *message)
{
	napi_value object = new_result(env, 0, message), raw = NULL;

	napi_create_buffer_copy(env, sizeof(*reply), reply, NULL, &raw);
	napi_set_named_property(env, object, "raw", raw);
	set_number(env, object, "refused", !!(reply->flags & LEAKY_FOLLOW_REFUSED));
	return object;
}

napi_value js_parse_reply(napi_env env, napi_callback_info info)
{
	char message[LEAKY_MESSAGE_SIZE];
	struct leaky_follow reply = {};
	struct bytes headers;
	struct timespec now;
	struct args args;

	get_args(env, info, 2, &args);
	headers = to_bytes(env, args.at[1]);
	clock_gettime(CLOCK_REALTIME, &now);
	leaky_parse_reply(&reply, to_int(env, args.at[0]), headers.data, headers.len,
			  now.tv_sec * LEAKY_SEC + now.tv_nsec, message);
	return from_reply(env, &reply, message);
}

napi_value js_make_reply(napi_env env, napi_callback_info info)
{
	struct leaky_follow reply = {};
	struct leaky_allowance *allowance = reply.allowances;
	struct args args;

	get_args(env, info, 7, &args);
	reply.flags = to_int(env, args.at[0]) ? LEAKY_FOLLOW_REFUSED : 0;
	if (to_double(env, args.at[1]) >= 0) {
		reply.count = 1;
		allowance->left = to_u64(env, args.at[1]);
		allowance->of = to_u64(env, args.at[2]);
		allowance->ends_ns = to_u64(env, args.at[3]);
		allowance->steady_ns = to_u64(env, args.at[4]);
		allowance->unit = to_int(env, args.at[5]);
		napi_get_value_string_latin1(env, args.at[6], allowance->name,
					     sizeof(allowance->name), NULL);
	}
	return from_reply(env, &reply, "");
}

napi_value js_follow(napi_env env, napi_callback_info info)
{
	struct leaky_follow reply;
	struct args args;
	struct bytes raw;

	get_args(env, info, 5, &args);
	raw = to_bytes(env, args.at[1]);
	if (raw.len != sizeof(reply))
		return from_int(env, -EINVAL);

	memcpy(&reply, raw.data, sizeof(reply));
	reply.id = to_u64(env, args.at[2]);
	reply.key = to_key(env, args.at[3]);
	reply.longest_ns = to_u64(env, args.at[4]);
	return from_int(env, leaky_follow(to_int(env, args.at[0]), &reply));
}
