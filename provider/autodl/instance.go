package autodl

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/provider"
)

type instanceRow struct {
	ID        string    `json:"uuid"`
	Name      string    `json:"name"`
	Host      string    `json:"machine_id"`
	Region    string    `json:"region_sign"`
	Status    string    `json:"status"`
	StartMode string    `json:"start_mode"` // keeps its last value after a shutdown
	Model     string    `json:"snapshot_gpu_alias_name"`
	GPUs      int       `json:"req_gpu_amount"`
	HostIdle  int       `json:"gpu_idle_num"`
	Price     milliYuan `json:"payg_price"`
	SSHHost   string    `json:"proxy_host"`
	SSHPort   int       `json:"ssh_port"`
	Password  string    `json:"root_password"`
	StopsAt   nullTime  `json:"timed_shutdown_at"`
	Charging  string    `json:"charge_type"`
	StartedAt nullTime  `json:"started_at"`
	StoppedAt nullTime  `json:"stopped_at"`
}

type nullTime struct {
	Time  time.Time
	Valid bool
}

func (t nullTime) value() time.Time {
	if !t.Valid {
		return time.Time{}
	}
	return t.Time
}

// maxInstancePages is far above the 30 instances that an account may have.
const maxInstancePages = 20

func (c *console) Claims(ctx context.Context) ([]provider.Claim, error) {
	type query struct {
		paging
		Status     []string `json:"status"`
		ChargeType []string `json:"charge_type"`
	}
	incomplete := &provider.Error{Kind: provider.ErrUnavailable, Detail: "the list of instances came back incomplete"}

	var claims []provider.Claim
	seen := map[string]bool{}
	for index := 1; index <= maxInstancePages; index++ {
		var reply page[instanceRow]
		if err := c.read(ctx, "/instance", query{paging{index, pageSize}, []string{}, []string{}}, &reply); err != nil {
			return nil, err
		}
		if reply.Pages == nil && reply.Rows == nil {
			return nil, incomplete
		}
		for _, row := range reply.Rows {
			if row.ID != "" && !seen[row.ID] {
				seen[row.ID] = true
				claims = append(claims, c.claim(row))
			}
		}
		// An index past the end returns the first page again, so an empty page never comes.
		if reply.Pages == nil || index >= *reply.Pages {
			if len(claims) < reply.Total {
				return nil, incomplete
			}
			return claims, nil
		}
	}
	return nil, incomplete
}

func (c *console) claim(row instanceRow) provider.Claim {
	hostInID, _, _ := strings.Cut(row.ID, "-")
	row.Host = cmp.Or(row.Host, hostInID)
	if row.Charging != "" && row.Charging != "payg" { // a prepaid instance keeps its cards while it is off
		row.HostIdle = max(row.HostIdle, row.GPUs)
	}
	state := stateOf(row.Status)
	return provider.Claim{
		ID: row.ID, Name: row.Name, Host: row.Host, Region: row.Region,
		State: state, Status: row.Status,
		Model: row.Model, GPUs: row.GPUs, HostIdle: max(row.HostIdle, 0),
		WithoutGPU: !state.Off() && row.StartMode != "gpu",
		Price:      c.pricePerGPU(row).money(),
		Login:      provider.Login{User: "root", Host: row.SSHHost, Port: row.SSHPort, Password: provider.Secret(row.Password)},
		StopsAt:    row.StopsAt.value(), StartedAt: row.StartedAt.value(), StoppedAt: row.StoppedAt.value(),
	}
}

func stateOf(status string) provider.State {
	switch status {
	case "running":
		return provider.Running
	case "shutting_down":
		return provider.Stopping
	case "shutdown", "created", "created_clone_success", "oss_merged":
		return provider.Stopped
	case "shutdown_by_starting_error", "shutdown_by_running_error", "create_failed":
		return provider.Failed
	}
	return provider.Pending
}

// listPrice is what a look last showed for a host, or else what was last ordered there: the look may have been another's.
func (c *console) listPrice(host string) milliYuan {
	stored, _ := c.hostPrices.Load(host)
	listed, seen := stored.(milliYuan)
	if !seen && c.cache != nil {
		noted, _ := c.cache.Get(orderedPrice + host)
		_ = json.Unmarshal(noted, &listed) // else it is not known
	}
	return listed
}

const orderedPrice = "ordered-price/"

// pricePerGPU reads an instance's price, or returns 0 if it cannot be told. It is not known
// whether the row's figure is for one card or for all, nor what it holds after a boot without
// GPUs. The host's list price, which is per card, settles both.
func (c *console) pricePerGPU(row instanceRow) milliYuan {
	listed := c.listPrice(row.Host)
	switch {
	case row.StartMode != "gpu" || row.Price <= 0:
		return listed
	case row.GPUs <= 1:
		return row.Price
	case listed == 0:
		return 0
	}
	share := (row.Price + milliYuan(row.GPUs) - 1) / milliYuan(row.GPUs)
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
	for _, host := range reply.Rows {
		if host.ID == claim.Host && host.Price > 0 {
			return host.Price.money(), nil
		}
	}
	return bidding.Money{}, &provider.Error{Kind: provider.ErrNotFound, Detail: "the market lists no price for host " + claim.Host}
}

type instanceRef struct {
	ID string `json:"instance_uuid"`
}

func (c *console) Start(ctx context.Context, id string) error {
	return c.call(ctx, switches, "/instance/power_on", instanceRef{id}, nil)
}

func (*console) CPUPrice() bidding.Money { return milliYuan(100).money() }

// StartWithoutGPU is refused while another instance of the account is on in that mode.
func (c *console) StartWithoutGPU(ctx context.Context, id string) error {
	body := struct {
		instanceRef
		Payload string `json:"payload"`
	}{instanceRef{id}, "non_gpu"}
	return c.call(ctx, switches, "/instance/power_on", body, nil)
}

func (c *console) Stop(ctx context.Context, id string) error {
	return c.call(ctx, switches, "/instance/power_off", instanceRef{id}, nil)
}

func (c *console) Release(ctx context.Context, id string) error {
	return c.call(ctx, switches, "/instance/release", instanceRef{id}, nil)
}

var beijing = time.FixedZone("Asia/Shanghai", 8*60*60)

func (c *console) StopAt(ctx context.Context, id string, at time.Time) error {
	body := struct {
		instanceRef
		At *string `json:"shutdown_at"`
	}{instanceRef: instanceRef{id}}
	if !at.IsZero() {
		// The market takes whole minutes, without a zone.
		body.At = new(at.Add(time.Minute - 1).In(beijing).Format("2006-01-02 15:04"))
	}
	return c.call(ctx, switches, "/instance/timed/shutdown", body, nil)
}
