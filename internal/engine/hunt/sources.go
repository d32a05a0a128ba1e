package hunt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// Market watches a market's hosts, one page a poll.
type Market struct {
	Search provider.Search
	// Wanted has each of the market's names for a model that the user would take.
	Wanted map[string]account.Wanted
	// Request is what Search was opened with.
	Request provider.Request
	// Blind is the market's trait.
	Blind bool
	// Unwanted are the ids and names of hosts that the user will not have.
	Unwanted []string
	// JobTime is the longest that the job is expected to run; 0 if that is not known.
	JobTime time.Duration

	// inOrder reads pages 1, 2, 3, … Otherwise every other poll reads the first page, because free hosts are sorted to the front.
	// The polls in between go through the other pages, because a host that has just come free has not been sorted yet.
	inOrder              bool
	page, deepest, pages int
	largest              int // the most cards seen on one host
	// incomplete is set once a part of the market has been left out, so that there may be a larger host.
	incomplete bool
	// first is the latest first page. It has no offers if that could not be read.
	first provider.Page
}

// Pages is how many pages the last poll reported.
func (m *Market) Pages() int { return m.pages }

func (m *Market) nextPage() int {
	switch {
	case m.pages <= 1, m.page > 1 && !m.inOrder:
		return 1
	case m.deepest >= m.pages:
		return 2
	}
	return max(m.deepest, 1) + 1
}

func (m *Market) topic() string { return fmt.Sprintf("%#v", m.Request) }

func (m *Market) fetch(ctx context.Context) (r reply, err error) {
	r.number = m.nextPage()
	r.page, err = m.Search.Look(ctx, r.number)
	if m.inOrder || ctx.Err() != nil || !m.onlyThePageFailed(err) {
		return r, err
	}
	m.skipPage()
	if _, transient := account.Transient(err); !transient {
		err = provider.Errorf(provider.ErrUnavailable, "page %d: %v", r.number, err)
	}
	return r, err
}

// onlyThePageFailed reports whether the market has other pages, which may be readable despite that error.
func (m *Market) onlyThePageFailed(err error) bool {
	return err != nil && m.pages > 1 && !errors.Is(err, provider.ErrCredentials) && !errors.Is(err, provider.ErrThrottled)
}

// skipPage passes over the page that has failed, so that the next poll reads another.
func (m *Market) skipPage() {
	m.turnTo(m.nextPage(), provider.Page{Pages: m.pages})
	m.incomplete = true
}

// turnTo notes which page was last asked for.
func (m *Market) turnTo(number int, page provider.Page) {
	m.page, m.pages = number, page.Pages
	if number > 1 {
		m.deepest = number
	} else {
		m.first = page
	}
}

func (m *Market) read(r reply) ([]Candidate, error) {
	page := r.page
	m.turnTo(r.number, page)
	candidates := make([]Candidate, len(page.Offers))
	for i, offer := range page.Offers {
		want := m.Wanted[offer.Model.Name]
		candidates[i] = Candidate{Offer: offer, GPUs: m.Request.GPUs, Rank: want.Rank, Blind: m.Blind, Refused: event.Refusal(offer.Obstacle)}
		if offer.Obstacle == "" && m.endsTooSoon(offer) {
			candidates[i].Refused = event.ShortContract
		}
		if least, _ := gpu.Memory(offer.Model.Name, offer.Model.MemoryBytes); !gpu.Enough(least, want.Memory) {
			candidates[i].Refused = event.TooSmall
		}
		if slices.Contains(m.Unwanted, offer.Host) || offer.HostName != "" && slices.Contains(m.Unwanted, offer.HostName) {
			candidates[i].Refused = event.Unwanted
		}
		m.largest = max(m.largest, offer.Total)
	}
	m.incomplete = m.incomplete || len(page.Skipped) > 0
	if m.page >= m.pages && !m.incomplete && m.largest > 0 && m.largest < m.Request.GPUs {
		return nil, msg.NoHostThatLarge.With("gpus", m.Request.GPUs, "largest", m.largest)
	}
	slices.SortStableFunc(candidates, compare)
	return candidates, nil
}

// endsTooSoon reports whether a host may leave the market before the job is over.
func (m *Market) endsTooSoon(offer provider.Offer) bool {
	const (
		defaultJobTime = 3 * 24 * time.Hour
		margin         = time.Hour // for the boot, and for fetching the results
	)
	return offer.Contract > 0 && offer.Contract-margin < cmp.Or(m.JobTime, defaultJobTime)
}

// compare orders by the user's models, then by price, then by idle cards: with more, the race is easier.
func compare(a, b Candidate) int {
	return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.Price.Amount, b.Price.Amount), cmp.Compare(b.Idle, a.Idle))
}

// Instance is one of the user's instances to wait for.
type Instance struct {
	ID string
	// Listed is how it stood when the hunt opened.
	Listed provider.Claim
	Model  provider.Model
	// Price is its quote, for when the listing has none.
	Price bidding.Money
	// AlreadyOn is set if it had its GPUs when the run began.
	AlreadyOn bool
	// MayRestart is the user's consent to switch it off if it is on without a GPU.
	MayRestart bool
	// DiskPrice is set if it is wanted without its GPUs, and is what an hour of that costs.
	DiskPrice bidding.Money
	Rank      int
}

// Instances watches the user's own instances, all of them in one listing.
type Instances struct {
	Provider provider.Provider
	Wanted   []Instance // best first
	// Taken reports whether another run on this computer has an instance for now. It may be nil.
	Taken func(provider.Claim) bool
}

func (*Instances) topic() string { return "instances" }

func (s *Instances) fetch(ctx context.Context) (r reply, err error) {
	r.instances, err = s.Provider.Claims(ctx)
	return r, err
}

func (s *Instances) read(r reply) ([]Candidate, error) {
	instances := r.instances
	var on, rest []Candidate
	for i := range s.Wanted {
		want := &s.Wanted[i]
		at := slices.IndexFunc(instances, func(c provider.Claim) bool { return c.ID == want.ID })
		if at < 0 {
			continue
		}
		instance := &instances[at]
		c := want.candidate(instance)
		switch {
		case s.Taken != nil && s.Taken(*instance):
			c.Refused = event.InUse
		case instance.State.Off():
			want.AlreadyOn, c.Blind = false, c.GPUs > 0 && instance.HostIdle < 0 && s.Provider.Traits().Pooled
		case instance.State != provider.Running:
			c.Refused = event.Changing
		case c.GPUs == 0:
		case instance.WithoutGPU && !want.MayRestart:
			c.Refused = event.WithoutGPU
		case !instance.WithoutGPU && !want.AlreadyOn:
			// Whoever switched it on may be running this very job by hand.
			return nil, msg.PoweredOnByOthers.With("instance", instance.ID)
		}
		if c.Running() {
			on = append(on, c)
		} else {
			rest = append(rest, c)
		}
	}
	if len(on)+len(rest) == 0 {
		return nil, msg.InstancesGone.With()
	}
	return append(on, rest...), nil
}

func (want *Instance) candidate(instance *provider.Claim) Candidate {
	c := Candidate{Claim: instance, Rank: want.Rank, Offer: provider.Offer{Host: instance.Host, Region: instance.Region, Model: want.Model, DiskPrice: instance.DiskPrice}}
	if !want.DiskPrice.IsZero() && (instance.State.Off() || instance.WithoutGPU) {
		c.DiskPrice = want.DiskPrice
		return c
	}
	c.GPUs, c.Idle, c.Spot, c.Price = instance.GPUs, instance.HostIdle, instance.Spot, want.Price
	if c.Idle < 0 {
		c.Idle = c.GPUs
	}
	if instance.Spot && instance.State.Off() && !instance.MinBid.IsZero() {
		c.Price = instance.MinBid
	} else if !instance.Price.IsZero() {
		c.Price = instance.Price
	}
	return c
}
