# SPDX-License-Identifier: GPL-2.0
#
# make O=DIR USERSPACE=DIR KSELFTEST=LINUX/tools/testing/selftests [CC=...]
#
# Builds the kselftests into $(O), which mirrors these directories:
#
#   exact/  when turns come; on the instruction clock, with one CPU
#   device/ the ioctls, text and permissions; as exact/
#   library/ libleaky, its parsers and Python; as exact/
#   faults/ as exact/, but only on the debug kernel, which can inject faults
#   command/ as exact/, but not on the debug kernel, where programs start slowly
#   stock/  as exact/, but not on the debug kernel, whose checkers would be timed
#   smp/    on the wall clock, with two
#   slow/   as smp/, but only in "make test-all"
#   state/  as command/, but only in "make test-all"
#   go/     the cases of command/go_test
#   lib/    what the tests in C share, and scripts/ what the others do
#
# NAME_test.c, .sh or .py becomes the executable NAME_test, which prints KTAP
# and is run from its own directory. Any other C or Go file beside it becomes a
# program for the tests to call, and any other script is copied as it is.

O ?= $(abspath ../build/selftests)
USERSPACE ?= $(abspath ../build/userspace)
$(if $(wildcard $(KSELFTEST)/kselftest_harness.h),,\
	$(error set KSELFTEST to tools/testing/selftests in a Linux source tree))

# The harness's macros make long functions, which take thrice the time with -O2 -g.
CFLAGS ?= -O1
override CPPFLAGS += -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -MMD -MP \
	-I../uapi -I../userspace/lib -Ilib -isystem $(KSELFTEST)
# The harness's macros give each test parameters that it may not use, compare
# whatever types they are given, and leave an ASSERT by longjmp(), a warning
# that only GCC has.
override CFLAGS += -std=gnu11 -pthread -Wall -Wextra -Werror \
	-Wno-unused-parameter -Wno-sign-compare -Wno-clobbered -Wno-unknown-warning-option
# The ABI's structs grow, and the tests name only the fields that they need.
override CFLAGS += -Wno-missing-field-initializers

suites := exact device library faults command stock smp slow state
find = $(wildcard $(foreach dir,$(suites),$(addprefix $(dir)/,$1)))

programs := $(basename $(call find,*.c *.go *_test.sh *_test.py))
# musl-gcc builds only for the host's own architecture.
machine := $(shell gcc -dumpmachine)
ifneq ($(shell $(CC) -dumpmachine),$(machine))
programs := $(filter-out command/cli_musl_test,$(programs))
endif
scripts := $(filter-out %_test.sh %_test.py,$(call find,*.sh *.py)) $(wildcard scripts/*.sh)
helpers := $(patsubst %.c,$(O)/%.o,$(wildcard lib/*.c))
archives := $(O)/lib/helpers.a $(wildcard $(USERSPACE)/lib/libleaky.a)

targets := $(addprefix $(O)/,$(programs) $(scripts))
# The rig runs whatever it finds, so a test must not outlive its source.
stale := $(filter-out $(targets),$(wildcard $(suites:%=$(O)/%/*_test)))

all: $(targets)
	$(if $(stale),$(RM) $(stale))

$(O)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(O)/lib/helpers.a: $(helpers)
	@mkdir -p $(@D)
	$(RM) $@
	$(AR) rcs $@ $^

$(O)/%: $(O)/%.o $(archives)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(archives)

# Programs whose other parts have a directory of their own.
parts = $(patsubst %.c,$(O)/%.o,$(wildcard $1/*.c))
$(O)/smp/torture_test: $(call parts,torture)
$(O)/slow/fuzz: $(call parts,fuzz)

$(O)/library/lib_reply_test.o: override CPPFLAGS += \
	-DREPLY_CASES='"$(abspath ../userspace/lib/reply/cases)"'

# The command's parsers are called directly.
$(O)/library/cli_parse_test: $(USERSPACE)/obj/command.a
$(O)/library/cli_parse_test: private archives := $(USERSPACE)/obj/command.a $(archives)

$(O)/library/calendar_print: $(USERSPACE)/obj/command.a
$(O)/library/calendar_print: private archives := $(USERSPACE)/obj/command.a $(archives)

# The command again, built with musl, which brings none of the kernel's headers.
# It is no part of "all", so that lint sees each source once.
musl:
ifneq ($(filter command/cli_musl_test,$(programs)),)
	mkdir -p $(O)/musl/include
	ln -sf /usr/include/linux /usr/include/asm-generic /usr/include/$(machine)/asm $(O)/musl/include
	$(MAKE) -C ../userspace O=$(O)/musl CC=musl-gcc WERROR=1 CFLAGS=-O1 LDFLAGS=-static \
		CPPFLAGS='-isystem $(O)/musl/include' $(O)/musl/bin/leaky
endif

go_module := $(wildcard ../userspace/go/*.go)

$(O)/%: %.go $(go_module)
	CGO_ENABLED=0 go build -o $@ $<

all: $(O)/command/go_cases
$(O)/command/go_cases: $(wildcard go/*.go) $(go_module)
	CGO_ENABLED=0 go test -vet=off -c -o $@ ./go

$(O)/%_test: %_test.sh
	install -D $< $@

$(O)/%_test: %_test.py
	install -D $< $@

$(addprefix $(O)/,$(scripts)): $(O)/%: %
	install -D $< $@

clean:
	$(RM) -r $(O)

-include $(wildcard $(O)/*/*.d)

MAKEFLAGS += --no-builtin-rules
.PHONY: all clean musl
.SECONDARY:
.DELETE_ON_ERROR:
