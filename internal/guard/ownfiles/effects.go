package ownfiles

import (
	"strings"

	"github.com/mcphost/mcphost/internal/lazyregexp"
	"github.com/mcphost/mcphost/internal/targets"
)

// This file guesses what a call does to each of its paths.

// An effect is what is done to a path. A path without any is only read or listed.
type effect uint8

const (
	writes   effect = 1 << iota // a file may change
	sweeps                      // all that is in a folder may change or go
	exports                     // all that is in a folder is copied to where it is not guarded
	receives                    // a folder gets the paths that are exported
	unpacks                     // a folder gets files whose names are not known
	enters                      // the relative paths after it start there
)

func (e effect) has(some effect) bool { return e&some != 0 }

// effectsOf returns the effect on each of a call's paths.
func effectsOf(c Call) []effect {
	effects := make([]effect, len(c.Paths))
	var command *targets.ShellCommand
	var byWord map[string]effect
	for i, p := range c.Paths {
		if p.Command != nil && p.Command != command {
			command, byWord = p.Command, effectsOfWords(p.Program, p.Command.Args)
		}
		word, _ := p.Value.(string)
		switch e, isArgument := byWord[word]; {
		case !p.InShell:
			effects[i] = effectOfTool(c.Tool, p)
		case p.Command == nil: // a redirection
		case isArgument:
			effects[i] = e
		default: // a variable's value
			effects[i] = writes
		}
		if c.ReadOnly {
			effects[i] &= enters
		}
		if p.Writes {
			effects[i] |= writes
		}
	}
	return effects
}

var (
	wordStart     = lazyregexp.New(`([a-z\d])([A-Z])`)
	removingTool  = lazyregexp.New(`(^|[^a-z])(delete|remove|(rm|rmdir|del|trash|shred|unlink)($|[^a-z]))`)
	movingTool    = lazyregexp.New(`(^|[^a-z])(move|rename|mv($|[^a-z]))`)
	copyingTool   = lazyregexp.New(`(^|[^a-z])(copy|(cp|r?sync|zip|tar|archive|compress|backup|upload)($|[^a-z]))`)
	unpackingTool = lazyregexp.New(`(^|[^a-z])(unzip|untar|unpack|extract|decompress)`)
	stagingTool   = lazyregexp.New(`^git_(add|commit)`)

	workingFolder = lazyregexp.New(`(?i)cwd|repo|root|work|project`)
	destination   = lazyregexp.New(`(?i)^(dest|dst|target|new|out|to($|[_A-Z]))`)
	origin        = lazyregexp.New(`(?i)^(source|src|from|local)`)
)

func effectOfTool(name string, p targets.Path) effect {
	name = strings.ToLower(wordStart.ReplaceAllString(name, "${1}_${2}"))
	isDestination := p.Writes || destination.MatchString(p.Argument)
	switch moves, copies := movingTool.MatchString(name), copyingTool.MatchString(name); {
	case stagingTool.MatchString(name):
		return 0
	case p.Value == nil, workingFolder.MatchString(p.Argument):
		return writes
	case unpackingTool.MatchString(name) && isDestination:
		return writes | unpacks
	case (moves || copies) && isDestination:
		return writes | receives
	case moves:
		return writes | sweeps | exports
	case removingTool.MatchString(name):
		return writes | sweeps
	case copies && origin.MatchString(p.Argument):
		return exports
	case copies:
		return writes | exports
	}
	return writes
}
