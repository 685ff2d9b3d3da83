package state

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
)

// A Server says whom some state belongs to.
type Server struct {
	// ID tells apart servers of the same name. It is safe as a file name.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Command is for people to read, so secrets in it are masked.
	Command []string `json:"command"`
}

// NewServer identifies a server by its name and command, and shows it as masked.
func NewServer(name string, command, masked []string) Server {
	return Server{ID: Digest(append([]string{name}, command...)...)[:32], Name: name, Command: masked}
}

// Digest returns the SHA-256 of a list of strings, in hex. It names stored
// state, so it must not change.
func Digest(parts ...string) string {
	digest := sha256.New()
	for _, part := range parts {
		digest.Write([]byte(strconv.Itoa(len(part)) + ":" + part))
	}
	return hex.EncodeToString(digest.Sum(nil))
}
