// Package providertest checks a driver against the contract of package provider.
//
// The suite rents, stops and deletes, so it is for a stand-in market, never a real account.
package providertest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-snipe/snipe/internal/drivercheck"
	"github.com/gpu-snipe/snipe/provider"
)

// Fault is a way in which a market misbehaves.
type Fault int

// The faults that a [Market] must be able to stage.
const (
	// LoseReply carries out the next request and drops its reply.
	LoseReply Fault = iota
	// Garble answers the next request with a proxy's HTML page and status 200.
	Garble
	// Throttle refuses the next request as too frequent.
	Throttle
	// ExpireToken makes the account's token invalid.
	ExpireToken
	// EmptyWallet takes the account's funds away.
	EmptyWallet
	// SellOut takes every idle card away.
	SellOut
	// Restock undoes SellOut.
	Restock
)

// Market is a driver connected to a fresh stand-in with an empty account.
type Market struct {
	Provider provider.Provider
	// Request can be met at least twice from the stand-in's stock, and for a [provider.Cloner] on two hosts of one region.
	// A [provider.Bidder] is run with and without Spot.
	Request provider.Request
	// Token must appear in no error.
	Token string
	// Stage makes the stand-in misbehave. A fault that names the next request holds for that one alone.
	Stage func(Fault)
	// Spoil makes polls fail for one zone, pool or host, and leaves another that can meet Request. Its check is skipped if it is nil.
	Spoil func()
	// RefuseUnknown refuses the next request in those words, with a code that no driver knows. Its check is skipped if it is nil.
	RefuseUnknown func(words string)
	// Admits reports whether a key can log in to a running instance. It is needed for a [provider.KeyInstaller], and with Traits.KeyAtOrder.
	Admits func(id, publicKey string) bool
}

// Run runs the suite. Each check calls open anew inside a [synctest] bubble, so the stand-in
// must be reached in memory, and may take minutes of virtual time to boot or stop.
func Run(t *testing.T, open func(*testing.T) Market) {
	for _, check := range []struct {
		name string
		run  func(suite)
	}{
		{"the traits agree with each other and with the abilities", suite.traits},
		{"models, offers, claims and balance are well formed", suite.harmless},
		{"acquire, stop, start and release", suite.lifeCycle},
		{"a lost race is no capacity", suite.lostRace},
		{"a lost reply is unknown and can be traced", suite.lostReply},
		{"a garbled reply is neither empty nor undone", suite.garbled},
		{"refusals have their kinds", suite.refusals},
		{"an error in one zone, pool or host hides no other", suite.partialPoll},
		{"an unknown refusal is quoted and ends no hunt", suite.unknownRefusal},
		{"the timer stops a claim unless cleared", suite.timer},
		{"a start on a full host does not happen later", suite.fullHost},
		{"a bid is needed and can be changed", suite.bids},
		{"a key opens one claim", suite.keys},
		{"a start without GPUs needs no idle card", suite.withoutGPU},
		{"a clone is whole only when it says so, and spares its source", suite.clones},
	} {
		t.Run(check.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := suite{T: t, Market: open(t)}
				if s.Provider.Traits().KeyAtOrder {
					s.Request.PublicKey = key
				}
				var err error
				s.search, err = s.Provider.Search(t.Context(), s.Request)
				s.must(err)
				check.run(s)
			})
		})
	}
}

const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"

type suite struct {
	*testing.T
	Market
	search provider.Search
}

func (s suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s suite) wantKind(err, kind error) {
	s.Helper()
	if !errors.Is(err, kind) {
		s.Fatalf("got %v, want %v", err, kind)
	}
	if strings.Contains(err.Error(), s.Token) {
		s.Errorf("the error holds the token: %v", err)
	}
}

func (s suite) offer() provider.Offer {
	s.Helper()
	page, err := s.search.Look(s.Context(), 1)
	s.must(err)
	i := slices.IndexFunc(page.Offers, func(o provider.Offer) bool { return o.Obstacle == "" && o.Idle >= s.Request.GPUs })
	if i < 0 {
		s.Fatalf("no offer can be taken: %+v", page)
	}
	offer := page.Offers[i]
	if offer.Spot {
		offer.Bid = offer.Price
	}
	return offer
}

func (s suite) acquire() string {
	s.Helper()
	time.Sleep(s.Provider.Traits().OrderGap)
	id, err := s.search.Acquire(s.Context(), s.offer(), "snipe-check")
	s.must(err)
	return id
}

// eventually lists the instances until done accepts them.
func (s suite) eventually(what string, done func([]provider.Claim) bool) []provider.Claim {
	s.Helper()
	for deadline := time.Now().Add(20*time.Minute + s.Provider.Traits().BootTime); time.Now().Before(deadline); time.Sleep(5 * time.Second) {
		claims, err := s.Provider.Claims(s.Context())
		s.must(err)
		if done(claims) {
			return claims
		}
	}
	s.Fatalf("the account never showed %s", what)
	return nil
}

func (s suite) await(id string, state provider.State) provider.Claim {
	s.Helper()
	return s.eventually(fmt.Sprintf("%s alone and %s", id, state), func(claims []provider.Claim) bool {
		return len(claims) == 1 && claims[0].ID == id && claims[0].State == state
	})[0]
}

func (s suite) traits() {
	t, p := s.Provider.Traits(), s.Provider
	for rule, broken := range map[string]bool{
		"Blind needs Pooled":                         t.Blind && !t.Pooled,
		"Ephemeral needs DataDir":                    t.Ephemeral && t.DataDir == "",
		"Shutdown needs Hostname":                    t.Shutdown != "" && t.Hostname == nil,
		"TimerLead needs a Timer":                    t.TimerLead > 0 && !provider.Has[provider.Timer](p),
		"StopErases rules out Ephemeral and Starter": t.StopErases && (t.Ephemeral || provider.Has[provider.Starter](p)),
		"Discount rules out Bidder":                  t.Discount != nil && provider.Has[provider.Bidder](p),
	} {
		if broken {
			s.Error(rule)
		}
	}
}

// harmless is what `snipe provider check` runs. Here there is an instance to list, and there must be offers.
func (s suite) harmless() {
	s.await(s.acquire(), provider.Running)
	for _, result := range drivercheck.Run(s.Context(), drivercheck.Subject{
		Provider: s.Provider,
		Request:  func() (provider.Request, error) { return s.Request, nil },
		Stranger: func() (provider.Provider, error) { s.Stage(ExpireToken); return s.Provider, nil },
		Explain:  func(err error) error { return err },
	}) {
		if result.Verdict == drivercheck.Fail || result.Verdict == drivercheck.Skip && result.Check == "offers" {
			s.Errorf("%s: %v", result.Check, result.Detail)
		}
	}
}

func (s suite) lifeCycle() {
	offer := s.offer()
	id := s.acquire()
	claim := s.await(id, provider.Running)
	s.wantClaimOf(offer, claim)
	s.must(s.Provider.Stop(s.Context(), id))
	if s.stopErases() {
		s.eventually("no claim", func(claims []provider.Claim) bool { return len(claims) == 0 })
		return
	}
	claim = s.await(id, provider.Stopped)
	_ = s.Provider.Stop(s.Context(), id) // it may refuse, but not delete
	time.Sleep(time.Minute)
	s.await(id, provider.Stopped)

	if starter, ok := provider.As[provider.Starter](s.Provider); ok {
		quote, err := starter.Quote(s.Context(), claim)
		s.must(err)
		s.must(starter.Start(s.Context(), id))
		if price := s.await(id, provider.Running).Price; quote.IsZero() || price.Amount > quote.Amount {
			s.Errorf("quoted %v, charged %v", quote, price)
		}
		s.must(s.Provider.Stop(s.Context(), id))
		s.await(id, provider.Stopped)
	}
	if releaser, ok := provider.As[provider.Releaser](s.Provider); ok {
		s.must(releaser.Release(s.Context(), id))
		s.eventually("no claim", func(claims []provider.Claim) bool { return len(claims) == 0 })
	}
}

func (s suite) stopErases() bool {
	traits := s.Provider.Traits()
	return traits.StopErases || s.Request.Spot && traits.Discount != nil && traits.Discount.StopErases
}

func (s suite) wantClaimOf(offer provider.Offer, claim provider.Claim) {
	s.Helper()
	traits := s.Provider.Traits()
	rightHost := claim.Host == offer.Host || traits.Pooled
	rightCards := claim.GPUs == s.Request.GPUs && !claim.WithoutGPU
	rightTerms := claim.Spot == offer.Spot && claim.Discounted == offer.Discounted
	if !rightHost || !rightCards || !rightTerms {
		s.Errorf("claim %+v is not offer %+v", claim, offer)
	}
	unpriced := traits.Blind && claim.Price.IsZero()
	dearer := !traits.Blind && claim.Price.Amount > offer.Price.Amount
	if unpriced || dearer {
		s.Errorf("offered at %v, charged %v", offer.Price, claim.Price)
	}
	if login := claim.Login; login.User == "" || login.Host == "" || login.Port == 0 {
		s.Errorf("a running claim has no login: %+v", login)
	}
	if traits.Ephemeral && claim.Volume != traits.DataDir {
		s.Errorf("a stop would keep %q, and not the data folder", claim.Volume)
	}
	if traits.KeyAtOrder && !s.Admits(claim.ID, s.Request.PublicKey) {
		s.Error("the claim does not admit the request's key")
	}
}

func (s suite) lostRace() {
	offer := s.offer()
	s.Stage(SellOut)
	_, err := s.search.Acquire(s.Context(), offer, "snipe-check")
	s.wantKind(err, provider.ErrNoCapacity)
}

func (s suite) lostReply() {
	offer := s.offer()
	s.Stage(LoseReply)
	_, err := s.search.Acquire(s.Context(), offer, "snipe-check")
	s.wantKind(err, provider.ErrOutcomeUnknown)

	time.Sleep(2 * time.Minute)
	claims, err := s.Provider.Claims(s.Context())
	s.must(err)
	if len(claims) != 1 || claims[0].Name != "snipe-check" || claims[0].Host != offer.Host && !s.Provider.Traits().Pooled {
		s.Errorf("want exactly the one order, under its name: %+v", claims)
	}
}

func (s suite) garbled() {
	offer := s.offer()
	s.Stage(Garble)
	if claims, err := s.Provider.Claims(s.Context()); err == nil {
		s.Errorf("HTML was read as the list %v", claims)
	}
	if !s.Provider.Traits().Blind {
		s.Stage(Garble)
		if page, err := s.search.Look(s.Context(), 1); err == nil && len(page.Skipped) == 0 {
			s.Errorf("HTML was read as the page %v", page)
		}
	}
	s.Stage(Garble)
	_, err := s.search.Acquire(s.Context(), offer, "snipe-check")
	s.wantKind(err, provider.ErrOutcomeUnknown)
}

func (s suite) refusals() {
	offer := s.offer()
	s.Stage(Throttle)
	_, err := s.Provider.Claims(s.Context())
	s.wantKind(err, provider.ErrThrottled)
	if !s.Provider.Traits().Blind {
		s.Stage(Throttle)
		_, err = s.search.Look(s.Context(), 1)
		s.wantKind(err, provider.ErrThrottled)
	}

	s.Stage(EmptyWallet)
	_, err = s.search.Acquire(s.Context(), offer, "snipe-check")
	s.wantKind(err, provider.ErrNoFunds)
	if wallet, ok := provider.As[provider.Wallet](s.Provider); ok {
		if balance, err := wallet.Balance(s.Context()); err != nil || balance.Amount > 0 {
			s.Errorf("an empty wallet holds %v, %v", balance, err)
		}
	}

	s.Stage(ExpireToken)
	_, err = s.Provider.Claims(s.Context())
	s.wantKind(err, provider.ErrCredentials)
}

func (s suite) partialPoll() {
	if s.Spoil == nil || s.Provider.Traits().Blind {
		s.Skip("no poll can be spoilt")
	}
	s.Spoil()
	var err error
	s.search, err = s.Provider.Search(s.Context(), s.Request)
	s.must(err)
	page, err := s.search.Look(s.Context(), 1)
	s.must(err)
	if len(page.Skipped) == 0 || page.Skipped[0].Part == "" || page.Skipped[0].Detail == "" {
		s.Errorf("the page does not say what it left out: %+v", page)
	}
	s.await(s.acquire(), provider.Running)
}

func (s suite) unknownRefusal() {
	if s.RefuseUnknown == nil {
		s.Skip("the stand-in has no unknown refusal")
	}
	const words = "维护中, try the west wing"
	offer := s.offer()
	if !s.Provider.Traits().Blind {
		s.RefuseUnknown(words)
		page, err := s.search.Look(s.Context(), 1)
		if err != nil && !errors.Is(err, provider.ErrUnavailable) || !strings.Contains(fmt.Sprint(err, page.Skipped), words) {
			s.Errorf("a poll must be worth repeating, and quote the market: %v, %+v", err, page.Skipped)
		}
	}
	s.RefuseUnknown(words)
	_, err := s.search.Acquire(s.Context(), offer, "snipe-check")
	allowsAnother := errors.Is(err, provider.ErrOutcomeUnknown) || errors.Is(err, provider.ErrRefused)
	if !allowsAnother || !provider.HasUnknownCode(err) || !strings.Contains(err.Error(), words) {
		s.Errorf("an order must be marked with UnknownCode, and quote the market: %#v", err)
	}
}
