package hunt

import (
	"cmp"
	"context"
	"slices"

	"github.com/gpu-snipe/snipe/provider"
)

// Clones is [Instances] that in time also takes a free host for a clone of one of them.
// Both are in one look, so a clone is only ever found just after its original was seen off on a full host.
type Clones struct {
	*Instances
	// Original is the instance, and Hosts where its clone could go once it is Due.
	Original Instance
	Hosts    *Market
	Due      func() bool
	// Over is set once no clone is wanted any more, and Failures counts the orders that came to nothing.
	Over     bool
	Failures int
	// Listing is the latest.
	Listing []provider.Claim
}

func (s *Clones) topic() string { return "clones of " + s.Original.ID }

func (s *Clones) original(claims []provider.Claim) (claim provider.Claim, shutOut bool) {
	if at := slices.IndexFunc(claims, func(c provider.Claim) bool { return c.ID == s.Original.ID }); at >= 0 {
		claim = claims[at]
	}
	claim.Price = cmp.Or(claim.Price, s.Original.Price)
	return claim, claim.State.Off() && claim.HostIdle < claim.GPUs
}

// fetch makes a second request while a clone is due.
func (s *Clones) fetch(ctx context.Context) (reply, error) {
	listed, err := s.Instances.fetch(ctx)
	if _, shutOut := s.original(listed.claims); err != nil || !shutOut || s.Over || !s.Due() {
		return listed, err
	}
	r, err := s.Hosts.fetch(ctx)
	r.claims = listed.claims
	return r, err
}

func (s *Clones) read(r reply) ([]Candidate, error) {
	s.Listing = r.claims
	own, err := s.Instances.read(r)
	if err != nil || r.number == 0 {
		return own, err
	}
	original, _ := s.original(r.claims)
	hosts, _ := s.Hosts.read(r) // if none is large enough, its own still is
	for i := range hosts {
		hosts[i].Original, hosts[i].Rank = &original, s.Wanted[len(s.Wanted)-1].Rank+1
	}
	return append(own, hosts...), nil
}
