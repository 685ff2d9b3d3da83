package helper

import (
	"os"
	"slices"
	"syscall"
	"unsafe"
)

const (
	atRecursive = 0x8000
	plainMount  = syscall.MS_NOSUID | syscall.MS_NODEV | syscall.MS_NOEXEC
)

// mountAll leaves only the grants writable, and covers the masked folders.
func (h *helper) mountAll() {
	h.must("making the mounts private", syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""))
	private := h.copyTree(h.Private)
	if !slices.Contains(h.Writable, "/") {
		var trees []int
		for _, path := range h.Writable {
			trees = append(trees, h.copyTree(path))
		}
		h.must("making the root read-only", makeReadOnly("/", atRecursive))
		for i, path := range h.Writable {
			h.attach(trees[i], path)
		}
	}
	h.pinAncestors()
	for _, path := range h.Masked {
		h.mask(path)
	}
	h.attach(private, h.Private)
	if h.Namespaces&syscall.CLONE_NEWPID != 0 {
		h.must("mounting /proc", syscall.Mount("proc", "/proc", "proc", plainMount, ""))
		h.must("granting /proc", allow("/proc", h.ProcRights))
	}
	if h.SharedMemoryRights != 0 {
		h.must("mounting /dev/shm", syscall.Mount("tmpfs", "/dev/shm", "tmpfs", syscall.MS_NOSUID|syscall.MS_NODEV, ""))
		h.must("granting /dev/shm", allow("/dev/shm", h.SharedMemoryRights))
	}
}

// mask covers a folder with an empty one, or a file with /dev/null.
func (h *helper) mask(path string) {
	step := "hiding " + path
	info, err := os.Stat(path)
	h.must(step, err)
	if !info.IsDir() {
		h.attach(h.copyTree("/dev/null"), path)
		return
	}
	h.must(step, syscall.Mount("tmpfs", path, "tmpfs", plainMount, "mode=0700"))
	if isBelow(h.Private, path) {
		h.must(step, os.MkdirAll(h.Private, 0o700))
	}
	h.must(step, makeReadOnly(path, 0))
}

// pinAncestors keeps the server from renaming the folders above the masked
// paths, after which it could put a folder of its own in such a place. A mount
// point cannot be renamed, but a mount in place would break renames across it.
// So each becomes one in a copy of its parent. The copies are stacked on the
// private folder, where a later mount covers them.
func (h *helper) pinAncestors() {
	copies := map[string]int{}
	for _, path := range h.Masked {
		for folder := parent(path); h.isRenamable(folder); folder = parent(folder) {
			if _, ok := copies[folder]; !ok {
				copies[folder] = h.copyTree(parent(folder))
			}
		}
	}
	for folder, tree := range copies {
		h.attach(tree, h.Private)
		h.must("pinning "+folder, syscall.Mount("tmpfs", h.Private+"/"+folder[len(parent(folder)):], "tmpfs", plainMount|syscall.MS_RDONLY, ""))
	}
}

func (h *helper) isRenamable(folder string) bool {
	return slices.ContainsFunc(h.Writable, func(root string) bool { return isBelow(folder, root) })
}

// copyTree returns a detached copy of the mounts at and below path.
func (h *helper) copyTree(path string) int {
	const clone = 1
	fd, _, errno := syscall.Syscall(sysOpenTree, workingFolder(), uintptr(unsafe.Pointer(cString(path))), clone|atRecursive|syscall.O_CLOEXEC)
	h.must("copying the mount of "+path, errorOf(0, 0, errno))
	return int(fd)
}

func (h *helper) attach(tree int, path string) {
	const fromDescriptor = 4
	h.must("mounting "+path, errorOf(syscall.Syscall6(sysMoveMount,
		uintptr(tree), uintptr(unsafe.Pointer(cString(""))), workingFolder(), uintptr(unsafe.Pointer(cString(path))), fromDescriptor, 0)))
	syscall.Close(tree)
}

func makeReadOnly(path string, flags uintptr) error {
	attr := [4]uint64{syscall.MS_RDONLY} // struct mount_attr, which begins with what to set
	return errorOf(syscall.Syscall6(sysMountSetattr,
		workingFolder(), uintptr(unsafe.Pointer(cString(path))), flags, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0))
}

// workingFolder is AT_FDCWD.
func workingFolder() uintptr { return ^uintptr(99) }

func cString(text string) *byte { return &append([]byte(text), 0)[0] }

func isBelow(path, folder string) bool {
	return len(path) > len(folder) && path[:len(folder)] == folder && (folder == "/" || path[len(folder)] == '/')
}

func parent(path string) string {
	end := len(path) - 1
	for end > 0 && path[end] != '/' {
		end--
	}
	return path[:max(end, 1)]
}
