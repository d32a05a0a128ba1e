package vast

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

func instancePath(id string) string { return "/api/v0/instances/" + url.PathEscape(id) + "/" }

type stateChange struct {
	State string `json:"state"`
}

// Quote makes no request: an instance is listed with its price whether it is on or off.
func (*account) Quote(_ context.Context, claim provider.Claim) (bidding.Money, error) {
	if claim.Price.IsZero() {
		return bidding.Money{}, provider.Wrap(provider.ErrNotFound, msg.NoPriceListed.With("what", claim.ID))
	}
	return claim.Price, nil
}

func (a *account) Start(ctx context.Context, id string) error {
	a.restarts.forget(id)
	return a.call(ctx, wire.Spends, http.MethodPut, instancePath(id), stateChange{"running"}, nil)
}

func (a *account) Stop(ctx context.Context, id string) error {
	return a.call(ctx, wire.Changes, http.MethodPut, instancePath(id), stateChange{"stopped"}, nil)
}

func (a *account) Release(ctx context.Context, id string) error {
	return a.call(ctx, wire.Changes, http.MethodDelete, instancePath(id), nil, nil)
}

func (a *account) SetBid(ctx context.Context, claim provider.Claim, bid bidding.Money) (err error) {
	body := struct {
		Client string          `json:"client_id"`
		Bid    bidding.Decimal `json:"price"` // null would ask for a winning bid, however high
	}{"me", leastBid}
	if !bid.IsZero() {
		if body.Bid, err = machineBid(bid, claim.GPUs); err != nil {
			return err
		}
	}
	return a.call(ctx, wire.Changes, http.MethodPut, "/api/v0/instances/bid_price/"+url.PathEscape(claim.ID)+"/", body, nil)
}

// InstallKey avoids the account's keys, which land on every instance.
func (a *account) InstallKey(ctx context.Context, id, publicKey string) error {
	body := struct {
		Key string `json:"ssh_key"`
	}{strings.TrimSpace(publicKey)}
	err := a.call(ctx, wire.Changes, http.MethodPost, instancePath(id)+"ssh/", body, nil)
	if !errors.Is(err, provider.ErrRefused) {
		return err
	}

	// How a repeat is answered is not known, so a refusal is checked against the instance's keys.
	var reply struct {
		Keys string `json:"ssh_keys"` // JSON within JSON
	}
	if readErr := a.call(ctx, wire.Reads, http.MethodGet, instancePath(id)+"ssh/", nil, &reply); errors.Is(readErr, provider.ErrThrottled) || errors.Is(readErr, provider.ErrUnavailable) {
		return readErr
	}
	var keys []installedKey
	if json.Unmarshal([]byte(reply.Keys), &keys) == nil && slices.ContainsFunc(keys, func(k installedKey) bool { return k.is(publicKey) }) {
		return nil
	}
	return err
}

type installedKey struct {
	Text string `json:"public_key"`
}

// is compares two keys, without their comments.
func (k installedKey) is(publicKey string) bool {
	a, b := strings.Fields(k.Text), strings.Fields(publicKey)
	return len(a) >= 2 && len(b) >= 2 && slices.Equal(a[:2], b[:2])
}
