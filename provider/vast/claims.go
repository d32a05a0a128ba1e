package vast

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-snipe/snipe/provider"
)

type instanceRow struct {
	prices
	ID        int64   `json:"id"`
	Label     string  `json:"label"`
	Host      int64   `json:"machine_id"`
	Location  string  `json:"geolocation"`
	Status    string  `json:"actual_status"`
	Intended  string  `json:"intended_status"`
	Contract  string  `json:"cur_state"`
	Message   string  `json:"status_msg"`
	Model     string  `json:"gpu_name"`
	GPUs      int     `json:"num_gpus"`
	Spot      bool    `json:"is_bid"`
	DiskGB    float64 `json:"disk_space"`
	RunType   string  `json:"image_runtype"`
	ProxyHost string  `json:"ssh_host"`
	ProxyPort int     `json:"ssh_port"`
	Address   string  `json:"public_ipaddr"`
	// Ports is an object according to clients and an array according to the specification.
	Ports json.RawMessage `json:"ports"`
}

// maxPages, of 25 instances each, ends a listing whose tokens go round in a circle.
const maxPages = 40

// Claims uses the v1 list. The v0 one is dead, and says so in a way that reads as an empty account.
func (a *account) Claims(ctx context.Context) ([]provider.Claim, error) {
	incomplete := provider.Errorf(provider.ErrUnavailable, "the list of instances came back incomplete")
	query := url.Values{"limit": {"25"}, "order_by": {`[{"col":"id","dir":"asc"}]`}}
	var claims []provider.Claim
	seen := map[int64]bool{}
	for range maxPages {
		var page struct {
			Rows  []instanceRow `json:"instances"`
			Next  string        `json:"next_token"`
			Total int           `json:"total_instances"`
		}
		whole := func() bool {
			return page.Rows != nil && !slices.ContainsFunc(page.Rows, func(row instanceRow) bool { return row.ID <= 0 })
		}
		if err := a.read(ctx, http.MethodGet, "/api/v1/instances/?"+query.Encode(), nil, &page, whole); err != nil {
			return nil, err
		}
		for _, row := range page.Rows {
			if !seen[row.ID] {
				seen[row.ID] = true
				claims = append(claims, a.claim(row))
			}
		}
		switch {
		case page.Next == "" && len(claims) < page.Total:
			return nil, incomplete
		case page.Next == "":
			return claims, nil
		case page.Next == query.Get("after_token"):
			return nil, incomplete
		}
		query.Set("after_token", page.Next)
	}
	return nil, incomplete
}

// claim has no StartedAt: start_date is not known to move when an instance starts again.
func (a *account) claim(row instanceRow) provider.Claim {
	claim := provider.Claim{
		ID: strconv.FormatInt(row.ID, 10), Name: row.Label, Region: countryOf(row.Location),
		State: row.state(), Status: cmp.Or(row.Status, "provisioning"),
		Model: row.Model, GPUs: row.GPUs, HostIdle: -1, Spot: row.Spot, Login: row.login(),
		Price: row.withoutDisk(row.DiskGB).per(row.GPUs), DiskPrice: row.disk(row.DiskGB).per(1), DiskBytes: int64(row.DiskGB * (1 << 30)),
	}
	if a.restarts.mayBeStarting(claim.ID, row) {
		claim.State = provider.Pending
	}
	if claim.State == provider.Stopping && row.Status == "running" {
		claim.Status = "stopping"
	}
	if row.Status == "offline" { // a start would fail, so it is worth waiting for the host
		claim.HostIdle = 0
	}
	if row.Host > 0 {
		claim.Host = strconv.FormatInt(row.Host, 10)
	}
	if row.Spot {
		claim.MinBid = row.MinBid.per(row.GPUs)
	}
	return claim
}

func (row instanceRow) state() provider.State {
	switch {
	case row.Status == "running" && row.Intended == "stopped":
		return provider.Stopping
	case row.Status == "running":
		return provider.Running
	case row.Status == "stopped", row.Status == "exited" && row.Contract == "stopped":
		return provider.Stopped
	case row.Status == "exited", row.Status == "offline", row.Status == "created" && strings.Contains(row.Message, "OCI runtime create failed"):
		return provider.Failed
	}
	return provider.Pending
}

func (row instanceRow) login() provider.Login {
	var ports map[string][]struct{ HostPort json.Number }
	if address := strings.TrimSpace(row.Address); address != "" && json.Unmarshal(row.Ports, &ports) == nil && len(ports["22/tcp"]) > 0 {
		if port, err := strconv.Atoi(ports["22/tcp"][0].HostPort.String()); err == nil && port > 0 {
			return provider.Login{User: "root", Host: address, Port: port}
		}
	}
	proxy := provider.Login{User: "root", Host: row.ProxyHost, Port: row.ProxyPort}
	if proxy.Port > 0 && strings.Contains(row.RunType, "jupyter") {
		proxy.Port++
	}
	return proxy
}
