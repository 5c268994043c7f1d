// SPDX-License-Identifier: MIT
/* Snapshots, holds and charges. */
#include <string.h>

#include "addon.h"

/* An idle agent reports every 4 s. The command also takes one for missing after this long. */
#define SILENCE_NS (15 * LEAKY_SEC)

static uint64_t all_waiting(const __u32 waiting[LEAKY_PRIORITIES])
{
	uint64_t sum = 0;

	for (int i = 0; i < LEAKY_PRIORITIES; i++)
		sum += waiting[i];
	return sum;
}

napi_value js_info(napi_env env, napi_callback_info info)
{
	struct leaky_info raw = {};
	napi_value object;
	struct args args;

	get_args(env, info, 1, &args);
	object = new_result(env, leaky_info(to_int(env, args.at[0]), &raw), "");
	set_number(env, object, "isGate", !!(raw.flags & LEAKY_INFO_GATE));
	set_number(env, object, "canFollow", !!(raw.extras.mask & LEAKY_EXTRA_FOLLOW));
	set_number(env, object, "lacksAgent",
		   raw.extras.shared[0] && raw.report_age_ns > SILENCE_NS);
	set_number(env, object, "waiting", all_waiting(raw.waiting));
	set_number(env, object, "capacity", raw.settings.capacity);
	set_number(env, object, "perClient", raw.settings.per_client);
	set_number(env, object, "reserve", raw.extras.reserve);
	set_number(env, object, "keyBy", raw.extras.key_by);
	set_number(env, object, "keyCapacity", raw.extras.keys.capacity);
	set_number(env, object, "maxLeaseNs", raw.extras.max_lease_ns);
	set_number(env, object, "lostTouch", raw.extras.shared[0] && raw.expired);
	return object;
}

napi_value js_key_info(napi_env env, napi_callback_info info)
{
	struct leaky_key_info raw = {};
	napi_value object;
	struct args args;
	struct bytes key;

	get_args(env, info, 2, &args);
	key = to_bytes(env, args.at[1]);
	raw.len = key.len;
	if (key.len && key.len <= LEAKY_KEY_MAX)
		memcpy(raw.name, key.data, key.len);
	object = new_result(env, leaky_key_info(to_int(env, args.at[0]), &raw), "");
	set_number(env, object, "waiting", all_waiting(raw.waiting));
	set_number(env, object, "capacity", raw.settings.capacity);
	return object;
}

napi_value js_parse_delay(napi_env env, napi_callback_info info)
{
	char message[LEAKY_MESSAGE_SIZE];
	napi_value object;
	struct args args;
	uint64_t ns = 0;
	int err;

	get_args(env, info, 1, &args);
	err = leaky_parse_delay(to_bytes(env, args.at[0]).data, &ns, message, sizeof(message));
	object = new_result(env, err, message);
	set_number(env, object, "ns", ns);
	return object;
}

napi_value js_hold(napi_env env, napi_callback_info info)
{
	struct args args;
	struct bytes key;

	get_args(env, info, 3, &args);
	key = to_bytes(env, args.at[1]);
	return from_int(env, leaky_hold_key(to_int(env, args.at[0]), key.data, key.len,
					    to_u64(env, args.at[2])));
}

napi_value js_charge(napi_env env, napi_callback_info info)
{
	struct args args;
	struct bytes key;

	get_args(env, info, 5, &args);
	key = to_bytes(env, args.at[1]);
	return from_int(env, leaky_charge_output(to_int(env, args.at[0]), key.data, key.len,
						 to_u64(env, args.at[2]), to_u64(env, args.at[3]),
						 to_u64(env, args.at[4])));
}
