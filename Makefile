# SPDX-License-Identifier: GPL-2.0

define help
make             build the module for KDIR, the library and the command
make install     install them; honours DESTDIR, PREFIX, KDIR and DKMS
make uninstall   remove them
make deb         build Debian packages in build/deb
make demo        show leaky at work in a QEMU guest
make demo-hosts  show three guests that share one limit
make shell       a prompt in a guest with the module loaded [KERNEL=...]
make test        KUnit and the kselftests, in guests [KERNEL=...] [TESTS=...]
make test-all    the tests, and every slower check
make bench       measure it beside its alternatives [PARTS=...] [HERE=1]
make coverage    line coverage of kmod/
make lint        all the linters
make clean       remove build/
endef

KDIR ?= /lib/modules/$(shell uname -r)/build
PREFIX ?= /usr/local

release = $(shell cut -d'"' -f2 $(KDIR)/include/generated/utsrelease.h)
vm := selftests/vm

# Before 6.13, kbuild writes its output beside the sources, so each kernel gets
# a mirror of them made of symbolic links.
MIRROR = $(CURDIR)/build/$(release)
USERSPACE = $(CURDIR)/build/userspace

test_module_dirs = $(dir $(wildcard kmod/samples/Kbuild selftests/modules/Kbuild $(vm)/modules/Kbuild))
kbuild = $(MAKE) -C $(KDIR) $(KBUILD_FLAGS)
dependent = KBUILD_EXTRA_SYMBOLS=$(MIRROR)/Module.symvers LEAKY_INCLUDE=$(MIRROR)/include

# Copies into $(1) the headers that another module includes.
define copy_headers
install -C -D -m 644 kmod/include/linux/leaky.h $(1)/linux/leaky.h
install -C -D -m 644 kmod/include/linux/leaky_waiter.h $(1)/linux/leaky_waiter.h
install -C -D -m 644 uapi/linux/leaky.h $(1)/uapi/linux/leaky.h
endef

MAKEFLAGS += --no-print-directory
.PHONY: all help mirror module test-modules userspace clean demo demo-hosts shell test \
	test-all bench coverage lint

all: module userspace

help:
	@:$(info $(help))

$(KDIR)/Makefile:
	$(error No kernel headers in $(KDIR): install them or set KDIR. "make demo" needs neither)

mirror: $(KDIR)/Makefile
	@mkdir -p $(MIRROR)/$(vm)
	@cp -rsf $(addprefix $(CURDIR)/,Kbuild kmod uapi) $(MIRROR)
	@for dir in $(test_module_dirs); do cp -rsfT $(CURDIR)/$$dir $(MIRROR)/$$dir || exit; done
	@find $(MIRROR) -xtype l -delete

module: mirror
	+$(kbuild) M=$(MIRROR) modules

# The samples and the tests' helpers see only what an installation would give them.
# Kbuild does not notice by itself that the versions of leaky's symbols have changed.
test-modules: kbuild += LEAKY_KUNIT=1
test-modules: module
	$(call copy_headers,$(MIRROR)/include)
	+for dir in $(test_module_dirs); do \
		[ $(MIRROR)/Module.symvers -ot $(MIRROR)/$$dir/Module.symvers ] || \
			rm -f $(MIRROR)/$$dir/Module.symvers; \
		$(kbuild) M=$(MIRROR)/$$dir $(dependent) modules || exit; \
	done

userspace:
	$(MAKE) -C userspace O=$(USERSPACE)

include system/install.mk

clean:
	rm -rf build

demo:
	@$(vm)/run --kernel $(or $(KERNEL),6.1) --clock instructions -- selftests/demo/demo

demo-hosts:
	@selftests/hosts/run demo

shell:
	@$(vm)/run --kernel $(or $(KERNEL),6.1)

test:
	@$(vm)/test $(addprefix --kernel=,$(KERNEL)) $(TESTS)

test-all:
	@$(vm)/test-all $(STEPS)

bench:
	@userspace/bench/run $(if $(HERE),--here) $(addprefix --kernel=,$(KERNEL)) $(PARTS)

coverage:
	@$(vm)/coverage

lint:
	@selftests/lint $(LINTERS)
