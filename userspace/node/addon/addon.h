/* SPDX-License-Identifier: MIT */
/*
 * libleaky for Node. src/addon.ts has the signature of each function, and is the only caller.
 * It has checked every value, so these functions only convert them.
 */
#ifndef LEAKY_ADDON_H
#define LEAKY_ADDON_H

#define NAPI_VERSION 8

#include <leaky.h>
#include <node_api.h>

#define ARGS_MAX 8

/* Arguments that were not given are undefined. */
struct args {
	napi_value at[ARGS_MAX];
	/* The array through which outcomes are returned; each thread of Node has its own. */
	double *outcomes;
};

struct bytes {
	void *data;
	size_t len;
};

static inline void get_args(napi_env env, napi_callback_info info, size_t count, struct args *args)
{
	napi_get_cb_info(env, info, &count, args->at, NULL, (void **)&args->outcomes);
}

static inline double to_double(napi_env env, napi_value value)
{
	double number = 0;

	napi_get_value_double(env, value, &number);
	return number;
}

static inline int to_int(napi_env env, napi_value value)
{
	return (int)to_double(env, value);
}

static inline uint64_t to_u64(napi_env env, napi_value value)
{
	return (uint64_t)to_double(env, value);
}

/* Undefined gives no bytes. Text comes as bytes too, with its own NUL if it needs one. */
static inline struct bytes to_bytes(napi_env env, napi_value value)
{
	struct bytes bytes = {};

	napi_get_typedarray_info(env, value, NULL, &bytes.len, &bytes.data, NULL, NULL);
	return bytes;
}

static inline struct leaky_key_ref to_key(napi_env env, napi_value value)
{
	struct bytes key = to_bytes(env, value);

	return (struct leaky_key_ref){ .name = (uintptr_t)key.data, .len = key.len };
}

static inline napi_value from_int(napi_env env, int number)
{
	napi_value value = NULL;

	napi_create_int32(env, number, &value);
	return value;
}

static inline napi_value from_double(napi_env env, double number)
{
	napi_value value = NULL;

	napi_create_double(env, number, &value);
	return value;
}

static inline void set_number(napi_env env, napi_value object, const char *name, uint64_t number)
{
	napi_set_named_property(env, object, name, from_double(env, (double)number));
}

/* Returns { result, message }, to which the caller may add. */
static inline napi_value new_result(napi_env env, int result, const char *message)
{
	napi_value object = NULL, text = NULL;

	napi_create_object(env, &object);
	napi_create_string_utf8(env, message, NAPI_AUTO_LENGTH, &text);
	napi_set_named_property(env, object, "result", from_int(env, result));
	napi_set_named_property(env, object, "message", text);
	return object;
}

/* file.c */
napi_value js_open(napi_env env, napi_callback_info info);
napi_value js_watch(napi_env env, napi_callback_info info);
napi_value js_close(napi_env env, napi_callback_info info);

/* request.c */
#define OUTCOMES_MAX	64
#define OUTCOME_FIELDS	7

napi_value js_now(napi_env env, napi_callback_info info);
napi_value js_submit(napi_env env, napi_callback_info info);
napi_value js_read(napi_env env, napi_callback_info info);
napi_value js_give_back(napi_env env, napi_callback_info info);
napi_value js_finish(napi_env env, napi_callback_info info);

/* control.c */
napi_value js_info(napi_env env, napi_callback_info info);
napi_value js_key_info(napi_env env, napi_callback_info info);
napi_value js_parse_delay(napi_env env, napi_callback_info info);
napi_value js_hold(napi_env env, napi_callback_info info);
napi_value js_charge(napi_env env, napi_callback_info info);

/* follow.c */
napi_value js_parse_reply(napi_env env, napi_callback_info info);
napi_value js_make_reply(napi_env env, napi_callback_info info);
napi_value js_follow(napi_env env, napi_callback_info info);

#endif /* LEAKY_ADDON_H */
