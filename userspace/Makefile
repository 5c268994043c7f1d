# SPDX-License-Identifier: MIT
# libleaky, the leaky command and the examples, built into $(O).

VERSION := 1.2.0
SONAME := libleaky.so.1

O ?= $(abspath ../build/userspace)
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
CFLAGS ?= -O2 -g
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)

# WERROR=1 makes warnings fatal, as lint and the tests do.
BASE_CFLAGS := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -D_TIME_BITS=64 \
	-DLEAKY_VERSION='"$(VERSION)"' -I$(CURDIR)/lib -I$(abspath ../uapi) \
	-Wall -Wextra -Wshadow -Wmissing-prototypes $(if $(WERROR),-Werror)

objects = $(patsubst %.c,$(O)/obj/%.o,$(wildcard $(1)/*.c))
COMMON_OBJS := $(call objects,lib/*)
LIB_OBJS := $(call objects,lib)
CLI_OBJS := $(call objects,cli) $(call objects,cli/*)
EXAMPLES := $(patsubst %.c,$(O)/%,$(wildcard examples/*.c))
MAN_PAGES := $(wildcard $(addprefix ../docs/man/*.,1 3 4 5 8))

define link
@mkdir -p $(@D)
$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)
endef

define archive
@mkdir -p $(@D)
$(RM) $@
$(AR) qcs $@ $^
endef

.PHONY: all install uninstall clean version cflags
.SECONDARY:
.DELETE_ON_ERROR:

all: $(O)/lib/libleaky.a $(O)/lib/libleaky.so $(O)/bin/leaky $(EXAMPLES)

$(O)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(LIB_OBJS) $(COMMON_OBJS): BASE_CFLAGS += -fPIC -fno-semantic-interposition

# The names in lib/parse and lib/spec must not clash with those of a program that links
# statically. So they are joined to the one file that uses them, and made local.
$(O)/obj/lib/from_text.o $(COMMON_OBJS): override CFLAGS += -fno-lto
$(O)/obj/from_text_joined.o: $(O)/obj/lib/from_text.o $(COMMON_OBJS)
	$(CC) -r -nostdlib -o $@ $^
	$(OBJCOPY) --wildcard --keep-global-symbol='leaky_*' --keep-global-symbol='__*' $@

$(O)/lib/libleaky.a: $(filter-out %/from_text.o,$(LIB_OBJS)) $(O)/obj/from_text_joined.o
	$(archive)

# LDFLAGS=-static is meant for the programs.
$(O)/lib/$(SONAME): $(LIB_OBJS) $(COMMON_OBJS) lib/libleaky.map
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(filter-out -static,$(LDFLAGS)) -shared -o $@ $(filter %.o,$^) \
		-Wl,-soname,$(SONAME),--version-script=lib/libleaky.map

$(O)/lib/libleaky.so: $(O)/lib/$(SONAME)
	ln -sf $(SONAME) $@

# All of the command but main(), which the tests of its parsers link too.
$(O)/obj/command.a: $(filter-out %/main.o,$(CLI_OBJS)) $(COMMON_OBJS)
	$(archive)

# Loading one more shared library would cost "leaky wait" more than its work.
$(O)/bin/leaky: $(O)/obj/cli/main.o $(O)/obj/command.a $(O)/lib/libleaky.a
	$(link)

$(O)/examples/%: $(O)/obj/examples/%.o $(O)/lib/libleaky.a
	$(link)

# $(call installed,SOURCE,DESTINATION,MODE) adds a file to install and uninstall.
define installed
install:: all
	install -D -m $(3) $(1) '$(DESTDIR)$(2)'
uninstall::
	$(RM) '$(DESTDIR)$(2)'
endef
add = $(eval $(call installed,$(1),$(2),$(or $(3),644)))

$(call add,$(O)/bin/leaky,$(BINDIR)/leaky,755)
$(call add,$(O)/lib/libleaky.a,$(LIBDIR)/libleaky.a)
$(call add,$(O)/lib/$(SONAME),$(LIBDIR)/$(SONAME))
$(call add,cli/completion.bash,$(DATADIR)/bash-completion/completions/leaky)
$(call add,lib/leaky.h,$(INCLUDEDIR)/leaky.h)
$(call add,../uapi/linux/leaky.h,$(INCLUDEDIR)/linux/leaky.h)
$(foreach page,$(MAN_PAGES),\
	$(call add,$(page),$(DATADIR)/man/man$(subst .,,$(suffix $(page)))/$(notdir $(page))))

install::
	ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libleaky.so'
	sed -e '/^#/d' $(foreach v,PREFIX LIBDIR INCLUDEDIR VERSION,-e 's|@$(v)@|$($(v))|') \
		lib/libleaky.pc.in | \
		install -D -m 644 /dev/stdin '$(DESTDIR)$(LIBDIR)/pkgconfig/libleaky.pc'

uninstall::
	$(RM) '$(DESTDIR)$(LIBDIR)/libleaky.so' '$(DESTDIR)$(LIBDIR)/pkgconfig/libleaky.pc'

clean:
	$(RM) -r $(addprefix $(O)/,obj lib bin examples fuzz)

version:
	@echo $(VERSION)

# For tools that parse these sources.
cflags:
	@echo $(BASE_CFLAGS)

# A directory's rules.mk may add targets, and extend all, install:: and uninstall::.
include $(wildcard */rules.mk)
-include $(wildcard $(O)/obj/*/*.d $(O)/obj/*/*/*.d)
