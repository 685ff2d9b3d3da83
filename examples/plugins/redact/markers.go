package main

import (
	"strconv"
	"strings"
)

// canonical returns one form for all the ways to write a value.
func canonical(k kind, value string) string {
	if k == email {
		return strings.ToLower(value)
	}
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(" -.()", r) {
			return -1
		}
		return r
	}, value)
}

// markers numbers the values, so that a model can still tell two people apart
// and masked keys stay distinct.
type markers struct {
	byValue map[string]string
	count   int
}

// These bound the plugin's memory. A value that has been forgotten gets a new
// number.
const (
	maxRemembered     = 50_000
	maxRememberedSize = 320 // the longest real address
)

func (m *markers) of(k kind, value string) string {
	value = value[max(0, len(value)-maxRememberedSize):]
	marker, known := m.byValue[value]
	if known {
		return marker
	}
	if m.count%maxRemembered == 0 {
		m.byValue = map[string]string{}
	}
	m.count++
	marker = "[" + string(k) + "-" + strconv.Itoa(m.count) + "]"
	m.byValue[strings.Clone(value)] = marker // a slice would keep its whole message
	return marker
}
