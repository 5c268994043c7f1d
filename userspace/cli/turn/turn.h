/* SPDX-License-Identifier: MIT */
/*
 * Taking a turn.
 *
 * "leaky run" is three processes, each the parent of the next:
 *
 *   the wrapper, which the user started. It took the turn, receives signals and
 *	ends as the command did (run.c);
 *   the keeper, which has the wrapper's descriptor too, and decides when the
 *	lease ends. It outlives a wrapper that is killed (keeper.c);
 *   the command. It does not inherit the bucket, so the lease neither ends when it
 *	closes descriptors nor lives on in a daemon that it starts.
 */
#ifndef CLI_TURN_H
#define CLI_TURN_H

#include <signal.h>

#include "../manage/manage.h"
#include "../show/show.h"

/*
 * The wrapper and the keeper send each other numbers by queueing this signal. The
 * wrapper sends each signal that is for the command. If the command leaves children
 * behind, the keeper sends its wait status, and the wrapper may answer END_THE_LEASE.
 */
#define MESSAGE_SIGNAL	SIGRTMIN
/* This is added to a signal that went to the wrapper's whole process group. */
#define SENT_TO_GROUP	0x100
#define END_THE_LEASE	0x200

struct run {
	char **argv;
	const char *name;		/* This is the bucket's name. */
	const struct key *key;
	int fd;
	uint64_t lease;
	const struct leaky_call *call;	/* This is the request that got the lease. */
	uint64_t turn_ns;
	pid_t wrapper;
	/* The command starts with the signal mask and the SIGCHLD action that the wrapper had. */
	sigset_t mask;
	sighandler_t on_child;
};

/* turn.c */
/* Opens the request's bucket as *@fd, and first creates it if the options describe one. */
int open_for_request(struct options *opts, int *fd);

/* refusal.c */
/* Says why the request in @opts failed with @err, which is a negative errno. */
int explain_turn(int fd, const struct options *opts, int err);

/* note.c */
void start_note(int fd);
void stop_note(void);

/* run.c */
/* Returns the exit status of the command, or dies of the signal that it died of. */
int run_command(const struct options *opts, int fd);

/* keeper.c */
/* Runs in a new child of the wrapper, with all signals blocked. */
__attribute__((noreturn)) void keep_lease(const struct run *run);
/* Runs in a new child of @parent, likewise. */
__attribute__((noreturn)) void become_command(const struct run *run, pid_t parent);

/* lease_limit.c */
/* The age at which the module revokes a lease. It starts zeroed, and zero means no limit. */
struct lease_limit {
	uint64_t fleet_ns;	/* At the last look, other hosts counted it up to this age, */
	uint64_t expired;	/* and this many of the bucket's leases had expired. */
	uint64_t reached_ns;	/* This is the limit for which signals were sent. */
	bool by_fleet;		/* That was @fleet_ns, and not the bucket's max_lease. */
};

/*
 * Signals @command, unless it is zero, and all else that descends from the keeper, if the
 * lease is near its limit. Returns how soon it must be called again.
 */
uint64_t enforce_lease_limit(const struct run *run, struct lease_limit *limit, pid_t command);
/* Sleeps until the limit that was reached, so that the module counts the lease as revoked. */
void await_revocation(const struct run *run, uint64_t reached_ns);
struct timespec timespec_of(uint64_t ns);

/* signals.c */
/* Blocks the signals that are to be waited for and passed on, and gives their set. */
void take_signals(sigset_t *signals);
/* Returns the signal's number, with SENT_TO_GROUP if that applies. */
int message_for(const siginfo_t *info);
void signal_command(pid_t command, int message);
void send_message(pid_t to, int message);
/* Lets one blocked signal take its usual effect on this process. */
void raise_unblocked(int number);
/* Returns the exit status in a wait status, or dies of the signal in it. */
int imitate(int status);

/* reports.c */
/* Makes a private directory, and sets LEAKY_COST_FILE and its like to paths in it. */
void offer_report_files(void);
/* Ends the lease with whatever was written there, and removes the directory. */
void end_lease(const struct run *run);

#endif
