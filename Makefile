MODULE := github.com/libvirt-native/pulumi-libvirt-native
VERSION ?= 0.1.0
# Where Pulumi downloads a release's plugin from. GitHub Actions sets GITHUB_REPOSITORY.
DOWNLOAD_URL ?= $(addprefix github://api.github.com/,$(GITHUB_REPOSITORY))
DIST := dist
RUN ?= .
PKG ?= ./tests/...
VMS ?= 100
# About six tests run at a time: four of tests/e2e, which goes first, and the two or so of each other package in turn.
SHARE := -p 2 -parallel 4

# What `make test-faults` runs: one kind of fault if RUN names it, and otherwise everything that has a long form.
LONG_TESTS = ConvergesAfterAFault$(if $(filter .,$(value RUN)),|EveryDiskKeepsItsNewestData|AnEditChangesNothingElse,/$(value RUN))

# What `make test` runs on a modern lab too: the main job, live edits, restarts, network edits, firmware, import, moves and
# renames, a bridge name that is taken, and what needs a session daemon.
MODERN_TESTS := TestTheREADMEProgram|TestLiveChanges|TestRestartPolicies|TestNetworkEditsKeep|Firmware|TestHandMadeDomainsImport|TestSession|Passt|TestARenamedGuest|TestMovesAndBackupsUnderLoad|TestAVMMovesWith|TestAnOldEmulator|TestANetworkLeavesAn

TOOLS := $(CURDIR)/.tools
export PATH := $(TOOLS)/bin:$(PATH)

LAB := $(shell tests/lab/libvirt-lab dir dev)
GUEST := $(TOOLS)/images/guest.qcow2
# make-debian writes this one last, after debian.qcow2.
DEBIAN := $(TOOLS)/images/debian-no-agent.qcow2
MODERN := $(TOOLS)/debian-13
HOST := $(TOOLS)/images/host.qcow2
GO_EXAMPLES := examples/go examples/automation-api
NODE_EXAMPLES := examples/typescript examples/cluster
SHELL_SCRIPTS := $(wildcard provider/internal/*/*.sh) .ci/run examples/ci/check-preview $(wildcard scripts/*) $(addprefix tests/lab/,libvirt-lab modern.sh install-debian-13 make-guest make-debian make-modern make-host)

PULUMI_YAML := $(TOOLS)/bin/pulumi $(TOOLS)/bin/pulumi-language-yaml
# The demo and `make install` take the user's own Pulumi, if there is one, to save the longest build.
OWN_PULUMI := $(filter-out $(TOOLS)/%,$(shell command -v pulumi))
DEMO_TOOLS := $(if $(OWN_PULUMI),,$(PULUMI_YAML))
PACKAGE_TOOLS := go bin/sdk/nodejs/package.json $(TOOLS)/venv/bin/mypy
STAMP := VERSION='$(VERSION)' DOWNLOAD_URL='$(DOWNLOAD_URL)'

# Each step already uses every core, and apt allows one run at a time.
.NOTPARALLEL:
.PHONY: help build generate tools sdks examples demo demo-down test test-modern test-host test-faults test-slow bench lint unit e2e lab-up lab-down \
	install packages dist release go node sshd lab-packages test-needs state-fixture build-race modern-root

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  make %-11s %s\n", $$1, $$2}' Makefile

demo: build lab-packages $(GUEST) $(DEMO_TOOLS) ## Boot a VM with `pulumi up` on a private libvirtd, and fetch its page
	@scripts/demo up

demo-down: ## Remove the demo's VM, libvirtd and state
	@scripts/demo down

build: go ## Build the plugin, bin/pulumi-resource-libvirt-native
	CGO_ENABLED=0 go build -ldflags '-s -w -X $(MODULE)/provider.Version=$(VERSION)' -o bin/ ./provider/cmd/pulumi-resource-libvirt-native

# The tests run this one where the engine works in parallel. The detector needs cgo, so it is never released.
build-race: go
	@scripts/install-packages race
	CGO_ENABLED=1 go build -race -ldflags '-s -w -X $(MODULE)/provider.Version=$(VERSION)' -o bin/race/ ./provider/cmd/pulumi-resource-libvirt-native

install: build $(if $(OWN_PULUMI),,$(TOOLS)/bin/pulumi) ## Install the plugin for your own Pulumi projects
	pulumi plugin install resource libvirt-native $(VERSION) --reinstall --file bin/pulumi-resource-libvirt-native

packages: $(PACKAGE_TOOLS) ## Pack the SDKs for your own projects, into bin/release/packages
	rm -rf bin/release
	$(STAMP) scripts/package-sdks bin/release

dist: $(PACKAGE_TOOLS) $(TOOLS)/bin/goreleaser ## Build a release's files in dist/, and publish nothing [TARGETS=linux_amd64]
	$(if $(filter dist,$(DIST)),rm -rf dist)
	$(STAMP) DIST='$(DIST)' scripts/dist --snapshot

# The release workflow runs this on a tag.
release: $(PACKAGE_TOOLS) $(TOOLS)/bin/goreleaser
	$(if $(DOWNLOAD_URL),,$(error Set GITHUB_REPOSITORY or DOWNLOAD_URL, or Pulumi will not find the released plugin))
	$(STAMP) DIST=dist GORELEASER_CURRENT_TAG='v$(VERSION)' scripts/dist --clean

generate: go ## Rewrite schema.json, sdk/ and docs/reference/ from the Go structs
	go run ./provider/cmd/generate

sdks: bin/sdk/nodejs/package.json bin/sdk/python ## Build installable Node.js and Python SDKs in bin/sdk

examples: build $(NODE_EXAMPLES:=/node_modules) examples/python/venv ## Install what the examples need

tools: $(PULUMI_YAML) $(TOOLS)/bin/pulumi-language-python-exec ## Build the pinned Pulumi CLI and language hosts, once

test: lint test-needs examples $(TOOLS)/bin/goreleaser unit ## Run the linters and every test, on fresh labs
	@scripts/with-fresh-lab go test -count=1 -timeout 60m $(SHARE) ./tests/e2e ./tests/...
	@LIBVIRT_MODERN=1 scripts/with-fresh-lab go test -count=1 -timeout 30m $(SHARE) -run '$(MODERN_TESTS)' ./tests/e2e ./tests/inputs ./tests/faults

test-modern: test-needs examples $(TOOLS)/bin/goreleaser ## Run every test on Debian 13's libvirt, with an unprivileged QEMU
	@LIBVIRT_MODERN=1 scripts/with-fresh-lab go test -count=1 -timeout 90m $(SHARE) ./tests/e2e ./tests/... ./provider/...

test-host: test-needs $(HOST) ## Boot Debian 13 as a whole hypervisor, with AppArmor, polkit, LVM, NFS and iSCSI, and use it over SSH
	@LIBVIRT_HOST=1 scripts/with-fresh-lab go test -count=1 -timeout 90m -v -run 'TestWholeHost/$(value RUN)' ./tests/host

test-faults: test-needs ## Break a stack's runs at each call that changes something, and run the property tests at length
	@LIBVIRT_FAULTS=all scripts/with-fresh-lab go test -count=1 -timeout 6h -p 1 -parallel 4 -v -run '$(LONG_TESTS)' ./tests/faults ./tests/e2e

test-slow: test-needs examples ## Run the tests that boot the stock guest more than once, or as it is published, the large file, every live move and a host of 200 VMs, on a modern lab
	@LIBVIRT_SLOW=1 LIBVIRT_MODERN=1 scripts/with-fresh-lab go test -count=1 -timeout 60m -parallel 2 -v \
		-run 'ExampleOnDebian|TestStockGuest|TestALargeFile|TestAdoptingAHost|TestAGuestMovesLive' ./tests/e2e

state-fixture: test-needs ## Remake tests/testdata/state.json from a real stack with every resource
	@LIBVIRT_REMAKE_FIXTURE=1 scripts/with-fresh-lab go test -count=1 -v -run RemakeStateFixture ./tests/release

bench: build $(PULUMI_YAML) lab-packages $(GUEST) ## Measure the provider against virsh and the bare engine: make bench [RUN=upload]
	CGO_ENABLED=0 go build -ldflags '-s -w' -o bin/idle/pulumi-resource-libvirt-native ./tests/idle
	@LIBVIRT_BENCH=$(VMS) scripts/with-fresh-lab go test -count=1 -timeout 60m -v -run '^TestSpeed$$/($(value RUN))' ./tests/speed

lint: go examples $(TOOLS)/bin/golangci-lint $(TOOLS)/bin/actionlint $(TOOLS)/venv/bin/mypy ## Run the linters and type checkers
	@scripts/install-packages lint
	shellcheck --external-sources $(SHELL_SCRIPTS)
	actionlint
	golangci-lint run
	for example in $(GO_EXAMPLES); do (cd $$example && golangci-lint run) || exit; done
	go -C sdk/go build ./...
	for example in $(NODE_EXAMPLES); do (cd $$example && node_modules/.bin/tsc --noEmit) || exit; done
	$(TOOLS)/venv/bin/ruff check examples tests/testdata
	$(TOOLS)/venv/bin/ruff format --check examples/python
	$(TOOLS)/venv/bin/mypy --strict --python-executable examples/python/venv/bin/python examples/python/__main__.py

unit: go sshd lab-packages $(GUEST) ## Run the provider's own packages' tests with the race detector, on a fresh lab
	@scripts/install-packages race
	@scripts/with-fresh-lab go test -count=1 -race ./provider/...

e2e: test-needs lab-up ## Run some tests and leave the lab up: make e2e RUN=TestName [PKG=./tests/e2e]
	LIBVIRT_LAB=$(LAB) go test -count=1 -timeout 60m $(SHARE) -v -run '$(value RUN)' $(PKG)

lab-up: lab-packages $(GUEST) ## Start this checkout's private libvirtd and print its URI
	@tests/lab/libvirt-lab up $(LAB)

lab-down: ## Stop it and delete all that it holds
	@tests/lab/libvirt-lab down $(LAB)

test-needs: build build-race tools sshd lab-packages $(GUEST) $(DEBIAN) $(MODERN)
	@scripts/install-packages test

modern-root: $(MODERN)

go node sshd:
	@scripts/install-$@

lab-packages:
	@scripts/install-packages lab

# What is in .tools is built once. Delete a file there to have it built again.

$(GUEST): tests/lab/make-guest | lab-packages
	tests/lab/make-guest $(@D)

$(DEBIAN): | lab-packages
	@scripts/install-packages test
	tests/lab/make-debian $(@D)

$(MODERN): | lab-packages
	@scripts/install-packages test
	tests/lab/make-modern $@

$(HOST): | lab-packages
	@scripts/install-packages test
	tests/lab/make-host $(@D)

$(TOOLS)/bin/pulumi: | go
	@echo "Building the Pulumi CLI. This takes several minutes, once."
	version=$$(go -C tools/pulumi list -m -f '{{.Version}}' github.com/pulumi/pulumi/pkg/v3) && \
	go -C tools/pulumi build -o $(@D)/ \
		-ldflags "-s -w -X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=$${version#v}" tool

$(TOOLS)/bin/pulumi-language-yaml: | go
	go -C tools/yaml-host build -ldflags '-s -w' -o $(@D)/ tool

$(TOOLS)/bin/pulumi-language-python-exec: | go
	go -C tools/language-hosts build -ldflags '-s -w' -o $(@D)/ tool
	install "$$(go -C tools/language-hosts list -m -f '{{.Dir}}' github.com/pulumi/pulumi/sdk/v3)/python/cmd/$(@F)" $@

$(addprefix $(TOOLS)/bin/,actionlint golangci-lint goreleaser): | go
	scripts/install-tool $(@F)

$(TOOLS)/venv/bin/mypy:
	@scripts/install-packages python
	python3 -m venv $(TOOLS)/venv
	$(TOOLS)/venv/bin/pip install --quiet --disable-pip-version-check -r tools/requirements.txt

# npm and pip write into the directory that they build, so they get copies and sdk/ stays as it was generated.

bin/sdk/nodejs/package.json: $(shell find sdk/nodejs -type f 2>/dev/null) | node
	rm -rf bin/sdk/nodejs bin/sdk/nodejs-source
	mkdir -p bin/sdk
	cp -r sdk/nodejs bin/sdk/nodejs-source
	cd bin/sdk/nodejs-source && npm install --no-audit --no-fund --ignore-scripts && node_modules/.bin/tsc --outDir ../nodejs
	cp sdk/nodejs/package.json $@

bin/sdk/python: $(shell find sdk/python -type f 2>/dev/null)
	rm -rf $@
	mkdir -p bin/sdk
	cp -r sdk/python $@

examples/%/node_modules: bin/sdk/nodejs/package.json examples/%/package-lock.json | node
	cd $(@D) && npm ci --no-audit --no-fund --ignore-scripts

examples/python/venv: $(shell find sdk/python -type f 2>/dev/null) examples/python/requirements.txt | bin/sdk/python
	@scripts/install-packages python
	rm -rf $@
	cd $(@D) && python3 -m venv venv && venv/bin/pip install --quiet --disable-pip-version-check -r requirements.txt \
		|| { rm -rf venv; exit 1; }
