# See docs/internals/releasing.md. .ci/release-check builds all of this and installs it.
version: 2
project_name: mcphost
env: [CGO_ENABLED=0]

before:
  hooks:
    # With -trimpath, the builds reuse what this compiles.
    - go test -trimpath -count=1 ./cmd/mcphost -run ^TestManual$ -manual ../../build
    - .ci/notices build/NOTICES.txt
    - .ci/example-plugins build/plugins
    - .ci/plugin-notices build/plugins/NOTICES-plugins.txt

builds:
  - main: ./cmd/mcphost
    flags: [-trimpath]
    ldflags: ["-s -w -X main.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    wrap_in_directory: true
    files:
      - README.md
      - CONTRIBUTING.md
      - docs/**/*
      - { src: build/NOTICES.txt, strip_parent: true }
      - { src: build/completions/*, dst: completions, strip_parent: true }
      - { src: build/man/*, dst: man/man1, strip_parent: true }

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: Mcphost maintainers <maintainers@users.noreply.mcphost.example>
    homepage: https://github.com/mcphost/mcphost
    section: utils
    description: |-
      stand in for an MCP server, under Rego policy
      mcphost supervises an MCP server and passes every message through limits,
      wasm plugins and Rego policies. It masks secrets, asks before risky calls,
      notices changed tools and keeps an audit log.
    recommends: [ca-certificates] # for remote servers
    contents:
      - { src: build/man/*, dst: /usr/share/man/man1/ }
      - { src: build/completions/mcphost.bash, dst: /usr/share/bash-completion/completions/mcphost }
      - { src: build/completions/_mcphost, dst: /usr/share/zsh/vendor-completions/_mcphost }
      - { src: build/completions/mcphost.fish, dst: /usr/share/fish/vendor_completions.d/mcphost.fish }
      - { src: build/NOTICES.txt, dst: /usr/share/doc/mcphost/NOTICES.txt }
      - { src: ./*.md, dst: /usr/share/doc/mcphost/ }
      - { src: docs, dst: /usr/share/doc/mcphost/docs, type: tree }

checksum:
  name_template: checksums.txt
  extra_files: [{ glob: build/plugins/* }]

release:
  draft: true
  prerelease: auto
  extra_files: [{ glob: build/plugins/* }]
