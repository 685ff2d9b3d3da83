package opa

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/bundle"
)

// Build packs the rules and data of a folder into a bundle, and signs it with the private key or
// secret in keyFile. Without a revision, it takes one from the folder's digest, and returns that.
func Build(folder, keyFile, revision string) (archive []byte, _ string, _ error) {
	var ps problems
	read := readContents(folder, "", newReader(&ps))
	keys := newReader(&ps)
	keys.readFile(keyFile)
	if err := ps.err(); err != nil {
		return nil, "", err
	}
	signing, err := signingConfig(keys.files[keyFile])
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", keyFile, err)
	}
	b := bundle.Bundle{Manifest: bundle.Manifest{Revision: cmp.Or(revision, read.digest[:12])}}
	b.Manifest.Init()
	b.Manifest.SetRegoVersion(ast.RegoV1)
	if err := ast.As(read.data, &b.Data); err != nil {
		return nil, "", err
	}
	for _, path := range slices.Sorted(maps.Keys(read.rules)) {
		name, _ := filepath.Rel(folder, path) // each is below it
		name = "/" + filepath.ToSlash(strings.TrimSuffix(name, filepath.Ext(name))) + ".rego"
		b.Modules = append(b.Modules, bundle.ModuleFile{URL: name, Path: name, Raw: []byte(normalText(read.rules[path]))})
	}
	if err := b.GenerateSignature(signing, "", false); err != nil {
		return nil, "", fmt.Errorf("cannot sign with %s: %w", keyFile, err)
	}
	var packed bytes.Buffer
	if err := bundle.NewWriter(&packed).Write(b); err != nil {
		return nil, "", err
	}
	// Read back, so that nothing is published which no mcphost would load.
	if _, err := readBundle(packed.Bytes(), nil); err != nil {
		return nil, "", fmt.Errorf("%s: %w", folder, err)
	}
	return packed.Bytes(), b.Manifest.Revision, nil
}

// signingConfig chooses the algorithm by which the matching public key will verify.
func signingConfig(text []byte) (*bundle.SigningConfig, error) {
	block, rest := pem.Decode(bytes.TrimPrefix(text, []byte("\ufeff")))
	if block != nil && block.Type == "EC PARAMETERS" { // openssl ecparam writes these first
		block, _ = pem.Decode(rest)
	}
	if block == nil {
		secret, err := parseBundleKey(text)
		if err != nil {
			return nil, errors.New("this is neither a private key in PEM nor a secret; make a key with: openssl genpkey -algorithm RSA")
		}
		return bundle.NewSigningConfig(secret.readings[len(secret.readings)-1], secret.algorithm, ""), nil
	}
	signing := bundle.NewSigningConfig(string(pem.EncodeToMemory(block)), "RS256", "")
	private, err := signing.GetPrivateKey()
	signer, ok := private.(crypto.Signer)
	if err != nil || !ok {
		return nil, fmt.Errorf("the file holds %q; give the private key, without a passphrase", block.Type)
	}
	public, err := x509.MarshalPKIXPublicKey(signer.Public())
	if err != nil {
		return nil, err
	}
	key, err := parseBundleKey(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}))
	if err != nil {
		return nil, err
	}
	signing.Algorithm = key.algorithm
	return signing, nil
}
