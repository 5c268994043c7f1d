# SPDX-License-Identifier: GPL-2.0

obj-m := leaky.o

# The line and its arithmetic, which are passed the time.
leaky-y := $(addprefix kmod/core/,rate.o calendar.o quota.o rules.o pace.o credit.o margin.o queue.o \
	     key.o fair.o keys.o forecast.o admit.o active.o line.o control.o settings.o setup.o \
	     describe.o usage.o share.o watch.o)
# Buckets, and what other modules call.
leaky-y += $(addprefix kmod/,account.o news.o dispatch.o short_path.o keyed.o bucket.o \
	     configure.o operate.o restore.o agent.o entry.o names.o handler.o driver.o)
# What userspace touches.
leaky-y += $(addprefix kmod/dev/,minor.o node.o caller_key.o client.o answer.o job.o call.o \
	     text.o write.o reload.o manage.o snapshot.o ioctl.o file.o main.o)

# The KUnit tests are built only when asked for, since an installed source lacks them.
ifneq ($(and $(LEAKY_KUNIT),$(CONFIG_KUNIT)),)
obj-m += kmod/tests/
endif

subdir-ccflags-y := -I$(src) -I$(src)/kmod -I$(src)/kmod/core -I$(src)/kmod/include

# For kmod/compat.h. Stable kernels gain interfaces too, so versions would not tell.
leaky-probe = $(if $(shell grep -l '$(2)' $(srctree)/include/linux/$(1)),-DLEAKY_HAVE_$(3))
ccflags-y := $(call leaky-probe,hrtimer.h,void hrtimer_setup,HRTIMER_SETUP) \
	     $(call leaky-probe,device.h,devnode..const struct device,CONST_DEVNODE) \
	     $(if $(wildcard $(srctree)/include/linux/hex.h),-DLEAKY_HAVE_HEX_H)
