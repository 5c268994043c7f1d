// SPDX-License-Identifier: GPL-2.0
/* The module's pure logic, compiled again so that it need not be exported. */
#include <linux/module.h>

#include "../core/rate.c"
#include "../core/calendar.c"
#include "../core/quota.c"
#include "../core/rules.c"
#include "../core/pace.c"
#include "../core/credit.c"
#include "../core/margin.c"
#include "../core/queue.c"
#include "../core/key.c"
#include "../core/fair.c"
#include "../core/keys.c"
#include "../core/forecast.c"
#include "../core/admit.c"
#include "../core/active.c"
#include "../core/line.c"
#include "../core/control.c"
#include "../core/settings.c"
#include "../core/setup.c"
#include "../core/watch.c"
#include "../core/describe.c"
#include "../core/usage.c"
#include "../core/share.c"

MODULE_DESCRIPTION("KUnit tests of leaky");
MODULE_LICENSE("GPL");
