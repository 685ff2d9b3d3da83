package sandbox

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/mcphost/mcphost/internal/transport/sandbox/egress"
)

// A use is what a system call does with a path.
type use int

const (
	opens    use = iota // as the flags in the next argument say
	opensHow            // as the struct open_how in the next argument says
	reads               // or runs
	writes              // a file that exists
	creates             // or writes
	adds                // an entry to a folder
	makesFolder
	removes
	replaces
	ignores
)

// An operand says which arguments of a system call hold a path, and the descriptor that it starts at.
type operand struct {
	folder, path int
	use          use
}

const noFolder = -1

var fileCalls = sync.OnceValue(func() map[uint32][]operand {
	calls := olderFileCalls()
	calls[unix.SYS_OPENAT] = []operand{{0, 1, opens}}
	calls[unix.SYS_OPENAT2] = []operand{{0, 1, opensHow}}
	calls[unix.SYS_EXECVE] = []operand{{noFolder, 0, reads}}
	calls[unix.SYS_TRUNCATE] = []operand{{noFolder, 0, writes}}
	calls[unix.SYS_MKDIRAT] = []operand{{0, 1, makesFolder}}
	calls[unix.SYS_MKNODAT] = []operand{{0, 1, adds}}
	calls[unix.SYS_UNLINKAT] = []operand{{0, 1, removes}}
	calls[unix.SYS_LINKAT] = []operand{{2, 3, adds}}
	calls[unix.SYS_SYMLINKAT] = []operand{{1, 2, adds}}
	calls[unix.SYS_RENAMEAT2] = []operand{{0, 1, removes}, {2, 3, replaces}}
	return calls
})

// A watcher explains what Landlock is about to deny. It decides nothing, so a
// server that misleads it gains nothing but a wrong message.
type watcher struct {
	grants  *grants
	routine routine
	tell    func(Access)
}

func (w *watcher) watch(c *call, operands []operand) {
	for _, o := range operands {
		name := c.text(c.args[o.path])
		path, err := c.absolute(o.folderIn(c), name)
		if name == "" || err != nil {
			continue
		}
		use, flags := o.useIn(c)
		if path == "/etc/resolv.conf" && use == reads && c.number != unix.SYS_EXECVE {
			supplyResolvConf(c, flags)
			return
		}
		w.examine(path, use)
	}
	c.proceed()
}

func (o operand) folderIn(c *call) int {
	if o.folder == noFolder {
		return unix.AT_FDCWD
	}
	return c.intArg(o.folder)
}

func (o operand) useIn(c *call) (_ use, flags int) {
	switch o.use {
	case opens:
		flags = c.intArg(o.path + 1)
	case opensHow:
		how := make([]byte, 8)
		_, _ = c.read(c.args[o.path+1], how)
		flags = int(binary.NativeEndian.Uint64(how))
	default:
		return o.use, 0
	}
	switch {
	case flags&unix.O_PATH != 0:
		return ignores, flags
	case flags&unix.O_CREAT != 0:
		return creates, flags
	case flags&(unix.O_ACCMODE|unix.O_TRUNC) != 0:
		return writes, flags
	}
	return reads, flags
}

// supplyResolvConf answers a call to open with a file that sends look-ups to the gateway.
func supplyResolvConf(c *call, flags int) {
	fd, err := unix.MemfdCreate("resolv.conf", unix.MFD_CLOEXEC)
	if err != nil {
		c.finish(err)
		return
	}
	defer unix.Close(fd)
	if _, err := unix.Pwrite(fd, []byte(egress.ResolvConf), 0); err != nil {
		c.finish(err)
		return
	}
	c.finishWith(fd, flags&unix.O_CLOEXEC != 0)
}

func (w *watcher) examine(path string, use use) {
	if use == ignores || strings.HasPrefix(path, "/proc/") {
		return
	}
	if use != reads && use != writes && use != creates {
		w.examineEntry(path, use)
		return
	}
	target, err := locate(path)
	switch missing := errors.Is(err, unix.ENOENT); {
	case missing && use == creates:
		w.examineEntry(path, adds)
	case missing && use == reads:
		w.examineMissing(path)
	case err != nil:
	case use == reads && !w.grants.mayRead(target) && isPermitted(target, unix.R_OK):
		w.report(Read, target, target)
	case use != reads && !w.grants.mayWrite(target) && isPermitted(target, unix.W_OK):
		w.report(Write, target, target)
	}
}

// examineEntry is for a change to the folder that holds path.
func (w *watcher) examineEntry(path string, use use) {
	above, name := filepath.Split(strings.TrimRight(path, "/"))
	folder, err := locate(above)
	if err != nil || w.grants.mayWrite(folder) {
		return
	}
	path = filepath.Join(folder, name)
	_, err = os.Lstat(path)
	// Such a call fails in any case.
	if exists := err == nil; use != replaces && exists != (use == removes) || !isPermitted(folder, unix.W_OK) {
		return
	}
	if use == makesFolder && !looksLikeFile(path) {
		folder = path // which a grant makes
	}
	w.report(Write, path, folder)
}

// examineMissing explains a file that the private home lacks and the user's has.
func (w *watcher) examineMissing(path string) {
	name, ok := strings.CutPrefix(filepath.Clean(path), w.grants.home()+"/")
	if !ok || w.grants.userHome == "" {
		return
	}
	if meant := filepath.Join(w.grants.userHome, name); exists(meant) && !w.grants.mayRead(resolved(meant)) {
		w.report(Read, meant, meant)
	}
}

// isPermitted reports whether the file's mode allows the access, without which no grant would help.
func isPermitted(path string, mode uint32) bool { return unix.Access(path, mode) == nil }

func (w *watcher) report(kind Kind, path, grant string) {
	if w.routine.includes(kind, path) {
		return
	}
	if w.grants.isHidden(grant) || within(grant, w.grants.private) || grant == "/" || within(w.grants.userHome, grant) {
		grant = ""
	}
	w.tell(Access{kind, path, grant})
}
