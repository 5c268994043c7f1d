// SPDX-License-Identifier: GPL-2.0
#include "system.h"

void exec_leaky(const char *verb, const char *first, const char *second)
{
	must(!execlp("leaky", "leaky", verb, first, second, NULL));
}

void run_leaky(const char *verb, const char *first, const char *second)
{
	in_child()
		exec_leaky(verb, first, second);
}
