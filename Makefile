MODULE := github.com/libvirt-native/pulumi-libvirt-native
VERSION ?= 0.1.0
RUN ?= .
PKG ?= ./tests/...

TOOLS := $(CURDIR)/.tools
LAB := $(shell tests/lab/libvirt-lab dir dev)
export PATH := $(TOOLS)/bin:$(PATH)

.PHONY: help build lint lab-up lab-down e2e

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  make %-10s %s\n", $$1, $$2}' Makefile

build: ## Build the plugin, bin/pulumi-resource-libvirt-native
	go build -ldflags '-s -w -X $(MODULE)/provider.Version=$(VERSION)' -o bin/ ./provider/cmd/pulumi-resource-libvirt-native

lint: ## Run the linters
	golangci-lint run

lab-up: ## Start this checkout's private libvirtd and print its URI
	@tests/lab/libvirt-lab up $(LAB)

lab-down: ## Stop it and delete all that it holds
	@tests/lab/libvirt-lab down $(LAB)

e2e: build lab-up ## Run some tests against the lab and leave it up: make e2e RUN=TestName [PKG=./provider/...]
	LIBVIRT_LAB=$(LAB) go test -count=1 -timeout 30m -v -run '$(RUN)' $(PKG)
