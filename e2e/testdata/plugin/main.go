// This plugin signs the texts that it sees, and misbehaves when a message says
// "POINT:HOW".
package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/mcphost/mcphost/plugins/guest"
)

type settings struct{ Sign string }

var (
	hoard [][]byte
	tally string
)

func filter(s settings, m guest.Message) guest.Verdict {
	asks := func(how string) bool { return strings.Contains(m.Raw, string(m.Point)+":"+how) }
	switch {
	case asks("deny"):
		return guest.Deny("refusing " + m.Raw)
	case asks("ask"):
		return guest.Ask("are you sure?")
	case asks("panic"):
		panic(m.Raw)
	case asks("dawdle"):
		fmt.Println("dawdling")
		time.Sleep(time.Second)
	case asks("remember"):
		tally += "I"
		return m.Rewrite(func(string) string { return tally })
	case asks("shorten"):
		var arguments struct{ Size int }
		_ = m.Arguments(&arguments)
		return m.Rewrite(func(text string) string { return text[:min(len(text), arguments.Size)] })
	case asks("loop"):
		fmt.Println("looping")
		for {
		}
	case asks("hoard"):
		for {
			hoard = append(hoard, make([]byte, 8<<20))
		}
	case asks("garble"):
		return guest.Replace(m.Raw[1:])
	case asks("renumber"):
		return guest.Replace(strings.Replace(m.Raw, `"id":`, `"id":9`, 1))
	case asks("rename"):
		return guest.Replace(strings.Replace(m.Raw, `"echo"`, `"exit"`, 1))
	case asks("deepen"):
		return guest.Replace(`{"x":` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + "," + m.Raw[1:])
	case asks("escape"):
		return m.Rewrite(func(text string) string { return strings.ReplaceAll(text, "_", `\_`) })
	case asks("measure"):
		return guest.Deny(fmt.Sprint("it has a marker: ", strings.Contains(m.Raw, "[REDACTED:")))
	case asks("facts"):
		guest.Facts(map[string]any{"risk": "high", "sign": s.Sign, "saw": m.Raw})
		return guest.Pass()
	case asks("cut"):
		var arguments struct{ Size int }
		_ = m.Arguments(&arguments)
		return m.Rewrite(func(text string) string { return text[:arguments.Size] + guest.Marker("cut", text[arguments.Size:]) })
	case asks("count"):
		guest.SetState("calls", guest.State("calls")+"I")
		if strings.Contains(m.Raw, "and trap") {
			panic("halfway")
		}
		return m.Rewrite(func(string) string { return guest.State("calls") })
	case asks("indent"):
		return guest.Replace(strings.ReplaceAll(m.Raw, `,"`, ",\r\n\"") + "\n")
	}
	fmt.Println("saw", m.Point, m.From, m.Kind, m.Method, m.Server, m.Tool)
	return m.Rewrite(func(text string) string { return text + s.Sign })
}

func init() { guest.Register(filter, settings{}) }

func main() {}
