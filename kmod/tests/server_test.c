// SPDX-License-Identifier: GPL-2.0
/*
 * Callers that never rest, against simulated servers. Each case prints how many requests were
 * refused and how much of the server's limit was used, and holds both to a target.
 */
#include "sim.h"

#define MINUTE	SECONDS(60)

/* Requests reach the server up to this long after their turn, and so out of order. */
#define TRANSIT_MS	30

struct scene {
	const char *name;
	u32 callers;
	u32 reply_ms;		/* Each reply takes from half of this to one and a half times. */
	u32 minutes;
	/* The server allows @limit units a minute. With no @burst it counts by windows. */
	u32 limit, burst;
	bool silent;		/* Its replies say nothing of the limit. */
	bool coarse;		/* It rounds times up to whole seconds. */
	u32 stranger;		/* Another client tries for this percentage of the limit. */
	/* If set, it counts this output at any time in a call, and the bucket knows the limit. */
	u32 output, estimate;
	u32 most_refused, least_used;	/* These are percentages. */
};

struct caller {
	struct sim_request r;
	u64 counted_at, reply_at;	/* Each is LEAKY_NEVER unless it is still to come. */
	bool refused;
	u64 left, full_at;
};

struct world {
	const struct scene *scene;
	struct sim *sim;
	u64 window_end, in_window;
	u64 paid_until;
	u64 stranger_at;
	u64 used, replies, refusals;
	struct caller callers[];
};

/* The server takes a request, and notes in @c what it will reply. */
static void count_request(struct world *world, struct caller *c)
{
	const struct scene *scene = world->scene;
	u64 period = div_u64(MINUTE, scene->limit), now = world->sim->now;
	u64 units = scene->output ?: 1;

	if (scene->burst) {
		world->paid_until = max(world->paid_until, now);
		c->left = div64_u64(now + scene->burst * period - world->paid_until, period);
	} else {
		for (; world->window_end <= now; world->window_end += MINUTE)
			world->in_window = 0;
		c->left = scene->limit - world->in_window;
	}

	c->refused = c->left < units;
	if (!c->refused) {
		c->left -= units;
		world->in_window += units;
		world->paid_until += units * period;
		world->used += units;
	}
	c->full_at = scene->burst ? world->paid_until : world->window_end;
}

static void begin_call(struct sim *sim, struct sim_request *r)
{
	struct caller *c = container_of(r, struct caller, r);
	const struct scene *scene = ((struct world *)sim->context)->scene;
	u32 ms = scene->reply_ms / 2 + sim_random(sim, scene->reply_ms);

	if (r->w.state != LEAKY_LEASED)
		return;

	c->counted_at = sim->now + MS(sim_random(sim, scene->output ? ms : min(ms, TRANSIT_MS)));
	c->reply_at = sim->now + MS(ms);
}

static void ask(struct world *world, struct caller *c)
{
	u32 estimate = world->scene->estimate;

	c->counted_at = LEAKY_NEVER;
	c->reply_at = LEAKY_NEVER;
	sim_submit(world->sim, &c->r, (struct sim_terms){
		.flags = LEAKY_LEASE | (estimate ? LEAKY_OUTPUT : 0), .output = estimate });
}

/* A window's end is a moment. A steady server gives a duration, as of when it counted. */
static struct leaky_allowance allowance_of(const struct world *world, const struct caller *c)
{
	const struct scene *scene = world->scene;
	u64 ns = max(c->full_at, world->sim->now) - world->sim->now;

	if (scene->burst)
		ns = (scene->burst - c->left) * div_u64(MINUTE, scene->limit);
	if (scene->coarse)
		ns = SECONDS(DIV_ROUND_UP_ULL(ns, NSEC_PER_SEC));
	return (struct leaky_allowance){ c->left, scene->limit, ns, scene->burst ? ns : 0,
					 LEAKY_LIMIT_REQUESTS };
}

static void end_call(struct world *world, struct caller *c)
{
	const struct scene *scene = world->scene;
	const struct leaky_follow reply = {
		.flags = c->refused ? LEAKY_FOLLOW_REFUSED : 0,
		.count = !scene->silent,
		.allowances = { allowance_of(world, c) },
	};

	world->replies++;
	world->refusals += c->refused;
	sim_follow(world->sim, &c->r, NULL, &reply);
	sim_finish_as(world->sim, &c->r, (struct leaky_finish){
		.flags = scene->output ? LEAKY_FINISH_OUTPUT : 0, .output = scene->output });
	ask(world, c);
}

static u64 next_event(const struct caller *c)
{
	return min(c->counted_at, c->reply_at);
}

/* Goes on to whatever happens next, but not past @end. */
static void step(struct world *world, u64 end)
{
	struct caller *c, *first = world->callers, stranger;
	const struct scene *scene = world->scene;
	struct sim *sim = world->sim;
	u64 now;

	for (c = first; c < world->callers + scene->callers; c++)
		if (next_event(c) < next_event(first))
			first = c;
	now = min(min3(next_event(first), world->stranger_at, sim->fires), end);
	sim_run(sim, now);

	if (now == world->stranger_at) {
		u32 mean_ms = 60000 * 100 / (scene->limit * scene->stranger);

		count_request(world, &stranger);
		world->stranger_at += MS(sim_random(sim, 2 * mean_ms + 1));
	} else if (now == first->counted_at) {
		first->counted_at = LEAKY_NEVER;
		count_request(world, first);
	} else if (now == first->reply_at) {
		end_call(world, first);
	}
}

static struct sim *open_for(struct kunit *test, const struct scene *scene)
{
	struct leaky_change config = { .settings.capacity = scene->callers };

	config.extras.follow = !scene->output;
	if (scene->output)
		config.settings.limits[0] = (struct leaky_limit)
			RATE(scene->limit, MINUTE, .flags = LEAKY_LIMIT_OUTPUT,
			     .burst = scene->burst);
	return sim_open_with(test, config, true, 1);
}

static void the_limit_is_used_with_few_refusals(struct kunit *test)
{
	const struct scene *scene = test->param_value;
	u64 end = SIM_START + scene->minutes * MINUTE - 1;
	u32 refused, used, i;
	struct world *world;

	world = kunit_kzalloc(test, struct_size(world, callers, scene->callers), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, world);
	world->scene = scene;
	world->window_end = SIM_START;
	world->stranger_at = scene->stranger ? SIM_START : LEAKY_NEVER;
	world->sim = open_for(test, scene);
	world->sim->context = world;
	world->sim->moved = begin_call;

	for (i = 0; i < scene->callers; i++)
		ask(world, &world->callers[i]);
	while (world->sim->now < end)
		step(world, end);

	refused = DIV64_U64_ROUND_UP(1000 * world->refusals, world->replies);
	used = div_u64(1000 * world->used, scene->minutes * scene->limit + scene->burst);
	kunit_info(test, "%s: %llu of %llu refused (%u.%u%%), %u.%u%% used\n", scene->name,
		   world->refusals, world->replies, refused / 10, refused % 10, used / 10,
		   used % 10);
	KUNIT_EXPECT_LE(test, refused, 10 * scene->most_refused);
	KUNIT_EXPECT_GE(test, used, 10 * scene->least_used);
}

#define TARGET(refused, used)	.most_refused = (refused), .least_used = (used)
#define WINDOWS	.minutes = 10, .limit = 500
#define STEADY	WINDOWS, .burst = 500
/* As nginx with rate=10r/s burst=10 nodelay. */
#define NGINX	.minutes = 1, .limit = 600, .burst = 11, .silent = true

static const struct scene scenes[] = {
	{ "windows", 16, 200, WINDOWS, TARGET(0, 95) },
	{ "windows, in seconds", 16, 200, WINDOWS, .coarse = true, TARGET(0, 95) },
	{ "steady", 16, 200, STEADY, TARGET(0, 95) },
	{ "steady, in seconds", 16, 200, STEADY, .coarse = true, TARGET(0, 95) },
	{ "windows, slow replies", 200, 10000, WINDOWS, TARGET(0, 90) },
	{ "steady, slow replies", 200, 10000, STEADY, TARGET(0, 90) },
	{ "windows, a stranger", 16, 200, WINDOWS, .stranger = 30, TARGET(2, 95) },
	{ "steady, a stranger", 16, 200, STEADY, .stranger = 30, TARGET(2, 95) },
	{ "no hint", 16, 200, NGINX, TARGET(10, 80) },
	{ "no hint, quick replies", 16, 4, NGINX, TARGET(10, 80) },
	{ "output", 16, 2000, 20, 8000, 8000, true, .output = 100, .estimate = 1000,
	  TARGET(0, 90) },
};

static void describe(const struct scene *scene, char *text)
{
	strscpy(text, scene->name, KUNIT_PARAM_DESC_SIZE);
}

KUNIT_ARRAY_PARAM(scenes, scenes, describe);

/* Makes one request after another until @end, with no time between, and returns how many. */
static u32 crawl(struct sim *sim, struct sim_request *r, u32 flags, u64 end)
{
	const struct leaky_follow reply = { .flags = flags };
	u32 count = 0;

	while (sim->now < end) {
		if (r->w.state == LEAKY_LEASED) {
			count++;
			sim_follow(sim, r, NULL, &reply);
			sim_finish(sim, r, 1);
		}
		if (r->w.state == LEAKY_IDLE)
			sim_submit(sim, r, (struct sim_terms){ LEAKY_LEASE, .key = "ill" });
		if (r->w.state == LEAKY_WAITING)
			sim_run(sim, min(sim->fires, end));
	}
	return count;
}

static void a_site_that_is_down_is_spared_and_then_crawled_again(struct kunit *test)
{
	struct sim *sim = KEYED(test, .extras.keys = { PERIOD(1000) });
	struct sim_request *r = ASK(sim, 1, .flags = LEAKY_LEASE, .key = "ill");
	struct sim_request *others;
	u32 count;

	crawl(sim, r, 0, AT(60000));
	others = ASK(sim, 3, .key = "well");
	count = crawl(sim, r, LEAKY_FOLLOW_REFUSED, AT(660000));
	kunit_info(test, "%u requests in ten minutes\n", count);
	KUNIT_EXPECT_LT(test, count, 25);
	EXPECT_TURNS(sim, others, 60000, 61000, 62000);

	crawl(sim, r, 0, AT(780000));
	KUNIT_EXPECT_EQ(test, crawl(sim, r, 0, AT(840000)), 60);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(the_limit_is_used_with_few_refusals, scenes_gen_params),
	KUNIT_CASE(a_site_that_is_down_is_spared_and_then_crawled_again),
	{}
};

static struct kunit_suite suite = {
	.name = "leaky_server",
	.init = sim_init,
	.exit = sim_exit,
	.test_cases = cases,
};

kunit_test_suite(suite);
