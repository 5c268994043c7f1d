// SPDX-License-Identifier: GPL-2.0
/* The watcher of a line in a property test. It knows only what it was told and what it gave. */
#include "model.h"

/* Only a quota is ever made to remember for longer than a minute. */
static bool must_save(const struct party *party, u32 flags)
{
	const struct oracle *oracle;

	for_each_oracle(oracle, party)
		if (oracle->limit.window_ns >= LASTING && oracle->limit.flags == flags)
			return true;
	return false;
}

/* Whether the totals would pass @bound in a unit that has a margin, if they grew by so much. */
static bool would_pass(const struct model *model, struct leaky_units bound, u32 cost, u32 requests)
{
	const struct leaky_units *spent = &model->watcher.spent;

	return (must_save(&model->bucket, 0) && spent->cost + cost > bound.cost) ||
	       (must_save(&model->bucket, LEAKY_LIMIT_REQUESTS) &&
		spent->requests + requests > bound.requests);
}

static bool on_disk(const struct model *model, u32 cost)
{
	return !model->watcher.runs || !would_pass(model, model->watcher.ceiling, cost, 1);
}

bool watcher_covers(const struct model *model, u32 cost, u64 moment)
{
	return on_disk(model, cost) || moment >= model->watcher.late_at;
}

void watcher_spend(struct watcher *watcher, u32 cost, u32 requests)
{
	if (!watcher->runs)
		return;

	watcher->spent.cost += cost;
	watcher->spent.requests += requests;
}

void watcher_turn(struct sim *sim, const struct party *key, u32 cost)
{
	struct model *model = sim->context;
	struct watcher *watcher = &model->watcher;

	model_check(sim, watcher_covers(model, cost, sim->now),
		    "no turn past the margin unless the watcher is late");
	model->seen.late_turns += !on_disk(model, cost);
	watcher_spend(watcher, cost, 1);
	if (watcher->runs && key && (must_save(key, 0) || must_save(key, LEAKY_LIMIT_REQUESTS)))
		watcher->keys_unsaved = true;
}

/* The disk has no margin for the bucket's present limits. */
void watcher_void(struct watcher *watcher)
{
	watcher->ceiling = watcher->spent;
	watcher->half = watcher->spent;
	watcher->answerable = false;
}

void watcher_told(struct sim *sim, u8 news)
{
	struct model *model = sim->context;
	struct watcher *watcher = &model->watcher;

	model_check(sim, watcher->runs && !(watcher->news & news), "news is told only once");
	watcher->news |= news;
	watcher->late_at = min(watcher->late_at, sim->now + LEAKY_WATCHER_LATE_NS);
}

void watcher_check_news(struct sim *sim)
{
	const struct model *model = sim->context;
	const struct watcher *watcher = &model->watcher;

	if (!watcher->runs)
		return;

	model_check(sim, watcher->news & LEAKY_NEWS_MARGIN ||
		    !would_pass(model, watcher->half, 0, 0),
		    "the watcher hears when half of a margin is gone");
	model_check(sim, watcher->news & LEAKY_NEWS_KEYS || !watcher->keys_unsaved,
		    "the watcher hears of a key's lasting use");
}

static void come_or_go(struct sim *sim, struct watcher *watcher)
{
	watcher->runs = !watcher->runs;
	watcher->news = 0;
	watcher->keys_unsaved = false;
	watcher->late_at = LEAKY_NEVER;
	watcher_void(watcher);
	leaky_line_set_watched(&sim->line, watcher->runs, sim->now);
	sim_settle(sim);
}

static void begin_write(struct sim *sim, struct model *model)
{
	/* Only with an ample margin is the queue often empty, as the short path needs. */
	u32 scale = model->seed / 4 % 2 ? 10 : 1;
	struct watcher *watcher = &model->watcher;
	struct leaky_info *info = &model->info;

	leaky_margin_begin_write(&sim->line.margin);
	watcher->news &= LEAKY_NEWS_MARGIN;
	watcher->keys_unsaved = false;

	memset(info, 0, sizeof(*info));
	leaky_line_info(&sim->line, info, sim->now);
	model_check(sim, info->spent.cost == watcher->spent.cost &&
		    info->spent.requests == watcher->spent.requests,
		    "every turn and charge counts against the margin, and no refund does");
	if (must_save(&model->bucket, 0))
		model_check(sim, !(info->flags & LEAKY_INFO_UNSAVED) ==
			    (sim->now < watcher->late_at),
			    "a bucket is unsaved just while its watcher is late");

	watcher->answer = (struct leaky_margin){
		info->instance, info->margin_serial,
		{ info->spent.cost + sim_random(sim, 40 * scale),
		  info->spent.requests + sim_random(sim, 12 * scale) },
	};
	watcher->answerable = true;
}

static u64 half_of(u64 spent, u64 ceiling)
{
	return spent + (max(spent, ceiling) - spent) / 2;
}

static void answer(struct sim *sim, struct watcher *watcher)
{
	int err = leaky_line_give_margin(&sim->line, &watcher->answer, sim->now);

	model_check(sim, err == (watcher->answerable ? 0 : -ESTALE),
		    "a margin is refused just if its limits or its watcher have gone");
	if (!err) {
		watcher->ceiling = watcher->answer.ceiling;
		watcher->half.cost = half_of(watcher->spent.cost, watcher->ceiling.cost);
		watcher->half.requests = half_of(watcher->spent.requests,
						 watcher->ceiling.requests);
		watcher->news &= ~LEAKY_NEWS_MARGIN;
		watcher->late_at = watcher->news ? sim->now + LEAKY_WATCHER_LATE_NS : LEAKY_NEVER;
	}
	sim_settle(sim);
}

/* It wakes up just before it would be late, so the next events fall on both sides of that. */
static void hang(struct sim *sim, const struct watcher *watcher)
{
	if (watcher->late_at != LEAKY_NEVER)
		sim_run(sim, max(sim->now, watcher->late_at - sim_random(sim, 60)));
	sim_settle(sim);
}

/* Now and then it begins a write, answers the last one or does both. Seldom it hangs or leaves. */
void watcher_act(struct sim *sim)
{
	struct model *model = sim->context;
	struct watcher *watcher = &model->watcher;
	unsigned int what = sim_random(sim, 128);

	if (watcher->runs ? what == 127 : what < 16)
		come_or_go(sim, watcher);
	if (!watcher->runs)
		return;

	if (what < 12)
		begin_write(sim, model);
	if (what >= 4 && what < 18)
		answer(sim, watcher);
	if (what == 125 || what == 126)
		hang(sim, watcher);
}
