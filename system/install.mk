# SPDX-License-Identifier: GPL-2.0
#
# Installing, uninstalling and packaging; part of the top Makefile. With DESTDIR
# these only place files. Without, they also tell the running system.

VERSION := $(shell $(MAKE) -s --no-print-directory -C userspace version)

# If this is not empty, DKMS builds the module, now and for each new kernel.
DKMS ?= $(if $(DESTDIR),,$(shell PATH=$$PATH:/usr/sbin command -v dkms))

# systemd and udev look under no other prefix than these two.
SYSTEMDIR ?= $(if $(filter /usr,$(PREFIX)),/usr,/usr/local)/lib

# Where this Python looks under PREFIX, or would if it were installed there.
# Empty, as it is without Python, leaves the binding and the agent out.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
PYTHONDIR ?= $(shell $(PYTHON) -I -c 'import site, sysconfig; prefix = "$(abspath $(PREFIX))"; \
	print(next((d for d in site.getsitepackages() if d.startswith(prefix + "/lib/")), \
	sysconfig.get_path("purelib", "posix_prefix", {"base": prefix})))')

python_package = $(PYTHONDIR:%=$(DESTDIR)%/leaky)
devel_dir = $(DESTDIR)$(PREFIX)/lib/leaky
dkms_dir = $(DESTDIR)/usr/src/leaky-$(VERSION)
conf = $(DESTDIR)/etc/leaky.conf
agent = $(PYTHONDIR:%=$(DESTDIR)$(PREFIX)/bin/leaky-share)
agent_package = $(PYTHONDIR:%=$(DESTDIR)%/leaky_share)
agent_env = $(DESTDIR)/etc/leaky-share.env
state_dirs = $(DESTDIR)/var/lib/leaky $(DESTDIR)/var/lib/leaky-share
unit_dir = $(DESTDIR)$(SYSTEMDIR)/systemd/system
units = $(notdir $(wildcard system/*.service))
units_of_1_1 = leaky-save.* leaky-retime.* leaky-shutdown.*
udev_rule = $(DESTDIR)$(SYSTEMDIR)/udev/rules.d/60-leaky.rules
sysusers = $(DESTDIR)$(SYSTEMDIR)/sysusers.d/leaky.conf
modules_load = $(DESTDIR)$(SYSTEMDIR)/modules-load.d/leaky.conf

# Names the version that "make install" gave to DKMS.
dkms_record = $(devel_dir)/dkms-version

has_systemd = $(wildcard /run/systemd/system)
has_udev = $(wildcard /run/udev/control)

# This is worked out before any file is installed.
upgrading := $(and $(wildcard /sys/module/leaky),$(wildcard $(unit_dir)/leaky.service))

define start_with_systemd
systemctl enable leaky.service
[ $(release) != "$$(uname -r)" ] || { modprobe leaky && systemctl start leaky.service; }
endef

define start_by_hand
@echo "Without systemd, your init must run leaky's commands: see docs/install.md."
[ $(release) != "$$(uname -r)" ] || { modprobe leaky && \
	{ $(PREFIX)/bin/leaky apply --closed; applied=$$?; $(PREFIX)/bin/leaky restore && exit $$applied; }; }
endef

# An upgrade leaves leaky.service alone, even if it has failed, since to apply
# /etc/leaky.conf again would undo what was changed since boot.
define upgrade_with_systemd
systemctl daemon-reload
systemctl restart leaky-watch.service
systemctl try-restart leaky-share.service
endef

upgrade_by_hand = @echo "Restart 'leaky save --watch', and leaky-share if it runs."
module_sources = Kbuild uapi/linux/leaky.h \
	$(shell find kmod -name "*.[ch]" -not -path "*/tests/*" -not -path "*/samples/*")

.PHONY: install install-module install-dkms install-dkms-source install-headers install-userspace \
	install-python install-agent install-system uninstall uninstall-dkms deactivate deb

install: $(if $(DKMS),install-dkms,install-module) install-headers install-userspace install-python \
	 install-agent install-system
ifeq ($(DESTDIR),)
	ldconfig
	groupadd --force --system leaky
	$(if $(has_udev),udevadm control --reload)
	$(if $(has_systemd),for verb in stop reset-failed; do systemctl $$verb $(units_of_1_1:%='%'); done)
	$($(if $(upgrading),upgrade,start)_$(if $(has_systemd),with_systemd,by_hand))
	$(if $(upgrading),@echo "The loaded module stays until 'leaky reload' or a reboot.")
	$(if $(has_udev),udevadm trigger --settle --subsystem-match=leaky --sysname-match=leaky)
endif

install-module: module uninstall-dkms
	install -D -m 644 -t $(DESTDIR)/lib/modules/$(release)/updates $(MIRROR)/leaky.ko
	install -D -m 644 -t $(devel_dir)/$(release) $(MIRROR)/Module.symvers
	$(if $(DESTDIR),,depmod $(release))

install-dkms-source: uninstall-dkms
	@[ ! -e $(dkms_dir) ] || { echo "$(dkms_dir) is in the way: a package's, or a checkout?" >&2; false; }
	for file in $(module_sources); do \
		install -D -m 644 $$file $(dkms_dir)/$$file || exit; \
	done
	install system/keep-symvers $(dkms_dir)
	sed 's/#MODULE_VERSION#/$(VERSION)/' system/dkms.conf | install -m 644 /dev/stdin $(dkms_dir)/dkms.conf

install-dkms: $(KDIR)/Makefile install-dkms-source
ifeq ($(DESTDIR),)
	echo $(VERSION) | install -D -m 644 /dev/stdin $(dkms_record)
	$(RM) -r /lib/modules/$(release)/updates/leaky.ko $(devel_dir)/$(release)
	MAKEFLAGS= dkms install leaky/$(VERSION) -k $(release) --kernelsourcedir $(abspath $(KDIR))
endif

install-headers:
	$(call copy_headers,$(devel_dir)/include)

install-userspace: userspace
	$(MAKE) -C userspace O=$(USERSPACE) PREFIX=$(PREFIX) install

# Modules of an earlier release must not be left behind.
define install_python
$(RM) -r $(python_package)
install -D -m 644 -t $(python_package) $(addprefix userspace/python/leaky/,*.py py.typed)
install -D -m 644 -t $(python_package)/_http userspace/python/leaky/_http/*.py
endef

define install_agent
$(RM) -r $(agent_package)
install -D -m 644 -t $(agent_package) userspace/share/leaky_share/*.py
install -D -m 644 -t $(agent_package)/script userspace/share/leaky_share/script/*.lua
sed "1c#!$$(command -v $(PYTHON))" system/leaky-share | install -D /dev/stdin $(agent)
endef

install-python:
	$(if $(PYTHONDIR),$(install_python))

install-agent:
	$(if $(PYTHONDIR),$(install_agent))

install-system:
	install -D -m 644 system/60-leaky.rules $(udev_rule)
	install -D -m 644 system/sysusers.conf $(sysusers)
	install -D -m 644 system/modules-load.conf $(modules_load)
	$(RM) $(addprefix $(unit_dir)/,$(units_of_1_1))
	for unit in $(units); do \
		sed -E '/^Exec(Start|Reload)=/s|leaky|$(PREFIX)/bin/&|g' system/$$unit | \
			install -D -m 644 /dev/stdin $(unit_dir)/$$unit || exit; \
	done
	[ -e $(conf) ] || [ -L $(conf) ] || install -D -m 644 system/leaky.conf $(conf)
	[ -e $(agent_env) ] || [ -L $(agent_env) ] || install -m 600 system/leaky-share.env $(agent_env)

# The watcher has /dev/leaky open. It is started again if the module has other users too.
deactivate:
ifeq ($(DESTDIR),)
	watching=$(if $(has_systemd),$$(systemctl is-active leaky-watch.service | grep '^activ')); \
	[ -z "$$watching" ] || systemctl stop leaky-watch.service; \
	[ ! -e /sys/module/leaky ] || rmmod leaky || { \
		[ -z "$$watching" ] || systemctl start leaky-watch.service; \
		echo "leaky is in use, so nothing was removed: see 'leaky ls' and 'lsmod'" >&2; false; }
	$(if $(has_systemd),[ ! -e $(unit_dir)/leaky.service ] || systemctl disable --now leaky.service)
	$(if $(has_systemd),[ ! -e $(unit_dir)/leaky-share.service ] || systemctl disable leaky-share)
endif

uninstall-dkms:
	@if [ -s $(dkms_record) ]; then \
		version=$$(cat $(dkms_record)); \
		[ -z "$$(dkms status leaky/$$version)" ] || dkms remove leaky/$$version --all && \
		rm -r /usr/src/leaky-$$version $(dkms_record); \
	fi

# An edited /etc/leaky.conf or /etc/leaky-share.env stays.
uninstall: deactivate
	$(MAKE) uninstall-dkms
	$(MAKE) -C userspace O=$(USERSPACE) PREFIX=$(PREFIX) uninstall
	for module in $(wildcard $(DESTDIR)/lib/modules/*/updates/leaky.ko); do \
		rm $$module $(if $(DESTDIR),,&& depmod $$(basename $${module%/updates/*})) || exit; \
	done
	$(RM) -r $(devel_dir) $(python_package) $(agent_package) $(agent)
	for dir in $(wildcard $(state_dirs)); do $(RM) -r $$dir || mountpoint $$dir || exit; done
	$(RM) $(udev_rule) $(sysusers) $(modules_load) $(addprefix $(unit_dir)/,$(units) $(units_of_1_1))
	! cmp -s system/leaky.conf $(conf) || rm $(conf)
	! cmp -s system/leaky-share.env $(agent_env) || rm $(agent_env)
ifeq ($(DESTDIR),)
	ldconfig
	! getent group leaky >/dev/null || groupdel leaky
	$(if $(has_systemd),systemctl daemon-reload)
endif

# dpkg-buildpackage writes in and above the source, so it gets a copy.
DEB ?= build/deb
deb:
	@bash -c '. $(vm)/lib.sh && need deb'
	rm -rf $(DEB)/source $(DEB)/*leaky*_*
	mkdir -p $(DEB)/source
	tar -c --exclude=__pycache__ --exclude=node_modules --exclude=dist \
		$(filter-out build,$(wildcard *)) | tar -x -C $(DEB)/source
	cd $(DEB)/source && MAKEFLAGS= DEB_BUILD_OPTIONS=noautodbgsym dpkg-buildpackage --no-sign
