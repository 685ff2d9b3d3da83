package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/mcphost/mcphost/internal/oplog"
	"github.com/mcphost/mcphost/internal/review"
	"github.com/mcphost/mcphost/internal/state/approval"
)

// An answer names its request, so that a keystroke meant for one that has just
// gone cannot approve the next.
const watchAnswers = "once ID, session ID or reject ID"

// watchApprovals shows requests as they arrive, until it is interrupted.
func watchApprovals(cmd *cobra.Command, store review.Approvals, asJSON bool) error {
	who := answerer(cmd)
	detach, err := store.Attach()
	if err != nil {
		return failure{1, err}
	}
	defer detach()
	w, notices := cmd.OutOrStdout(), cmd.ErrOrStderr()
	typed := make(chan string)
	if term.IsTerminal(int(os.Stdin.Fd())) && !asJSON {
		fmt.Fprintf(notices, "Watching for approvals. Type %s; Ctrl-C stops.\n\n", watchAnswers)
		go func() { // ends with the process
			for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
				typed <- lines.Text()
			}
		}()
	} else {
		fmt.Fprintln(notices, "Watching for approvals.")
	}

	var records []approval.Record
	for shown, away := map[string]bool{}, false; ; {
		latest, err := store.Pending()
		switch {
		case err == nil:
			records = latest
		case cmd.Context().Err() != nil:
			return nil
		case !errors.Is(err, review.ErrUnavailable):
			return failure{1, err}
		case !away: // as while a replica restarts
			fmt.Fprintf(notices, "Still watching, but %s\n", oplog.Line(err.Error()))
		}
		away = err != nil
		waiting := map[string]bool{}
		for _, record := range records {
			if waiting[record.ID] = true; !shown[record.ID] {
				if err := announce(w, store, record, asJSON, atHint(cmd)); err != nil {
					return err
				}
			}
		}
		for id := range shown {
			if !waiting[id] {
				fmt.Fprintf(notices, "%s is no longer waiting.\n", oplog.Line(id))
			}
		}
		shown = waiting
		select {
		case <-cmd.Context().Done():
			return nil
		case line := <-typed:
			fmt.Fprintln(notices, oplog.Line(answerTyped(store, who, line)))
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func announce(w io.Writer, store review.Approvals, record approval.Record, asJSON bool, at string) error {
	switch request, err := describeRecord(store, record); {
	case errors.Is(err, approval.ErrGone): // it has just been answered
	case err != nil:
		return failure{1, err}
	case asJSON:
		line, _ := json.Marshal(request) // its JSON has been validated
		return printText(w, oplog.JSON(string(line)))
	default:
		request.print(w, false, at)
	}
	return nil
}

func answerTyped(store review.Approvals, who approval.Answerer, line string) string {
	words := strings.Fields(strings.ToLower(line))
	for _, decision := range []approval.Decision{approval.Once, approval.Session, approval.Reject} {
		if len(words) == 2 && strings.HasPrefix(string(decision), words[0]) {
			if err := store.Decide(words[1], decision, who); err != nil {
				return err.Error()
			}
			return words[1] + ": " + string(decision)
		}
	}
	return "Type " + watchAnswers + "."
}
