# SPDX-License-Identifier: MIT

FUZZERS := $(patsubst %.c,$(O)/%,$(wildcard fuzz/*.c))
FUZZED := lib/common/units.c cli/options.c cli/conf.c $(wildcard lib/*.c)

.PHONY: fuzzers
fuzzers: $(FUZZERS)

# An unsigned wrap is legal C, but in a parser it turns one limit into another.
$(FUZZERS): $(O)/%: %.c $(FUZZED) $(wildcard */*.h)
	@mkdir -p $(@D)
	clang $(BASE_CFLAGS) -O1 -g -fno-sanitize-recover=all -o $@ $(filter %.c,$^) \
		-fsanitize=fuzzer,address,undefined,unsigned-integer-overflow
