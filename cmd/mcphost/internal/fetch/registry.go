package fetch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"path"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"oras.land/oras-go/v2/registry/remote/errcode"
)

const maxManifestBytes = 4 << 20

var (
	errSource  = errors.New("a source is an https URL, or REGISTRY/REPOSITORY:TAG as in registry.example.com/team/plugin:1.0")
	errAltered = errors.New("what the registry sent does not match its digest, so it is damaged or has been altered; tell the plugin's author")
)

func fromRegistry(ctx context.Context, source string) (Module, error) {
	reference, err := registry.ParseReference(source)
	host := (&url.URL{Host: reference.Registry}).Hostname()
	// As for docker, a first part that is a bare word names no registry. There is no default one.
	if err != nil || strings.HasPrefix(host, ".") || !strings.ContainsAny(reference.Registry, ".:") && !isLoopback(host) {
		return Module{}, errSource
	}
	repository := &remote.Repository{
		Reference: reference, MaxMetadataBytes: maxManifestBytes,
		Client: &auth.Client{Client: newClient(host), Cache: auth.NewCache(), Credential: dockerCredential},
	}
	m, err := pull(ctx, repository)
	if errors.Is(err, http.ErrSchemeMismatch) {
		if !isLoopback(host) {
			return Module{}, errPlainHTTP
		}
		repository.PlainHTTP = true
		m, err = pull(ctx, repository)
	}
	return m, explain(err, reference.Registry)
}

// dockerCredential reads docker's file only if a registry asks who is there.
func dockerCredential(ctx context.Context, host string) (auth.Credential, error) {
	store, err := credentials.NewStoreFromDocker(credentials.StoreOptions{})
	if err != nil {
		return auth.EmptyCredential, credentialError{err}
	}
	credential, err := credentials.Credential(store)(ctx, host)
	if err != nil {
		return auth.EmptyCredential, credentialError{err}
	}
	return credential, nil
}

type credentialError struct{ cause error }

// Error leaves out most causes, since they may quote a password.
func (e credentialError) Error() string {
	cause := "its config.json is damaged, or its helper failed"
	if missing, ok := errors.AsType[*exec.Error](e.cause); ok {
		cause = missing.Error()
	}
	return fmt.Sprintf("docker's credentials cannot be read (%s); sign in again, or set DOCKER_CONFIG to an empty folder", cause)
}

func pull(ctx context.Context, repository *remote.Repository) (Module, error) {
	layer, err := findLayer(ctx, repository)
	if err != nil {
		return Module{}, err
	}
	if layer.Size > maxModuleBytes {
		return Module{}, errTooLarge
	}
	body, err := repository.Blobs().Fetch(ctx, layer)
	if err != nil {
		return Module{}, err
	}
	defer body.Close()
	m, err := read(path.Base(repository.Reference.Repository), body, layer.Size)
	if err == nil && layer.Digest.Algorithm().FromBytes(m.Binary) != layer.Digest {
		return Module{}, errAltered
	}
	return m, err
}

// findLayer returns the artifact's one wasm file, with a digest that can be checked.
func findLayer(ctx context.Context, repository *remote.Repository) (none ocispec.Descriptor, _ error) {
	descriptor, body, err := repository.FetchReference(ctx, repository.Reference.ReferenceOrDefault())
	if err != nil {
		return none, err
	}
	defer body.Close()
	if descriptor.Size > maxManifestBytes {
		return none, errdef.ErrSizeExceedsLimit
	}
	text, err := content.ReadAll(body, descriptor)
	if err != nil {
		return none, err
	}
	var manifest ocispec.Manifest
	if err := json.Unmarshal(text, &manifest); err != nil {
		return none, errors.New("its manifest is not one of OCI's; check the address")
	}
	layers := slices.DeleteFunc(manifest.Layers, func(layer ocispec.Descriptor) bool { return !isWasm(layer) })
	if len(layers) != 1 {
		return none, fmt.Errorf("it holds %d wasm files, and a plugin is one; push it with: oras push REFERENCE plugin.wasm:application/wasm", len(layers))
	}
	if layers[0].Digest.Validate() != nil {
		return none, errors.New("its manifest has no digest that can be checked; tell the plugin's author")
	}
	return layers[0], nil
}

// isWasm also takes a file that was pushed without a media type.
func isWasm(layer ocispec.Descriptor) bool {
	return layer.MediaType == "application/wasm" || strings.HasSuffix(layer.MediaType, "+wasm") ||
		strings.HasSuffix(layer.Annotations[ocispec.AnnotationTitle], ".wasm")
}

// explain words an error of oras for the user, without the registry's own text.
func explain(err error, host string) error {
	var status int
	if answer, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		status = answer.StatusCode
	}
	if unreadable, ok := errors.AsType[credentialError](err); ok {
		return unreadable
	}
	switch {
	case err == nil:
		return nil
	case status == http.StatusUnauthorized || status == http.StatusForbidden || errors.Is(err, auth.ErrBasicCredentialNotFound):
		return fmt.Errorf("the registry refuses access; check the name, and sign in with docker login %s or oras login %[1]s", host)
	case errors.Is(err, errdef.ErrNotFound):
		return errors.New("the registry does not have it; check the repository and the tag")
	case status != 0:
		return fmt.Errorf("the registry answered %d %s; try again later", status, http.StatusText(status))
	case errors.Is(err, errdef.ErrSizeExceedsLimit):
		return fmt.Errorf("its manifest is larger than %d MiB; check the address", maxManifestBytes>>20)
	case errors.Is(err, content.ErrMismatchedDigest), errors.Is(err, content.ErrTrailingData),
		strings.Contains(err.Error(), "mismatch"): // of a length or a digest in a header, for which oras has no type
		return errAltered
	}
	return withoutURL(err)
}
