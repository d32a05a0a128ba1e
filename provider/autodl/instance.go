package autodl

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/autodlapi"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

type instanceRow struct {
	ID        string              `json:"uuid"`
	Name      string              `json:"name"`
	Host      string              `json:"machine_id"`
	Region    string              `json:"region_sign"`
	Status    string              `json:"status"`
	StartMode string              `json:"start_mode"` // keeps its last value after a shutdown
	Model     string              `json:"snapshot_gpu_alias_name"`
	GPUs      int                 `json:"req_gpu_amount"`
	HostIdle  int                 `json:"gpu_idle_num"`
	Price     autodlapi.MilliYuan `json:"payg_price"`
	SSHHost   string              `json:"proxy_host"`
	SSHPort   int                 `json:"ssh_port"`
	Password  string              `json:"root_password"`
	StopsAt   autodlapi.NullTime  `json:"timed_shutdown_at"`
	Charging  string              `json:"charge_type"`
	StartedAt autodlapi.NullTime  `json:"started_at"`
	StoppedAt autodlapi.NullTime  `json:"stopped_at"`
	ExtraDisk int64               `json:"expand_data_disk_size"`
	More      struct {
		Copy string `json:"copy_data_disk_after_clone_status"`
	} `json:"additional_info"`
}

func (r instanceRow) Flaw() string {
	return wire.Lacks("uuid or status", r.ID != "" && r.Status != "")
}

// listInstances reads every instance as a Row.
func listInstances[Row any](ctx context.Context, c *console, id func(Row) string) ([]Row, error) {
	type query struct {
		autodlapi.Paging
		Status     []string `json:"status"`
		ChargeType []string `json:"charge_type"`
	}
	return autodlapi.ReadAll(ctx, c.Client, "/instance", func(page autodlapi.Paging) any { return query{page, []string{}, []string{}} }, id)
}

func (c *console) Claims(ctx context.Context) ([]provider.Claim, error) {
	rows, err := listInstances(ctx, c, func(row instanceRow) string { return row.ID })
	var claims []provider.Claim
	for _, row := range rows {
		claims = append(claims, c.claim(row))
	}
	return claims, err
}

func (c *console) claim(row instanceRow) provider.Claim {
	hostInID, _, _ := strings.Cut(row.ID, "-")
	row.Host = cmp.Or(row.Host, hostInID)
	if row.Charging != "" && row.Charging != "payg" { // a prepaid instance keeps its cards while it is off
		row.HostIdle = max(row.HostIdle, row.GPUs)
	}
	state := autodlapi.StateOf(row.Status)
	return provider.Claim{
		ID: row.ID, Name: row.Name, Host: row.Host, Region: row.Region,
		State: state, Status: row.Status,
		Model: row.Model, GPUs: row.GPUs, HostIdle: max(row.HostIdle, 0),
		WithoutGPU: !state.Off() && row.StartMode != "gpu",
		Price:      c.pricePerGPU(row).Money(),
		DiskBytes:  freeDataDisk + row.ExtraDisk, PaidDiskBytes: row.ExtraDisk, Copy: copyOf(row),
		Login:   provider.Login{User: "root", Host: row.SSHHost, Port: row.SSHPort, Password: provider.Secret(row.Password)},
		StopsAt: row.StopsAt.Value(), StartedAt: row.StartedAt.Value(), StoppedAt: row.StoppedAt.Value(),
	}
}

// listPrice is what a poll last showed for a host, or else what was last ordered there: the poll may have been another's.
func (c *console) listPrice(host string) autodlapi.MilliYuan {
	stored, _ := c.hostPrices.Load(host)
	listed, seen := stored.(autodlapi.MilliYuan)
	if !seen && c.cache != nil {
		noted, _ := c.cache.Get(orderedPrice + host)
		_ = json.Unmarshal(noted, &listed) // on an error, the price stays unknown
	}
	return listed
}

const orderedPrice = "ordered-price/"

// pricePerGPU reads an instance's price, or returns 0 if it cannot be told. It is not known
// whether the row's figure is for one card or for all, nor what it holds after a boot without
// GPUs. The host's list price, which is per card, settles both.
func (c *console) pricePerGPU(row instanceRow) autodlapi.MilliYuan {
	listed := c.listPrice(row.Host)
	switch {
	case row.StartMode != "gpu" || row.Price <= 0:
		return listed
	case row.GPUs <= 1:
		return row.Price
	case listed == 0:
		return 0
	}
	share := (row.Price + autodlapi.MilliYuan(row.GPUs) - 1) / autodlapi.MilliYuan(row.GPUs)
	if listed < (share+row.Price)/2 {
		return share
	}
	return row.Price
}

func (c *console) Quote(ctx context.Context, claim provider.Claim) (bidding.Money, error) {
	if !claim.Price.IsZero() {
		return claim.Price, nil
	}
	query := hostQuery{Host: claim.Host, Regions: []string{claim.Region}, Models: []string{}, Idle: 1}
	reply, err := c.hosts(ctx, query, 1)
	if err != nil {
		return bidding.Money{}, err
	}
	for _, host := range reply.Rows.Sound {
		if host.ID == claim.Host && host.Price > 0 {
			return host.Price.Money(), nil
		}
	}
	return bidding.Money{}, provider.Wrap(provider.ErrNotFound, msg.NoPriceListed.With("what", claim.Host))
}

func (c *console) Start(ctx context.Context, id string) error {
	return c.Call(ctx, wire.Changes, "/instance/power_on", autodlapi.InstanceRef{ID: id}, nil)
}

func (*console) CPUPrice() bidding.Money { return autodlapi.MilliYuan(100).Money() }

// StartWithoutGPU is refused while another instance of the account is on in that mode.
func (c *console) StartWithoutGPU(ctx context.Context, id string) error {
	body := struct {
		autodlapi.InstanceRef
		Payload string `json:"payload"`
	}{autodlapi.InstanceRef{ID: id}, "non_gpu"}
	return c.Call(ctx, wire.Changes, "/instance/power_on", body, nil)
}

func (c *console) Stop(ctx context.Context, id string) error {
	return c.Call(ctx, wire.Changes, "/instance/power_off", autodlapi.InstanceRef{ID: id}, nil)
}

func (c *console) Release(ctx context.Context, id string) error {
	return c.Call(ctx, wire.Changes, "/instance/release", autodlapi.InstanceRef{ID: id}, nil)
}

var beijing = time.FixedZone("Asia/Shanghai", 8*60*60)

func (c *console) StopAt(ctx context.Context, id string, at time.Time) error {
	body := struct {
		autodlapi.InstanceRef
		At *string `json:"shutdown_at"`
	}{InstanceRef: autodlapi.InstanceRef{ID: id}}
	if !at.IsZero() {
		// The market takes whole minutes, without a zone.
		body.At = new(at.Add(time.Minute - 1).In(beijing).Format("2006-01-02 15:04"))
	}
	return c.Call(ctx, wire.Changes, "/instance/timed/shutdown", body, nil)
}
