package compshare

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

type instanceRow struct {
	ID                                             string `json:"UHostId"`
	Name, Region, Zone, State, ChargeType, GpuType string
	IsSpot                                         optional[bool]
	GPU, CPU                                       int
	Memory                                         loose // in MB
	InstancePrice                                  yuan
	CompShareImagePrice                            optional[yuan]
	DiskPriceInfo                                  optional[[]struct{ Price yuan }]
	SSHLoginCommand, Password                      string
	StartTime, ReleaseTime                         optional[loose]
	// The vendor's client reads the timer under the first name, and its SDK under the second.
	SchedulerStopTime, StopSchedulerTime optional[loose]
}

// chargeType is as an order would name it. Spot is listed as Postpay, or with no type at all.
func (row instanceRow) chargeType() string {
	if row.IsSpot.value {
		return spot
	}
	return cmp.Or(row.ChargeType, postpay)
}

func (row instanceRow) product() product {
	// A zone is named after its region, as in cn-wlcb-01.
	region := cmp.Or(row.Region, row.Zone[:max(strings.LastIndex(row.Zone, "-"), 0)])
	return product{zone{Region: region, Zone: row.Zone}, shape{row.GPU, row.CPU, int(row.Memory >> 10)}, row.GpuType, row.chargeType()}
}

type instancesReply struct {
	TotalCount *int
	UHostSet   []instanceRow
}

func (r *instancesReply) whole() bool {
	return r.TotalCount != nil && !slices.ContainsFunc(r.UHostSet, func(row instanceRow) bool { return row.ID == "" })
}

const pageSize = 100

// instances lists all that match, or fails.
func (m *market) instances(ctx context.Context, match params) (rows []instanceRow, err error) {
	for {
		var reply instancesReply
		page := params{"Offset": strconv.Itoa(len(rows)), "Limit": strconv.Itoa(pageSize)}
		if err := m.call(ctx, wire.Reads, "DescribeCompShareInstance", match.with(page), &reply); err != nil {
			return nil, err
		}
		before := len(rows)
		for _, row := range reply.UHostSet {
			if !slices.ContainsFunc(rows, func(seen instanceRow) bool { return seen.ID == row.ID }) {
				rows = append(rows, row)
			}
		}
		if len(rows) >= *reply.TotalCount {
			return rows, nil
		} else if len(rows) == before {
			return nil, provider.Errorf(provider.ErrUnavailable, "the list of instances came back incomplete")
		}
	}
}

// Claims names no region, and so gets them all.
func (m *market) Claims(ctx context.Context) (claims []provider.Claim, err error) {
	rows, err := m.instances(ctx, nil)
	for _, row := range rows {
		m.products.Store(row.ID, row.product())
		claims = append(claims, m.claim(row))
	}
	return claims, err
}

var states = map[string]provider.State{"Running": provider.Running, "Stopping": provider.Stopping, "Stopped": provider.Stopped, "Install Fail": provider.Failed}

func (row instanceRow) state() provider.State { return cmp.Or(states[row.State], provider.Pending) }

func (m *market) claim(row instanceRow) provider.Claim {
	claim := provider.Claim{
		ID: row.ID, Name: row.Name, Host: poolName(row.GpuType, row.Zone), Region: row.Zone, State: row.state(), Status: row.State,
		Model: row.GpuType, GPUs: row.GPU, WithoutGPU: row.GPU == 0 && !row.state().Off(), HostIdle: -1, Discounted: row.chargeType() == spot,
		Login: row.login(), StopsAt: max(row.SchedulerStopTime.value, row.StopSchedulerTime.value).time(), StartedAt: row.StartTime.value.time(),
	}
	if row.ReleaseTime.value > 0 && claim.State.Off() && row.product().hourly() {
		claim.StoppedAt = row.ReleaseTime.value.time().Add(-diskLasts)
	}
	if row.product().hourly() {
		extra := row.CompShareImagePrice.value
		for _, disk := range row.DiskPriceInfo.value {
			extra += disk.Price
		}
		claim.DiskPrice = extra.per(1)
		// The row may have the night's price, which does not last. A stopped instance's is left to Quote.
		if !claim.State.Off() {
			claim.Price = max(row.InstancePrice, m.lastQuoted(row.product())).per(row.GPU)
		}
	}
	return claim
}

func (n loose) time() time.Time {
	if n <= 0 {
		return time.Time{}
	}
	return time.Unix(int64(n), 0)
}

var (
	sshTarget = regexp.MustCompile(`(?:^|\s)(\w[\w.-]*)@(\w[\w.-]*)(?:\s|$)`)
	sshPort   = regexp.MustCompile(`\s-p\s*(\d{1,5})\b`)
)

// login reads a command line whose port comes before the host, after it, or not at all.
func (row instanceRow) login() provider.Login {
	target := sshTarget.FindStringSubmatch(row.SSHLoginCommand)
	if target == nil {
		return provider.Login{}
	}
	login := provider.Login{User: target[1], Host: target[2], Port: 22, Password: provider.Secret(row.Password)}
	if port := sshPort.FindStringSubmatch(row.SSHLoginCommand); port != nil {
		login.Port, _ = strconv.Atoi(port[1]) // the pattern admits only digits
	}
	// The vendor's own client takes a password that is not in base64 too.
	if plain, err := base64.StdEncoding.DecodeString(row.Password); err == nil && !strings.ContainsFunc(string(plain), func(r rune) bool { return r < ' ' || r > '~' }) {
		login.Password = provider.Secret(plain)
	}
	return login
}

func (m *market) productOf(ctx context.Context, id string) (product, error) {
	if _, seen := m.products.Load(id); !seen {
		if _, err := m.Claims(ctx); err != nil {
			return product{}, err
		}
	}
	stored, _ := m.products.Load(id)
	p, seen := stored.(product)
	if !seen {
		return p, provider.Wrap(provider.ErrNotFound, msg.NoSuchInstance.With("instance", id))
	}
	return p, nil
}

// act makes a call about one instance.
func (m *market) act(ctx context.Context, effect wire.Effect, action, id string, more params) error {
	p, err := m.productOf(ctx, id)
	if err != nil {
		return err
	}
	return m.call(ctx, effect, action, p.zone.params().with(params{"UHostId": id}).with(more), nil)
}

func (m *market) Start(ctx context.Context, id string) error {
	return m.act(ctx, wire.Spends, "StartCompShareInstance", id, nil)
}

func (m *market) Stop(ctx context.Context, id string) error {
	p, err := m.productOf(ctx, id)
	if err != nil {
		return err
	} else if p.chargeType == spot {
		return m.endSpot(ctx, id, p.zone)
	}
	return m.powerOff(ctx, id)
}

func (m *market) powerOff(ctx context.Context, id string) error {
	return m.act(ctx, wire.Changes, "StopCompShareInstance", id, nil)
}

// endSpot deletes a spot instance that is on; one that has been reclaimed keeps its disk. The documents say both
// that spot can only be deleted, and that only what is stopped can be: if deleting does not work, it is stopped.
func (m *market) endSpot(ctx context.Context, id string, z zone) error {
	rows, err := m.instances(ctx, z.params().with(params{"UHostIds.0": id}))
	switch at := slices.IndexFunc(rows, func(row instanceRow) bool { return row.ID == id }); {
	case err != nil:
		return err
	case at < 0:
		return provider.Wrap(provider.ErrNotFound, msg.NoSuchInstance.With("instance", id))
	case rows[at].state().Off(), rows[at].state() == provider.Stopping:
		return nil
	}
	switch err = m.Release(ctx, id); {
	case errors.Is(err, provider.ErrRefused):
		return m.powerOff(ctx, id)
	case errors.Is(err, provider.ErrOutcomeUnknown) && m.powerOff(ctx, id) == nil: // the refusal may be a service error
		return nil
	}
	return err
}

// Release leaves data disks: an order has none, so any that there is was attached by hand.
func (m *market) Release(ctx context.Context, id string) error {
	return m.act(ctx, wire.Changes, "TerminateCompShareInstance", id, params{"ReleaseUDisk": "false"})
}

func (m *market) StopAt(ctx context.Context, id string, at time.Time) error {
	action, given := "DeleteCompShareStopScheduler", params{}
	// A sub-account may have no right to list the projects, and it is not certain that the timer needs one.
	project, unnamed := m.projectID(ctx)
	if errors.Is(unnamed, provider.ErrThrottled) {
		return unnamed
	} else if unnamed == nil {
		given["ProjectId"] = project
	}
	if !at.IsZero() {
		action, given["SchedulerStopTime"] = "UpdateCompShareStopScheduler", strconv.FormatInt(at.Add(time.Second-1).Unix(), 10)
	}
	err := m.act(ctx, wire.Changes, action, id, given)
	if unnamed != nil && errors.Is(err, provider.ErrRefused) {
		return fmt.Errorf("%w; set the option project, since the default one is not known", err)
	}
	return err
}
