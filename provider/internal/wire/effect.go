package wire

import "github.com/gpu-snipe/snipe/provider"

// Effect says what a call does, which decides what its failure proves.
type Effect int

// The effects.
const (
	Reads Effect = iota
	// Changes alters an existing instance. The market's no can be believed, even if its reason is not known.
	Changes
	// Spends may leave an instance that bills, even when it fails. Only a known refusal proves that it did not.
	Spends
)

// Unclear is the kind of an answer that says nothing of what its call did.
func (e Effect) Unclear() error {
	if e == Reads {
		return provider.ErrUnavailable
	}
	return provider.ErrOutcomeUnknown
}

// ofUnknownCode is the kind of a refusal whose reason is not known.
func (e Effect) ofUnknownCode() error {
	if e == Changes {
		return provider.ErrRefused
	}
	return e.Unclear()
}
