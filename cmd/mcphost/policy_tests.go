package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcphost/mcphost/internal/opa"
)

func policyTestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test PATH...",
		Short: "Run a policy's Rego tests, with coverage",
		Long: `Run the test_ rules of each policy, and show the lines that no test reached. A PATH
is a folder, a bundle or a file. A folder that only holds other policies is tested
one policy at a time.

Exit status: 1 if a test fails or there is none; 2 if a policy or a test does not load.`,
		Example: `  mcphost policy test policy/
  mcphost policy test policy/ --run writes --set root=/srv/out`,
	}
	var opts opa.TestOptions
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&opts.Run, "run", "", "run only the tests whose data.PACKAGE.NAME matches `REGEXP`")
	var given serverFlags
	flags.StringArrayVar(&given.settings, "set", nil, "set data.settings.KEY; in `KEY=VALUE`, VALUE is JSON or else a string (repeatable)")
	asJSON := flags.Bool("json", false, "print every result as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if opts.Paths = args; len(args) == 0 || slices.Contains(args, "") {
			return fmt.Errorf("name the folder of a policy; the form is: %s", cmd.UseLine())
		}
		parsed, err := given.parse()
		if err != nil {
			return err
		}
		opts.Settings = parsed.Settings
		reports, err := opa.RunTests(cmd.Context(), opts)
		if err != nil {
			return err
		}
		counts, problems := tallyTests(reports)
		if *asJSON {
			err = printJSON(cmd.OutOrStdout(), map[string]any{"sources": reports})
		} else {
			err = printText(cmd.OutOrStdout(), describeTests(reports, counts))
		}
		switch {
		case err != nil || problems != nil:
			return errors.Join(problems, err)
		case counts[opa.Failed]+counts[opa.Errored] > 0:
			return failure{status: 1}
		case counts[opa.Passed] == 0 && opts.Run != "":
			return failure{1, fmt.Errorf("no test matches --run %s", opts.Run)}
		case counts[opa.Passed] == 0:
			return failure{1, errors.New("there are no tests; write rules named test_NAME in a file that ends in _test.rego")}
		}
		return nil
	}
	return cmd
}

// tallyTests counts the tests by outcome, and joins what keeps any source from loading.
func tallyTests(reports []opa.TestReport) (counts map[string]int, problems error) {
	counts = map[string]int{}
	var all []error
	for _, report := range reports {
		for _, test := range report.Tests {
			counts[test.Outcome]++
		}
		for _, problem := range report.Problems {
			all = append(all, problem)
		}
	}
	return counts, errors.Join(all...)
}

func describeTests(reports []opa.TestReport, counts map[string]int) string {
	var text strings.Builder
	for _, report := range reports {
		if len(report.Problems) > 0 {
			fmt.Fprintf(&text, "%s: does not load\n", report.Source)
			continue
		}
		own := map[string]int{}
		for _, test := range report.Tests {
			own[test.Outcome]++
			text.WriteString(describeTest(test))
		}
		fmt.Fprintf(&text, "%s: %s\n", report.Source, tally(own))
		for _, file := range report.Coverage {
			if lines := file.Covered + len(file.Uncovered); lines > 0 && len(report.Tests) > 0 {
				fmt.Fprintf(&text, "  %s: %d%% covered%s\n", file.File, 100*file.Covered/lines, exceptLines(file.Uncovered))
			}
		}
	}
	if len(reports) > 1 {
		fmt.Fprintf(&text, "In all: %s\n", tally(counts))
	}
	return text.String()
}

// describeTest says nothing of a test that passed in silence.
func describeTest(test opa.TestResult) string {
	if test.Outcome == opa.Passed && test.Output == "" {
		return ""
	}
	lines := []string{fmt.Sprintf("%s %s (%s:%d)", strings.ToUpper(test.Outcome), test.Name, test.File, test.Line)}
	for _, failed := range test.Failures {
		lines = append(lines, "  "+cell(fmt.Sprintf("%s:%d: %s", failed.File, failed.Line, failed.Case)), indented(failed.Text))
	}
	if test.Output != "" {
		lines = append(lines, "  printed:", indented(test.Output))
	}
	return strings.Join(lines, "\n") + "\n\n"
}

func indented(text string) string {
	return "    " + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n    ")
}

func tally(counts map[string]int) string {
	var parts []string
	for _, part := range []struct {
		count int
		word  string
	}{
		{counts[opa.Passed], "passed"}, {counts[opa.Failed] + counts[opa.Errored], "failed"}, {counts[opa.Skipped], "skipped"},
	} {
		if part.count > 0 {
			parts = append(parts, fmt.Sprint(part.count, " ", part.word))
		}
	}
	if parts == nil {
		return "no tests"
	}
	return strings.Join(parts, ", ")
}

// exceptLines returns ", all but lines 3-5, 9" for sorted line numbers.
func exceptLines(lines []int) string {
	var runs []string
	for start, end := 0, 0; start < len(lines); start = end {
		for end < len(lines) && lines[end]-lines[start] == end-start {
			end++
		}
		if runs = append(runs, strconv.Itoa(lines[start])); end-start > 1 {
			runs[len(runs)-1] += "-" + strconv.Itoa(lines[end-1])
		}
	}
	switch len(lines) {
	case 0:
		return ""
	case 1:
		return ", all but line " + runs[0]
	}
	return ", all but lines " + strings.Join(runs, ", ")
}
