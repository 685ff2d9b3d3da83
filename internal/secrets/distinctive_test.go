package secrets

import (
	"slices"
	"strings"
	"testing"
)

func TestDistinctive(t *testing.T) {
	for plain := range strings.FieldsSeq("postgres administrator Administrator PASSWORD P@ssw0rd password123 my-secret-pw " +
		"db_admin_2024 MySecretPassword contraseña 12345678 aaaaaaa1a ${DB_PASSWORD} " + fake(7)) {
		if Distinctive(plain) {
			t.Errorf("%q is distinctive", plain)
		}
	}
	for n := 10; n < 100; n++ {
		for _, generated := range []string{fake(n), fakeOf("0123456789abcdef", n+6), fakeOf(alphanumerics[:26], n+14), "ghp_" + fake(n)} {
			if !Distinctive(generated) {
				t.Errorf("%q is not distinctive", generated)
			}
		}
	}
}

func TestLines(t *testing.T) {
	body := []string{fake(64), fake(40)}
	key := dashes + "BEGIN KEY" + dashes + "\r\n  " + strings.Join(body, "\r\n") + "\nAB==\n" + dashes + "END KEY" + dashes
	if got := Lines(key); !slices.Equal(got, body) {
		t.Errorf("got %q, want %q", got, body)
	}
	if got := Lines(body[0]); got != nil {
		t.Errorf("one line gave %q", got)
	}
}
