// Package postgres is the [state.Store] that the replicas of a gateway share. It is the
// only importer of pgx. docs/reference/callers.md gives its tables.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/mcphost/mcphost/internal/state"
)

const (
	patience    = 5 * time.Second // with one operation
	connections = 16              // unless the URL has pool_max_conns

	// live is the condition on a row that has not expired.
	live = `(mcphost_documents.expires IS NULL OR mcphost_documents.expires > now())`
	// upsert takes a name, a revision, a text and an expiry.
	upsert = `INSERT INTO mcphost_documents (name, revision, body, expires) VALUES ($1, $2, $3, $4)
		ON CONFLICT (name) DO UPDATE SET revision = $2, body = $3, expires = $4`
)

// A Store is a pool of connections to one database.
type Store struct {
	pool  *pgxpool.Pool
	log   *slog.Logger
	cache cache

	// outage is set while the database does not answer. Operations then fail at once,
	// instead of each waiting out its patience.
	outage atomic.Pointer[error]
	failed chan struct{} // wakes maintain

	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open connects to a database and brings its tables up to date. Its errors never quote the URL.
func Open(ctx context.Context, url string, log *slog.Logger) (*Store, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil { // it may quote a password that it has failed to find
		return nil, errors.New(`"store" is not understood; write postgres://USER:PASSWORD@HOST/DATABASE, with signs in the password percent-encoded, and check any files that it names`)
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = connections
	}
	config.MaxConns = max(config.MaxConns, 4) // an Update uses a second one
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = patience
	}
	if config.ConnConfig.RuntimeParams["application_name"] == "" {
		config.ConnConfig.RuntimeParams["application_name"] = "mcphost"
	}
	s := &Store{log: log, failed: make(chan struct{}, 1)}
	s.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, err
	}
	if err := s.migrate(ctx, migrations[:]); err != nil {
		s.pool.Close()
		return nil, fmt.Errorf(`cannot use the database in "store": %w`, err)
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	s.background.Go(func() { s.listen(life) })
	s.background.Go(func() { s.maintain(life) })
	return s, nil
}

// Close ends all connections.
func (s *Store) Close() {
	s.stop()
	s.background.Wait()
	s.pool.Close()
}

// do runs one operation, and notes an outage if it finds one.
func (s *Store) do(operation func(context.Context) error) error {
	if outage := s.outage.Load(); outage != nil {
		return *outage
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	err := operation(ctx)
	if err == nil {
		return nil
	}
	err = fmt.Errorf("the store has failed: %w", err)
	if isOutage(err) && s.outage.CompareAndSwap(nil, &err) {
		s.log.Warn("the store does not answer, so what needs it is refused until it does", "error", errors.Unwrap(err))
		s.failed <- struct{}{}
	}
	return err
}

// isOutage tells a database that is gone, or has become a standby, from one that refuses a statement.
func isOutage(err error) bool {
	const connectionException, operatorIntervention, readOnly = "08", "57", "25006"
	refusal, answered := errors.AsType[*pgconn.PgError](err)
	return !answered || strings.HasPrefix(refusal.Code, connectionException) || strings.HasPrefix(refusal.Code, operatorIntervention) || refusal.Code == readOnly
}

// newRevision is random, so that it is new even to a document that expired or was restored from a backup.
func newRevision() state.Revision { return 1 + rand.N[state.Revision](math.MaxInt64) }

func orNull(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return &t
}

// Get implements [state.Store].
func (s *Store) Get(name string, known state.Revision) (state.Document, error) {
	var d state.Document
	err := s.do(func(ctx context.Context) error {
		const query = `SELECT revision, CASE WHEN revision <> $2 THEN body END FROM mcphost_documents WHERE name = $1 AND ` + live
		return orNoRows(s.pool.QueryRow(ctx, query, name, known).Scan(&d.Revision, &d.Text))
	})
	if err == nil && d.Revision == 0 {
		err = fs.ErrNotExist
	}
	return d, err
}

func orNoRows(err error) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	return err
}

// Swap implements [state.Store].
func (s *Store) Swap(name string, old state.Revision, text []byte, expires time.Time) (state.Revision, error) {
	revision := newRevision()
	query, arguments := upsert+` WHERE NOT `+live, []any{name, revision, text, orNull(expires)}
	if old != 0 {
		query, arguments = `UPDATE mcphost_documents SET revision = $2, body = $3, expires = $4 WHERE name = $1 AND revision = $5`, append(arguments, old)
	}
	var done pgconn.CommandTag
	err := s.do(func(ctx context.Context) (err error) {
		done, err = s.pool.Exec(ctx, query, arguments...)
		return err
	})
	if err == nil && done.RowsAffected() == 0 || isRace(err) {
		err = state.ErrConflict
	}
	return revision, err
}

// isRace reports whether a statement has lost to another, in a database whose default isolation is stricter than usual.
func isRace(err error) bool {
	const serializationFailure = "40001"
	refusal, answered := errors.AsType[*pgconn.PgError](err)
	return answered && refusal.Code == serializationFailure
}

// announced has a statement on the document $1 tell all replicas, once it is committed.
func announced(statement string) string {
	return `WITH done AS (` + statement + `) SELECT pg_notify('` + channel + `', $1)`
}

// Put implements [state.Store].
func (s *Store) Put(name string, text []byte, expires time.Time) error {
	defer s.cache.outdate(name)
	return s.do(func(ctx context.Context) error {
		_, err := s.pool.Exec(ctx, announced(upsert), name, newRevision(), text, orNull(expires))
		return err
	})
}

// Delete implements [state.Store].
func (s *Store) Delete(name string) error {
	defer s.cache.outdate(name)
	return s.do(func(ctx context.Context) error {
		_, err := s.pool.Exec(ctx, announced(`DELETE FROM mcphost_documents WHERE name = $1`), name)
		return err
	})
}

// Update implements [state.Store].
func (s *Store) Update(name string, change func([]byte) ([]byte, error)) error {
	defer s.cache.outdate(name)
	var refused error
	err := s.do(func(ctx context.Context) error {
		return s.exclusively(ctx, name, func(tx pgx.Tx) error {
			var text []byte
			err := tx.QueryRow(ctx, `SELECT body FROM mcphost_documents WHERE name = $1 AND `+live, name).Scan(&text)
			if err := orNoRows(err); err != nil {
				return err
			}
			text, refused = change(text)
			if text == nil || refused != nil {
				return nil
			}
			_, err = tx.Exec(ctx, announced(upsert), name, newRevision(), text, nil)
			return err
		})
	})
	return errors.Join(err, refused)
}

// exclusively runs a transaction while no other of that name runs. The database ends the
// transaction of a replica that has stalled in it.
func (s *Store) exclusively(ctx context.Context, name string, run func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		const lock = `SELECT set_config('idle_in_transaction_session_timeout', '4s', true), pg_advisory_xact_lock(hashtextextended('mcphost/' || $1::text, 0))`
		if _, err := tx.Exec(ctx, lock, name); err != nil {
			return err
		}
		return run(tx)
	})
}

// List implements [state.Store].
func (s *Store) List(folder string) (names []string, err error) {
	err = s.do(func(ctx context.Context) (err error) {
		// The character after the slash is 0, so that this is a range of the index.
		const query = `SELECT substr(name, length($1::text) + 2) FROM mcphost_documents WHERE name > $1::text || '/' AND name < $1::text || '0' AND ` + live + ` ORDER BY name`
		rows, _ := s.pool.Query(ctx, query, folder) // the rows have its error
		names, err = pgx.CollectRows(rows, pgx.RowTo[string])
		return err
	})
	return names, err
}

// maintain ends an outage once the database answers again, and removes what has expired.
func (s *Store) maintain(ctx context.Context) {
	sweep := time.NewTicker(10 * time.Minute)
	defer sweep.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.failed:
			s.reconnect(ctx)
		case <-sweep.C:
			// No reader sees an expired row, so one that stays does no harm.
			_ = s.try(ctx, `DELETE FROM mcphost_documents WHERE expires <= now()`)
		}
	}
}

func (s *Store) reconnect(ctx context.Context) {
	for {
		s.pool.Reset()
		if err := s.try(ctx, `DELETE FROM mcphost_documents WHERE false`); err == nil { // a standby refuses this
			s.outage.Store(nil)
			s.log.Info("the store answers again")
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// try runs a statement even during an outage.
func (s *Store) try(ctx context.Context, statement string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err := s.pool.Exec(ctx, statement)
	return err
}
