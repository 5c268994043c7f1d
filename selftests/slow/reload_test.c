// SPDX-License-Identifier: GPL-2.0
/* On the debug kernel, the rig's scan at the end finds whatever a load has leaked. */
#include "driver.h"
#include "fixture.h"

/* Leaves buckets to the unload, one of them with a handler call that may still be running. */
static void use_everything(void)
{
	int gate = make_from(plan("gate")), handled = OBEDIENT(.limits = { EVERY(MS) });

	must(!DO(gate, .flags = LEAKY_LEASE).result);
	ENQUEUE(gate, 2, .deadline_ns = now() + HOUR);
	must(!hold(gate, HOUR));
	ENQUEUE(handled, 2, ORDER(.sleep_ms = 20));
	must(!ctl(make_from(plan("removed")), LEAKY_IOC_REMOVE, NULL));
}

TEST_F_TIMEOUT(leaky, two_hundred_loads_leave_nothing, 1500)
{
	for (int i = 0; i < 200; i++) {
		in_child()
			use_everything();
		ASSERT_EQ(0, unload_module("leaky_driver"));
		ASSERT_EQ(0, unload_module("leaky"));
		ASSERT_TRUE(leaky_is_gone());
		load_module("leaky");
	}
}

TEST_HARNESS_MAIN
