/* SPDX-License-Identifier: MIT */
/* What the command says on standard error. */
#ifndef CLI_MESSAGE_H
#define CLI_MESSAGE_H

#include <stdio.h>
#include <stdlib.h>

#define EXIT_USAGE	2
#define EXIT_NO_TURN	75

__attribute__((format(printf, 1, 2))) void say(const char *format, ...);
#define fail(...)	(say(__VA_ARGS__), EXIT_FAILURE)
#define misuse(...)	(say(__VA_ARGS__), EXIT_USAGE)

/*
 * After set_place(), messages name that line of a file, and only the first few are
 * printed. clear_place() ends that, and says how many were left out.
 */
void set_place(const char *file, unsigned int line);
void clear_place(void);

/* Prints text from outside, with escapes for whatever is not printable. */
void put_text(const char *text, FILE *out);
/* Returns @memory, or exits if its allocation failed. */
void *allocated(void *memory);

#endif
