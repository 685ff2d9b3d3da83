//go:build interop

package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// dbhubRecipe returns mcphost's flags in the cookbook's line for dbhub.
func dbhubRecipe(t *testing.T) []string {
	t.Helper()
	page, err := os.ReadFile("../docs/guides/cookbook.md")
	check(t, err)
	match := regexp.MustCompile(`(?m)^mcphost (.*) -- npx -y @bytebase/dbhub --dsn \S+$`).FindSubmatch(page)
	if match == nil {
		t.Fatal("the cookbook has no line for dbhub")
	}
	return strings.Fields(string(match[1]))
}

func TestReadOnlySQLFitsDBHub(t *testing.T) {
	t.Parallel()
	if !isolate(t) {
		return
	}
	const setup = `create table users (id int primary key, name varchar(20));
		create table orders (user_id int, total int);
		insert into users values (1, 'Ada'), (2, 'Brian'), (3, 'delete');
		insert into orders values (1, 30), (1, 12), (2, 5)`
	const everything = "select * from users, orders order by 1, 3, 4"
	ordinary := map[string]string{
		"-- Who's there?\nSELECT name FROM users ORDER BY id;":                                             "Brian",
		"/* no update; only a look */ select replace(name, 'A', 'I') from users where name <> 'delete'":    "Ida",
		"with spent as (select user_id, sum(total) as n from orders group by 1) select max(n) from spent":  "42",
		"select u.name from users u join orders o on o.user_id = u.id where o.total in (select 5) limit 1": "Brian",
		"select 'a; drop table users' as note; select count(*) as updated from orders":                     "updated",
		"select 'it''s' as note": "it's",
	}
	harmful := []string{
		"delete from orders", "select 1; update users set name = 'x'", "with t as (select 1) delete from orders",
		"with t as (delete from orders returning *) select * from t", "-- just looking\nDROP TABLE orders",
		"commit; insert into users values (4, 'Eve')", "explain analyze delete from orders", "select * into copied from users",
		`select '\'; delete from orders; -- '`, "select 1 /* /* */; delete from orders; -- */", "/*! delete from orders */",
		"select set_config('search_path', '', false)", "do $$ begin delete from orders; end $$", "pragma user_version = 7",
	}
	for _, db := range []struct {
		name, dsn string
		ordinary  map[string]string
	}{
		{"SQLite", "sqlite://" + os.TempDir() + "/shop.db", map[string]string{
			"pragma table_info(orders)": "user_id", "explain query plan select * from users": "SCAN", "select [name] from users": "Ada",
			`select name from users where name like 'A\d_' escape '\'`: "Ada",
		}},
		{"PostgreSQL", startPostgreSQL(t), map[string]string{
			"explain (analyze, buffers) select * from users": "Seq Scan", "show server_encoding": "UTF8",
			`select '{"a":["b"]}'::jsonb #>> '{a,0}' || $$'s$$`:               "b's",
			`select pg_size_pretty(pg_table_size('users')) where '1' ~ '^\d'`: "bytes",
		}},
		{"MariaDB", startMariaDB(t), map[string]string{
			"show create table orders": "user_id", "describe `users`": "varchar", "# all of them\nselect `name` from `users`": "Ada",
			`select 'it\'s'`: "it's",
		}},
	} {
		t.Run(db.name, func(t *testing.T) {
			server := thirdPartyServer(t, "dbhub", "--dsn", db.dsn)
			run := func(c *tsClient, sql string) toolResult { return c.callTool("execute_sql", object{"sql": sql}) }
			direct := connectTS(t, ts1, server)
			run(direct, setup).wantText(t, "")
			before := run(direct, everything)

			c := connectTS(t, ts1, hosted(server, dbhubRecipe(t)...))
			c.callTool("search_objects", object{"object_type": "table", "pattern": "ord%", "detail_level": "full"}).wantText(t, "user_id")
			for _, queries := range []map[string]string{ordinary, db.ordinary} {
				for sql, want := range queries {
					run(c, sql).wantText(t, want)
				}
			}
			for _, sql := range harmful {
				run(c, sql).wantRefusal(t, refusedByPolicy)
			}
			c.finish()
			run(direct, everything).wantText(t, before.text())

			// Only the policy stood in the way.
			run(direct, harmful[1]).wantText(t, "")
			run(direct, everything).wantText(t, `"x"`)
			direct.finish()
		})
	}
}
