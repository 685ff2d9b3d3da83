package secrets

import (
	"fmt"
	"sync"
	"testing"

	"github.com/mcphost/mcphost/internal/mcptest"
)

func findsWhole(t *testing.T, s *Scanner, value string) bool {
	t.Helper()
	found, err := s.Find(t.Context(), []byte("saw "+value+" here"))
	if err != nil {
		t.Error(err)
	}
	return len(found) == 1 && found[0] == Match{4, 4 + len(value), givenID}
}

func TestLearntValuesAreJudgedLikeGivenOnes(t *testing.T) {
	s, _ := New(Options{})
	skipping, _ := New(Options{Skip: []string{givenID}})
	token, region := mcptest.Random(1, 24), "europe-west-four"
	if findsWhole(t, s, token) {
		t.Error("found a token before it was learnt")
	}
	s.Learn("Authorization", "Bearer "+token)
	s.Learn("X-Region", region)
	skipping.Learn("Authorization", "Bearer "+token)
	if !findsWhole(t, s, token) || findsWhole(t, s, region) || findsWhole(t, skipping, token) {
		t.Error("want only the token found, and only where its rule is on")
	}
}

func TestRotationForgetsOnlyOldValuesOfTheSameName(t *testing.T) {
	s, _ := New(Options{})
	key := mcptest.Random(0, 24)
	s.Learn("X-Api-Key", key)
	var scans sync.WaitGroup
	for i := range uint64(300) {
		scans.Go(func() {
			if !findsWhole(t, s, key) {
				t.Error("lost the key")
			}
		})
		s.Learn("token", mcptest.Random(i+1, 24))
	}
	scans.Wait()
	for seed, want := range map[uint64]bool{300: true, 301 - maxLearntPerName: true, 300 - maxLearntPerName: false} {
		if got := findsWhole(t, s, mcptest.Random(seed, 24)); got != want {
			t.Errorf("token %d: found is %v", seed, got)
		}
	}
	for i := range maxLearnt + 10 {
		s.Learn(fmt.Sprint("X-", i), "on")
	}
	if len(s.learnt.pairs[""]) != maxLearnt {
		t.Errorf("holds %d values", len(s.learnt.pairs[""]))
	}
}

func TestOneOwnersValuesPushOutNoOthers(t *testing.T) {
	s, _ := New(Options{})
	for i := range uint64(2 * maxLearntPerName) {
		s.LearnFor(fmt.Sprint(i), "TOKEN="+mcptest.Random(i, 24))
	}
	s.Forget("1")
	s.Learn("TOKEN", mcptest.Random(100, 24))
	if !findsWhole(t, s, mcptest.Random(0, 24)) || findsWhole(t, s, mcptest.Random(1, 24)) {
		t.Error("want the first owner's token found, and the forgotten owner's not")
	}
}
