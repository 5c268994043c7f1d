/* SPDX-License-Identifier: MIT */
/* The kernel module as a whole. */
#ifndef CLI_MODULE_H
#define CLI_MODULE_H

#include "cli.h"

#define PARAMETERS_MAX 32

/* Each is "NAME=VALUE". */
struct parameters {
	struct text list[PARAMETERS_MAX];
	size_t count;
};

/* Checks that a module is installed, and that nothing uses the loaded one. */
int check_module_replaceable(void);
/* Counts the buckets that the module has, whether or not their nodes are there. */
size_t count_devices(void);
int read_parameters(struct parameters *parameters);
int unload_module(void);
/* It loads the module with no bound on what a user may have, until set_bounds(). */
int load_module(const struct parameters *parameters);
int set_bounds(const struct parameters *parameters);

#endif
