// SPDX-License-Identifier: GPL-2.0
/*
 * Seeded random histories in which a server says anything at all, and requests have output.
 * Each turn is judged against the list of all earlier ones, with none of the module's sums.
 */
#include "oracle.h"
#include "sim.h"

#define HISTORIES	60
#define EVENTS		300
/* The bucket, and then its keys. */
#define PARTIES		3
/* A history uses no more names than are kept, so no allowance is ever pushed out. */
#define NAMES		LEAKY_ALLOWANCES_MAX
#define MAX_STALL	SECONDS(90)

static const char *const key_names[PARTIES] = { NULL, "a", "b" };
static const u32 units[NAMES] = { LEAKY_LIMIT_REQUESTS, LEAKY_LIMIT_REQUESTS, 0,
				  LEAKY_LIMIT_OUTPUT };
static const u64 wholes[NAMES] = { 0, 12, 40, 60 };

struct word {
	struct leaky_allowance said;
	u64 given_at, ends_at;
	u32 after;		/* Turns with a higher number come off it. */
};

struct party {
	struct word words[NAMES];
	bool heard;
	u32 heard_after;	/* Turns up to this one began before the server's first word. */
	u64 paused_until;
	u32 refused_after;	/* Turns with a higher number began after the last pause. */
	bool one_out;		/* No turn has been accepted since that pause. */
	struct oracle limit;	/* This is a limit of output. */
};

struct turn {
	u32 party;
	u32 number;		/* This is zero until it has had its turn. */
	struct leaky_units least;	/* The least that it can count as having used. */
	bool leased, replied;
};

struct history {
	u32 seed, turns;
	u32 bound_turns, tight_turns, pauses;	/* These show that the checks were put to work. */
	struct party parties[PARTIES];
	struct turn of[EVENTS];
	struct leaky_report report;
	struct leaky_key_report key_report;
};

/* Goes through the bucket, and then the key of a @turn if it has one. */
#define for_each_party(i, turn) \
	for ((i) = 0; (i) < PARTIES; (i) = !(i) && (turn)->party ? (turn)->party : PARTIES)

static void check(struct sim *sim, bool holds, const char *promise)
{
	const struct history *h = sim->context;

	KUNIT_ASSERT_TRUE_MSG(sim->test, holds, "seed %u, turn %u: %s", h->seed, h->turns, promise);
}

static bool is_of(const struct turn *turn, u32 party)
{
	return turn->number && (!party || turn->party == party);
}

static void check_word(struct sim *sim, u32 party, const struct word *word)
{
	const struct leaky_allowance *said = &word->said;
	struct history *h = sim->context;
	u64 used = 0, room = said->left;
	const struct turn *turn;

	if (sim->now >= word->ends_at)
		return;

	for (turn = h->of; turn < h->of + sim->count; turn++)
		if (is_of(turn, party) && turn->number > word->after)
			used += leaky_in_unit(turn->least, said->unit);
	if (said->steady_ns && said->of > said->left)
		room += div64_u64((said->of - said->left) *
				  min(sim->now - word->given_at, said->steady_ns), said->steady_ns);
	check(sim, used <= room, "no turn passes an allowance");
	h->bound_turns++;
	h->tight_turns += used == room;
}

static void check_turn(struct sim *sim, u32 i, const struct sim_request *r)
{
	struct history *h = sim->context;
	struct party *party = &h->parties[i];
	u32 n, reserved = 0, out = 0;

	for (n = 0; n < sim->count; n++) {
		const struct turn *turn = &h->of[n];

		if (!is_of(turn, i) || !turn->leased || &sim->requests[n] == r)
			continue;
		reserved += turn->least.output;
		out += turn->number > party->refused_after && !turn->replied &&
		       sim->now < sim->requests[n].w.turn_ns + SECONDS(60);
	}
	check(sim, sim->now >= party->paused_until, "no turn in a pause");
	check(sim, !party->one_out || !out, "one turn is out after a pause");
	reserved += r->w.output;
	/* The burst of a rate here is its amount. */
	check(sim, reserved <= party->limit.limit.amount, "no more is reserved than can ever fit");
	check(sim, !oracle_forbids(&party->limit, reserved, 0, 1, sim->now),
	      "what is used and what is reserved fit a limit of output");
	for (n = 0; n < NAMES; n++)
		check_word(sim, i, &party->words[n]);
}

static void note_accepted(struct history *h, struct turn *turn)
{
	u32 i;

	for_each_party(i, turn)
		if (!turn->replied && turn->number > h->parties[i].refused_after)
			h->parties[i].one_out = false;
	turn->replied = true;
}

static void note_end(struct sim *sim, struct turn *turn, u64 moment)
{
	struct history *h = sim->context;
	u32 i;

	turn->leased = false;
	if (turn->least.requests)
		note_accepted(h, turn);
	for_each_party(i, turn)
		oracle_turn(&h->parties[i].limit, turn->least.output, NULL, moment);
}

/* A turn whose reply has not come in a minute counts as accepted. */
static void note_ageing(struct sim *sim)
{
	struct history *h = sim->context;
	u32 n;

	for (n = 0; n < sim->count; n++)
		if (h->of[n].leased && sim->now >= sim->requests[n].w.turn_ns + SECONDS(60))
			note_accepted(h, &h->of[n]);
}

static void moved(struct sim *sim, struct sim_request *r)
{
	struct history *h = sim->context;
	struct turn *turn = &h->of[r - sim->requests];
	u32 i;

	note_ageing(sim);
	if (r->w.state == LEAKY_EXPIRED && turn->leased)
		note_end(sim, turn, sim->now);
	if (turn->number || !r->w.turn_ns)
		return;

	turn->number = ++h->turns;
	turn->least = leaky_size_of(&r->w);
	turn->leased = true;
	for_each_party(i, turn)
		check_turn(sim, i, r);
	if (!(r->w.flags & LEAKY_LEASE))
		note_end(sim, turn, sim->now);
}

static u32 random_party(struct sim *sim)
{
	return sim->line.keys ? sim_random(sim, PARTIES) : 0;
}

static void arrive(struct sim *sim)
{
	struct history *h = sim->context;
	u32 party = random_party(sim);

	h->of[sim->count].party = party;
	ASK(sim, 1, .flags = LEAKY_OUTPUT | (sim_random(sim, 4) ? LEAKY_LEASE : 0),
	    .cost = 1 + sim_random(sim, 8), .output = 1 + sim_random(sim, 12),
	    .priority = sim_random(sim, LEAKY_PRIORITIES), .key = key_names[party]);
}

/* Returns the index of some lease that is out, or -1. */
static int pick_lease(struct sim *sim)
{
	const struct history *h = sim->context;
	int n, choice = -1, seen = 0;

	for (n = 0; n < sim->count; n++)
		if (h->of[n].leased && !sim_random(sim, ++seen))
			choice = n;
	return choice;
}

static void finish(struct sim *sim, int n)
{
	struct turn *turn = &((struct history *)sim->context)->of[n];
	struct leaky_finish how = { .flags = LEAKY_FINISH_UNUSED };

	if (sim_random(sim, 6))
		how = (struct leaky_finish){ 0, LEAKY_FINISH_COST | LEAKY_FINISH_OUTPUT,
					     sim_random(sim, 10), sim_random(sim, 14) };
	turn->least = (struct leaky_units){ how.cost, how.flags != LEAKY_FINISH_UNUSED,
					    how.output };
	note_end(sim, turn, sim->now);
	check(sim, !sim_finish_as(sim, &sim->requests[n], how), "a lease can be finished");
}

static u64 random_time(struct sim *sim)
{
	return sim_random(sim, 40) ? MS(sim_random(sim, 6000)) : U64_MAX - sim_random(sim, 2);
}

/* Notes a word that surely stands, and forgets one that may have been replaced. */
static void note_word(struct sim *sim, struct party *party, u32 name,
		      const struct leaky_allowance *said, const struct turn *turn)
{
	const struct history *h = sim->context;
	u32 after = turn ? turn->number : h->turns;
	struct word *word = &party->words[name];
	bool guessed;

	party->heard_after = party->heard ? party->heard_after : h->turns;
	party->heard = true;
	/* Until the first word, turns are counted but their sizes are only guessed. */
	guessed = after <= party->heard_after && said->unit != LEAKY_LIMIT_REQUESTS;

	if (after < word->after)
		return;
	/* Of two words that cannot be put in order, either may stand. */
	if (!turn || after == word->after || guessed)
		*word = (struct word){ .after = after };
	else
		*word = (struct word){ *said, sim->now, sim->now + min(said->ends_ns, MAX_STALL),
				       after };
}

static void note_refusal(struct sim *sim, struct party *party, const struct turn *turn, u64 hint)
{
	struct history *h = sim->context;
	u64 pause = min(hint, MAX_STALL);

	if (turn->number > party->refused_after) {
		pause = pause ?: MS(250);
		party->refused_after = h->turns;
		party->one_out = true;
		h->pauses++;
	}
	party->paused_until = max(party->paused_until, sim->now + pause);
}

/* @n is the index of the lease whose reply it is, or -1. */
static void reply_to(struct sim *sim, int n)
{
	struct history *h = sim->context;
	struct turn *turn = n < 0 ? NULL : &h->of[n];
	u32 name, i = turn ? turn->party : random_party(sim);
	struct party *party = &h->parties[i];
	struct leaky_follow reply = {};

	for (name = 0; name < NAMES; name++) {
		struct leaky_allowance *said = &reply.allowances[reply.count];

		if (sim_random(sim, 4))
			continue;
		*said = (struct leaky_allowance){ sim_random(sim, wholes[name] + 8), wholes[name],
						  random_time(sim), 0, units[name] };
		said->steady_ns = sim_random(sim, 2) * random_time(sim);
		note_word(sim, party, name, said, turn);
		reply.count++;
	}

	if (turn && !sim_random(sim, 6)) {
		reply.flags = LEAKY_FOLLOW_REFUSED;
		reply.retry_ns = sim_random(sim, 2) * random_time(sim);
		note_refusal(sim, party, turn, reply.retry_ns);
		turn->replied = true;
	} else if (turn) {
		note_accepted(h, turn);
	}
	if (!reply.flags && reply.count && (!turn || turn->number > party->refused_after))
		party->one_out = false;
	check(sim, !sim_follow(sim, turn ? &sim->requests[n] : NULL, key_names[i], &reply),
	      "a reply is taken");
}

static void forget(struct party *party)
{
	memset(party->words, 0, sizeof(party->words));
	party->paused_until = 0;
	party->one_out = false;
}

static void resume(struct sim *sim)
{
	struct history *h = sim->context;
	u32 i = random_party(sim);

	forget(&h->parties[i]);
	leaky_line_resume(&sim->line, i ? sim_key(sim, key_names[i]) : NULL, sim->now);
}

static void reset(struct sim *sim)
{
	struct history *h = sim->context;
	u32 i;

	for (i = 0; i < PARTIES; i++) {
		forget(&h->parties[i]);
		oracle_reset(&h->parties[i].limit);
	}
	for (i = 0; i < sim->count; i++) {
		if (h->of[i].leased)
			h->of[i].least.output = 0;
		h->of[i].leased = false;
	}
	leaky_line_reset(&sim->line, sim->now);
}

static void random_event(struct sim *sim)
{
	u32 what = sim_random(sim, 100);
	int n = pick_lease(sim);

	if (what < 35)
		arrive(sim);
	else if (what < 60 && n >= 0)
		reply_to(sim, n);
	else if (what < 92 && n >= 0)
		finish(sim, n);
	else if (what >= 92 && what < 95)
		reply_to(sim, -1);
	else if (what == 95 || what == 96)
		resume(sim);
	else if (what == 97)
		reset(sim);
	else if (what == 98)
		check(sim, !CHANGE_ALL(sim, .extras.mask = LEAKY_EXTRA_FOLLOW,
				       .extras.follow = sim_random(sim, 2)), "a change is taken");
}

/* Checks what is reported of the leases of party @i. */
static void check_underway(struct sim *sim, u32 i, const struct leaky_underway *underway)
{
	const struct history *h = sim->context;
	u64 active = 0, stated = 0;
	u32 n;

	for (n = 0; n < sim->count; n++) {
		const struct leaky_waiter *w = &sim->requests[n].w;

		if (w->state != LEAKY_LEASED || (i && h->of[n].party != i))
			continue;
		active++;
		stated += w->flags & LEAKY_OUTPUT && !w->stalled ? w->output : 0;
	}
	check(sim, underway->active == active && underway->reserved_output == stated &&
	      underway->out.requests <= active, "the agent hears of the work that is under way");
}

/* Gives a shared line, and each of its keys, all the credit that they can use. */
static void serve_as_agent(struct sim *sim)
{
	const struct leaky_units ample = { U32_MAX, U32_MAX, U32_MAX };
	struct history *h = sim->context;
	u32 i;

	if (!sim->line.shared)
		return;

	sim_report(sim, &h->report);
	check_underway(sim, 0, &h->report.underway);
	for (i = 0; sim->line.keys && i < PARTIES; i++) {
		/* Requests that are for the bucket alone have the empty key. */
		const char *name = key_names[i] ?: "";

		if (sim_report_key(sim, LEAKY_KEY_NAMED, name, &h->key_report))
			continue;
		if (i)
			check_underway(sim, i, &h->key_report.underway);
		check(sim, !sim_key_credit(sim, name, (struct leaky_key_credit){
			.serial = h->report.serial, .amount = ample }), "a key's credit is taken");
	}
	check(sim, !sim_credit(sim, (struct leaky_credit){
		h->report.serial, { ample.cost, ample.requests }, LEAKY_WINDOW_MAX,
		.output = ample.output, .flags = LEAKY_CREDIT_OUTPUT }), "credit is taken");
}

/* Whatever the server has said, all who wait have a turn if the leases that are out end. */
static void check_no_stall(struct sim *sim)
{
	u32 rounds = sim->line.queue.depth;
	int n;

	while (sim->line.queue.depth) {
		check(sim, rounds--, "no bucket stalls for ever");
		while ((n = pick_lease(sim)) >= 0)
			finish(sim, n);
		serve_as_agent(sim);
		sim_run(sim, sim->now + MAX_STALL);
	}
}

static struct leaky_limit limit_for(struct party *party, u32 seed, u32 grains)
{
	struct leaky_limit limit = QUOTA(50 + seed % 50, MS(3000));

	if (seed % 2)
		limit = (struct leaky_limit)RATE(40, MS(2000), .burst = 40);
	/* The oracle is given each output as a cost. */
	oracle_init(&party->limit, &limit, grains);
	limit.flags = LEAKY_LIMIT_OUTPUT;
	return limit;
}

static void run_history(struct kunit *test, struct history *h, bool keyed)
{
	struct leaky_change config = { .settings.max_stall_ns = MAX_STALL };
	struct sim *sim;
	u32 i;

	config.settings.limits[0] = limit_for(&h->parties[0], h->seed, 100);
	for (i = 1; keyed && i < PARTIES; i++)
		config.extras.keys.limits[0] = limit_for(&h->parties[i], h->seed / 2, 10);
	config.extras.key_by = keyed ? LEAKY_KEY_BY_REQUEST : 0;
	config.extras.follow = h->seed % 3 == 0;
	config.extras.max_lease_ns = h->seed % 5 ? 0 : MS(3000);
	config.extras.shared[0] = h->seed % 7 < 2 ? 'x' : 0;
	sim = sim_open_with(test, config, true, EVENTS);
	prandom_seed_state(&sim->random, h->seed * 0x9e3779b97f4a7c15ULL);
	sim->context = h;
	sim->moved = moved;

	for (i = 0; i < EVENTS; i++) {
		sim_run(sim, sim->now + MS(sim_random(sim, sim_random(sim, 40) ? 300 : 100000)));
		note_ageing(sim);
		random_event(sim);
		sim_settle(sim);
		if (i % 4 == 0)
			serve_as_agent(sim);
	}
	check_no_stall(sim);
	sim_exit(test);
	cond_resched();
}

static void run_histories(struct kunit *test, bool keyed)
{
	struct history *h = kunit_kmalloc(test, sizeof(*h), GFP_KERNEL);
	u32 seed, turns = 0, bound = 0, tight = 0, pauses = 0;

	KUNIT_ASSERT_NOT_NULL(test, h);
	for (seed = 1; seed <= HISTORIES; seed++) {
		memset(h, 0, sizeof(*h));
		h->seed = seed;
		run_history(test, h, keyed);
		turns += h->turns;
		bound += h->bound_turns;
		tight += h->tight_turns;
		pauses += h->pauses;
	}
	kunit_info(test, "%u turns, %u checks of an allowance, %u at its last unit, %u pauses\n",
		   turns, bound, tight, pauses);
	KUNIT_EXPECT_TRUE(test, tight && pauses);
}

static void a_bucket_keeps_to_what_its_server_says(struct kunit *test)
{
	run_histories(test, false);
}

static void keys_keep_to_it_too(struct kunit *test)
{
	run_histories(test, true);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_bucket_keeps_to_what_its_server_says),
	KUNIT_CASE(keys_keep_to_it_too),
	{}
};

static struct kunit_suite suite = {
	.name = "leaky_reply_property",
	.init = sim_init,
	.exit = sim_exit,
	.test_cases = cases,
};

kunit_test_suite(suite);
