package hunt

import (
	"context"
	"slices"

	"github.com/gpu-snipe/snipe/provider"
)

// Clones watches the user's [Instances] and, once that is due, also the hosts that could take a clone of one of them.
// One poll reads both, so a clone is only offered right after its original was seen stopped on a full host.
type Clones struct {
	*Instances
	// Original is the instance, and Hosts where its clone could go once it is Due.
	Original Instance
	Hosts    *Market
	Due      func() bool
	// Over is set once no clone is wanted any more, and Failures counts the orders that came to nothing.
	Over     bool
	Failures int
	// Listing is the account's instances at the latest poll.
	Listing []provider.Claim
}

func (s *Clones) topic() string { return "clones of " + s.Original.ID }

func (s *Clones) original(instances []provider.Claim) (instance provider.Claim, hostFull bool) {
	if at := slices.IndexFunc(instances, func(c provider.Claim) bool { return c.ID == s.Original.ID }); at >= 0 {
		instance = instances[at]
	}
	instance.Price = instance.Price.Or(s.Original.Price)
	return instance, instance.State.Off() && instance.HostIdle < instance.GPUs
}

// fetch makes a second request while a clone is due.
func (s *Clones) fetch(ctx context.Context) (reply, error) {
	listed, err := s.Instances.fetch(ctx)
	_, hostFull := s.original(listed.instances)
	if err != nil || !hostFull || s.Over || !s.Due() {
		return listed, err
	}
	r, err := s.Hosts.fetch(ctx)
	r.instances = listed.instances
	return r, err
}

func (s *Clones) read(r reply) ([]Candidate, error) {
	s.Listing = r.instances
	own, err := s.Instances.read(r)
	if err != nil || r.number == 0 {
		return own, err
	}
	original, _ := s.original(r.instances)
	hosts, _ := s.Hosts.read(r) // it fails only if no other host is large enough, and the original's host is still worth the wait
	for i := range hosts {
		hosts[i].Original, hosts[i].Rank = &original, s.Wanted[len(s.Wanted)-1].Rank+1
	}
	return append(own, hosts...), nil
}
