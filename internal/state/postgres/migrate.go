package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// migrations take the tables from each version to the next. One that is released must not change.
var migrations = []string{
	`CREATE TABLE mcphost_documents (
		name     text COLLATE "C" PRIMARY KEY,
		revision bigint NOT NULL,
		body     bytea NOT NULL,
		expires  timestamptz
	)`,
}

// migrate needs the right to create tables only if there is something to do.
func (s *Store) migrate(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	return s.exclusively(ctx, "migrations", func(tx pgx.Tx) error {
		version, err := storedVersion(ctx, tx)
		if err != nil {
			return err
		}
		if version > len(migrations) {
			return fmt.Errorf("a newer mcphost has brought its tables to version %d, and this one knows only %d; upgrade it", version, len(migrations))
		}
		for ; version < len(migrations); version++ {
			if _, err := tx.Exec(ctx, migrations[version]); err != nil {
				return fmt.Errorf("migration %d: %w", version+1, err)
			}
			if _, err := tx.Exec(ctx, `INSERT INTO mcphost_migrations (version) VALUES ($1)`, version+1); err != nil {
				return err
			}
		}
		return nil
	})
}

func storedVersion(ctx context.Context, tx pgx.Tx) (version int, err error) {
	var exists bool
	if err := tx.QueryRow(ctx, `SELECT to_regclass('mcphost_migrations') IS NOT NULL`).Scan(&exists); err != nil {
		return 0, err
	}
	if !exists {
		_, err := tx.Exec(ctx, `CREATE TABLE mcphost_migrations (version integer PRIMARY KEY, applied timestamptz NOT NULL DEFAULT now())`)
		return 0, err
	}
	err = tx.QueryRow(ctx, `SELECT coalesce(max(version), 0) FROM mcphost_migrations`).Scan(&version)
	return version, err
}
