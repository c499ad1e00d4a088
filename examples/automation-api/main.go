// This program boots a VM through Pulumi's Automation API and prints its address. Progress goes to standard error.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optdestroy"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
)

func main() {
	image := flag.String("image", "", "boot a VM from the disk image at this path or URL")
	destroy := flag.Bool("destroy", false, "remove the VM and all that was made for it")
	flag.Parse()
	if *image == "" && !*destroy {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(context.Background(), *image, *destroy); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, image string, destroy bool) error {
	stack, err := auto.UpsertStackInlineSource(ctx, "dev", "vm-automation-api", bootVM)
	if err != nil {
		return fmt.Errorf("open the stack: %w", err)
	}
	if destroy {
		_, err := stack.Destroy(ctx, optdestroy.ProgressStreams(os.Stderr), optdestroy.Remove())
		return err
	}
	if err := stack.SetConfig(ctx, "image", auto.ConfigValue{Value: image}); err != nil {
		return fmt.Errorf("set the image: %w", err)
	}
	result, err := stack.Up(ctx, optup.ProgressStreams(os.Stderr))
	if err != nil {
		return err
	}
	fmt.Println(result.Outputs["address"].Value)
	return nil
}
