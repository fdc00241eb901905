# Every target builds with the same flags, so that all share one build cache.
export CGO_ENABLED := 0

TOOLS ?= $(or $(AGENTAUDIT_TOOLS),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/agentaudit/tools)
NODE := $(TOOLS)/node/bin/node
OCB := go run go.opentelemetry.io/collector/cmd/builder@v0.167.0
MDATAGEN := $(abspath $(TOOLS))/mdatagen/bin/mdatagen
PREFIX ?= /usr/local
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
SHIPPED := . ./cmd/... ./converter/... ./exporter/... ./extension/... ./internal/... ./processor/... ./receiver/...

.PHONY: build install dist vet-others demo test test-real fuzz bench generate probes lint clean

build:
	go build -o bin/otelcol-agentaudit .
	go build -o bin/ ./cmd/...

# Under sudo, Go is often not on the PATH, and root has a build cache of its own.
install: $(if $(and $(SUDO_USER),$(wildcard bin/agentaudit-hook)),,build)
	install -d '$(DESTDIR)$(PREFIX)/bin' '$(DESTDIR)$(PREFIX)/share/agentaudit'
	install bin/otelcol-agentaudit bin/agentaudit bin/agentaudit-hook '$(DESTDIR)$(PREFIX)/bin'
	cp -R config '$(DESTDIR)$(PREFIX)/share/agentaudit'
	rm -f '$(DESTDIR)$(PREFIX)'/share/agentaudit/config/*.go

dist:
	scripts/dist.sh dist $(PLATFORMS)

demo: build
	@go run ./demo

test:
	go test ./...

# Runs against the real counterparts, which it installs first. It needs Linux and root.
test-real:
	scripts/tools.sh
	go test -tags real -p 1 -count 1 -timeout 30m ./test/real/...

# Five minutes for each target. `make fuzz FUZZ=segment` runs only those that match.
fuzz:
	scripts/fuzz.sh 5m '$(FUZZ)'

# `make bench ROWS=hook,verify` runs only those.
bench: build
	scripts/tools.sh seaweedfs
	go run ./bench -rows '$(ROWS)' $(BENCHFLAGS)

generate:
	go build -C scripts/mdatagen -o $(MDATAGEN) go.opentelemetry.io/collector/cmd/mdatagen
	for file in */*/metadata.yaml; do (cd $${file%/*} && $(MDATAGEN) metadata.yaml) || exit; done
	$(OCB) --config builder-config.yaml --skip-get-modules --skip-compilation
	rm _ocb/main_others.go # run_others.go replaces it.
	gofmt -w _ocb
	mv _ocb/*.go .
	rm -r _ocb
	go test ./internal/schema/docgen -update

# The sensor's object is committed, so that a build needs only Go. This needs clang.
probes:
	clang-format -i internal/sensor/bpf/*.[ch]
	go generate ./internal/sensor

lint:
	scripts/tools.sh golangci lint jslint
	go vet -tags real ./...
	$(TOOLS)/golangci/bin/golangci-lint run ./...
	git ls-files '*.sh' .ci/run | xargs $(TOOLS)/lint/bin/shellcheck
	git ls-files '*.py' | xargs $(TOOLS)/lint/bin/ruff check --no-cache
	git ls-files '*.py' ':!test' | xargs $(TOOLS)/lint/bin/mypy --strict --cache-dir /dev/null
	ln -sfn $(TOOLS)/jslint/node_modules node_modules
	$(NODE) node_modules/.bin/eslint --max-warnings 0 .
	$(NODE) node_modules/.bin/tsc

# These two targets cover the other shipped operating systems and architectures.
# Nothing is executed, so optimization, which dominates the build time, is disabled.
vet-others:
	GOOS=darwin GOARCH=arm64 go vet -gcflags='all=-N -l' $(SHIPPED) ./demo
	GOOS=windows GOARCH=amd64 go vet -gcflags='all=-N -l' $(SHIPPED)

clean:
	rm -rf _ocb bin dist node_modules
