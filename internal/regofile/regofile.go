// Package regofile finds, reads and parses the Rego files of a policy.
package regofile
