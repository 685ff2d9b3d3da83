// Package helper is the process that confines itself and then runs the server.
//
// The helper is the owner's own executable, diverted by this package's init.
// Like proctree's keeper, it starts ahead of nearly all other packages as long
// as nothing here depends on unicode, which rules out fmt, strings and
// golang.org/x/sys. It decides nothing: its owner sends it a plan.
package helper
