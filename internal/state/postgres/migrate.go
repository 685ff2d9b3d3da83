package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// version is that of the tables. Each has a sample in testdata.
const version = 1

// migrations take the tables from each version to the next. One that is released must not change.
var migrations = [version]string{
	`CREATE TABLE mcphost_documents (
		name     text COLLATE "C" PRIMARY KEY,
		revision bigint NOT NULL,
		body     bytea NOT NULL,
		expires  timestamptz
	)`,
}

// migrate applies the missing steps, all or none. It needs the right to create tables only if there are any.
func (s *Store) migrate(ctx context.Context, steps []string) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	return s.exclusively(ctx, "migrations", func(tx pgx.Tx) error {
		applied, err := storedVersion(ctx, tx)
		if err != nil {
			return err
		}
		if applied > len(steps) {
			return fmt.Errorf("a newer mcphost has brought its tables to version %d, and this one knows only %d; upgrade it", applied, len(steps))
		}
		for ; applied < len(steps); applied++ {
			if _, err := tx.Exec(ctx, steps[applied]); err != nil {
				return fmt.Errorf("migration %d: %w", applied+1, err)
			}
			if _, err := tx.Exec(ctx, `INSERT INTO mcphost_migrations (version) VALUES ($1)`, applied+1); err != nil {
				return err
			}
		}
		return nil
	})
}

func storedVersion(ctx context.Context, tx pgx.Tx) (applied int, err error) {
	var exists bool
	if err := tx.QueryRow(ctx, `SELECT to_regclass('mcphost_migrations') IS NOT NULL`).Scan(&exists); err != nil {
		return 0, err
	}
	if !exists {
		_, err := tx.Exec(ctx, `CREATE TABLE mcphost_migrations (version integer PRIMARY KEY, applied timestamptz NOT NULL DEFAULT now())`)
		return 0, err
	}
	err = tx.QueryRow(ctx, `SELECT coalesce(max(version), 0) FROM mcphost_migrations`).Scan(&applied)
	return applied, err
}
