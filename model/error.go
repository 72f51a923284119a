package model

import "time"

// ErrorKind sorts failures by what can be done about them.
type ErrorKind string

// The kinds of failure.
const (
	Network         ErrorKind = "network"          // no connection, a timeout or a cut stream
	RateLimit       ErrorKind = "rate_limit"       // waiting helps
	Server          ErrorKind = "server"           // the provider failed
	ContextOverflow ErrorKind = "context_overflow" // the prompt has too many tokens
	TooLarge        ErrorKind = "too_large"        // the request has too many bytes
	Quota           ErrorKind = "quota"            // credit or a long-term allowance is spent
	Auth            ErrorKind = "auth"             // the key is missing or not accepted
	Filtered        ErrorKind = "filtered"         // the provider's content filter stepped in
	Protocol        ErrorKind = "protocol"         // the reply cannot be used as it is
	BadRequest      ErrorKind = "bad_request"      // the provider rejects the request
)

// Error is a failed attempt to call a model.
type Error struct {
	Kind ErrorKind `json:"kind"`
	// Message is for people. It may quote the provider, never the API key.
	Message string `json:"message"`
	// Status is the HTTP status, or zero.
	Status int `json:"status,omitempty"`
	// RetryAfter is how long the provider asked to wait, or zero.
	RetryAfter time.Duration `json:"-"`
	// Permanent rules out a retry of a kind that would otherwise get one.
	Permanent bool `json:"-"`
	// BadHistory marks a [BadRequest] that blames the form of earlier
	// messages, which a strict rebuild of them may cure.
	BadHistory bool `json:"-"`
}

func (e *Error) Error() string { return string(e.Kind) + ": " + e.Message }

// Transient reports whether the same request may succeed later.
func (e *Error) Transient() bool {
	return !e.Permanent && (e.Kind == Network || e.Kind == RateLimit || e.Kind == Server)
}
