package host

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/mcphost/mcphost/internal/stdio"
	"github.com/mcphost/mcphost/internal/wire"
	"github.com/mcphost/mcphost/policy"
	"github.com/mcphost/mcphost/proctree"
)

var errLaunchRefused = errors.New("the launch was refused")

// launch starts the server's command, if policy allows it.
func (r *relay) launch() (serverConn, error) {
	path, err := proctree.LookPath(r.Command[0], nil, "")
	if err != nil {
		return nil, cannotRun(err)
	}
	if err := r.judgeLaunch(path); err != nil {
		return nil, &ExitError{126, err}
	}
	conn, err := stdio.Start(proctree.Command{Path: path, Args: r.Command}, r.limits.Bounds(), func(stderr io.Reader) {
		r.log.Drain(stderr, r.meters.admitStderr)
	})
	if err != nil {
		return nil, cannotRun(err)
	}
	return conn, nil
}

func cannotRun(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return &ExitError{127, err}
	}
	return &ExitError{126, err}
}

func (r *relay) judgeLaunch(path string) error {
	if !r.policies.Has(policy.Launch) {
		return nil
	}
	cwd, err := os.Getwd()
	if err != nil {
		return fmt.Errorf("a launch policy needs the working folder: %w", err)
	}
	executable := []wire.Member{{Name: "path", JSON: wire.Quote(path)}}
	if r.policies.Reads(policy.Launch, "executable", "sha256") {
		digest, err := fileDigest(path)
		if err != nil {
			return fmt.Errorf("a launch policy needs the executable's digest: %w", err)
		}
		executable = append(executable, wire.Member{Name: "sha256", JSON: wire.Quote(digest)})
	}
	j := r.newRuling()
	f := j.conclude(j.decide(policy.Launch, "the launch", policy.Input{
		"executable": wire.Object(executable...),
		"cwd":        wire.Quote(cwd),
		"env_names":  wire.Strings(environmentNames()),
		"source":     wire.Quote("flags"),
	}))
	if f != nil {
		return fmt.Errorf("%s: %w: %s", r.Name, errLaunchRefused, f)
	}
	return nil
}

func environmentNames() []string {
	var names []string
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func fileDigest(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	digest := sha256.New()
	_, err = io.Copy(digest, file)
	return hex.EncodeToString(digest.Sum(nil)), err
}
