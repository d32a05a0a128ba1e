package compshare

import (
	"errors"
	"slices"

	"github.com/gpu-snipe/snipe/provider"
)

// hitsAllZones reports whether it is useless to go on to the next zone after that error.
func hitsAllZones(err error) bool {
	return errors.Is(err, provider.ErrCredentials) || errors.Is(err, provider.ErrThrottled)
}

// failure is the error of one region, zone or pool.
type failure struct {
	part string
	err  error
}

// failures are those that a walk through the zones has gone past.
type failures []failure

// add ignores a nil error.
func (f *failures) add(part string, err error) {
	if err != nil {
		*f = append(*f, failure{part, err})
	}
}

// forAll returns a failure that is not one zone's alone, or nil.
func (f failures) forAll() error {
	if at := slices.IndexFunc(f, func(each failure) bool { return hitsAllZones(each.err) }); at >= 0 {
		return f[at].err
	}
	return nil
}

// mildest stands for them all when no zone has answered. It is transient if any is, since that zone is still worth waiting for.
func (f failures) mildest() error {
	if len(f) == 0 {
		return nil
	}
	return f[max(slices.IndexFunc(f, func(each failure) bool { return errors.Is(each.err, provider.ErrUnavailable) }), 0)].err
}

func (f failures) skipped() (parts []provider.Skipped) {
	for _, each := range f {
		parts = append(parts, provider.Skipped{Part: each.part, Detail: each.err.Error()})
	}
	return parts
}
