package provider

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// The kinds of failure, matched with [errors.Is].
// All but the last two promise that the call had no effect.
var (
	// ErrNoCapacity means that the cards are not to be had now.
	ErrNoCapacity = errors.New("no capacity")
	// ErrThrottled means too many requests. See Error.RetryAfter.
	ErrThrottled = errors.New("throttled")
	// ErrCredentials is a token that is missing, wrong or expired.
	ErrCredentials = errors.New("bad credentials")
	// ErrNoFunds means that the account cannot pay.
	ErrNoFunds = errors.New("no funds")
	// ErrNotFound is an instance, a job, a name or a price that the place does not have.
	ErrNotFound = errors.New("not found")
	// ErrRefused is any other permanent refusal.
	ErrRefused = errors.New("refused")
	// ErrUnavailable is a transient failure: the request never left, or it only reads.
	ErrUnavailable = errors.New("unavailable")
	// ErrQueued is a start that found no room, and will happen once there is some unless it is stopped.
	ErrQueued = errors.New("queued")
	// ErrOutcomeUnknown means that the call may or may not have taken effect.
	ErrOutcomeUnknown = errors.New("outcome unknown")
)

// ErrSecondFactor is the ErrCredentials of a token that is right, but has not passed the account's two-factor authentication.
var ErrSecondFactor error = secondFactorError{}

type secondFactorError struct{}

func (secondFactorError) Error() string { return "a second factor is needed" }
func (secondFactorError) Unwrap() error { return ErrCredentials }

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
	Kind   error // one of the kinds above
	Detail string
	// RetryAfter is how long the place asked to be left alone, if it did.
	RetryAfter time.Duration
	// UnknownCode is set if the place said no, with a code or in words that the driver does not know.
	// It may be a new way of saying that the cards are gone. Kind still says whether the call may have taken effect.
	UnknownCode bool

	// reason is what Detail was made from, if that was an error.
	reason error
}

// HasUnknownCode reports whether err is an [Error] with UnknownCode set.
func HasUnknownCode(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.UnknownCode
}

// Error returns the kind and the detail.
func (e *Error) Error() string { return fmt.Sprintf("%v: %s", e.Kind, e.Detail) }

// Unwrap returns the kind.
func (e *Error) Unwrap() error { return e.Kind }

// NameError is a name in a [Request] that the place does not have. Its kind is ErrNotFound.
type NameError struct {
	Field string // "region" or "image"
	Name  string
	Known []string // names that it has, to suggest; perhaps not all
}

// Error names what is missing.
func (e *NameError) Error() string { return fmt.Sprintf("no %s named %q", e.Field, e.Name) }

// Unwrap returns ErrNotFound.
func (e *NameError) Unwrap() error { return ErrNotFound }

// Errorf returns an [Error] of that kind, with the formatted text as its detail.
func Errorf(kind error, format string, args ...any) error {
	return &Error{Kind: kind, Detail: strings.TrimSpace(fmt.Sprintf(format, args...))}
}

// Wrap returns an [Error] of that kind, with another error's text as its detail. Only the kind can be matched in it.
func Wrap(kind, reason error) error {
	return &Error{Kind: kind, Detail: reason.Error(), reason: reason}
}

var wordings = map[error]*msg.Template{
	ErrNoCapacity: msg.MarketErrorNoCapacity, ErrThrottled: msg.MarketErrorThrottled, ErrCredentials: msg.MarketErrorCredentials, ErrNoFunds: msg.MarketErrorNoFunds,
	ErrNotFound: msg.MarketErrorNotFound, ErrRefused: msg.MarketErrorRefused, ErrUnavailable: msg.MarketErrorUnavailable,
	ErrQueued: msg.MarketErrorQueued, ErrOutcomeUnknown: msg.MarketErrorOutcomeUnknown,
}

// Wording is how snipe shows the error in the user's language. Other programs have no use for it.
func (e *Error) Wording() *msg.Message {
	switch template := wordings[e.Kind]; {
	case template == nil:
		return nil
	case e.reason != nil:
		return template.With("detail", e.reason)
	default:
		return template.With("detail", e.Detail)
	}
}
