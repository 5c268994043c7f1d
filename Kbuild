# SPDX-License-Identifier: GPL-2.0

obj-m := leaky.o

# The line, its limits and its keys, which are passed the time.
leaky-y := $(addprefix kmod/core/,active.o admit.o change.o control.o credit.o follow.o \
	     forecast.o info.o line.o margin.o queue.o settings.o spend.o usage.o)
leaky-y += $(addprefix kmod/core/limits/,allowance.o calendar.o credit.o follow.o pace.o quota.o \
	     rate.o rules.o)
leaky-y += $(addprefix kmod/core/keys/,fair.o key.o shared.o table.o)
# Buckets, and what other modules call.
leaky-y += $(addprefix kmod/bucket/,account.o bucket.o change.o control.o credit.o dispatch.o \
	     driver.o entry.o follow.o handler.o info.o key.o margin.o names.o news.o \
	     short_path.o usage.o)
# What userspace touches.
leaky-y += $(addprefix kmod/dev/,answer.o call.o change.o credit.o file.o info.o ioctl.o job.o \
	     key.o main.o margin.o minor.o node.o reload.o text.o usage.o write.o)

# The KUnit tests are built only when asked for, since an installed source lacks them.
ifneq ($(and $(LEAKY_KUNIT),$(CONFIG_KUNIT)),)
obj-m += kmod/tests/
endif

subdir-ccflags-y := -I$(src) -I$(src)/kmod -I$(src)/kmod/include

# For kmod/compat.h. Stable kernels gain interfaces too, so versions would not tell.
leaky-probe = $(if $(shell grep -l '$(2)' $(srctree)/include/linux/$(1)),-DLEAKY_HAVE_$(3))
ccflags-y := $(call leaky-probe,hrtimer.h,void hrtimer_setup,HRTIMER_SETUP) \
	     $(call leaky-probe,device.h,devnode..const struct device,CONST_DEVNODE) \
	     $(if $(wildcard $(srctree)/include/linux/hex.h),-DLEAKY_HAVE_HEX_H)
