// Package tests runs the provider end to end: the real Pulumi engine, the built plugin and a real libvirtd.
// CONTRIBUTING.md shows how to write a test with the harness in the harness_*_test.go files.
package tests
