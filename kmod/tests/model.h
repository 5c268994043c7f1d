/* SPDX-License-Identifier: GPL-2.0 */
/* What a property test knows of a history without asking the line, and its checks of that. */
#ifndef LEAKY_TESTS_MODEL_H
#define LEAKY_TESTS_MODEL_H

#include "oracle.h"
#include "sim.h"

#define EVENTS		400
#define KEYS		4
#define COST_MAX	8
/* A quota with at least this window needs a margin. */
#define LASTING		(61ULL * NSEC_PER_SEC)

/* What the agent knows of a shared key. */
struct account {
	struct leaky_amount left, used, told, refund;
	u64 first_serial, none_until;
	bool reported, unanswered;	/* These two are about the latest report. */
	bool overdue;			/* An earlier report had it last, and got no answer. */
	bool sure_news, maybe_news;
};

/* The bucket, or one of its keys. */
struct party {
	struct leaky_settings settings;
	bool own;		/* It is a key with settings of its own. */
	u32 reserve, shared_max_active;
	struct account account;
	u64 held_until;
	u32 waiting, active, expired;
	unsigned int limits;
	struct oracle *oracles;
};

struct record {
	enum leaky_state state;
	bool returned;
	bool stalled;		/* A true cost of it was past max_stall. */
	bool key_counted;	/* Its turn needed its key's credit. */
	struct leaky_amount unused;
	unsigned int resets;	/* There had been this many before its turn. */
	u64 since;
	u64 forecast;		/* Its turn is no earlier, unless the line is disturbed. */
	struct party *key;	/* This is NULL if the bucket has no keys. */
};

struct agent {
	bool shared, shares_keys;
	bool answerable;
	bool all_keys;
	u32 asked;		/* The need that it knows of, and has not met. */
	u64 reported_at, until, none_until, leases_until;
	struct leaky_amount left, used, refund;
	struct leaky_report report;
};

struct watcher {
	bool runs;
	bool answerable;	/* Its @answer is for the limits that the bucket has now. */
	bool keys_unsaved;
	u8 news;		/* What it has been told, and has yet to write. */
	u64 late_at;
	struct leaky_units spent, half, ceiling;
	struct leaky_margin answer;
};

/* How often the rarer things happened, which shows that their checks were put to work. */
struct seen {
	u64 passes, given_back, stalls, other_records, margin_waits, late_turns;
	u64 key_reports, key_credit_turns, lapsed_leases;
};

enum features { RATES_ONLY, NO_KEYS, WITH_KEYS };

struct model {
	unsigned int seed;
	enum features features;
	bool watched;		/* A watcher comes and goes. */
	bool short_path;	/* Requests try the short path first. */
	bool true_costs;	/* Leases may end at another cost, so turns do not show shares. */
	u64 slack;		/* The most that lateness could justify. */
	struct leaky_extras extras;
	struct leaky_calendar_sets calendars;	/* Every quota has one, or none has. */
	unsigned int resets;
	struct party bucket, keys[KEYS];
	struct agent agent;
	struct watcher watcher;
	/* The most cost that one key has had more than another, since that one could last go. */
	u32 lead[LEAKY_PRIORITIES][KEYS][KEYS];
	u64 digest;		/* This sums up every turn so far. */
	struct seen seen;
	unsigned int oldest;	/* Earlier requests have all ended. */
	struct leaky_line_client clients[2];
	struct record records[EVENTS];
	struct oracle oracles[1 + KEYS][LEAKY_LIMITS_MAX];
	/* The rest is too large for the stack. */
	struct oracle old_oracles[LEAKY_LIMITS_MAX];
	struct sim_saved saved[1 + KEYS];
	struct leaky_info info;
	struct leaky_key_report key_report;
};

extern const char *const model_key_names[KEYS];

#define for_each_oracle(oracle, party) \
	for ((oracle) = (party)->oracles; (oracle) < (party)->oracles + (party)->limits; (oracle)++)
#define for_each_key(key, model) \
	for ((key) = (model)->keys; (key) < (model)->keys + KEYS; (key)++)

void model_check(struct sim *sim, bool holds, const char *promise);
u32 model_unreserved(const struct party *party, u32 amount, enum leaky_priority priority);
u32 model_max_active(struct sim *sim, const struct party *party, enum leaky_priority priority);
void model_turn(struct sim *sim, struct party *key, u32 cost, enum leaky_priority priority,
		const void *lease);
void model_start_gap(struct party *party, u64 moment);
void model_moved(struct sim *sim, struct sim_request *r);
void model_void_forecasts(struct model *model);
bool model_surely_free(struct sim *sim, const struct party *key, const struct leaky_waiter *w);
bool model_keys_may_be_full(struct sim *sim);
bool model_key_may_ask(struct sim *sim, const struct party *key, u32 need);
bool model_key_surely_asks(struct sim *sim, const struct party *key);
void model_check_progress(struct sim *sim);

bool agent_covers(const struct agent *agent, u32 cost, u64 moment);
void agent_spend(struct agent *agent, u32 cost, u32 requests);
void agent_void(struct agent *agent);
void agent_act(struct sim *sim, struct agent *agent);

bool agent_key_needs_credit(const struct model *model, const struct party *party);
bool agent_key_covers(const struct model *model, const struct party *party, u32 cost);
void agent_key_spend(const struct model *model, struct party *key, u32 cost, u32 requests);
void agent_take_back_keys(struct model *model);
void agent_report_keys(struct sim *sim);
void agent_answer_keys(struct sim *sim, u32 scale);

bool watcher_covers(const struct model *model, u32 cost, u64 moment);
void watcher_spend(struct watcher *watcher, u32 cost, u32 requests);
void watcher_turn(struct sim *sim, const struct party *key, u32 cost);
void watcher_void(struct watcher *watcher);
void watcher_told(struct sim *sim, u8 news);
void watcher_check_news(struct sim *sim);
void watcher_act(struct sim *sim);

#endif /* LEAKY_TESTS_MODEL_H */
