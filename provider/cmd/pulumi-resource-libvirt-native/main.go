// Command pulumi-resource-libvirt-native is the plugin. The Pulumi engine starts it, and people run its discover command.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"

	plugin "github.com/pulumi/pulumi/sdk/v3/go/pulumi/provider"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	libvirtnative "github.com/libvirt-native/pulumi-libvirt-native"
	"github.com/libvirt-native/pulumi-libvirt-native/provider"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/discover"
	"github.com/libvirt-native/pulumi-libvirt-native/provider/internal/infer"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run() error {
	if len(os.Args) > 1 && os.Args[1] == "discover" {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
		defer stop()
		return discover.Run(ctx, provider.Name, os.Args[2:], os.Stdout, os.Stderr)
	}
	served, err := provider.New()
	if err != nil {
		return err
	}
	served.Schema = libvirtnative.Schema
	var server *infer.Server
	err = plugin.Main(provider.Name, func(engine *plugin.HostClient) (pulumirpc.ResourceProviderServer, error) {
		server = infer.NewServer(served, engine)
		return server, nil
	})
	if server != nil {
		err = errors.Join(err, server.Close())
	}
	return err
}
