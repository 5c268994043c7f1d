// SPDX-License-Identifier: MIT
/* Requests for a lease, their completions, and the end of a lease. None of these waits. */
#include <time.h>

#include "addon.h"

/* Writes OUTCOME_FIELDS numbers, in the order in which src/addon.ts reads them. */
static double *put_outcome(double *to, const struct leaky_outcome *outcome, uint64_t fresh_ns)
{
	*to++ = (double)outcome->id;
	*to++ = outcome->result;
	*to++ = outcome->flags;
	*to++ = (double)outcome->turn_ns;
	*to++ = (double)outcome->waited_ns;
	*to++ = (double)outcome->retry_ns;
	*to++ = (double)fresh_ns;
	return to;
}

napi_value js_now(napi_env env, napi_callback_info info)
{
	struct timespec now;

	(void)info;
	clock_gettime(CLOCK_BOOTTIME, &now);
	return from_double(env, (double)(now.tv_sec * LEAKY_SEC + now.tv_nsec));
}

napi_value js_submit(napi_env env, napi_callback_info info)
{
	struct leaky_call call = {};
	struct args args;
	int err;

	get_args(env, info, 8, &args);
	call.flags = to_int(env, args.at[1]) | LEAKY_LEASE;
	call.cost = to_u64(env, args.at[2]);
	call.output = to_u64(env, args.at[3]);
	call.priority = to_int(env, args.at[4]);
	call.deadline_ns = to_u64(env, args.at[5]);
	call.since_ns = to_u64(env, args.at[6]);
	call.key = to_key(env, args.at[7]);
	err = leaky_submit(to_int(env, args.at[0]), &call);
	call.outcome.result = err;
	put_outcome(args.outcomes, &call.outcome, 0);
	return NULL;
}

napi_value js_read(napi_env env, napi_callback_info info)
{
	/* A gate has no replies, and no record is shorter than this struct. */
	struct leaky_completion batch[OUTCOMES_MAX];
	const struct leaky_completion *done = NULL;
	struct args args;
	int count = 0;
	ssize_t len;

	get_args(env, info, 1, &args);
	len = leaky_read(to_int(env, args.at[0]), batch, sizeof(batch));
	for (; (done = leaky_next(batch, len, done)); count++)
		args.outcomes = put_outcome(args.outcomes, &done->outcome, done->fresh_ns);
	return from_int(env, count);
}

napi_value js_give_back(napi_env env, napi_callback_info info)
{
	struct args args;
	uint64_t id;
	int fd;

	get_args(env, info, 2, &args);
	fd = to_int(env, args.at[0]);
	id = to_u64(env, args.at[1]);
	if (leaky_cancel(fd, id))
		leaky_give_back(fd, id);
	return NULL;
}

napi_value js_finish(napi_env env, napi_callback_info info)
{
	double cost, output;
	struct args args;
	uint64_t id;
	int fd;

	get_args(env, info, 4, &args);
	fd = to_int(env, args.at[0]);
	id = to_u64(env, args.at[1]);
	cost = to_double(env, args.at[2]);
	output = to_double(env, args.at[3]);
	if (cost < 0)
		return from_int(env, leaky_finish(fd, id));
	if (output < 0)
		return from_int(env, leaky_finish_cost(fd, id, (uint32_t)cost));
	return from_int(env, leaky_finish_output(fd, id, (uint32_t)cost, (uint32_t)output));
}
