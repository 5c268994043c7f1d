// SPDX-License-Identifier: MIT
#include <string.h>

#include "cli.h"

static const struct verb *find_verb(const char *name)
{
	for (const struct verb *verb = verbs; verb->name; verb++)
		if (!strcmp(verb->name, name))
			return verb;
	say("unknown verb '%s'; see 'leaky --help'", name);
	return NULL;
}

static int help(const char *name)
{
	const struct verb *verb = name ? find_verb(name) : NULL;

	if (verb)
		print_help(verb);
	else if (!name)
		print_overview(stdout);
	return name && !verb ? EXIT_USAGE : EXIT_SUCCESS;
}

/* @words are the verb and what follows it, up to a NULL. */
static int run_verb(char **words)
{
	const struct verb *verb = find_verb(words[0]);
	struct options opts;
	struct text why;

	if (!verb)
		return EXIT_USAGE;
	if (!parse_options(words, &verb->syntax, &opts, &why)) {
		say("%s", why.s);
		return misuse("usage: leaky %s %s; see 'leaky %s --help'", verb->name, verb->usage,
			      verb->name);
	}
	if (opts.given[OPT_HELP])
		return help(verb->name);
	warn_of_spelling(&opts.key);
	return verb->run(&opts);
}

static int dispatch(int argc, char **argv)
{
	if (argc < 2) {
		print_overview(stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help"))
		return help(argv[2]);
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
		printf("leaky %s\n", leaky_version());
		return EXIT_SUCCESS;
	}
	/* Only completion.bash uses this. */
	if (argc == 3 && !strcmp(argv[1], "--values")) {
		print_values(argv[2]);
		return EXIT_SUCCESS;
	}
	return run_verb(argv + 1);
}

int main(int argc, char **argv)
{
	int status = dispatch(argc, argv);

	if (fflush(stdout) || ferror(stdout))
		return fail("cannot write the output: %m");
	return status;
}
