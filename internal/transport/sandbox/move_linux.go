package sandbox

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// With namespaces each write grant is a mount of its own, and the kernel renames nothing from
// one mount to another. So the broker carries out such a rename, from outside those mounts.

// An entry is a name in a folder, whose path has no links in it.
type entry struct{ folder, name string }

// moveBetweenGrants answers a rename from one write grant to another, and
// reports whether it has. It leaves any other call to the kernel.
func (b *broker) moveBetweenGrants(c *call, operands []operand) bool {
	flags := 0
	if c.number == unix.SYS_RENAMEAT2 {
		flags = c.intArg(4)
	}
	isRename := len(operands) == 2
	if !isRename || !b.has(unix.CLONE_NEWNS) || flags&^(unix.RENAME_NOREPLACE|unix.RENAME_EXCHANGE) != 0 {
		return false
	}
	from, to := operands[0].entryIn(c), operands[1].entryIn(c)
	if !b.grants.mayMove(from.folder, to.folder) || !c.isWaiting() {
		return false
	}
	c.finish(withoutCapabilities(func() error { return move(from, to, flags) }))
	return true
}

// entryIn returns an entry without a folder if the path leads nowhere.
func (o operand) entryIn(c *call) entry {
	name := c.text(c.args[o.path])
	path, err := c.absolute(o.folderIn(c), name)
	if name == "" || err != nil {
		return entry{}
	}
	above, _ := filepath.Split(strings.TrimRight(path, "/"))
	folder, _ := locate(above)
	return entry{folder, path[len(above):]}
}

// mayMove reports whether two folders lie in different write grants. Neither grant may
// hold a hidden path, since what keeps its parents from being renamed is a mount too.
func (g *grants) mayMove(from, to string) bool {
	roots := slices.DeleteFunc(g.writable(), func(root string) bool {
		return slices.ContainsFunc(g.hidden, func(hidden string) bool { return within(hidden, root) })
	})
	rootOf := func(folder string) int {
		return slices.IndexFunc(roots, func(root string) bool { return within(folder, root) })
	}
	return rootOf(from) >= 0 && rootOf(to) >= 0 && rootOf(from) != rootOf(to)
}

// move works on descriptors, which pin the folders that were judged.
func move(from, to entry, flags int) error {
	source, err := openExactly(from.folder)
	if err != nil {
		return err
	}
	defer unix.Close(source)
	target, err := openExactly(to.folder)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	return unix.Renameat2(source, from.name, target, to.name, uint(flags))
}

// withoutCapabilities keeps a broker that runs as root to what the files' modes allow the server.
func withoutCapabilities(do func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return err
	}
	lowered := held
	lowered[0].Effective, lowered[1].Effective = 0, 0
	if lowered == held {
		return do()
	}
	if err := unix.Capset(&header, &lowered[0]); err != nil {
		return err
	}
	defer func() { _ = unix.Capset(&header, &held[0]) }() // they are still permitted
	return do()
}
