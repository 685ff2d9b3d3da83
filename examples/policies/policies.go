// Package policies holds the policies that mcphost offers as builtin:NAME.
package policies

import "embed"

// FS has one folder for each built-in policy, named as in builtin:NAME. Its policy.rego
// has the description, and a call.rego, message.rego or connect.rego may add rules in that package.
//
//go:embed */call.rego */message.rego */connect.rego
//go:embed allow-tools/policy.rego ask-destructive/policy.rego no-sampling/policy.rego no-secrets-out/policy.rego read-only/policy.rego
//go:embed allow-hosts/policy.rego confine-paths/policy.rego protect-secret-files/policy.rego
//go:embed read-only-sql/policy.rego
//go:embed quota/policy.rego suspicious-tools/policy.rego untrusted-content/policy.rego
//go:embed allow-commands/policy.rego protect-branches/policy.rego
var FS embed.FS
