/* SPDX-License-Identifier: GPL-2.0 */
/* Requests to the handlers of leaky_driver.ko. */
#ifndef SELFTESTS_DRIVER_H
#define SELFTESTS_DRIVER_H

#include "../modules/leaky_driver.h"
#include "bucket.h"

#define ORDER(...) PAYLOAD(&((struct order){ __VA_ARGS__ }), sizeof(struct order))

/* Loads the module, and returns a client of a new bucket whose handler obeys orders. */
static inline int obedient(struct leaky_settings settings)
{
	load_module("leaky_driver");
	return make("obey", settings);
}

#define OBEDIENT(...) obedient(SETTINGS(__VA_ARGS__))

static inline long long calls_started(void)
{
	return read_number(DRIVER_STARTED, "");
}

static inline long long calls_ended(void)
{
	return read_number(DRIVER_ENDED, "");
}

#endif
