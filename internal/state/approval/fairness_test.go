package approval

import (
	"fmt"
	"testing"
	"time"

	"github.com/mcphost/mcphost/internal/state"
	"github.com/mcphost/mcphost/internal/wire"
)

func TestFloodCrowdsOutOnlyItsOwnCaller(t *testing.T) {
	request := func(caller string, server int) *Record {
		return &Record{Caller: &wire.Caller{Subject: caller}, Server: state.Server{ID: fmt.Sprint(server)}, Expires: time.Now().Add(Lifetime)}
	}
	first := request("ana", 0)
	i := index{Records: []*Record{first}}
	add := func(r *Record) {
		if !i.makeRoom(r, time.Now()) {
			t.Fatal("there is no room")
		}
		i.Records = append(i.Records, r)
	}
	for n := range maxRecords + maxPerServer {
		add(request("flood", n%20))
	}
	add(request("ana", 0))
	add(request("bo", 0))
	add(request("flood", 20))
	if kept := count(i.Records, first.sameCaller); kept != 2 || len(i.Records) != maxRecords {
		t.Errorf("%d of Ana's 2 requests are among the %d", kept, len(i.Records))
	}
}
