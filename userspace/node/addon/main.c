// SPDX-License-Identifier: MIT
/* What the addon exports. Node runs this once for each thread that loads it. */
#include "addon.h"

static const struct {
	const char *name;
	napi_callback call;
} functions[] = {
	{ "open", js_open },
	{ "watch", js_watch },
	{ "close", js_close },
	{ "now", js_now },
	{ "submit", js_submit },
	{ "read", js_read },
	{ "giveBack", js_give_back },
	{ "finish", js_finish },
	{ "info", js_info },
	{ "keyInfo", js_key_info },
	{ "parseDelay", js_parse_delay },
	{ "hold", js_hold },
	{ "charge", js_charge },
	{ "parseReply", js_parse_reply },
	{ "makeReply", js_make_reply },
	{ "follow", js_follow },
};

NAPI_MODULE_INIT()
{
	size_t length = (size_t)OUTCOMES_MAX * OUTCOME_FIELDS;
	napi_value buffer, value;
	void *outcomes;

	/* Numbers in an array cost far less than an object that is made here. */
	if (napi_create_arraybuffer(env, length * sizeof(double), &outcomes, &buffer) ||
	    napi_create_typedarray(env, napi_float64_array, length, buffer, 0, &value) ||
	    napi_set_named_property(env, exports, "outcomes", value))
		return NULL;

	for (size_t i = 0; i < sizeof(functions) / sizeof(*functions); i++)
		if (napi_create_function(env, functions[i].name, NAPI_AUTO_LENGTH,
					 functions[i].call, outcomes, &value) ||
		    napi_set_named_property(env, exports, functions[i].name, value))
			return NULL;
	return exports;
}
