package ownfiles

import (
	"slices"
	"strings"
)

// This file says what common programs do to their arguments. Any other may write to each.

// effectsOfWords returns the effect on each argument of a program.
func effectsOfWords(program string, args []string) map[string]effect {
	c := invocation{args, make([]effect, len(args))}
	switch {
	case isOneOf(program, "cd pushd"):
		c.all(enters)
	case isOneOf(program, "rm rmdir del rd erase shred unlink trash trash-put rimraf remove-item"),
		isOneOf(program, "chmod chown chgrp") && c.hasOption("R", "--recursive"):
		c.all(writes | sweeps)
	case isOneOf(program, "mv move move-item rename rename-item"):
		c.transfer(writes | sweeps | exports)
	case program == "ln", program == "cp" && c.hasOption("ls", "--link", "--symbolic-link"): // it may be written through
		c.transfer(writes | exports)
	case isOneOf(program, "cp copy copy-item xcopy scp install ditto"):
		c.transfer(exports)
	case program == "rsync":
		c.rsync()
	case isOneOf(program, "tar bsdtar gtar"):
		c.tar()
	case isOneOf(program, "zip 7z 7za"):
		c.all(writes | archived(program == "zip" && c.hasOption("m", "--move")))
	case program == "unzip":
		c.valueOf(writes|unpacks, "-d")
	case program == "find":
		c.find()
	case program == "git":
		c.git()
	case !c.onlyReads(program):
		c.all(writes)
	}
	byWord := map[string]effect{}
	for i, word := range args {
		byWord[word] |= c.effects[i]
	}
	return byWord
}

func isOneOf(word, words string) bool { return slices.Contains(strings.Fields(words), word) }

// An invocation is a program's arguments, and the effect on each.
type invocation struct {
	args    []string
	effects []effect
}

func (c invocation) all(e effect) {
	for i := range c.effects {
		c.effects[i] = e
	}
}

func (c invocation) arg(i int) string {
	if i < len(c.args) {
		return c.args[i]
	}
	return ""
}

// hasOption looks for any of some letters among the short options, or for a long one, which may be cut short.
func (c invocation) hasOption(letters string, long ...string) bool {
	return slices.ContainsFunc(c.args, func(word string) bool {
		if name, _, _ := strings.Cut(word, "="); strings.HasPrefix(name, "--") {
			return len(name) > 2 && slices.ContainsFunc(long, func(option string) bool { return strings.HasPrefix(option, name) })
		}
		return strings.HasPrefix(word, "-") && strings.ContainsAny(word, letters)
	})
}

// valueOf sets the effect on the value of an option, and reports whether it is given.
func (c invocation) valueOf(e effect, spellings ...string) (given bool) {
	for i, word := range c.args {
		for _, option := range spellings {
			isShort := len(option) == 2
			endsCluster := isShort && strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "--") && strings.HasSuffix(word, option[1:])
			switch {
			case word != option && (isShort && strings.HasPrefix(word, option) || strings.HasPrefix(word, option+"=")):
				c.effects[i], given = e, true
			case (word == option || endsCluster) && i+1 < len(c.args):
				c.effects[i+1], given = e, true
			}
		}
	}
	return given
}

// last sets the effect on the last operand. One that follows an option may be that option's
// value, so the one before it may be the last too.
func (c invocation) last(e effect) {
	for i, word := range slices.Backward(c.args) {
		switch {
		case strings.HasPrefix(word, "-"):
		case i > 0 && strings.HasPrefix(c.args[i-1], "-"):
			c.effects[i] |= e
		default:
			c.effects[i] = e
			return
		}
	}
}

// transfer is for a program that takes sources and then their destination.
func (c invocation) transfer(source effect) {
	c.all(source)
	if !c.valueOf(writes|receives, "-t", "--target-directory") {
		c.last(writes | receives)
	}
}

// archived returns the effect on what a program packs or sends, which an option has it remove as well.
func archived(removes bool) effect {
	if removes {
		return writes | sweeps | exports
	}
	return exports
}

func (c invocation) rsync() {
	c.all(archived(c.hasOption("", "--remove-source-files")))
	if slices.ContainsFunc(c.args, func(word string) bool { return strings.HasPrefix(word, "--del") }) {
		c.last(writes | receives | sweeps)
	} else {
		c.last(writes | receives)
	}
	c.valueOf(writes, "--log-file", "--write-batch")
}

func (c invocation) tar() {
	modes := invocation{args: append([]string{"-" + strings.TrimPrefix(c.arg(0), "-")}, c.args...)} // the first word needs no dash
	if modes.hasOption("x", "--extract", "--get") {
		c.all(writes)
		c.valueOf(writes|unpacks|enters, "-C", "--directory")
		return
	}
	c.all(archived(c.hasOption("", "--remove-files")))
	if !c.valueOf(writes, "-f", "--file") && len(c.args) > 1 {
		c.effects[1] |= writes
	}
	c.valueOf(enters, "-C", "--directory")
}

func (c invocation) find() {
	isRemover := func(word string) bool { return word == "-delete" || word == "rm" }
	isNameTest := func(word string) bool { return word == "-name" || word == "-iname" }
	switch {
	case slices.ContainsFunc(c.args, isRemover) && !slices.ContainsFunc(c.args, isNameTest):
		c.all(writes | sweeps)
	case slices.ContainsFunc(c.args, func(word string) bool {
		return isOneOf(word, "-delete -exec -execdir -ok -okdir -fprint -fprint0 -fprintf -fls")
	}):
		c.all(writes)
	}
}

func (c invocation) git() {
	at := 0
	for ; strings.HasPrefix(c.arg(at), "-"); at++ {
		if isOneOf(c.args[at], "-C -c --git-dir --work-tree") && at+1 < len(c.args) {
			if at++; c.args[at-1] == "-C" {
				c.effects[at] = enters
			}
		}
	}
	if at >= len(c.args) {
		return
	}
	rest := invocation{c.args[at+1:], c.effects[at+1:]}
	switch subcommand := c.args[at]; {
	case isOneOf(subcommand, "add annotate blame check-ignore commit diff grep log ls-files ls-tree reset shortlog show status"),
		subcommand == "rm" && slices.Contains(rest.args, "--cached"):
		rest.valueOf(writes, "--output")
	case subcommand == "mv":
		rest.transfer(writes | sweeps | exports)
	case isOneOf(subcommand, "rm checkout restore clean"):
		rest.all(writes | sweeps)
		// To undo all changes is everyday work, which git reset --hard does with no path at all.
		if i := slices.Index(rest.args, "."); i >= 0 && subcommand != "rm" {
			rest.effects[i] = 0
		}
	default:
		rest.all(writes)
	}
}

func (c invocation) onlyReads(program string) bool {
	switch program {
	case "sed":
		return !c.hasOption("iI", "--in-place")
	case "awk", "gawk":
		return !c.hasOption("i", "--include")
	case "sort":
		return !c.hasOption("o", "--output")
	case "mcphost":
		return c.arg(0) == "policy" && isOneOf(c.arg(1), "check test") && !c.hasOption("", "--audit", "--record")
	case "opa", "regal":
		return isOneOf(c.arg(0), "check eval lint parse test") && !c.hasOption("o", "--output-file")
	}
	return isOneOf(program, "bat cat cmp cut diff du echo egrep fgrep file grep head jq less ls md5sum more nl od readlink realpath "+
		"rg sha256sum shasum stat tac tail test wc")
}
