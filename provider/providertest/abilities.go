package providertest

import (
	"errors"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/provider"
)

// The checks of the optional interfaces. Each skips a provider that lacks its own.

func (s suite) timer() {
	timer, ok := provider.As[provider.Timer](s.Provider)
	discount := s.Provider.Traits().Discount
	noneForSpot := s.Request.Spot && discount != nil && discount.NoTimer
	if !ok || noneForSpot {
		s.Skip("the provider has no timer")
	}
	id := s.acquire()
	s.await(id, provider.Running)
	s.must(timer.StopAt(s.Context(), id, time.Now().Add(6*time.Minute)))
	s.must(timer.StopAt(s.Context(), id, time.Time{}))
	time.Sleep(10*time.Minute + time.Second)
	s.await(id, provider.Running)

	at := time.Now().Add(6 * time.Minute)
	s.must(timer.StopAt(s.Context(), id, at))
	if got := s.await(id, provider.Running).StopsAt; got.Before(at) || got.After(at.Add(time.Minute)) {
		s.Errorf("asked for %v, set to %v", at, got)
	}
	s.await(id, provider.Stopped)
}

func (s suite) stoppedOnAFullHost() string {
	s.Helper()
	id := s.acquire()
	s.await(id, provider.Running)
	s.must(s.Provider.Stop(s.Context(), id))
	s.await(id, provider.Stopped)
	s.Stage(SellOut)
	return id
}

func (s suite) fullHost() {
	starter, ok := provider.As[provider.Starter](s.Provider)
	if !ok || s.stopErases() {
		s.Skip("the provider cannot start a claim")
	}
	id := s.stoppedOnAFullHost()
	switch err := starter.Start(s.Context(), id); {
	case errors.Is(err, provider.ErrQueued):
		if !s.Provider.Traits().Wakes {
			s.Error("a start was queued, yet Traits.Wakes is not set")
		}
		s.must(s.Provider.Stop(s.Context(), id))
	case !provider.Undone(err):
		s.Fatalf("starting on a full host: %v", err)
	}
	s.Stage(Restock)
	time.Sleep(20 * time.Minute)
	s.await(id, provider.Stopped)
}

func (s suite) bids() {
	bidder, ok := provider.As[provider.Bidder](s.Provider)
	if !ok || !s.Request.Spot {
		s.Skip("there is no bidding")
	}
	offer := s.offer()
	bid := offer.Bid
	offer.Bid = bidding.Money{}
	_, err := s.search.Acquire(s.Context(), offer, "snipe-check")
	s.wantKind(err, provider.ErrRefused)

	claim := s.await(s.acquire(), provider.Running)
	if claim.Price != bid {
		s.Errorf("bid %v, listed at %v", bid, claim.Price)
	}
	raised := bidding.Money{Amount: 2*bid.Amount + 1, Currency: bid.Currency}
	s.must(bidder.SetBid(s.Context(), claim, raised))
	s.eventually("the raised bid", func(claims []provider.Claim) bool { return len(claims) == 1 && claims[0].Price == raised })
	s.must(bidder.SetBid(s.Context(), claim, bidding.Money{}))
	s.eventually("the least bid", func(claims []provider.Claim) bool { return len(claims) == 1 && claims[0].Price.Amount < bid.Amount })
}

func (s suite) keys() {
	installer, ok := provider.As[provider.KeyInstaller](s.Provider)
	if !ok {
		s.Skip("the provider takes no keys")
	}
	id := s.acquire()
	s.await(id, provider.Running)
	other := s.acquire()
	s.eventually("two running claims", func(claims []provider.Claim) bool {
		return len(claims) == 2 && !slices.ContainsFunc(claims, func(c provider.Claim) bool { return c.State != provider.Running })
	})
	for range 2 {
		s.must(installer.InstallKey(s.Context(), id, key+" snipe\n"))
	}
	if own, others := s.Admits(id, key), s.Admits(other, key); !own || others {
		s.Errorf("the key opens its claim: %v; another: %v", own, others)
	}
}

func (s suite) withoutGPU() {
	starter, ok := provider.As[provider.CPUStarter](s.Provider)
	if !ok || s.stopErases() {
		s.Skip("the provider cannot start without GPUs")
	}
	if price := starter.CPUPrice(); price.Amount < 0 || price.Currency != s.Provider.Traits().Currency {
		s.Errorf("malformed price: %+v", price)
	}
	id := s.stoppedOnAFullHost()
	s.must(starter.StartWithoutGPU(s.Context(), id))
	if claim := s.await(id, provider.Running); !claim.WithoutGPU || claim.Login.Port == 0 {
		s.Errorf("want a login and no GPUs: %+v", claim)
	}
	s.must(s.Provider.Stop(s.Context(), id))
	s.await(id, provider.Stopped)
}

func (s suite) clones() {
	cloner, ok := provider.As[provider.Cloner](s.Provider)
	if !ok {
		s.Skip("the provider cannot clone")
	}
	id := s.acquire()
	s.await(id, provider.Running)
	s.must(s.Provider.Stop(s.Context(), id))
	source := s.await(id, provider.Stopped)
	var err error
	s.search, err = cloner.SearchClones(s.Context(), source)
	s.must(err)
	offer := s.offer()
	if offer.Host == source.Host || offer.Model.Name != source.Model || offer.Price.IsZero() || source.Copy != "" {
		s.Fatalf("%+v is offered for a copy of %+v", offer, source)
	}

	s.Stage(LoseReply)
	_, err = s.search.Acquire(s.Context(), offer, "snipe-clone")
	s.wantKind(err, provider.ErrOutcomeUnknown)
	claims := s.eventually("one whole copy", func(claims []provider.Claim) bool {
		return len(claims) == 2 && slices.ContainsFunc(claims, func(c provider.Claim) bool { return c.Copy == provider.Copied })
	})
	for _, claim := range claims {
		untouched := claim.ID == id && claim.State == provider.Stopped && claim.Copy == "" && claim.StartedAt.Equal(source.StartedAt)
		alike := claim.ID != id && claim.Host == offer.Host && claim.GPUs == source.GPUs && claim.PaidDiskBytes >= source.PaidDiskBytes
		if !untouched && !alike {
			s.Errorf("%+v is neither %+v nor its copy", claim, source)
		}
	}
}
