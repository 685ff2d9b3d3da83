package keeper

import (
	"errors"
	"os"
	"slices"
	"strconv"
)

// CheckProc fails unless the pids in /proc are the ones that this process
// signals by, which they are not if it was mounted for another pid namespace.
func CheckProc() error {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc is not mounted for this pid namespace")
	}
	return nil
}

type stat struct {
	parent, session int
	dead            bool
}

func (s stat) tiedTo(keeper int) bool {
	return s.parent == keeper || s.session == keeper
}

func readStat(pid int) (stat, bool) {
	text, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return stat{}, false
	}
	return parseStat(text)
}

func parseStat(text []byte) (stat, bool) {
	// The process chooses its name, which may hold spaces and parentheses.
	afterName := len(text)
	for afterName > 0 && text[afterName-1] != ')' {
		afterName--
	}
	const state, parent, session, threads = 0, 1, 3, 17
	field := fields(text[afterName:])
	if len(field) <= threads {
		return stat{}, false
	}
	ids := numbers([]string{field[parent], field[session], field[threads]})
	if len(ids) != 3 {
		return stat{}, false
	}
	// A process whose first thread alone has exited also shows as a zombie.
	dead := field[state] == "X" || field[state] == "Z" && ids[2] <= 1
	return stat{parent: ids[0], session: ids[1], dead: dead}, true
}

func readTable() map[int]stat {
	table := map[int]stat{}
	for _, pid := range numbersIn("/proc") {
		if stat, ok := readStat(pid); ok {
			table[pid] = stat
		}
	}
	return table
}

// childLister returns the quickest way to list a process's children. Either
// may miss some, so neither is ever taken as proof that there are none.
func childLister() func(pid int) []int {
	self := strconv.Itoa(os.Getpid())
	if _, err := os.Stat("/proc/self/task/" + self + "/children"); err == nil {
		return childrenOfThreads
	}
	return childrenInTable()
}

func childrenOfThreads(pid int) (children []int) {
	tasks := "/proc/" + strconv.Itoa(pid) + "/task/"
	for _, thread := range numbersIn(tasks) {
		text, _ := os.ReadFile(tasks + strconv.Itoa(thread) + "/children")
		children = append(children, numbers(fields(text))...)
	}
	return children
}

func childrenInTable() func(pid int) []int {
	children := map[int][]int{}
	for pid, stat := range readTable() {
		children[stat.parent] = append(children[stat.parent], pid)
	}
	return func(pid int) []int { return children[pid] }
}

// ignoredSignals returns this process's mask of signals 1 to 64, in hex.
func ignoredSignals() string {
	text, _ := os.ReadFile("/proc/self/status")
	words := fields(text)
	at := slices.Index(words, "SigIgn:")
	if at < 0 || at+1 == len(words) {
		return "0" // some sandboxes do not say
	}
	mask := words[at+1]
	return mask[max(0, len(mask)-16):]
}

// numbersIn lists the numeric names in a folder: pids, threads or descriptors.
func numbersIn(path string) []int {
	folder, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0)
	return numbers(names)
}

func numbers(words []string) (list []int) {
	for _, word := range words {
		if n, err := strconv.Atoi(word); err == nil {
			list = append(list, n)
		}
	}
	return list
}

// fields stands in for strings.Fields, which this package may not import.
func fields(text []byte) (words []string) {
	start := 0
	for i := range len(text) + 1 {
		if i == len(text) || text[i] <= ' ' {
			if i > start {
				words = append(words, string(text[start:i]))
			}
			start = i + 1
		}
	}
	return words
}
