//go:build !linux

package main

import (
	"errors"
	"io"
)

var errNoNamespace = errors.New("-serve needs a network namespace, which only Linux has")

func (*bench) isolateGateways(io.Writer) error { return errNoNamespace }

func runIsolated([]string, io.Writer) error { return errNoNamespace }
