// SPDX-License-Identifier: GPL-2.0
/* A server that says anything at all, and what a bucket or a key may then have learnt. */
#include <sys/param.h>

#include "fuzz.h"

void check_following(const struct leaky_following *following, __u32 active, __u64 max_stall)
{
	must(following->out <= active && following->count <= LEAKY_ALLOWANCES_MAX);
	must(following->spacing_ns <= max_stall);
	for (__u32 i = 0; i < following->count; i++)
		must(following->allowances[i].ends_ns <= max_stall);
}

static struct leaky_allowance pick_allowance(void)
{
	struct leaky_allowance allowance = {};

	allowance.left = gene(2) ? pick_amount() : 0;
	allowance.of = gene(2) ? pick_amount() : 0;
	allowance.ends_ns = pick_time();
	allowance.steady_ns = gene(2) ? pick_time() : 0;
	allowance.unit = gene(3) + rarely();
	allowance.name[0] = (char)PICK(0, 'a', 'b');
	return allowance;
}

/* A refusal with a hint holds the bucket for that long. */
void op_follow(struct client *client)
{
	struct leaky_follow reply = { .id = gene(4) ? pick_id(client) : 0 };
	__u64 when = now(), held;
	struct leaky_info in;

	if (!reply.id && gene(2))
		reply.key = pick_key(0);
	reply.flags = PICK(0, 0, LEAKY_FOLLOW_REFUSED);
	reply.retry_ns = reply.flags && gene(2) ? pick_time() : 0;
	reply.longest_ns = gene(2) ? pick_time() : 0;
	reply.count = PICK(0, 1, 1, 2, LEAKY_ALLOWANCES_MAX);
	for (__u32 i = 0; i < reply.count; i++)
		reply.allowances[i] = pick_allowance();
	if (mangled_ioctl(client->fd, LEAKY_IOC_FOLLOW, &reply))
		return;

	must(reply.id <= client->last_id);
	must(!reply.id || client->jobs[reply.id].call.flags & LEAKY_LEASE);
	in = info(client->fd);
	held = MIN(MIN(reply.retry_ns, reply.longest_ns ?: UINT64_MAX), in.settings.max_stall_ns);
	if (!in.extras.key_by && in.now_ns - when < held)
		must(in.blocker == LEAKY_BLOCKED_HOLD || in.blocker == LEAKY_BLOCKED_CLOSED);
}
