# SPDX-License-Identifier: MIT
# leaky-proxy, which is left out if there is no Go. GOARCH chooses another machine.

GO ?= go
has_go = $(filter go1.19,$(shell $(GO) list -f '{{join context.ReleaseTags " "}}' runtime 2>/dev/null))
go_sources := go/go.mod $(filter-out %_test.go,$(wildcard go/*.go go/llm/*.go go/cmd/*/*.go))
proxy := $(O)/bin/leaky-proxy

all: $(proxy)

# Go is looked for only when there is something to build, since "sudo make install" may not find it.
$(proxy): $(go_sources)
	$(if $(has_go),cd go && CGO_ENABLED=0 $(GO) build -buildvcs=false -trimpath -ldflags=-w \
		-o $(abspath $@) ./cmd/leaky-proxy && touch $(abspath $@),\
		@echo "leaky-proxy is left out, so 'leaky proxy' will not work: it needs Go 1.19 or later" >&2)

install:: all
	[ ! -e $(proxy) ] || install -D -m 755 $(proxy) '$(DESTDIR)$(BINDIR)/leaky-proxy'

uninstall::
	$(RM) '$(DESTDIR)$(BINDIR)/leaky-proxy'
