//go:build unix

package e2e

import "testing"

func TestEndsWhenAClientHangsUpAndNeverReads(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for 10 s")
	}
	t.Parallel()
	p := start(t, hosted(rogueServer()))
	p.call(1, "dribble", rogueArguments{Size: 4 << 20})
	p.hangUp()
	p.wantStatus(0)
	p.awaitLog("has read nothing for 10s")
}
