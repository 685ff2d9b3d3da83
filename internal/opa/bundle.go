package opa

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/bundle"

	"github.com/mcphost/mcphost/internal/lazyregexp"
)

// addBundle takes the text of the modules, not OPA's parse of it, so that they mean what they
// would in a folder.
func (c *contents) addBundle(archive []byte, keyPath string, ps *problems) {
	var key *bundleKey
	if keyPath != "" {
		if key = readBundleKey(keyPath, ps); key == nil {
			return
		}
	}
	b, err := readBundle(archive, key)
	if syntax, ok := errors.AsType[ast.Errors](err); ok {
		for _, e := range syntax {
			where := at(e.Location)
			where.file = c.nameOfMember(where.file)
			ps.add(where, "%s; correct the file, in Rego v1, and build the bundle again", e.Message)
		}
		return
	} else if err != nil {
		ps.add(inFile(c.name), "%v", err)
		return
	}
	c.revision = b.Manifest.Revision
	// opa build names the modules by their whole path, which may lead through a hidden folder.
	root := commonFolder(b.Modules)
	for _, module := range b.Modules {
		if !isHidden(strings.TrimPrefix(path.Clean("/"+module.Path), root)) {
			c.addRego(c.nameOfMember(module.Path), module.Raw)
		}
	}
	for _, file := range b.Raw {
		if isDataFile(file.Path) && !isHidden(path.Clean("/"+file.Path)) {
			c.addDataFile(c.nameOfMember(file.Path), file.Value, ps)
		}
	}
}

// commonFolder returns the deepest folder that holds all the modules, with a slash at each end.
func commonFolder(modules []bundle.ModuleFile) (common string) {
	for i, module := range modules {
		name := path.Clean("/" + module.Path)
		if i == 0 {
			common, _ = path.Split(name)
		}
		for !strings.HasPrefix(name, common) {
			common, _ = path.Split(strings.TrimSuffix(common, "/"))
		}
	}
	return common
}

// isHidden reports whether a folder would skip the file at a slash-separated path.
func isHidden(name string) bool { return strings.Contains("/"+name, "/.") }

// withoutDotFiles keeps OPA from parsing droppings such as the ._policy.rego that macOS's tar adds.
type withoutDotFiles struct{ bundle.DirectoryLoader }

func (l withoutDotFiles) WithSizeLimitBytes(limit int64) bundle.DirectoryLoader {
	return withoutDotFiles{l.DirectoryLoader.WithSizeLimitBytes(limit)}
}

func (l withoutDotFiles) NextFile() (*bundle.Descriptor, error) {
	for {
		file, err := l.DirectoryLoader.NextFile()
		if err != nil || !isDropping(file.Path()) {
			return file, err
		}
	}
}

func isDropping(name string) bool {
	base := path.Base(name)
	return strings.HasPrefix(base, ".") && base != bundle.ManifestExt && base != bundle.ManifestProtoExt && !bundle.IsSignaturesFile(name)
}

func (c *contents) nameOfMember(name string) string { return c.name + path.Clean("/"+name) }

func readBundle(archive []byte, key *bundleKey) (b bundle.Bundle, err error) {
	signed, err := inspectArchive(archive)
	newReader := func() *bundle.Reader {
		loader := bundle.NewTarballLoaderWithBaseURL(bytes.NewReader(archive), "")
		if key == nil { // a signature covers every file
			loader = withoutDotFiles{loader}
		}
		// Lazy loading leaves the data files to us.
		return bundle.NewCustomReader(loader).WithRegoVersion(ast.RegoV1).WithCapabilities(capabilities()).WithLazyLoadingMode(true)
	}
	switch {
	case err != nil:
		return b, err
	case key == nil:
		if b, err = newReader().WithSkipBundleVerification(true).Read(); err != nil {
			return b, fmt.Errorf("%w; build the bundle again with opa build", err)
		}
	case !signed:
		return b, fmt.Errorf("the bundle is not signed, but %s is given as its key; sign it with opa build --signing-key", key.path)
	default:
		if b, err = key.verify(newReader); err != nil {
			return b, err
		}
	}
	// Building for wasm takes the entry rules out of the Rego.
	if len(b.WasmModules) > 0 || len(b.PlanModules) > 0 {
		return b, errors.New("the bundle was built for the wasm or plan target, and mcphost evaluates Rego; build it without --target")
	}
	return b, nil
}

// inspectArchive refuses what OPA's loader would hold in memory without bound, or pass over in silence.
func inspectArchive(archive []byte) (signed bool, err error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return false, errors.New("not a gzipped tar archive; make a bundle with opa build --bundle FOLDER")
	}
	stream := &io.LimitedReader{R: unzipped, N: maxBytes}
	entries, seen, room := tar.NewReader(stream), map[string]bool{}, int64(maxBytes)
	for {
		header, err := entries.Next()
		switch {
		case stream.N == 0 || err == nil && header.Size > room: // a sparse file is larger than its bytes
			return false, fmt.Errorf("the bundle unpacks to more than %d MiB; keep only what the rules need", maxBytes>>20)
		case errors.Is(err, io.EOF):
			if _, err = io.Copy(io.Discard, stream); err == nil { // gzip's checksum comes last
				return signed, nil
			}
			fallthrough
		case err != nil:
			return false, fmt.Errorf("the archive is damaged or cut short (%w); copy or build it again", err)
		}
		name := path.Clean("/" + header.Name)
		switch {
		case header.Typeflag == tar.TypeDir || header.Typeflag == tar.TypeXGlobalHeader:
			continue
		case header.Typeflag != tar.TypeReg && isDropping(name): // such as an editor's lock
			continue
		case header.Typeflag != tar.TypeReg:
			return false, fmt.Errorf("%s is a link or a device, which would not be loaded; build the bundle with opa build --follow-symlinks", name)
		case seen[name]:
			return false, fmt.Errorf("%s is in the archive twice; build the bundle again with opa build", name)
		case path.Base(name) == "patch.json":
			return false, errors.New("this is a delta bundle, which only changes another; give a whole bundle")
		// OPA cannot run mcphost's functions, and its optimizer drops the conditions that call them.
		case strings.HasPrefix(name, "/optimized/") && hasSuffix(name, ".rego"):
			return false, errors.New("the rules in /optimized may have lost conditions; build the bundle without --optimize, or rename that folder if it is yours")
		case isDropping(name):
		case hasSuffix(name, ".rego") && !strings.HasSuffix(name, ".rego") || hasSuffix(name, ".rego.txt"):
			return false, fmt.Errorf("%s would not be loaded; end its name in .rego, in lower case", name)
		case !isDataFile(name) && isDataFile(strings.ToLower(name)):
			return false, fmt.Errorf("%s would not be loaded; give it a name in lower case", name)
		}
		seen[name], room = true, room-header.Size
		signed = signed || bundle.IsSignaturesFile(name)
	}
}

// A bundleKey verifies signatures. The key alone decides the algorithm: if the bundle had a say,
// anyone could sign with the public key as an HMAC secret.
type bundleKey struct {
	path, algorithm string
	readings        []string // of the file, any of which may verify
}

var curveAlgorithms = map[string]string{"P-256": "ES256", "P-384": "ES384", "P-521": "ES512"}

func readBundleKey(path string, ps *problems) *bundleKey {
	r := newReader(ps)
	r.readFile(path)
	text, ok := r.files[path]
	if !ok {
		return nil
	}
	key, err := parseBundleKey(text)
	if err != nil {
		ps.add(inFile(path), "%v", err)
		return nil
	}
	key.path = path
	return key
}

func parseBundleKey(text []byte) (*bundleKey, error) {
	trimmed := bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
	block, _ := pem.Decode(trimmed)
	switch {
	case len(trimmed) == 0:
		return nil, errors.New("the key file is empty; give a PEM public key or an HMAC secret")
	case block == nil && looksPublic(text):
		return nil, errors.New("this looks like a public key, but is not PEM in UTF-8; write it with openssl pkey -pubout")
	case block == nil:
		// OPA signs with the whole of a file, but a secret on its command line has no line ending.
		return &bundleKey{algorithm: "HS256", readings: slices.Compact([]string{string(text), string(trimmed)})}, nil
	}
	public, err := parsePublicKey(block)
	if err != nil {
		return nil, fmt.Errorf("%w; give the public key, as openssl pkey -pubout writes it", err)
	}
	key := &bundleKey{readings: []string{string(trimmed)}}
	switch public := public.(type) {
	case *rsa.PublicKey:
		key.algorithm = "RS256"
	case *ecdsa.PublicKey:
		key.algorithm = curveAlgorithms[public.Params().Name]
	}
	if key.algorithm == "" {
		return nil, errors.New("bundles are not signed with this kind of key; use RSA, or ECDSA on P-256")
	}
	return key, nil
}

func parsePublicKey(block *pem.Block) (any, error) {
	switch block.Type {
	case "PUBLIC KEY":
		return x509.ParsePKIXPublicKey(block.Bytes)
	case "RSA PUBLIC KEY":
		return x509.ParsePKCS1PublicKey(block.Bytes)
	case "CERTIFICATE":
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		return certificate.PublicKey, nil
	}
	return nil, fmt.Errorf("the file holds %q", block.Type)
}

var publicKeyMarks = lazyregexp.New(`-----BEGIN |PUBLIC KEY|"kty"|\bssh-(rsa|ed25519) |\becdsa-sha2-`)

// looksPublic keeps a public key in another encoding from passing for a secret, which it is not.
func looksPublic(text []byte) bool {
	unwrapped, _ := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(string(text)), ""))
	for _, kind := range []string{"PUBLIC KEY", "RSA PUBLIC KEY", "CERTIFICATE"} {
		for _, der := range [][]byte{text, unwrapped} {
			if _, err := parsePublicKey(&pem.Block{Type: kind, Bytes: der}); err == nil {
				return true
			}
		}
	}
	return publicKeyMarks.Match(bytes.ReplaceAll(text, []byte{0}, nil)) // without the zeros of UTF-16
}

func (k *bundleKey) verify(newReader func() *bundle.Reader) (b bundle.Bundle, err error) {
	const id = "key" // naming it makes OPA require a signature, and ignore the id in the bundle
	for _, reading := range k.readings {
		keys := map[string]*bundle.KeyConfig{id: {Key: reading, Algorithm: k.algorithm}}
		b, err = newReader().WithBundleVerificationConfig(bundle.NewVerificationConfig(keys, id, "", nil)).Read()
		switch {
		case err == nil:
			return b, nil
		case err.Error() == "scope mismatch":
			return b, errors.New("the signature has a scope claim, which mcphost cannot check; sign the bundle without one")
		case !strings.HasPrefix(err.Error(), "failed to verify JWT signature"):
			return b, fmt.Errorf("%w; the bundle is not as it was signed, or not whole, so get it again", err)
		}
	}
	return b, fmt.Errorf("the signature was not made with the key in %s and %s; check the key, and sign with --signing-alg %[2]s", k.path, k.algorithm)
}
