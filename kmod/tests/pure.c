// SPDX-License-Identifier: GPL-2.0
/* The module's pure logic, compiled again so that it need not be exported. */
#include <linux/module.h>

#include "core/limits/allowance.c"
#include "core/limits/calendar.c"
#include "core/limits/credit.c"
#include "core/limits/follow.c"
#include "core/limits/pace.c"
#include "core/limits/quota.c"
#include "core/limits/rate.c"
#include "core/limits/rules.c"
#include "core/keys/fair.c"
#include "core/keys/key.c"
#include "core/keys/shared.c"
#include "core/keys/table.c"
#include "core/active.c"
#include "core/admit.c"
#include "core/change.c"
#include "core/control.c"
#include "core/credit.c"
#include "core/follow.c"
#include "core/forecast.c"
#include "core/info.c"
#include "core/line.c"
#include "core/margin.c"
#include "core/queue.c"
#include "core/settings.c"
#include "core/spend.c"
#include "core/usage.c"

MODULE_DESCRIPTION("KUnit tests of leaky");
MODULE_LICENSE("GPL");
