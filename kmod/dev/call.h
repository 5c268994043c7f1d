/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_CALL_H
#define LEAKY_CALL_H

#include "arg.h"
#include "client.h"

int leaky_call_do(struct leaky_client *client, const struct leaky_call *call, struct leaky_arg arg);
int leaky_call_submit(struct leaky_client *client, const struct leaky_call *call,
		      struct leaky_call __user *ucall);

#endif /* LEAKY_CALL_H */
