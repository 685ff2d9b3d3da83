package proctree_test

import (
	"fmt"
	"io"
	"log"
	"strings"

	"github.com/mcphost/mcphost/proctree"
)

func Example() {
	path, err := proctree.LookPath("sort", nil, "")
	if err != nil {
		log.Fatal(err)
	}
	tree, err := proctree.Start(proctree.Command{Path: path, Args: []string{"sort"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Fprint(tree.Stdin, "pear\napple\n")

	// Stop closes stdin first, which is all that a well-behaved command needs.
	if err := tree.Stop(); err != nil {
		log.Fatal(err)
	}

	// The output outlasts the tree. A command that writes more than a pipe
	// holds needs both streams read while it runs.
	output, err := io.ReadAll(io.MultiReader(tree.Stdout, tree.Stderr))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%q, status %d\n", strings.Fields(string(output)), tree.Wait())
	// Output: ["apple" "pear"], status 0
}
