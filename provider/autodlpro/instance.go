package autodlpro

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/autodlapi"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

// instanceRow has neither price nor login.
type instanceRow struct {
	ID        string             `json:"uuid"`
	Name      string             `json:"name"`
	Status    string             `json:"status"`
	StatusAt  string             `json:"status_at"`
	StartMode string             `json:"start_mode"`
	Host      string             `json:"machine_id"`
	Region    string             `json:"region_sign"`
	Spec      string             `json:"gpu_spec_uuid"`
	GPUs      int                `json:"req_gpu_amount"`
	StopsAt   autodlapi.NullTime `json:"timed_shutdown_at"`
	StartedAt autodlapi.NullTime `json:"started_at"`
	StoppedAt autodlapi.NullTime `json:"stopped_at"`
}

func (row instanceRow) Flaw() string { return wire.Lacks("uuid", row.ID != "") }

// boot tells an instance's boots apart, also when no listing fell between them.
// A snapshot from before it runs has the price, but may have the last boot's login.
type boot struct {
	running              bool
	since                string
	startedAt, stoppedAt int64
}

func (row instanceRow) boot() boot {
	if autodlapi.StateOf(row.Status) != provider.Running {
		return boot{stoppedAt: row.StoppedAt.Value().Unix()}
	}
	return boot{true, row.StatusAt, row.StartedAt.Value().Unix(), row.StoppedAt.Value().Unix()}
}

type snapshot struct {
	// Price may be for one card or for all. It is taken for one, which never lets a machine exceed a limit.
	Price    autodlapi.MilliYuan `json:"payg_price"`
	Host     string              `json:"proxy_host"`
	Port     int                 `json:"ssh_port"`
	Password string              `json:"root_password"`

	of boot
}

func (p *pro) snapshot(ctx context.Context, id string) (s snapshot, err error) {
	// The manual shows a JSON body here, which is refused.
	err = p.Read(ctx, prefix+"/snapshot?instance_uuid="+url.QueryEscape(id), nil, &s)
	return s, err
}

func (p *pro) Claims(ctx context.Context) ([]provider.Claim, error) {
	rows, err := autodlapi.ReadAll(ctx, p.Client, prefix+"/list", onlyPaging, func(row instanceRow) string { return row.ID })
	if err != nil {
		return nil, err
	}
	p.refreshSnapshots(ctx, rows)
	claims := make([]provider.Claim, len(rows))
	for i, row := range rows {
		claims[i] = p.claim(row)
	}
	return claims, nil
}

// refreshSnapshots fetches those that are missing. One that fails, or lacks something, is asked for again by the next listing.
func (p *pro) refreshSnapshots(ctx context.Context, rows []instanceRow) {
	for _, row := range slices.SortedStableFunc(slices.Values(rows), latestFirst) {
		if state := autodlapi.StateOf(row.Status); state.Off() || state == provider.Stopping {
			p.snapshots.Delete(row.ID)
			continue
		}
		known := p.known(row.ID)
		lacksLogin := known.of.running && known.Port == 0
		if known.of == row.boot() && known.Price > 0 && !lacksLogin {
			continue
		}
		switch fresh, err := p.snapshot(ctx, row.ID); {
		case err == nil:
			fresh.of = row.boot()
			p.snapshots.Store(row.ID, fresh)
		case errors.Is(err, provider.ErrThrottled), ctx.Err() != nil:
			return
		}
	}
}

// latestFirst puts first the instance that someone is most likely waiting for.
func latestFirst(a, b instanceRow) int { return strings.Compare(b.StatusAt, a.StatusAt) }

func (p *pro) known(id string) snapshot {
	stored, _ := p.snapshots.Load(id)
	known, _ := stored.(snapshot)
	return known
}

func (p *pro) claim(row instanceRow) provider.Claim {
	claim := provider.Claim{
		ID: row.ID, Name: row.Name, Host: row.Host, Region: row.Region, State: autodlapi.StateOf(row.Status), Status: row.Status,
		Model: p.spec(row.Spec).name, GPUs: row.GPUs, HostIdle: -1,
		StopsAt: row.StopsAt.Value(), StartedAt: row.StartedAt.Value(), StoppedAt: row.StoppedAt.Value(),
	}
	known := p.known(row.ID)
	claim.WithoutGPU = !claim.State.Off() && row.StartMode == "non_gpu"
	if known.Price > 0 && !claim.WithoutGPU {
		claim.Price = known.Price.Money()
	}
	switch {
	case claim.State != provider.Running:
	case known.of == row.boot() && known.Port != 0:
		claim.Login = provider.Login{User: "root", Host: known.Host, Port: known.Port, Password: provider.Secret(known.Password)}
	default: // a running instance has a login
		claim.State = provider.Pending
	}
	return claim
}

// Quote is the price of its last boot. The next may be on another host, so that too is checked once it shows.
func (p *pro) Quote(ctx context.Context, claim provider.Claim) (bidding.Money, error) {
	if !claim.Price.IsZero() {
		return claim.Price, nil
	}
	s, err := p.snapshot(ctx, claim.ID)
	if err == nil && s.Price <= 0 {
		err = provider.Wrap(provider.ErrNotFound, msg.NoPriceListed.With("what", claim.ID))
	}
	if err != nil {
		return bidding.Money{}, err
	}
	return s.Price.Money(), nil
}

func (p *pro) Start(ctx context.Context, id string) error {
	body := struct {
		autodlapi.InstanceRef
		Payload string `json:"payload"`
	}{autodlapi.InstanceRef{ID: id}, "gpu"}
	return p.Call(ctx, wire.Changes, prefix+"/power_on", body, nil)
}

func (p *pro) Stop(ctx context.Context, id string) error {
	return p.Call(ctx, wire.Changes, prefix+"/power_off", autodlapi.InstanceRef{ID: id}, nil)
}

func (p *pro) Release(ctx context.Context, id string) error {
	return p.Call(ctx, wire.Changes, prefix+"/release", autodlapi.InstanceRef{ID: id}, nil)
}
