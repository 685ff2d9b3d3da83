//go:build interop

package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/mcphost/mcphost/internal/state"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, reached func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !reached(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

// program is one of PostgreSQL's, which refuse to run as root. It has no network.
func program(t *testing.T, name string, args ...string) *exec.Cmd {
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name) // the pattern is valid
	if len(installed) == 0 {
		t.Fatal("found no PostgreSQL; run .ci/run")
	}
	cmd := exec.Command(slices.Max(installed), args...)
	cmd.Env, cmd.Stderr = []string{}, t.Output()
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: 65534, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: 65534, HostID: os.Getegid(), Size: 1}},
	}
	return cmd
}

// A database is a URL, to which parameters can be added.
type database string

// startServer returns a server's first database. It listens on a Unix socket.
func startServer(t *testing.T) database {
	folder, err := os.MkdirTemp("", "pg") //nolint:usetesting // a socket's name must be short
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(folder) })
	must(t, program(t, "initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C", folder).Run())
	server := program(t, "postgres", "-D", folder, "-F", "--listen_addresses=", "-k", folder, "--log_min_messages=fatal")
	must(t, server.Start())
	t.Cleanup(func() { must(t, errors.Join(server.Process.Signal(syscall.SIGINT), server.Wait())) })
	first := database("postgres:///postgres?user=postgres&host=" + folder)
	eventually(t, "PostgreSQL to answer", func() bool { return first.run("") == nil })
	return first
}

func (d database) run(script string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, string(d))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, script)
	return err
}

func (d database) open(t *testing.T) (*Store, error) {
	s, err := Open(t.Context(), string(d), slog.New(slog.DiscardHandler))
	if err == nil {
		t.Cleanup(s.Close)
	}
	return s, err
}

func (d database) mustOpen(t *testing.T) *Store {
	t.Helper()
	s, err := d.open(t)
	must(t, err)
	return s
}

func (s *Store) ask(t *testing.T, query string) (answer string) {
	t.Helper()
	must(t, s.pool.QueryRow(t.Context(), query).Scan(&answer))
	return answer
}

func TestStore(t *testing.T) {
	server := startServer(t)
	for name, test := range map[string]func(*testing.T, database){
		"sample": testEachVersionOpens, "migrations": testMigrationsApplyOnceAndWhole, "rights": testUseNeedsNoRightToCreate,
		"swaps": testOneSwapWins, "expiry": testExpiredDocumentIsGone,
	} {
		t.Run(name, func(t *testing.T) {
			must(t, server.run("CREATE DATABASE "+name))
			test(t, database(strings.Replace(string(server), "/postgres?", "/"+name+"?", 1)))
		})
	}
}

// The tests in e2e show that a gateway still acts on each row of the sample.
func testEachVersionOpens(t *testing.T, d database) {
	const layout = `SELECT string_agg(concat_ws(' ', table_name, column_name, data_type, is_nullable, collation_name), ', ' ORDER BY table_name, column_name)
		FROM information_schema.columns WHERE table_schema = 'public'`
	fresh := d.mustOpen(t).ask(t, layout)
	for _, path := range [version]string{"testdata/tables-v1.sql"} {
		sample, err := os.ReadFile(path)
		must(t, err)
		must(t, d.run("DROP SCHEMA public CASCADE; CREATE SCHEMA public;"+string(sample)))
		s := d.mustOpen(t)
		if migrated := s.ask(t, layout); migrated != fresh {
			t.Errorf("%s gives the columns\n%s\nand an empty database\n%s", path, migrated, fresh)
		}
		key, err := state.SharedKey(s)
		must(t, err)
		if callers, _ := s.List("callers"); len(callers) != 1 || strings.Trim(string(key), "\x00") != "" {
			t.Errorf("%s has the callers %q and the key %q", path, callers, key)
		}
	}
}

func testMigrationsApplyOnceAndWhole(t *testing.T, d database) {
	var replicas [3]*Store
	together := func(start func(i int) error) {
		var failures [len(replicas)]error
		var starting sync.WaitGroup
		for i := range replicas {
			starting.Go(func() { failures[i] = start(i) })
		}
		starting.Wait()
		must(t, errors.Join(failures[:]...))
	}
	together(func(i int) (err error) {
		replicas[i], err = d.open(t)
		return err
	})
	s, next := replicas[0], append(migrations[:], "CREATE TABLE later AS SELECT name FROM mcphost_documents")
	must(t, s.Put("kept", []byte("x"), time.Time{}))
	if err := s.migrate(t.Context(), append(slices.Clone(next), "nonsense")); err == nil || !strings.Contains(err.Error(), fmt.Sprint("migration ", version+2)) {
		t.Errorf("a failing step gave %v", err)
	}
	d.mustOpen(t) // so the step before it was undone
	together(func(i int) error { return replicas[i].migrate(t.Context(), next) })
	if name := s.ask(t, "SELECT name FROM later"); name != "kept" {
		t.Errorf("the new table has %q", name)
	}
	if _, err := d.open(t); err == nil || !strings.Contains(err.Error(), "a newer mcphost") {
		t.Errorf("newer tables gave %v", err)
	}
}

func testUseNeedsNoRightToCreate(t *testing.T, d database) {
	must(t, d.run("CREATE ROLE replica LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC"))
	limited := database(strings.Replace(string(d), "user=postgres", "user=replica", 1))
	if _, err := limited.open(t); err == nil || !strings.Contains(err.Error(), "permission denied") {
		t.Errorf("an empty database gave %v", err)
	}
	d.mustOpen(t)
	must(t, d.run("GRANT SELECT ON mcphost_migrations TO replica; GRANT SELECT, INSERT, UPDATE, DELETE ON mcphost_documents TO replica"))
	_, err := state.SharedKey(limited.mustOpen(t))
	must(t, err)
}

func testOneSwapWins(t *testing.T, d database) {
	const writers, each = 4, 25
	for _, isolation := range []string{"read%20committed", "serializable"} {
		s := (d + database("&default_transaction_isolation="+isolation)).mustOpen(t)
		add := func() error {
			read, err := s.Get(isolation, 0)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			n, _ := strconv.Atoi(string(read.Text)) // it is empty at first
			_, err = s.Swap(isolation, read.Revision, []byte(strconv.Itoa(n+1)), time.Time{})
			return err
		}
		var writing sync.WaitGroup
		for range writers {
			writing.Go(func() {
				for done := 0; done < each; {
					if err := add(); err == nil {
						done++
					} else if !errors.Is(err, state.ErrConflict) {
						t.Error(err)
						return
					}
				}
			})
		}
		writing.Wait()
		if read, _ := s.Get(isolation, 0); string(read.Text) != strconv.Itoa(writers*each) {
			t.Errorf("under %s, the count is %s", isolation, read.Text)
		}
	}
}

func testExpiredDocumentIsGone(t *testing.T, d database) {
	s := d.mustOpen(t)
	must(t, s.Put("folder/old", []byte("x"), time.Now().Add(-time.Minute)))
	_, err := s.Get("folder/old", 0)
	if names, _ := s.List("folder"); !errors.Is(err, fs.ErrNotExist) || len(names) > 0 {
		t.Errorf("got %v, and the list %q", err, names)
	}
	for _, want := range []error{nil, state.ErrConflict} {
		if _, err := s.Swap("folder/old", 0, []byte("y"), time.Now().Add(time.Hour)); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}
