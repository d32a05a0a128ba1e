package provider

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// The kinds of failure, matched with [errors.Is].
// All but the last two promise that the call had no effect.
var (
	ErrNoCapacity  = errors.New("no capacity")
	ErrThrottled   = errors.New("throttled")
	ErrCredentials = errors.New("bad credentials")
	ErrNoFunds     = errors.New("no funds")
	ErrNotFound    = errors.New("not found")
	// ErrRefused is any other definite no.
	ErrRefused = errors.New("refused")
	// ErrUnavailable is a passing failure: the request never left, or it only reads.
	ErrUnavailable = errors.New("unavailable")
	// ErrQueued is a start that found no room, and will happen once there is some unless it is stopped.
	ErrQueued = errors.New("queued")
	// ErrOutcomeUnknown means that the call may or may not have taken effect.
	ErrOutcomeUnknown = errors.New("outcome unknown")
)

// Undone reports whether err proves that its call had no effect.
// An error of no known kind proves nothing.
func Undone(err error) bool {
	for _, kind := range []error{ErrNoCapacity, ErrThrottled, ErrCredentials, ErrNoFunds, ErrNotFound, ErrRefused, ErrUnavailable} {
		if errors.Is(err, kind) {
			return true
		}
	}
	return false
}

// Error is a failure of one kind, with the place's own words. It holds no secret.
type Error struct {
	Kind   error
	Detail string
	// RetryAfter is how long the place asked to be left alone, if it did.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return fmt.Sprintf("%v: %s", e.Kind, e.Detail) }

// Unwrap returns the kind.
func (e *Error) Unwrap() error { return e.Kind }

// NameError is a name in a [Request] that the place does not have. Its kind is ErrNotFound.
type NameError struct {
	Field string // "region" or "image"
	Name  string
	Known []string
}

func (e *NameError) Error() string { return fmt.Sprintf("no %s named %q", e.Field, e.Name) }

// Unwrap returns ErrNotFound.
func (e *NameError) Unwrap() error { return ErrNotFound }

// Errorf returns an [Error] of that kind, with the formatted text as its detail.
func Errorf(kind error, format string, args ...any) error {
	return &Error{Kind: kind, Detail: strings.TrimSpace(fmt.Sprintf(format, args...))}
}
