package compshare

import (
	"slices"

	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

// The values of RetCode that need more than a kind.
var (
	// imageCodes say that the image does not fit the GPU, or the zone.
	imageCodes = []int{226603, 226637}
	quotaCodes = []int{8095, 226608}
	// serviceCodes are failures on the market's side, which may come after the call has taken effect.
	serviceCodes = []int{8433}
)

// kinds has the values of RetCode that prove that a call did nothing.
var kinds = []struct {
	kind  error
	codes []int
}{
	{provider.ErrCredentials, []int{171, 172}}, // a bad signature; an unknown public key
	{provider.ErrNoCapacity, []int{8357, 226604, 226645}},
	{provider.ErrNoFunds, []int{520, 8917, 8918, 8919, 226601}}, // no money; an unpaid order; arrears
	{provider.ErrThrottled, []int{8441, 226619}},
	{provider.ErrNotFound, []int{8039, 8351}},
	{provider.ErrUnavailable, []int{8903, 226609}},                    // the instance is busy with another task
	{provider.ErrRefused, []int{210, 220, 230, 240, 280, 8315, 8333}}, // bad parameters; no right; a disk too small for the image
	{provider.ErrRefused, []int{226602, 226606}},                      // expired; no real-name verification
	{provider.ErrRefused, imageCodes},
	{provider.ErrRefused, quotaCodes},
}

// kindOf returns nil for a code that is not known.
func kindOf(code int, effect wire.Effect) error {
	for _, k := range kinds {
		if slices.Contains(k.codes, code) {
			return k.kind
		}
	}
	if slices.Contains(serviceCodes, code) {
		return effect.Unclear()
	}
	return nil
}

// retCodeError is a reply whose RetCode is not 0.
type retCodeError struct {
	failure *provider.Error
	code    int
}

func (e retCodeError) Error() string { return e.failure.Error() }
func (e retCodeError) Unwrap() error { return e.failure }

func (m *market) refusal(effect wire.Effect, action string, code int, message string) error {
	if slices.Contains(quotaCodes, code) {
		message += " (an account that has never been topped up may have only one instance)"
	}
	return retCodeError{m.client.Refusal(kindOf(code, effect), effect, "%s: %d %s", action, code, message), code}
}
