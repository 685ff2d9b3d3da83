package policy_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"time"

	"github.com/mcphost/mcphost/policy"
)

func Example() {
	set, err := policy.Load(policy.Options{
		Sources:  []string{"builtin:allow-tools"},
		Settings: map[string]json.RawMessage{"tools": []byte(`["read_file"]`)},
		Timeout:  5 * time.Second,
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, tool := range []string{`{"name":"read_file"}`, `{"name":"write_file"}`} {
		decision, err := set.Decide(context.Background(), policy.Tool, policy.Input{"tool": []byte(tool)})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(decision.Allowed, decision.Reasons)
	}
	// Output:
	// true []
	// false [write_file is not on the list of allowed tools]
}
