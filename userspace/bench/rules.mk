# SPDX-License-Identifier: MIT
# The benchmark's measuring program, which is not installed. bench/run builds it.

.PHONY: bench
bench: $(O)/bench/leaky-bench $(O)/bin/leaky $(O)/lib/libleaky.so

$(O)/obj/bench/cost.o: BASE_CFLAGS += -DNODE_CALLERS='"$(O)/bench/node/callers.js"'
$(O)/obj/bench/cost.o: BASE_CFLAGS += -DLEAKY_COMMAND='"$(O)/bin/leaky"' \
	-DPYTHON_CALLERS='"$(CURDIR)/bench/callers.py"' -DGO_PARTS='"$(O)/bench/leaky-bench-parts"' \
	-DPYTHON_FOLLOW='"$(CURDIR)/bench/follow/main.py"'

$(O)/bench/leaky-bench: $(call objects,bench) $(O)/lib/libleaky.a
	$(link)

$(O)/bench/leaky-bench-go: bench/callers.go
	CGO_ENABLED=0 GO111MODULE=off go build -o $@ $<

$(O)/bench/leaky-bench-parts: $(wildcard bench/go/* go/*.go) $(O)/bin/leaky-proxy
	cd bench/go && CGO_ENABLED=0 go build -buildvcs=false -o $(abspath $@) .
