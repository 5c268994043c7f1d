# SPDX-License-Identifier: MIT
# The benchmark's measuring program, which is not installed. bench/run builds it.

.PHONY: bench
bench: $(O)/bench/leaky-bench $(O)/bin/leaky $(O)/lib/libleaky.so

$(O)/obj/bench/cost.o: BASE_CFLAGS += -DLEAKY_COMMAND='"$(O)/bin/leaky"' \
	-DPYTHON_CALLERS='"$(CURDIR)/bench/callers.py"' \
	-DPYTHON_FOLLOW='"$(CURDIR)/bench/follow/main.py"'

$(O)/bench/leaky-bench: $(call objects,bench) $(O)/lib/libleaky.a
	$(link)

$(O)/bench/leaky-bench-go: bench/callers.go
	CGO_ENABLED=0 GO111MODULE=off go build -o $@ $<
