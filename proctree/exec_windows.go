package proctree

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	defaultPath       = ""
	defaultExtensions = ".COM;.EXE;.BAT;.CMD"
)

func hasSeparator(name string) bool { return strings.ContainsAny(name, `\/:`) }

// spellings leaves out a name with no extension: npm puts a Unix script called
// npx beside npx.cmd.
func spellings(path string, env []string) []string {
	var paths []string
	if filepath.Ext(path) != "" {
		paths = append(paths, path)
	}
	extensions, _ := lookupVariable(env, "PATHEXT")
	if extensions == "" {
		extensions = defaultExtensions
	}
	for extension := range strings.SplitSeq(strings.ToLower(extensions), ";") {
		if extension != "" {
			paths = append(paths, path+"."+strings.TrimPrefix(extension, "."))
		}
	}
	return paths
}

// pathFolders does not add the working folder, as cmd.exe would: a project
// could then shadow any command.
func pathFolders(list string) []string {
	return slices.DeleteFunc(filepath.SplitList(list), func(folder string) bool { return folder == "" })
}

func absolute(path, dir string) (string, error) {
	switch {
	case filepath.VolumeName(path) != "":
	case path != "" && os.IsPathSeparator(path[0]):
		path = filepath.VolumeName(dir) + path
	default:
		path = filepath.Join(dir, path)
	}
	return filepath.Abs(path)
}

// Windows has no execute bit, so CreateProcess is the judge.
func checkSearchable(string) error { return nil }
func checkExecutable(string) error { return nil }
