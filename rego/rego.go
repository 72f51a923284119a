// Package rego holds the built-in rules and the schema of their input, as the
// files that they are. Package policy loads them; stock opa and Regal read them
// too.
package rego

import "embed"

// Files has the rules with their tests under reins/, and the JSON Schema of the
// input at schemas/input.json.
//
//go:embed reins schemas
var Files embed.FS
