// Command tool prints the path of each named program, fetching it first if need be.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/evictd/evictd/test/internal/tools"
)

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: tool PROGRAM...")
		os.Exit(2)
	}
	for _, name := range os.Args[1:] {
		path, err := tools.Find(context.Background(), tools.Program(name))
		if err != nil {
			fmt.Fprintln(os.Stderr, "tool:", err)
			os.Exit(1)
		}
		fmt.Println(path)
	}
}
