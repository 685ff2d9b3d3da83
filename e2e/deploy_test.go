package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// The tests have no Docker engine, so this checks at least that the compose file gives its parts what they need.
func TestComposeFileFitsItsParts(t *testing.T) {
	read := func(name string) string {
		text, err := os.ReadFile("../deploy/" + name)
		check(t, err)
		return string(text)
	}
	var compose struct {
		Services map[string]struct {
			Environment map[string]string
			Volumes     []string
		}
	}
	check(t, yaml.Unmarshal([]byte(read("compose.yaml")), &compose))
	wantVariables := func(service, file string) {
		for _, match := range regexp.MustCompile(`\$\{(\w+)\}`).FindAllStringSubmatch(read(file), -1) {
			if compose.Services[service].Environment[match[1]] == "" {
				t.Errorf("%s needs %s, which the service %s does not set", file, match[1], service)
			}
		}
	}
	wantVariables("balancer", "haproxy.cfg")
	port := captured(t, `"listen": "(:\d+)"`, read("config/mcphost.jsonc"))
	for _, n := range "123" {
		wantVariables(strings.TrimSuffix(compose.Services["balancer"].Environment["REPLICA_"+string(n)], port), "config/mcphost.jsonc")
	}
	for name, service := range compose.Services {
		for _, volume := range service.Volumes {
			source, _, _ := strings.Cut(volume, ":")
			if _, err := os.Stat("../deploy/" + source); err != nil && strings.HasPrefix(source, "./") {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
	wantContains(t, "the Dockerfile", read("Dockerfile"), "FROM golang:"+captured(t, `(?m)^go (\d+\.\d+)`, read("../go.mod"))+" ")
}
