package engine

import (
	"errors"
	"fmt"
)

// ErrInput marks a task, reply or outcome that cannot be taken as it is. The run
// is unchanged.
var ErrInput = errors.New("invalid input")

// ErrExists marks a task with the id of another run. It is an [ErrInput] too.
var ErrExists = errors.New("exists already")

// inputError is an [ErrInput] with a message of its own.
type inputError struct{ error }

func (inputError) Is(target error) bool { return target == ErrInput }

func (e inputError) Unwrap() error { return e.error }

func badInput(format string, args ...any) error { return inputError{fmt.Errorf(format, args...)} }
