/* SPDX-License-Identifier: MIT */
/* The kernel module as a whole. */
#ifndef CLI_MODULE_H
#define CLI_MODULE_H

#include "../cli.h"

#define PARAMETERS_MAX 32

/* Each is "NAME=VALUE". */
struct parameters {
	struct text list[PARAMETERS_MAX];
	size_t count;
};

/* Whether the loaded module knows the watcher and reloads. It needs no open file to tell. */
bool module_has_watcher(void);
/* Checks that a module is installed, and that no other module uses the loaded one. */
int check_module_replaceable(void);
/* Waits until no file is open, and lets only this process open any until let_others_in(). */
int keep_others_out(void);
void let_others_in(void);
/* Counts the buckets that the module has, whether or not their nodes are there. */
size_t count_devices(void);
int read_parameters(struct parameters *parameters);
int unload_module(void);
/* It loads the module with others kept out, and with no bound on a user until set_bounds(). */
int load_module(const struct parameters *parameters);
int set_bounds(const struct parameters *parameters);

#endif
