// SPDX-License-Identifier: GPL-2.0
/*
 * fuzz SECONDS SEED: breeds programs, and keeps those that reach something new in the module.
 * fuzz FILE: runs again a program that failed.
 *
 * Works in the current directory, which must be the host's. selftests/vm/fuzz sets that up.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../fuzz/fuzz.h"

#define CORPUS_MAX	4096
/* Programs made from nothing before any is bred. */
#define FOUNDERS	300
#define REPORT_EVERY	100

static struct program corpus[CORPUS_MAX], current;
static unsigned int nr_kept;
static unsigned long long nr_programs, nr_calls;
static int taint;

static void randomise(struct op *op)
{
	for (int i = 0; i < GENES; i++)
		op->genes[i] = roll(256);
}

static void invent(struct program *program)
{
	program->count = 1 + roll(OPS_MAX);
	for (unsigned int i = 0; i < program->count; i++)
		randomise(&program->ops[i]);
	program->ops[0].genes[0] = 0;
}

static const struct program *any_kept(void)
{
	return &corpus[roll(nr_kept < CORPUS_MAX ? nr_kept : CORPUS_MAX)];
}

/* Doubles the operation at @at. In a full program, the last one makes room. */
static void widen(struct program *program, unsigned int at)
{
	program->count += program->count < OPS_MAX;
	memmove(program->ops + at + 1, program->ops + at,
		(program->count - at - 1) * sizeof(struct op));
}

static void mutate(struct program *program)
{
	const struct program *other = any_kept();
	unsigned int at = roll(program->count);
	struct op *op = &program->ops[at];

	switch (roll(8)) {
	case 0:
		widen(program, at);
		break;
	case 1:
		widen(program, at);
		randomise(op);
		break;
	case 2:
		widen(program, at);
		*op = other->ops[roll(other->count)];
		break;
	case 3:
		if (program->count > 1)
			memmove(op, op + 1, (--program->count - at) * sizeof(*op));
		break;
	case 4:
		/* The first operation sets the scene for all the others. */
		op = program->ops;
		__attribute__((fallthrough));
	default:
		/* Most operations use only early genes. High values make the rare choices. */
		op->genes[1 + roll(1 + roll(GENES - 1))] = one_in(4) ? 255 : roll(256);
	}
}

static void breed(struct program *program)
{
	if (nr_programs < FOUNDERS || one_in(4)) {
		invent(program);
		return;
	}

	*program = *any_kept();
	for (int n = 2 << roll(5); n; n--)
		mutate(program);
}

/* A warning, or a report of KASAN's or lockdep's, taints the kernel. */
static int read_taint(void)
{
	return (int)read_number("/proc/sys/kernel/tainted", "");
}

static void execute(void)
{
	unsigned int known = nr_features;

	nr_calls += run_program(&current);
	nr_programs++;
	must(read_taint() == taint);
	if (nr_features > known)
		corpus[nr_kept++ % CORPUS_MAX] = current;
}

static void save_failure(int number __always_unused)
{
	int fd;

	if (seteuid(0))
		return;
	fd = open("failed", O_WRONLY | O_CREAT | O_TRUNC, 0644);
	if (write(fd, &current, sizeof(current)) < 0)
		_exit(1);
}

/* Returns the host's time, as it stamps the file. The guest's own clock skips every sleep. */
static time_t report(FILE *log)
{
	struct stat written;

	fprintf(log, "%llu programs, %llu operations, %u kept, %u blocks, %u features, ",
		nr_programs, nr_calls, nr_kept, nr_blocks, nr_features);
	fprintf(log, "%zu turns, %zu on credit, %zu on a margin, %zu keys answered\n", audit.turns,
		audit.credit_turns, margin_turns, key_answers);
	must(!fflush(log) && !fstat(fileno(log), &written));
	return written.st_mtime;
}

static void fuzz(long seconds)
{
	FILE *log = fopen("progress", "w");
	time_t end;

	must(log);
	end = report(log) + seconds;
	do {
		for (int i = 0; i < REPORT_EVERY; i++) {
			breed(&current);
			execute();
		}
		/* Without KCOV's guidance this would be another test. */
		must(nr_blocks);
	} while (report(log) < end);
	save_coverage("blocks");
	must(!fclose(log));
	/* Otherwise the checks of credit and of margins have had nothing to judge. */
	must(audit.credit_turns && margin_turns && key_answers);
}

static void replay(const char *path)
{
	int fd = open(path, O_RDONLY);

	must(read(fd, &current, sizeof(current)) == sizeof(current) && current.count <= OPS_MAX);
	execute();
}

int main(int argc, char **argv)
{
	if (argc != 2 && argc != 3) {
		fprintf(stderr, "usage: fuzz SECONDS SEED | fuzz FILE\n");
		return 2;
	}

	open_coverage();
	prepare_ops();
	taint = read_taint();
	if (argc == 2) {
		replay(argv[1]);
		return 0;
	}

	must(!sigaction(SIGABRT, &(struct sigaction){ .sa_handler = save_failure }, NULL));
	seed_dice(strtoul(argv[2], NULL, 0));
	fuzz(strtol(argv[1], NULL, 0));
	return 0;
}
