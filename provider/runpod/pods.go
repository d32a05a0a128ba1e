package runpod

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

const podsPath = "/v2/pods"

func podPath(id string) string { return podsPath + "/" + url.PathEscape(id) }

// receipt is all that is needed of the pod that answers an order or an action.
type receipt struct {
	ID string `json:"id"`
}

func (r *receipt) whole() bool { return r.ID != "" }

type pod struct {
	ID         string    `json:"id"`
	Name       string    `json:"name"`
	Status     string    `json:"status"`
	GPU        gpuConfig `json:"gpu"`
	Cloud      cloud     `json:"cloud"`
	DataCenter string    `json:"dataCenterId"`
	Cost       dollars   `json:"cost"` // per hour, for all its cards
	DiskGB     int64     `json:"disk"`
	Mounts     mounts    `json:"mounts"`
	StartedAt  time.Time `json:"startedAt"`
	SSH        struct {
		// The proxy beside it carries only a terminal.
		Direct struct {
			Host string `json:"host"`
			Port int    `json:"port"`
			User string `json:"username"`
		} `json:"direct"`
	} `json:"ssh"`
}

type podList struct {
	Pods       []pod `json:"pods"`
	Pagination struct {
		More bool   `json:"hasNextPage"`
		Next string `json:"nextCursor"`
	} `json:"pagination"`
}

func (l *podList) whole() bool {
	lacksCursor := l.Pagination.More && l.Pagination.Next == ""
	lacksID := slices.ContainsFunc(l.Pods, func(p pod) bool { return p.ID == "" })
	return l.Pods != nil && !lacksCursor && !lacksID
}

func (a *account) Claims(ctx context.Context) ([]provider.Claim, error) {
	const maxPages = 20 // ends a listing whose cursors go round in a circle
	var claims []provider.Claim
	seen, query := map[string]bool{}, ""
	for range maxPages {
		var page podList
		if err := a.call(ctx, http.MethodGet, podsPath+query, nil, &page); err != nil {
			return nil, err
		}
		for _, p := range page.Pods {
			if !seen[p.ID] && p.Status != "TERMINATED" {
				seen[p.ID], claims = true, append(claims, p.claim())
			}
		}
		if !page.Pagination.More {
			return claims, nil
		}
		query = "?cursor=" + url.QueryEscape(page.Pagination.Next)
	}
	return nil, provider.Errorf(provider.ErrUnavailable, "the list of pods has no end")
}

func (p pod) claim() provider.Claim {
	state, ssh, volume := p.state(), p.SSH.Direct, p.Mounts.Persistent
	if len(p.Mounts.Network) > 0 { // a network volume bills apart from the pod
		volume = mount{Path: p.Mounts.Network[0].Path}
	}
	return provider.Claim{
		ID: p.ID, Name: p.Name, Host: pool(p.Cloud, p.GPU.ID, p.DataCenter), Region: p.DataCenter, State: state, Status: p.Status,
		Model: p.GPU.ID, GPUs: p.GPU.Count, WithoutGPU: p.GPU.Count == 0 && state == provider.Running, HostIdle: -1,
		Price: p.Cost.per(p.GPU.Count), DiskPrice: diskPrice(p.DiskGB, volume.SizeGB, !state.Off()), Volume: strings.TrimPrefix(volume.Path, home),
		Login: provider.Login{User: cmp.Or(ssh.User, "root"), Host: ssh.Host, Port: ssh.Port}, StartedAt: p.StartedAt,
	}
}

func (p pod) state() provider.State {
	switch {
	case p.Status == "RUNNING":
		return provider.Running
	case p.Status == "EXITED":
		return provider.Stopped
	// Whether ERROR bills is not known. One that has run and still shows a cost is taken at its word.
	case p.Status == "ERROR" && (p.Cost == 0 || p.StartedAt.IsZero()):
		return provider.Failed
	}
	return provider.Pending
}

type action struct {
	Action string `json:"action"`
}

func (a *account) Stop(ctx context.Context, id string) error {
	return a.call(ctx, http.MethodPost, podPath(id)+"/action", action{"stop"}, &receipt{})
}

// Start takes any 400 for a full host, whose words are not known: this body has no rule to break.
func (a *account) Start(ctx context.Context, id string) error {
	request := a.client.R().SetContext(ctx).SetBody(action{"start"})
	reply, err := a.client.Do(request, http.MethodPost, podPath(id)+"/action", wire.Spends)
	if err != nil {
		return err
	}
	err = a.read(reply, &receipt{})
	if failure, ok := errors.AsType[*provider.Error](err); ok && provider.Undone(err) && reply.StatusCode() == http.StatusBadRequest {
		failure.Kind, failure.UnknownCode = provider.ErrNoCapacity, false
	}
	return err
}

func (a *account) Release(ctx context.Context, id string) error {
	return a.call(ctx, http.MethodDelete, podPath(id), nil, nil)
}

// Quote reads today's catalogue, because a stopped pod shows no cost.
func (a *account) Quote(ctx context.Context, claim provider.Claim) (bidding.Money, error) {
	types, err := a.gpuTypes(ctx, "")
	if err != nil {
		return bidding.Money{}, err
	}
	tier, _, _ := strings.Cut(claim.Host, "/")
	for _, g := range types.Sound {
		if price := g.Price.in(cloud(tier)).per(1); g.ID == claim.Model && !price.IsZero() {
			return price, nil
		}
	}
	return bidding.Money{}, provider.Wrap(provider.ErrNotFound, msg.NoPriceListed.With("what", claim.Model))
}

// StopCall's key is the pod's own. Logins lack it, but the container's first process has it, and official images write it down.
// That this key may stop the pod through v2 is not confirmed. It is reported to stop it through GraphQL, which is being retired, and to delete it through v2.
func (a *account) StopCall(id string) provider.Call {
	base := a.client.BaseURL
	deletion := provider.Call{Method: http.MethodDelete, URL: base + podPath(id), Erases: true}
	throughGraphQL := provider.Call{Method: http.MethodPost, URL: base + "/graphql", Body: stopMutation(id), Fallback: &deletion}
	return provider.Call{
		Method: http.MethodPost, URL: base + podPath(id) + "/action", Body: `{"action":"stop"}`, Fallback: &throughGraphQL,
		KeyEnv: "RUNPOD_API_KEY", EnvFiles: []string{"/proc/1/environ", "/etc/rp_environment"},
	}
}

func stopMutation(id string) string {
	body, _ := json.Marshal(struct { // strings always encode
		Query     string            `json:"query"`
		Variables map[string]string `json:"variables"`
	}{"mutation($podId: String!) { podStop(input: {podId: $podId}) { id } }", map[string]string{"podId": id}})
	return string(body)
}
