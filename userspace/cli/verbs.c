// SPDX-License-Identifier: MIT
/* The verbs: what each accepts, and its help. */
#include <string.h>

#include "cli.h"

#define CREATES	"Given a limit, it first creates the bucket, as 'leaky create' would.\n"

const struct verb verbs[] = {
	{
		.name = "wait",
		.run = verb_wait,
		.syntax = {
			.makes_request = true,
			.scopes = SCOPE_ALL,
			.operands = { "NAME" },
		},
		.usage = "NAME [OPTION...]",
		.summary = "Wait for a turn",
		.details = CREATES "The status is 75 if it had no turn, so always check it.\n",
		.examples = "  leaky wait web --rate 3/s && curl -O \"$url\"\n"
			    "  leaky wait crawl --key example.com && curl -O example.com/a\n"
			    "  leaky wait -n alerts && send-alert\n"
			    "  leaky wait llm --cost 1200 -w 30s --fail-fast || exit\n",
	}, {
		.name = "run",
		.run = verb_run,
		.syntax = {
			.makes_request = true,
			.scopes = SCOPE_ALL,
			.operands = { "NAME", "COMMAND" },
			.command = true,
		},
		.usage = "NAME [OPTION...] [--] COMMAND...",
		.summary = "Wait for a turn, then run a command under a lease",
		.details = CREATES "Signals go on to the command, and its status comes back.\n"
			   "Without a turn it does not run, and the status is 75.\n"
			   "If it is stopped short, the lease lasts until its children end too.\n"
			   "At the max-lease it and its children are ended, with status 124.\n"
			   "It may write its true cost to the file that $LEAKY_COST_FILE names,\n"
			   "its true output to $LEAKY_OUTPUT_FILE, and the headers of its reply\n"
			   "to $LEAKY_HEADERS_FILE.\n",
		.examples = "  xargs -n1 -P32 leaky run web --rate 3/s -- curl -sO <urls\n"
			    "  leaky run modem --gap 50ms -w 10s -- ./send-sms\n"
			    "  leaky run gh --follow sh -c 'curl -sD $LEAKY_HEADERS_FILE $URL'\n"
			    "  leaky run llm --cost 9k sh -c './ask --usage \"$LEAKY_COST_FILE\"'\n",
	}, {
		.name = "proxy",
		.run = verb_proxy,
		.syntax = {
			.makes_request = true,
			.accepts = { [OPT_HOST] = true, [OPT_LISTEN] = true, [OPT_TO] = true,
				     [OPT_LLM] = true, [OPT_ANYONE] = true },
			.scopes = SCOPE_ALL,
			.operands = { "NAME", "COMMAND" },
			.optional = true,
			.command = true,
		},
		.usage = "NAME [OPTION...] [[--] COMMAND...]",
		.summary = "Make each HTTP request of a command wait for a turn",
		.details = CREATES "The command gets the variables for a proxy and its authority.\n"
			   "Without a command, it prints them and serves until it is stopped.\n"
			   "A request that has no turn gets a 503, and is not sent.\n"
			   "On a bucket with keys, a request's key is its host.\n",
		.examples = "  leaky proxy github --follow -- ./sync\n"
			    "  leaky proxy api --rate 5/s --host api.example.com -- terraform apply\n"
			    "  leaky proxy llm --llm --listen 8080 --to https://api.example.com\n",
	}, {
		.name = "do",
		.run = verb_do,
		.syntax = { .makes_request = true, .operands = { "NAME", "PAYLOAD" } },
		.usage = "NAME [OPTION...] PAYLOAD",
		.summary = "Send a payload to a bucket's handler and print the reply",
		.details = "A PAYLOAD of - is read from standard input.\n",
		.examples = "  leaky do default -w 450ms hello\n"
			    "  printf '\\x10' | leaky do sensor - | od -An -tx1\n",
	}, {
		.name = "create",
		.run = verb_create,
		.syntax = { .scopes = SCOPE_ALL, .operands = { "NAME" } },
		.usage = "NAME OPTION...",
		.summary = "Make a bucket, with up to four limits, and as many for each key",
		.details = "If you or root already made it with these settings, nothing changes.\n"
			   "Limits: 0.5/s, 100/15min, 1MiB/s, '200k tokens a minute', '9/s;99/h'.\n"
			   "500req/min, '500 calls a minute' and 500rpm ignore cost.\n"
			   "'8k output tokens/min' and '8k otpm' count each request's --output.\n"
			   "Times: 250us, 100ms, 30 (seconds), 1h30min, 7d.\n",
		.examples = "  leaky create web --rate 10/s --burst 5 --quota 1000/h\n"
			    "  leaky create llm --rate 500req/min --quota 200k/min\n"
			    "  leaky create github --follow\n"
			    "  leaky create crawl --rate 200/s --key-rate 1/s --key-max-active 2\n"
			    "  leaky create maps --quota 10k/month --resets '1st 00:00 UTC'\n"
			    "  leaky create api --rate 1000/s --burst 200 --shared\n"
			    "  leaky create modem --gap 50ms --mode 660 --group dialout\n",
	}, {
		.name = "set",
		.run = verb_set,
		.syntax = {
			.accepts = { [OPT_KEY] = true },
			.scopes = SCOPE_SETTINGS | SCOPE_NODE,
			.operands = { "NAME" },
		},
		.usage = "NAME OPTION...",
		.summary = "Change a bucket, at once for those who wait",
		.details = "--rate, --quota and --gap replace all limits of their kind.\n"
			   "It names each limit, burst and calendar that this drops.\n"
			   "They, the caps, --resets, --max-lease and --reserve take 'none'.\n"
			   "--shared=none stops sharing, and --follow=no undoes --follow.\n"
			   "With --key, the --key-* options become that key's own.\n",
		.examples = "  leaky set web --rate 5/s\n"
			    "  leaky set crawl --key slow.example --key-rate 1/10s\n"
			    "  leaky set web --quota none --capacity 100\n",
	}, {
		.name = "rm",
		.run = verb_rm,
		.syntax = { .accepts = { [OPT_KEY] = true }, .operands = { "NAME" } },
		.usage = "NAME [--key KEY]",
		.summary = "Remove a bucket, or a key's own settings",
		.details = "Those who wait at a bucket that is removed fail, with no turn.\n"
			   "Its usage goes too, unless you 'leaky save FILE' first, and\n"
			   "'leaky restore FILE' once you have made it again.\n",
		.examples = "  leaky rm web\n"
			    "  leaky rm crawl --key slow.example\n",
	}, {
		.name = "apply",
		.run = verb_apply,
		.syntax = {
			.accepts = { [OPT_CHECK] = true, [OPT_CLOSED] = true },
			.operands = { "FILE" },
			.optional = true,
		},
		.usage = "[--check] [--closed] [FILE]",
		.summary = "Create or update the buckets of /etc/leaky.conf",
		.details = "Each line is what follows 'leaky create'. A bad file changes nothing.\n"
			   "With --closed, as at boot, a bad line fails only itself.\n"
			   "A line with --key gives that key's own settings.\n"
			   "A FILE of - is standard input.\n",
		.examples = "  leaky apply --check new.conf\n"
			    "  sudo leaky apply\n",
	}, {
		.name = "hold",
		.run = verb_hold,
		.syntax = { .accepts = { [OPT_KEY] = true }, .operands = { "NAME", "TIME" } },
		.usage = "NAME TIME [--key KEY]",
		.summary = "Stop all turns for a time, or until a moment",
		.details = "A moment is an HTTP date, an RFC 3339 time or a Unix time.\n"
			   "One that is past holds nothing. A hold that ends later stands.\n"
			   "One past the max-stall lasts only that long, and the status is 1.\n",
		.examples = "  leaky hold web 30\n"
			    "  leaky hold crawl 30 --key example.com\n"
			    "  leaky hold web \"$(date -d '5 min' --rfc-email)\"\n"
			    "  leaky hold web \"$(date -d '5 min' --rfc-3339=seconds)\"\n"
			    "  leaky hold web \"$(date -d '5 min' +@%s)\"\n",
	}, {
		.name = "follow",
		.run = verb_follow,
		.syntax = {
			.accepts = {
				[OPT_KEY] = true, [OPT_HEADERS] = true, [OPT_REFUSED] = true,
				[OPT_LEFT] = true, [OPT_OF] = true, [OPT_UNTIL] = true,
				[OPT_STEADY] = true, [OPT_COUNTS] = true, [OPT_NAME] = true,
			},
			.operands = { "NAME" },
		},
		.usage = "NAME OPTION...",
		.summary = "Report what a server said is left, or that it refused",
		.details = "This only ever delays turns, and the bucket's own limits still apply.\n"
			   "Nothing lasts past the max-stall, and 'leaky resume' clears it all.\n"
			   "'leaky run' reports headers too, and allows for requests in flight.\n",
		.examples = "  curl -sD headers \"$url\"; leaky follow github --headers headers\n"
			    "  leaky follow github --left 4100 --of 5000 --until @2014879777\n"
			    "  leaky follow llm --left 9k --until 42s --counts cost\n"
			    "  leaky follow crawl --key example.com --refused\n",
	}, {
		.name = "charge",
		.run = verb_charge,
		.syntax = {
			.accepts = { [OPT_KEY] = true, [OPT_OUTPUT] = true },
			.operands = { "NAME", "COST" },
		},
		.usage = "NAME COST [--output N] [--key KEY]",
		.summary = "Record use that took no turn here",
		.details = "A COST such as 400req is for the limits that count requests.\n",
		.examples = "  leaky charge llm 120k --output 9k\n"
			    "  leaky charge crawl 400req --key example.com\n",
	}, {
		.name = "resume",
		.run = verb_resume,
		.syntax = { .accepts = { [OPT_KEY] = true }, .operands = { "NAME" } },
		.usage = "NAME [--key KEY]",
		.summary = "Lift a hold, and open a closed bucket",
		.details = "It also forgets what the server said. The limits still apply.\n"
			   "A key is resumed only with --key.\n",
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
		.name = "save",
		.run = verb_save,
		.syntax = {
			.accepts = { [OPT_WATCH] = true },
			.operands = { "FILE" },
			.optional = true,
		},
		.usage = "[--watch] [FILE]",
		.summary = "Write each bucket's settings and usage to a file",
		.details = "FILE is by default /var/lib/leaky/state.\n"
			   "While --watch keeps up, a power cut lets nothing past a limit.\n"
			   "It saves a last time at SIGTERM. leaky-watch.service runs it.\n",
		.examples = "  sudo leaky save\n"
			    "  leaky save ~/usage\n",
	}, {
		.name = "restore",
		.run = verb_restore,
		.syntax = { .operands = { "FILE" }, .optional = true },
		.usage = "[FILE]",
		.summary = "Bring back saved buckets and their usage, and open them",
		.details = "FILE is by default /var/lib/leaky/state. Nothing is added twice.\n"
			   "A missing bucket is made again if it has usage, a hold or a set key.\n"
			   "A service does this at boot.\n",
		.examples = "  sudo leaky restore\n"
			    "  leaky create web --quota 500/d && leaky restore ~/usage\n",
	}, {
		.name = "retime",
		.run = verb_retime,
		.usage = "[--help]",
		.summary = "Work out again when each quota resets",
		.details = "'leaky save --watch' does this when the clock is set, and daily.\n",
		.examples = "  sudo leaky retime\n",
	}, {
		.name = "reload",
		.run = verb_reload,
		.usage = "[--help]",
		.summary = "Swap in the installed module, and keep the buckets",
		.details = "It closes, saves and restores them. leaky's services may run on.\n"
			   "If another program has a bucket open, it names it and changes nothing.\n",
		.examples = "  sudo leaky reload\n",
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
		.syntax = {
			.accepts = { [OPT_JSON] = true, [OPT_PROMETHEUS] = true },
			.operands = { "NAME" },
			.optional = true,
		},
		.usage = "[NAME] [--json | --prometheus]",
		.summary = "Show what blocks a bucket, its counters and its waits",
		.details = "Without NAME it shows all that you may open, in JSON as an array.\n",
		.examples = "  leaky stat web\n"
			    "  leaky stat web --json | jq .waiting\n"
			    "  leaky stat --prometheus >leaky.prom\n",
	}, {
		.name = "keys",
		.run = verb_keys,
		.syntax = {
			.accepts = { [OPT_KEY] = true, [OPT_JSON] = true, [OPT_PROMETHEUS] = true },
			.operands = { "NAME" },
		},
		.usage = "NAME [--key KEY] [--json | --prometheus]",
		.summary = "List a bucket's keys: who waits, and who used how much",
		.details = "The busiest come first. --key takes a key as it is printed here.\n",
		.examples = "  leaky keys crawl | head\n"
			    "  leaky keys crawl --key example.com --json\n",
	}, {
		.name = "who",
		.run = verb_who,
		.syntax = { .accepts = { [OPT_JSON] = true }, .operands = { "NAME" } },
		.usage = "NAME [--json]",
		.summary = "List the processes that wait or hold a lease",
		.details = "Each line is one descriptor. Only root sees other users' processes.\n",
		.examples = "  sudo leaky who web\n",
	}, {
		.name = "top",
		.run = verb_top,
		.syntax = { .accepts = { [OPT_INTERVAL] = true, [OPT_UPDATES] = true } },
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

#define HELP_COLUMN 25

static void print_option(const struct option_usage *option)
{
	struct text spelling = option->optional ? textf("%s[=%s]", option->name, option->value) :
						  textf("%s %s", option->name, option->value ?: "");
	int width = printf("  %3s --%s", option->letter ? textf("-%c,", option->letter).s : "",
			   spelling.s);

	if (width >= HELP_COLUMN) {
		putchar('\n');
		width = 0;
	}
	printf("%*s%s\n", HELP_COLUMN - width, "", option->help);
}

void print_help(const struct verb *verb)
{
	printf("usage: leaky %s %s\n\n%s.\n%s\nOptions:\n", verb->name, verb->usage, verb->summary,
	       verb->details);
	for (enum option_id id = 0; id < OPTION_COUNT; id++)
		if (accepts_option(&verb->syntax, id) && id != OPT_HELP)
			print_option(&command_options[id].usage);
	for (const struct setting *row = setting_table; row->usage.name; row++)
		if (verb->syntax.scopes & row->scope)
			print_option(&row->usage);
	print_option(&command_options[OPT_HELP].usage);
	printf("\nExamples:\n%s", verb->examples);
}

void print_values(const char *option)
{
	option += strspn(option, "-");
	for (enum option_id id = 0; id < OPTION_COUNT; id++)
		if (option_is_named(&command_options[id].usage, option))
			puts(command_options[id].usage.words ?: "");
	for (const struct setting *row = setting_table; row->usage.name; row++) {
		const char *words = row->usage.words ?: row->type ? row->type->unset : NULL;

		if (words && option_is_named(&row->usage, option))
			puts(words);
	}
}
