// Package keeper is the process that stands between the owner of a tree and
// its root on Linux. As a subreaper it inherits every orphan of the tree, and
// as a separate process it outlives the owner long enough to end them.
//
// The keeper is the owner's own executable, diverted by this package's init.
// Go initialises the first package by import path whose imports are ready, and
// nearly every package waits, through fmt, strings or bytes, for unicode,
// which sorts late. So that the keeper starts ahead of them all, nothing here
// may depend on unicode; that rules out golang.org/x/sys too.
package keeper
