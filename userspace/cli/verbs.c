// SPDX-License-Identifier: MIT
/* The verbs: what each accepts, and its help. */
#include "cli.h"

#define CREATES	"Given a limit, it first creates the bucket, as 'leaky create' would.\n"

const struct verb verbs[] = {
	{
		.name = "wait",
		.run = verb_wait,
		.syntax = { .options = TURN_OPTIONS | CREATE_OPTIONS, .operands = { "NAME" } },
		.usage = "NAME [OPTION...]",
		.summary = "Wait for a turn",
		.details = CREATES "The status is 75 if it had no turn, so always check it.\n",
		.examples = "  leaky wait web --rate 3/s && curl -O \"$url\"\n"
			    "  leaky wait -n alerts && send-alert\n"
			    "  leaky wait llm --cost 1200 -w 30s --fail-fast || exit\n",
	}, {
		.name = "run",
		.run = verb_run,
		.syntax = { .options = TURN_OPTIONS | CREATE_OPTIONS,
			    .operands = { "NAME", "COMMAND" }, .command = true },
		.usage = "NAME [OPTION...] [--] COMMAND...",
		.summary = "Wait for a turn, then run a command under a lease",
		.details = CREATES "Signals go on to the command, and its status comes back.\n"
			   "Without a turn it does not run, and the status is 75.\n",
		.examples = "  xargs -n1 -P32 leaky run web --rate 3/s -- curl -sO <urls\n"
			    "  leaky run modem --gap 50ms -w 10s -- ./send-sms\n",
	}, {
		.name = "do",
		.run = verb_do,
		.syntax = { .options = TURN_OPTIONS, .operands = { "NAME", "PAYLOAD" } },
		.usage = "NAME [OPTION...] PAYLOAD",
		.summary = "Send a payload to a bucket's handler and print the reply",
		.details = "A PAYLOAD of - is read from standard input.\n",
		.examples = "  leaky do default -w 450ms hello\n"
			    "  printf '\\x10' | leaky do sensor - | od -An -tx1\n",
	}, {
		.name = "create",
		.run = verb_create,
		.syntax = { .options = CREATE_OPTIONS, .operands = { "NAME" } },
		.usage = "NAME OPTION...",
		.summary = "Make a bucket, with one to four limits",
		.details = "If you or root already made it with these settings, nothing changes.\n"
			   "Amounts: 10/s, 0.5/s, 100/15min, 200k/min, 1MiB/s; 500req/min ignores cost.\n"
			   "Times: 250us, 100ms, 30 (seconds), 1h30min, 7d.\n",
		.examples = "  leaky create web --rate 10/s --burst 5 --quota 1000/h\n"
			    "  leaky create llm --rate 500req/min --quota 200k/min\n"
			    "  leaky create modem --gap 50ms --mode 660 --group dialout\n",
	}, {
		.name = "set",
		.run = verb_set,
		.syntax = { .options = SET_OPTIONS, .operands = { "NAME" } },
		.usage = "NAME OPTION...",
		.summary = "Change a bucket, at once for those who wait",
		.details = "--rate, --quota and --gap replace all limits of their kind.\n"
			   "They, --per-client and --max-active also take 'none'.\n",
		.examples = "  leaky set web --rate 5/s\n"
			    "  leaky set web --quota none --capacity 100\n",
	}, {
		.name = "rm",
		.run = verb_rm,
		.syntax = { .operands = { "NAME" } },
		.usage = "NAME",
		.summary = "Remove a bucket",
		.details = "Those who wait fail, with no turn.\n",
		.examples = "  leaky rm web\n",
	}, {
		.name = "apply",
		.run = verb_apply,
		.syntax = { .options = OPT(CHECK), .operands = { "FILE" }, .optional = true },
		.usage = "[--check] [FILE]",
		.summary = "Create or update the buckets of /etc/leaky.conf",
		.details = "Each line is what follows 'leaky create'. A bad file changes nothing.\n"
			   "A FILE of - is standard input.\n",
		.examples = "  leaky apply --check new.conf\n"
			    "  sudo leaky apply\n",
	}, {
		.name = "hold",
		.run = verb_hold,
		.syntax = { .operands = { "NAME", "TIME" } },
		.usage = "NAME TIME",
		.summary = "Stop all turns for a time, or until an HTTP date",
		.details = "It takes whatever Retry-After gives. A hold that ends later stands.\n",
		.examples = "  leaky hold web 30\n"
			    "  leaky hold web 'Sun, 06 Nov 2033 08:49:37 GMT'\n",
	}, {
		.name = "resume",
		.run = verb_resume,
		.syntax = { .operands = { "NAME" } },
		.usage = "NAME",
		.summary = "Lift a hold",
		.details = "The limits still apply.\n",
		.examples = "  leaky resume web\n",
	}, {
		.name = "reset",
		.run = verb_reset,
		.syntax = { .operands = { "NAME" } },
		.usage = "NAME",
		.summary = "Lift a hold, forget past use and revoke leases",
		.details = "Those who wait stay in line.\n",
		.examples = "  leaky reset web\n",
	}, {
		.name = "ls",
		.run = verb_ls,
		.usage = "[--help]",
		.summary = "List the buckets",
		.details = "It also points out files in " LEAKY_DIR " that are not buckets.\n",
		.examples = "  leaky ls\n",
	}, {
		.name = "stat",
		.run = verb_stat,
		.syntax = { .options = OPT(JSON) | OPT(PROMETHEUS), .operands = { "NAME" },
			    .optional = true },
		.usage = "[NAME] [--json | --prometheus]",
		.summary = "Show what blocks a bucket, its counters and its waits",
		.details = "Without NAME it shows all that you may open, in JSON as an array.\n",
		.examples = "  leaky stat web\n"
			    "  leaky stat web --json | jq .waiting\n"
			    "  leaky stat --prometheus >leaky.prom\n",
	}, {
		.name = "who",
		.run = verb_who,
		.syntax = { .operands = { "NAME" } },
		.usage = "NAME",
		.summary = "List the processes that wait or hold a lease",
		.details = "Each line is one descriptor. Only root sees other users' processes.\n",
		.examples = "  sudo leaky who web\n",
	}, {
		.name = "top",
		.run = verb_top,
		.syntax = { .options = OPT(INTERVAL) | OPT(FRAMES) },
		.usage = "[OPTION...]",
		.summary = "Watch the depth and rate of every bucket",
		.details = "q quits. Into a pipe it prints one table after another.\n",
		.examples = "  leaky top\n"
			    "  leaky top -d 10s --count 7 >minute.log\n",
	}, {}
};

void print_overview(FILE *out)
{
	fputs("usage: leaky VERB [ARGUMENT...]\n\n"
	      "Share one pace among any processes, through a leaky bucket in the kernel:\n\n"
	      "  xargs -n1 -P32 leaky run web --rate 3/s -- curl -sO <urls\n\n", out);
	for (const struct verb *verb = verbs; verb->name; verb++)
		fprintf(out, "  %-8s%s\n", verb->name, verb->summary);
	fputs("\nStatus: 0; 75 for no turn; 2 for bad usage; 1 for anything else.\n"
	      "See also 'leaky VERB --help', 'leaky --version' and 'man leaky'.\n", out);
}

static void print_option(const struct option_spec *spec)
{
	printf("  %3s --%-17s%s\n", spec->letter ? textf("-%c,", spec->letter).s : "",
	       textf("%s %s", spec->name, spec->value ?: "").s, spec->help);
}

void print_help(const struct verb *verb)
{
	printf("usage: leaky %s %s\n\n%s.\n%s\nOptions:\n", verb->name, verb->usage, verb->summary,
	       verb->details);
	for (int id = 0; id < OPT_END; id++)
		if ((verb->syntax.options | OPT(HELP)) & 1U << id)
			print_option(&option_specs[id]);
	printf("\nExamples:\n%s", verb->examples);
}
