package egress

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// An authority signs certificates for the secrets' hosts, and can sign no others. Its key is never stored.
type authority struct {
	certificate  *x509.Certificate
	key, leafKey *ecdsa.PrivateKey
}

func newAuthority(hosts []Grant) (a *authority, err error) {
	a = new(authority)
	if a.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, err
	}
	if a.leafKey, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:                     pkix.Name{CommonName: "mcphost sandbox " + rand.Text()[:8]},
		NotBefore:                   time.Now().Add(-24 * time.Hour),
		NotAfter:                    time.Now().AddDate(10, 0, 0),
		KeyUsage:                    x509.KeyUsageCertSign,
		IsCA:                        true,
		BasicConstraintsValid:       true,
		MaxPathLenZero:              true,
		PermittedDNSDomainsCritical: true,
	}
	for _, grant := range hosts {
		host := grant.name
		if grant.kind == addresses {
			host = hostOf(grant.prefix.Addr())
		}
		names, ips := subjectsOf(host)
		template.PermittedDNSDomains = append(template.PermittedDNSDomains, names...)
		for _, ip := range ips {
			template.PermittedIPRanges = append(template.PermittedIPRanges, &net.IPNet{IP: ip, Mask: net.CIDRMask(8*len(ip), 8*len(ip))})
		}
	}
	// A kind of name that is not mentioned would be unconstrained.
	if template.PermittedDNSDomains == nil {
		template.PermittedDNSDomains = []string{"invalid"}
	}
	if template.PermittedIPRanges == nil {
		template.ExcludedIPRanges = []*net.IPNet{{IP: make(net.IP, 4), Mask: net.CIDRMask(0, 32)}, {IP: make(net.IP, 16), Mask: net.CIDRMask(0, 128)}}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, a.key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	a.certificate, err = x509.ParseCertificate(der)
	return a, err
}

func subjectsOf(host string) (names []string, ips []net.IP) {
	if host == localhost {
		return []string{localhost}, []net.IP{loopback().AsSlice(), net.IPv6loopback}
	}
	if address := addressOf(host); address.IsValid() {
		return nil, []net.IP{address.AsSlice()}
	}
	return []string{host}, nil
}

func (a *authority) pem() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.certificate.Raw})
}

func (a *authority) issue(host string) (tls.Certificate, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{Organization: []string{"mcphost sandbox"}},
		NotBefore:   a.certificate.NotBefore,
		NotAfter:    time.Now().AddDate(0, 0, 7),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	template.DNSNames, template.IPAddresses = subjectsOf(host)
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, a.leafKey.Public(), a.key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.leafKey}, err
}

// bundleVariables name files that replace a program's roots. nodeVariable names one that adds to them.
const nodeVariable = "NODE_EXTRA_CA_CERTS"

func bundleVariables() []string {
	return []string{"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"}
}

// certificatesIn returns a file's certificates, and leaves out any key that is kept with them.
func certificatesIn(path string) (certificates []byte) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, _ := os.ReadFile(path)
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	for {
		var block *pem.Block
		if block, text = pem.Decode(text); block == nil {
			return certificates
		}
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
}

func systemBundle() []byte {
	for _, path := range []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"} {
		if text, err := os.ReadFile(path); err == nil {
			return append(text, '\n')
		}
	}
	return nil
}

// writeBundles makes a folder of the server's former roots with ours added, and returns the variables that name them.
func writeBundles(parent string, env []string, ours []byte) (folder string, variables []string, err error) {
	if parent != "" {
		if err := os.MkdirAll(parent, 0o700); err != nil {
			return "", nil, err
		}
	}
	if folder, err = os.MkdirTemp(parent, "mcphost-ca-"); err != nil {
		return "", nil, err
	}
	written := map[string]string{} // by the file that it is made from
	write := func(name, source string, former func() []byte) {
		if written[source] == "" && err == nil {
			written[source] = filepath.Join(folder, name+".pem")
			err = os.WriteFile(written[source], append(former(), ours...), 0o600)
		}
		variables = append(variables, name+"="+written[source])
	}
	for _, name := range bundleVariables() {
		source := variable(env, name, "SSL_CERT_FILE")
		write(name, source, func() []byte {
			if former := certificatesIn(source); former != nil {
				return former
			}
			return systemBundle()
		})
	}
	write(nodeVariable, nodeVariable, func() []byte { return certificatesIn(variable(env, nodeVariable)) })
	if err != nil {
		os.RemoveAll(folder)
		return "", nil, err
	}
	return folder, append(variables, "DENO_CERT="+written[nodeVariable]), nil
}

// trustedRoots returns the roots that the server, or mcphost, would trust by itself.
func trustedRoots(env []string) *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	var paths []string
	for _, name := range append(bundleVariables(), nodeVariable) {
		paths = append(paths, variable(env, name), os.Getenv(name))
	}
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		pool.AppendCertsFromPEM(certificatesIn(path))
	}
	return pool
}
