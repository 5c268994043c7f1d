// SPDX-License-Identifier: GPL-2.0
/*
 * torture_test [REQUESTS [SEED]]: everything at once, until that many requests have been made.
 * The seed fixes each thread's choices, but not how the threads interleave.
 */
#include <kselftest.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "../torture/torture.h"

#define WORKERS			6
#define REQUESTS_DEFAULT	20000
/* A shorter run may miss a feature by chance. */
#define REQUESTS_FOR_ALL	100000
#define REQUESTS_PER_KILL	3000
/* Signals sent with no request made, after which it is a hang. */
#define PATIENCE		10000

struct tally *tally;

/* The watcher is the last of the keepers. */
static pid_t workers[WORKERS], keepers[SITES + 1];
static unsigned long signals, kills;

static void on_signal(int number)
{
}

static void work(enum site site __always_unused)
{
	while (!peek(tally->workers_stop))
		(one_in(3) ? be_driver : be_client)(roll(SITES));
}

static pid_t start(void (*job)(enum site site), enum site site)
{
	__u32 seed = roll(INT32_MAX);
	pid_t pid = spawn();

	if (pid)
		return pid;
	seed_dice(seed);
	job(site);
	_exit(0);
}

/* Clears the pids of the children that have ended, which must have been told to. */
static bool any_left(pid_t *pids, int count, bool told_to)
{
	bool left = false;

	for (int i = 0, status; i < count; i++) {
		if (pids[i] && waitpid(pids[i], &status, WNOHANG)) {
			must(told_to && !status);
			pids[i] = 0;
		}
		left |= pids[i];
	}
	return left;
}

static void pester(void)
{
	static unsigned long requests, idle;
	pid_t pid = workers[roll(WORKERS)];
	int number = (int)ONE_OF(SIGUSR1, SIGUSR1, SIGUSR2, SIGUSR2, SIGUSR2, SIGSTOP);

	signals += pid && !kill(pid, number);
	nap();
	must(!pid || number != SIGSTOP || !kill(pid, SIGCONT));

	idle = requests == peek(tally->requests) ? idle + 1 : 0;
	requests = peek(tally->requests);
	must(idle < PATIENCE);
}

static void torment(unsigned long requests)
{
	for (unsigned int round = 1; peek(tally->requests) < requests; round++) {
		pid_t *victim = &workers[roll(WORKERS)];

		pester();
		if (peek(tally->requests) / REQUESTS_PER_KILL > kills) {
			kill_and_join(*victim);
			*victim = start(work, 0);
			kills++;
		}
		if (round % 200 == 0) {
			any_left(keepers, LENGTH(keepers), false);
			ksft_print_msg("%lu requests so far\n", peek(tally->requests));
		}
	}
}

static void torture(unsigned long requests)
{
	for (int i = 0; i < SITES; i++)
		keepers[i] = start(keep, i);
	keepers[SITES] = start(be_watcher, 0);
	for (int i = 0; i < WORKERS; i++)
		workers[i] = start(work, 0);
	torment(requests);

	__atomic_store_n(&tally->workers_stop, true, __ATOMIC_RELAXED);
	while (any_left(workers, WORKERS, true))
		pester();
	__atomic_store_n(&tally->keepers_stop, true, __ATOMIC_RELAXED);
	while (any_left(keepers, LENGTH(keepers), true))
		pester();
}

static void prepare(unsigned long requests)
{
	struct sigaction action = { .sa_handler = on_signal };

	sigaction(SIGUSR2, &action, NULL);
	action.sa_flags = SA_RESTART;
	sigaction(SIGUSR1, &action, NULL);

	tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		     -1, 0);
	must(tally != MAP_FAILED);
	open_ledger(requests + 100000, requests / 2 + 100000);
	load_module("leaky_torture");
	load_module(HANDLER_MODULE);
}

static void report(const struct audit *audit)
{
	ksft_print_msg("%lu requests, %lu of them the kernel's and %lu in text\n",
		       tally->requests, tally->kernel_requests, tally->text_requests);
	ksft_print_msg("%lu signals, %lu kills\n", signals, kills);
	ksft_print_msg("%lu changes, %lu restores, %lu removals, %lu unloads\n", tally->changes,
		       tally->restores, tally->removals, tally->unloads);
	for (int i = 0; i < ERRNOS; i++)
		if (tally->endings[i])
			ksft_print_msg("%8lu %s\n", tally->endings[i], strerrorname_np(i));
	ksft_print_msg("%lu leases revoked by max_lease\n", tally->expired_leases);
	ksft_print_msg("%lu turns given back, %lu true costs past max_stall\n", tally->given_back,
		       tally->stalls);
	ksft_print_msg("%lu replies followed, and %lu in text\n", tally->replies,
		       tally->text_replies);
	ksft_print_msg("counted %lu turns against margins; the watcher hung %lu times\n",
		       tally->margin_turns, tally->late_watchers);
	ksft_print_msg("audited %zu turns against their keys' limits, %zu against calendars\n",
		       audit->key_turns, audit->calendar_turns);
	ksft_print_msg("audited %zu turns against credit, which they spent %zu times\n",
		       audit->credit_turns, audit->credits_spent);
	ksft_print_msg("audited %zu units of output against credit, %zu against their keys'\n",
		       audit->credit_output, audit->key_credit_output);
	ksft_print_msg("audited %lu moves to another record\n", tally->moves);
	ksft_print_msg("%lu shared keys listed, %lu left unanswered\n", tally->listed_keys,
		       tally->unanswered_keys);
	ksft_print_msg("counted %lu turns against their keys' credit\n", tally->shared_key_turns);
	ksft_print_msg("audited %zu turns, %zu holds; at the limit: rate %zu, quota %zu, gap %zu\n",
		       audit->turns, audit->holds, audit->tight[LEAKY_RATE],
		       audit->tight[LEAKY_QUOTA], audit->tight[LEAKY_GAP]);
}

static bool all_features_ran(const struct audit *audit)
{
	return audit->key_turns && tally->text_requests && audit->calendar_turns &&
	       tally->expired_leases && tally->restores && audit->credits_spent &&
	       tally->given_back && tally->stalls && tally->margin_turns && tally->late_watchers &&
	       tally->replies && tally->shared_key_turns && tally->text_replies &&
	       audit->credit_output && audit->key_credit_output && tally->listed_keys &&
	       tally->unanswered_keys && tally->moves;
}

int main(int argc, char **argv)
{
	unsigned long requests = argc > 1 ? strtoul(argv[1], NULL, 0) : REQUESTS_DEFAULT;
	__u32 seed = argc > 2 ? strtoul(argv[2], NULL, 0) : 1;
	struct audit audit = {};

	ksft_print_header();
	ksft_set_plan(2 + (requests >= REQUESTS_FOR_ALL));
	ksft_print_msg("seed %u\n", seed);
	seed_dice(seed);
	prepare(requests);

	torture(requests);
	ksft_test_result(!armed_timers() && !unload_module(HANDLER_MODULE) &&
			 !unload_module("leaky_torture"), "every_request_ends_once\n");

	audit_ledger(&audit);
	report(&audit);
	ksft_test_result(audit.turns && !audit.broken, "turns_keep_the_promises\n");
	if (requests >= REQUESTS_FOR_ALL)
		ksft_test_result(all_features_ran(&audit), "every_feature_takes_part\n");
	ksft_finished();
}
