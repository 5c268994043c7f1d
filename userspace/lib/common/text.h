/* SPDX-License-Identifier: MIT */
/*
 * This folder holds what the library and the command have in common. It prints
 * nothing and keeps no state. A function that takes "why" explains its failure
 * there, in one line that names the cause and, where it can, the cure.
 */
#ifndef COMMON_TEXT_H
#define COMMON_TEXT_H

#include <leaky.h>
#include <stdbool.h>

#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#endif
#ifndef __always_unused
#define __always_unused __attribute__((unused))
#endif

/* A short string. It is returned by value, so that a call can be an argument of printf(). */
struct text {
	char s[LEAKY_MESSAGE_SIZE];
};

/* These cut off whatever does not fit. */
__attribute__((format(printf, 1, 2))) struct text textf(const char *format, ...);
__attribute__((format(printf, 2, 3))) void append(struct text *text, const char *format, ...);

/* Explains a failure in @why, and evaluates to false. */
#define refuse(why, ...) (*(why) = textf(__VA_ARGS__), false)

#endif
