# SPDX-License-Identifier: MIT

FUZZERS := $(patsubst %.c,$(O)/%,$(wildcard fuzz/*.c))
FUZZED := $(patsubst %.c,$(O)/obj/fuzzed/%.o,cli/options.c cli/key_text.c cli/manage/conf.c cli/message.c \
	$(addprefix cli/state/,entries.c parse.c print.c margin.c) $(wildcard lib/*.c lib/*/*.c))
# An unsigned wrap is legal C, but in a parser it turns one limit into another.
FUZZ_CC = clang $(BASE_CFLAGS) -O1 -g -fno-sanitize-recover=all \
	-fsanitize=fuzzer,address,undefined,unsigned-integer-overflow

.PHONY: fuzzers
fuzzers: $(FUZZERS)

$(O)/obj/fuzzed/%.o: %.c $(wildcard */*.h */*/*.h ../uapi/linux/*.h)
	@mkdir -p $(@D)
	$(FUZZ_CC) -c -o $@ $<

$(FUZZERS): $(O)/%: $(O)/obj/fuzzed/%.o $(FUZZED)
	@mkdir -p $(@D)
	$(FUZZ_CC) -o $@ $^
