/* SPDX-License-Identifier: GPL-2.0 */
/* What leaky_irqoff.ko offers the tests. */
#ifndef LEAKY_IRQOFF_H
#define LEAKY_IRQOFF_H

/* Write 1 to start measuring afresh, and 0 to stop. */
#define IRQOFF_WATCH	"/sys/module/leaky_irqoff/parameters/watch"
/* Read: the most ns between two interrupts. They were never off for longer. */
#define IRQOFF_LONGEST	"/sys/module/leaky_irqoff/parameters/longest"
/* Read: the calls that were under way when that stretch ended, one a line. */
#define IRQOFF_WHERE	"/sys/module/leaky_irqoff/parameters/where"
/* Write a number of ns: turns interrupts off for that long. */
#define IRQOFF_STALL	"/sys/module/leaky_irqoff/parameters/stall"

/* The measure is too high by up to this, and the cost of taking it. */
#define IRQOFF_STEP_NS	5000

#endif
